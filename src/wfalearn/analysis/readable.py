"""A small automaton that stands for a model, for a person to read."""

from collections import Counter
from typing import Any, cast

import numpy as np

from wfalearn.analysis.compression import draw_tokens
from wfalearn.automata.operators import SparseOperators
from wfalearn.automata.wfa import WFA
from wfalearn.runtime.threads import n_threads
from wfalearn.tasks.sequences.em.estimator import EMModel
from wfalearn.tasks.sequences.kinds import FittedEM, FittedMerging
from wfalearn.tasks.sequences.model import FittedAutomaton, FittedSequences

MOST_STATES, MOST_SYMBOLS = 20, 60
COUNTED_TOKENS = 100_000
# Structure is learned from a part of the samples, which leaves out the fine distinctions.
STRUCTURE_SHARE = 0.2
OTHER = "(other)"


def readable_automaton(model: FittedSequences, deterministic: bool = False) -> WFA:
    """Return a model's own sparse automaton, or a deterministic one learned from its samples.

    `deterministic` rules out an own automaton in which a sequence has several paths.
    """
    if _is_sparse(model):
        own = cast(FittedAutomaton, model).automaton
        if not deterministic or _is_deterministic(own):
            return own
    drawn = draw_tokens(model, COUNTED_TOKENS)
    frequent = set(model.encoding.coded[:MOST_SYMBOLS])
    drawn = [[symbol if symbol in frequent else OTHER for symbol in x] for x in drawn]
    learner = EMModel(operators="dense", max_states=MOST_STATES, ends=model.ends)
    learner.set_params(alphabet={symbol for x in drawn for symbol in x}, n_jobs=n_threads())
    learner.fit(drawn[: int(STRUCTURE_SHARE * len(drawn))])
    members = [m for m in getattr(model, "members", [model]) if _is_sparse(m)]
    small = [m for m in members if m.n_states <= MOST_STATES and len(frequent) < MOST_SYMBOLS]
    candidates = [_deterministic(m.automaton, drawn, model.ends) for m in (*small, learner.model_)]
    return min(candidates, key=lambda wfa: _cost(wfa, drawn))


def _is_sparse(model: FittedSequences) -> bool:
    return isinstance(model, FittedEM | FittedMerging) and isinstance(
        model.automaton.operators, SparseOperators
    )


def _is_deterministic(wfa: WFA) -> bool:
    arcs = wfa.arcs()
    choices = (arcs.symbols.astype(np.int64) * wfa.n_states + arcs.sources)[arcs.values > 0]
    return np.count_nonzero(wfa.initial) == 1 and len(np.unique(choices)) == len(choices)


def _cost(wfa: WFA, sequences: list[list[Any]]) -> float:
    """Each state must save a hundredth of the loss."""
    return -wfa.log_weights(sequences).logs.sum() * (1 + 0.01 * wfa.n_states)


def _deterministic(wfa: WFA, sequences: list[list[Any]], ends: bool) -> WFA:
    """Let each symbol lead from a state only to its likeliest target, and count the arcs afresh."""
    weights = wfa.transitions
    targets = (weights + 1e-6 * weights.sum(axis=1, keepdims=True)).argmax(axis=2)
    start, onward = int(wfa.initial.argmax()), targets.tolist()
    used: Counter[tuple[int, int, int]] = Counter()
    stops = np.zeros(wfa.n_states)
    for sequence in sequences:
        state = start
        for symbol in map(wfa.alphabet.code, sequence):
            used[symbol, state, onward[symbol][state]] += 1
            state = onward[symbol][state]
        stops[state] += ends
    counts = np.zeros_like(weights)
    for arc, count in used.items():
        counts[arc] = count
    unused = np.flatnonzero(counts.sum(axis=(0, 2)) + stops == 0)
    counts[:1, unused, start] = 1
    visits = np.maximum(counts.sum(axis=(0, 2)) + stops, 1)
    final = stops / visits if ends else np.ones(wfa.n_states)
    return WFA(np.eye(wfa.n_states)[start], counts / visits[:, None], final, wfa.alphabet)
