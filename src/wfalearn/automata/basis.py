"""Giving an automaton other states for the same function: changes of basis, and trimming."""

import numpy as np
from numpy.typing import ArrayLike

from wfalearn.automata.core import Automaton, derived
from wfalearn.automata.graphs import useful_states
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import require


def projected(wfa: Automaton, into: Array, back: Array) -> Automaton:
    """Return the automaton whose state is `state @ into`, which `@ back` undoes."""
    parts = wfa.initial @ into, back @ wfa.transitions @ into, back @ wfa.final
    return Automaton(*parts, wfa.alphabet, has_paths=False)


def change_basis(wfa: Automaton, matrix: ArrayLike) -> Automaton:
    matrix, shape = np.asarray(matrix, float), (wfa.n_states, wfa.n_states)
    require(matrix.shape == shape, f"The matrix must have shape {shape}; got {matrix.shape}.")
    is_regular = not matrix.size or (np.isfinite(matrix).all() and np.linalg.cond(matrix) < 1e14)
    require(is_regular, "The matrix is singular.")
    if np.count_nonzero(matrix) > wfa.n_states:
        return projected(wfa, matrix, np.linalg.inv(matrix))
    # The matrix only renumbers and rescales the states, so every path keeps its weight.
    new, old = np.nonzero(matrix.T)
    return _with_states(wfa, old, matrix[old, new])


def trim(wfa: Automaton) -> Automaton:
    """Drop the states that lie on no path. Returns the automaton itself if there are none."""
    if wfa.operators.layout.is_sparse:
        _, sources, targets, _ = wfa.arcs()
    else:
        sources, targets = np.nonzero(wfa.transitions.any(axis=0))
        if len(sources) == wfa.n_states**2 and wfa.initial.any() and wfa.final.any():
            return wfa
    kept = np.flatnonzero(useful_states(wfa.initial, sources, targets, wfa.final))
    return wfa if len(kept) == wfa.n_states else _with_states(wfa, kept, np.ones(len(kept)))


def _with_states(wfa: Automaton, states: Array, scales: Array) -> Automaton:
    initial, final = wfa.initial[states] * scales, wfa.final[states] / scales
    operators = wfa.operators.with_states(states, scales)
    return derived(wfa, initial=initial, transitions=operators, final=final)
