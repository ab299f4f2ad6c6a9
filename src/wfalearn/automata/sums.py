"""Sums of weights over all strings."""

from contextlib import suppress
from typing import Any

import numpy as np
import scipy

from wfalearn.automata.basis import trim
from wfalearn.automata.core import Automaton
from wfalearn.automata.graphs import components
from wfalearn.automata.minimisation import minimize
from wfalearn.automata.scaling import MOST_STATES
from wfalearn.data.alphabet import Symbol
from wfalearn.runtime.arrays import Array, offsets_of
from wfalearn.runtime.errors import DivergenceError, require

MOST_QUICK_STATES, MOST_EXACT_STATES = 200, 1500
MOST_TERMS = 50_000
BELOW_ONE = 1 - 1e-12
Sparse = Any  # one of SciPy's sparse arrays; to name their class would load the submodule


def summed_transitions(wfa: Automaton) -> Sparse:
    """Return Σ A[s]."""
    total = scipy.sparse.csc_array(wfa.operators.total())
    total.eliminate_zeros()  # to a search of the graph, a stored zero is an arc
    return total


def is_probabilistic(wfa: Automaton, ends: bool) -> bool:
    """Tell whether each state's arcs, with its final weight if strings end, are a distribution."""
    leaving = wfa.operators.times(np.ones(wfa.n_states)).sum(axis=0)
    sums = leaving + wfa.final if ends else np.append(leaving, wfa.final)
    return not wfa.is_signed and bool(np.allclose(sums, 1))


def check_probabilistic(wfa: Automaton, holder: str, ends: bool) -> None:
    """Refuse an automaton that a format of probabilities cannot hold."""
    problem = f"{holder} holds probabilities, and this automaton"
    require(not wfa.is_signed, f"{problem} has negative weights.")
    is_normalised = is_probabilistic(wfa, ends) and np.isclose(wfa.initial.sum(), 1)
    require(is_normalised, f"{problem}'s do not sum to 1 in each state.")


def spectral_radius(matrix: Sparse) -> float:
    """Return the radius, or a bound on it that is below one.

    It is taken a strongly connected part at a time, since a large machine has mostly small ones.
    """
    if not matrix.shape[0]:
        return 0.0
    parts = components(matrix)
    cells, sizes = scipy.sparse.coo_array(matrix), np.bincount(parts)
    inner = np.abs(cells.data) * (parts[cells.row] == parts[cells.col])
    radii = np.zeros(len(sizes))
    np.maximum.at(radii, parts, np.bincount(cells.row, inner, len(parts)))
    doubtful = np.flatnonzero((radii >= BELOW_ONE) & (sizes > 1))
    if len(doubtful):
        order, bounds = np.argsort(parts, kind="stable"), offsets_of(sizes)
        ordered = scipy.sparse.csr_array(matrix)[order][:, order]
        for part in doubtful:
            states = slice(bounds[part], bounds[part + 1])
            radii[part] = _radius(ordered[states, states])
    return float(radii.max())


def _radius(block: Sparse) -> float:
    n = block.shape[0]
    if n > (MOST_QUICK_STATES if block.data.min() >= 0 else MOST_EXACT_STATES):
        solvers = scipy.sparse.linalg
        with suppress(solvers.ArpackNoConvergence):  # a long cycle has no dominant eigenvalue
            values = solvers.eigs(block, 1, v0=np.ones(n), maxiter=300, return_eigenvectors=False)
            return float(abs(values[0]))
    if n > MOST_EXACT_STATES:
        return float(abs(block).sum(axis=1).max())
    return float(np.abs(np.linalg.eigvals(block.toarray())).max())


def _summed(matrix: Sparse, vector: Array) -> Array | None:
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


def _solved(total: Sparse, radius: float, wfa: Automaton) -> tuple[Array, Array]:
    """A tangled sparse matrix has dense factors, so a large one is summed where that is quick."""
    largest = np.bincount(components(total)).max()
    if largest > MOST_EXACT_STATES and radius < 1 - 50 / MOST_TERMS:
        before = _summed(total.T, wfa.initial)
        after = None if before is None else _summed(total.tocsr(), wfa.final)
        if before is not None and after is not None:
            return before, after
    # With no negative weight, pivots on the diagonal keep each sum accurate at its own scale.
    matrix = scipy.sparse.eye_array(wfa.n_states, format="csc") - total
    factors = scipy.sparse.linalg.splu(matrix, diag_pivot_thresh=1.0 if wfa.is_signed else 0.0)
    return factors.solve(wfa.initial, "T"), factors.solve(wfa.final)


class Series:
    """The sum of A[x] over all strings x, (I - Σ A[s])⁻¹, for an automaton where it converges.

    States that do not bear on the function may make the matrix diverge; `wfa` has shed them.

    Attributes:
        before: `initial @ series`, the weight of all the prefixes that reach each state.
        after: `series @ final`, the weight of all the suffixes from each state.
    """

    def __init__(self, wfa: Automaton) -> None:
        for simplify in (lambda same: same, trim, minimize):
            self.wfa: Automaton = simplify(wfa)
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


def expected_counts(wfa: Automaton) -> dict[Symbol, float]:
    series = Series(wfa)
    require(series.total != 0, "The weights sum to zero, so they have no mean.")
    counts: Any = series.wfa.operators.times(series.after) @ series.before / series.total
    return dict(zip(wfa.alphabet, counts.tolist(), strict=True))


def is_endless(wfa: Automaton) -> bool:
    """Tell whether f(x) is the sum of f(xs), as for the prefixes of a process that never stops."""
    onward = wfa.operators.times(wfa.final).sum(axis=0)
    # Signed weights were estimated, and meet the condition only roughly.
    gap, size = np.linalg.norm(onward - wfa.final), np.linalg.norm(wfa.final)
    return bool(size > 0 and gap <= (1e-2 if wfa.is_signed else 1e-6) * size)
