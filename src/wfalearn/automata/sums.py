"""Sums of weights over all strings."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg
from scipy.sparse.csgraph import connected_components

from wfalearn.automata.algebra import trim
from wfalearn.automata.minimisation import MOST_STATES, minimize
from wfalearn.automata.operators import SparseOperators
from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Symbol
from wfalearn.runtime.errors import DivergenceError, require

MOST_EXACT_STATES = 1500
BELOW_ONE = 1 - 1e-12


def summed_transitions(wfa: WFA) -> sparse.csc_array:
    if not isinstance(wfa.operators, SparseOperators):
        return sparse.csc_array(wfa.operators.total())
    _, sources, targets, values = wfa.arcs()
    return sparse.csc_array((values, (sources, targets)), (wfa.n_states, wfa.n_states))


def is_probabilistic(wfa: WFA, ends: bool) -> bool:
    """Tell whether each state's arcs, with its final weight if strings end, are a distribution."""
    leaving = wfa.operators.times(np.ones(wfa.n_states)).sum(axis=0)
    sums = leaving + wfa.final if ends else np.append(leaving, wfa.final)
    return not wfa.is_signed and bool(np.allclose(sums, 1))


def spectral_radius(matrix: sparse.sparray) -> float:
    """Take it a strongly connected part at a time, since a large machine has mostly small ones."""
    if not matrix.shape[0]:
        return 0.0
    _, parts = connected_components(matrix, connection="strong")
    sizes = np.bincount(parts)
    radius = np.abs(matrix.diagonal()[sizes[parts] == 1]).max(initial=0.0)
    for part in np.flatnonzero(sizes > 1):
        states = np.flatnonzero(parts == part)
        block = matrix[:, states][states]
        if len(states) <= MOST_EXACT_STATES:
            radius = max(radius, np.abs(np.linalg.eigvals(block.toarray())).max())
        else:
            radius = max(radius, _large_radius(block))
    return float(radius)


def _large_radius(block: sparse.sparray) -> float:
    try:
        values = linalg.eigs(
            block, 1, v0=np.ones(block.shape[0]), maxiter=300, return_eigenvectors=False
        )
        return float(abs(values[0]))
    except linalg.ArpackNoConvergence:  # a long cycle has no dominant eigenvalue; take a bound
        return float(abs(block).sum(axis=1).max())


class Series:
    """The sum of A[x] over all strings x, (I - Σ A[s])⁻¹, for an automaton where it converges.

    States that do not bear on the function may make the matrix diverge; `wfa` has shed them.
    """

    def __init__(self, wfa: WFA) -> None:
        for simplify in (lambda same: same, trim, minimize):
            self.wfa: WFA = simplify(wfa)
            total = summed_transitions(self.wfa)
            radius = spectral_radius(total)
            if radius < BELOW_ONE or (simplify is trim and self.wfa.n_states > MOST_STATES):
                break
        if radius >= BELOW_ONE:
            raise DivergenceError(
                "The sum over all strings diverges: the summed transitions have spectral radius "
                f"{radius:.6g}, which is not below 1."
            )
        self.before, self.after = self.wfa.initial, self.wfa.final
        if self.wfa.n_states:
            factors = linalg.splu(sparse.eye_array(self.wfa.n_states, format="csc") - total)
            self.before, self.after = factors.solve(self.before, "T"), factors.solve(self.after)

    @property
    def total(self) -> float:
        return float(self.wfa.initial @ self.after)


def expected_counts(wfa: WFA) -> dict[Symbol, float]:
    series = Series(wfa)
    require(series.total != 0, "The weights sum to zero, so they have no mean.")
    counts: Any = series.wfa.operators.times(series.after) @ series.before / series.total
    return dict(zip(wfa.alphabet, counts.tolist(), strict=True))
