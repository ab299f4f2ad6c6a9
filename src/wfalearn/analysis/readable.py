"""A small automaton that stands for a model, for a person to read."""

from typing import Any, NamedTuple, cast

import numpy as np

from wfalearn.analysis.compression import draw_tokens
from wfalearn.analysis.counted import MOST_SYMBOLS, OTHER, count_uses
from wfalearn.automata.wfa import WFA
from wfalearn.runtime.threads import n_threads
from wfalearn.tasks.sequences.em.estimator import EMModel
from wfalearn.tasks.sequences.kinds import FittedEM, FittedMerging
from wfalearn.tasks.sequences.model import FittedAutomaton, FittedSequences


class ReadableSettings(NamedTuple):
    """How the small automaton is learned. All were set by hand.

    Attributes:
        most_states: About what a person can take in.
        n_tokens: The size of the samples that its arcs are counted on.
        structure_share: Its states are learned from this part, which leaves out fine distinctions.
        state_penalty: The share of the loss that each state must save.
    """

    most_states: int = 20
    n_tokens: int = 100_000
    structure_share: float = 0.2
    state_penalty: float = 0.01


SETTINGS = ReadableSettings()


def readable_automaton(model: FittedSequences, deterministic: bool = False) -> WFA:
    """Return a model's own sparse automaton, or a deterministic one learned from its samples.

    `deterministic` rules out an own automaton in which a sequence has several paths.
    """
    if _is_sparse(model):
        own = cast(FittedAutomaton, model).automaton
        if not deterministic or _is_deterministic(own):
            return own
    drawn = draw_tokens(model, SETTINGS.n_tokens)
    frequent, most_states = set(model.encoding.coded[:MOST_SYMBOLS]), SETTINGS.most_states
    drawn = [[symbol if symbol in frequent else OTHER for symbol in x] for x in drawn]
    learner = EMModel(operators="dense", max_states=most_states, ends=model.ends)
    learner.set_params(alphabet={symbol for x in drawn for symbol in x}, n_jobs=n_threads())
    learner.fit(drawn[: int(SETTINGS.structure_share * len(drawn))])
    members = [m for m in getattr(model, "members", [model]) if _is_sparse(m)]
    small = [m for m in members if m.n_states <= most_states and len(frequent) < MOST_SYMBOLS]
    candidates = [_deterministic(m.automaton, drawn, model.ends) for m in (*small, learner.model_)]
    losses = np.array([-wfa.log_weights(drawn).logs.sum() for wfa in candidates])
    sizes = np.array([wfa.n_states for wfa in candidates])
    return candidates[np.argmin(losses * (1 + SETTINGS.state_penalty * sizes))]


def _is_sparse(model: FittedSequences) -> bool:
    return isinstance(model, FittedEM | FittedMerging) and model.filter.operators.layout.is_sparse


def _is_deterministic(wfa: WFA) -> bool:
    arcs = wfa.arcs()
    choices = (arcs.symbols.astype(np.int64) * wfa.n_states + arcs.sources)[arcs.values > 0]
    return np.count_nonzero(wfa.initial) == 1 and len(np.unique(choices)) == len(choices)


def _deterministic(wfa: WFA, sequences: list[list[Any]], ends: bool) -> WFA:
    """Let each symbol lead from a state only to its likeliest target, and count the arcs afresh."""
    weights = wfa.transitions
    targets = (weights + 1e-6 * weights.sum(axis=1, keepdims=True)).argmax(axis=2)
    start = int(wfa.initial.argmax())
    batch = wfa.encode(sequences)
    uses, stops = count_uses(batch, np.ones(batch.size), targets, start, ends)
    counts = uses[:, :, None] * np.eye(wfa.n_states)[targets]
    unused = np.flatnonzero(counts.sum(axis=(0, 2)) + stops == 0)
    counts[:1, unused, start] = 1  # so that the weights out of every state sum to one
    visits = np.maximum(counts.sum(axis=(0, 2)) + stops, 1)
    final = stops / visits if ends else np.ones(wfa.n_states)
    return WFA(np.eye(wfa.n_states)[start], counts / visits[:, None], final, wfa.alphabet)
