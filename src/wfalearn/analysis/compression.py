"""A model as one small automaton."""

from contextlib import suppress
from typing import Any

import numpy as np

from wfalearn.analysis.exchange import automaton_of
from wfalearn.automata.conversions import convert
from wfalearn.automata.wfa import WFA
from wfalearn.hankel.queries import LearnedWFA, learn_function
from wfalearn.predictors.protocol import log_probabilities
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError, check_count
from wfalearn.runtime.threads import n_threads
from wfalearn.tasks.model import on_model
from wfalearn.tasks.sequences.em.estimator import EMModel
from wfalearn.tasks.sequences.kinds import FittedGiven
from wfalearn.tasks.sequences.model import FittedAutomaton, FittedSequences

DRAWN_TOKENS, LONGEST_DRAWN = 300_000, 2000  # limits on the samples that EM learns from


@on_model
def compress(
    obj: FittedSequences | WFA, n_states: int | None = None, *, max_queries: int = 300_000
) -> WFA:
    """Return one automaton for a model: minimal and exact, or with at most `n_states`.

    A `WFA` is truncated. A model's automaton is truncated too, and any other model is queried by
    `learn_function`. EM also learns from a model's samples; whichever predicts fresh samples better
    is returned, with its relative l2 `error` on them.

    Args:
        obj: A fitted model of sequences, or a `WFA`.
        n_states: The most states. Without it, `obj` must be one automaton, which is minimised.
        max_queries: The most prefixes that a model is asked about.

    Returns:
        The automaton.

    Examples:
        >>> twice = wl.WFA([0.5, 0.5], [[[0.5, 0], [0, 0.5]]], [0.5, 0.5], "a")
        >>> wl.compress(twice).n_states
        1
    """
    if n_states is None:
        return automaton_of(obj).minimize()
    if isinstance(obj, WFA):
        return obj.truncate(n_states)
    if not isinstance(obj, FittedSequences):
        raise InputError("Only a WFA or a model of sequences can be compressed.")

    model, alphabet = obj, obj.encoding.alphabet
    check_count("The number of states", n_states)

    def prefix_probabilities(prefixes: list[list[Any]]) -> Array:
        return np.exp(log_probabilities(model.predictor, model.encoding.prefixes(prefixes)))

    drawn = draw_tokens(model, DRAWN_TOKENS)
    test, train = drawn[: len(drawn) // 5], drawn[len(drawn) // 5 :]
    student = EMModel(max_states=n_states, alphabet=alphabet, ends=model.ends, n_jobs=n_threads())
    candidates, n_queries = [student.fit(train).automaton_], 0
    if isinstance(model, FittedAutomaton):
        with suppress(InputError):
            candidates.append(model.automaton.truncate(n_states))
    elif max_queries >= 100 * len(alphabet) > 0:
        learned = learn_function(prefix_probabilities, alphabet, n_states, max_queries=max_queries)
        candidates.append(convert(learned, "prefix", "string") if model.ends else learned)
        n_queries = learned.n_queries

    def score(wfa: WFA) -> float:
        try:
            return FittedGiven.of(wfa, model.ends).score(test)
        except InputError:  # an approximation's weights may not sum at all
            return -np.inf

    best, truth = max(candidates, key=score), np.exp(model.score_samples(test))
    error = float(np.linalg.norm(best.weights(test) - truth) / (np.linalg.norm(truth) or 1))
    return LearnedWFA.of(best, error, False, n_queries)


def draw_tokens(model: FittedSequences, n_tokens: int) -> list[list[Any]]:
    """Return samples with about this many symbols in all."""
    longest = LONGEST_DRAWN if model.ends else LONGEST_DRAWN // 10
    mean_length = 1 + sum(map(len, model.sample(20, (), longest, random_state=0))) / 20
    return model.sample(int(n_tokens / max(mean_length, 10)), (), longest, random_state=0)
