"""Sums of weights over all strings."""

from contextlib import suppress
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
from wfalearn.runtime.arrays import Array, offsets_of
from wfalearn.runtime.errors import DivergenceError, require

MOST_QUICK_STATES, MOST_EXACT_STATES = 200, 1500
MOST_TERMS = 50_000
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
    """Return the radius, or a bound on it that is below one.

    It is taken a strongly connected part at a time, since a large machine has mostly small ones.
    """
    if not matrix.shape[0]:
        return 0.0
    _, parts = connected_components(matrix, connection="strong")
    cells, sizes = sparse.coo_array(matrix), np.bincount(parts)
    inner = np.abs(cells.data) * (parts[cells.row] == parts[cells.col])
    radii = np.zeros(len(sizes))
    np.maximum.at(radii, parts, np.bincount(cells.row, inner, len(parts)))
    doubtful = np.flatnonzero((radii >= BELOW_ONE) & (sizes > 1))
    if len(doubtful):
        order, bounds = np.argsort(parts, kind="stable"), offsets_of(sizes)
        ordered = sparse.csr_array(matrix)[order][:, order]
        for part in doubtful:
            states = slice(bounds[part], bounds[part + 1])
            radii[part] = _radius(ordered[states, states])
    return float(radii.max())


def _radius(block: sparse.sparray) -> float:
    n = block.shape[0]
    if n > (MOST_QUICK_STATES if block.data.min() >= 0 else MOST_EXACT_STATES):
        with suppress(linalg.ArpackNoConvergence):  # a long cycle has no dominant eigenvalue
            values = linalg.eigs(block, 1, v0=np.ones(n), maxiter=300, return_eigenvectors=False)
            return float(abs(values[0]))
    if n > MOST_EXACT_STATES:
        return float(abs(block).sum(axis=1).max())
    return float(np.abs(np.linalg.eigvals(block.toarray())).max())


def _summed(matrix: sparse.sparray, vector: Array) -> Array | None:
    """Add up the series until every entry has settled, or return None if that takes too long."""
    total, sizes, term = vector.copy(), np.abs(vector), vector
    for n_terms in range(1, MOST_TERMS):
        term = matrix @ term
        total += term
        if not n_terms % 16:
            sizes = np.maximum(sizes, np.abs(total))
            if (np.abs(term) <= 1e-17 * sizes).all():
                return total
    return None


def _solved(total: sparse.csc_array, radius: float, wfa: WFA) -> tuple[Array, Array]:
    """A tangled sparse matrix has dense factors, so a large one is summed where that is quick."""
    largest = np.bincount(connected_components(total, connection="strong")[1]).max()
    if largest > MOST_EXACT_STATES and radius < 1 - 50 / MOST_TERMS:
        before = _summed(total.T, wfa.initial)
        after = None if before is None else _summed(total.tocsr(), wfa.final)
        if before is not None and after is not None:
            return before, after
    factors = linalg.splu(sparse.eye_array(wfa.n_states, format="csc") - total)
    return factors.solve(wfa.initial, "T"), factors.solve(wfa.final)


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
            self.before, self.after = _solved(total, radius, self.wfa)

    @property
    def total(self) -> float:
        return float(self.wfa.initial @ self.after)


def expected_counts(wfa: WFA) -> dict[Symbol, float]:
    series = Series(wfa)
    require(series.total != 0, "The weights sum to zero, so they have no mean.")
    counts: Any = series.wfa.operators.times(series.after) @ series.before / series.total
    return dict(zip(wfa.alphabet, counts.tolist(), strict=True))


def is_endless(wfa: WFA) -> bool:
    """Tell whether f(x) is the sum of f(xs), as for the prefixes of a process that never stops."""
    onward = wfa.operators.times(wfa.final).sum(axis=0)
    # Signed weights were estimated, and meet the condition only roughly.
    gap, size = np.linalg.norm(onward - wfa.final), np.linalg.norm(wfa.final)
    return bool(size > 0 and gap <= (1e-2 if wfa.is_signed else 1e-6) * size)
