"""A given automaton as a model of sequences, and a model as one small automaton."""

from typing import Any, cast

import numpy as np

from wfalearn.automata.as_predictor import filter_of, is_endless
from wfalearn.automata.conversions import convert
from wfalearn.automata.filtering import Filter
from wfalearn.automata.predictor import log_probabilities
from wfalearn.automata.wfa import WFA
from wfalearn.data.sample import Sample
from wfalearn.learning.queries import LearnedWFA, learn_function
from wfalearn.models.base import AutomatonEstimator, SequenceEstimator, held_out_attributes
from wfalearn.models.encoding import Encoding
from wfalearn.models.exchange import automaton_of
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError, require
from wfalearn.runtime.threads import threads

FLOOR, SIGNED_FLOOR = 1e-9, 1e-2


class GivenModel(AutomatonEstimator):
    """Made by `as_model`. It predicts like any model, and cannot be fitted."""

    def _learn(
        self, sample: Sample, encoding: Encoding, rng: np.random.Generator
    ) -> dict[str, Any]:
        raise InputError("This model was made from an automaton, and cannot be fitted.")

    def _filter(self) -> Filter:
        return cast(Filter, self.predictor_)

    def _describe(self) -> str:
        return f"Given automaton with {self.n_states_} states"


def as_model(wfa: WFA, ends: bool | None = None) -> GivenModel:
    """Return a model that predicts, scores and samples with an automaton.

    The weights are scaled to sum to one, and negative ones are clipped. `ends=False` reads them as
    those of prefixes of a process that never stops, which is recognised by default.
    """
    require(isinstance(wfa, WFA), f"Expected a WFA; got {type(wfa).__name__}.")
    ends = not is_endless(wfa) if ends is None else ends
    predictor = filter_of(wfa, ends, SIGNED_FLOOR if wfa.is_signed else FLOOR)
    encoding = Encoding(wfa.alphabet, np.arange(len(wfa.alphabet), dtype=np.int32), ends)
    fitted = {"predictor_": predictor, **held_out_attributes(None)}
    return GivenModel(None, ends, 0, -1)._adopt(encoding, fitted, {})


def compress(
    obj: SequenceEstimator | WFA, n_states: int | None = None, *, max_queries: int = 300_000
) -> WFA:
    """Return one automaton for a model: minimal and exact, or with at most `n_states`.

    An automaton is truncated. Any other model is asked for the probabilities of prefixes by
    `learn_function`, so the result has an `error`.
    """
    if n_states is None:
        return automaton_of(obj).minimize()
    if isinstance(obj, WFA | AutomatonEstimator):
        return automaton_of(obj).truncate(n_states)

    def prefix_probabilities(prefixes: list[list[Any]]) -> Array:
        with threads(obj.n_jobs):
            return np.exp(log_probabilities(obj.predictor_, obj.encoding_.prefixes(prefixes)))

    learned = learn_function(
        prefix_probabilities,
        obj.symbols_[: len(obj.encoding_.alphabet)],
        n_states,
        max_queries=max_queries,
    )
    wfa = convert(learned, "prefix", "string") if obj.ends else learned
    return LearnedWFA.of(wfa, learned.error, learned.is_exact, learned.n_queries)
