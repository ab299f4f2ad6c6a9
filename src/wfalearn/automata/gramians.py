"""What follows from sums of squares: inner products, Hankel singular values, and truncation."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres

from wfalearn.automata.algebra import aligned, projected
from wfalearn.automata.minimisation import balanced, minimize
from wfalearn.automata.wfa import WFA
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import DivergenceError

MOST_DIRECT_CELLS = 400
DIVERGES = (
    "The sum of squared weights diverges: the spectral radius of Σ A[s] ⊗ A[s] is not below 1."
)


def _solve(left: Array, right: Array, constant: Array) -> Array:
    """Solve `X = constant + Σ left[s].T @ X @ right[s]`; a large one by GMRES."""
    (n_symbols, n_rows, _), n_columns, size = left.shape, right.shape[1], constant.size
    if not constant.any():
        return constant
    if size <= MOST_DIRECT_CELLS:
        kronecker = np.einsum("sia,sjb->abij", left, right).reshape(size, size)
        try:
            return np.linalg.solve(np.eye(size) - kronecker, constant.ravel()).reshape(
                constant.shape
            )
        except np.linalg.LinAlgError:
            raise DivergenceError(DIVERGES) from None
    stacked = left.reshape(n_symbols * n_rows, n_rows).T

    def apply(vector: Array) -> Array:
        stepped = vector.reshape(constant.shape) @ right
        return vector - (stacked @ stepped.reshape(-1, n_columns)).ravel()

    operator, target = LinearOperator((size, size), apply, dtype=float), constant.ravel()
    solution, residual = np.zeros(size), target
    while np.linalg.norm(residual) > 1e-13 * max(np.linalg.norm(target), np.linalg.norm(solution)):
        wanted = 1e-13 * np.linalg.norm(target)
        solution = (
            solution + gmres(operator, residual, rtol=0, atol=wanted, restart=60, maxiter=1)[0]
        )
        before, residual = np.linalg.norm(residual), target - apply(solution)
        if not np.linalg.norm(residual) < 0.999 * before:
            raise DivergenceError(DIVERGES)
    return solution.reshape(constant.shape)


def _gramian_root(start: Array, transitions: Array) -> Array:
    """Return L with `L @ L.T` the sum of the outer products of `start @ A[x]` over all x."""
    gramian = _solve(transitions, transitions, np.outer(start, start))
    values, vectors = np.linalg.eigh((gramian + gramian.T) / 2)
    largest = np.abs(values).max(initial=0)
    # The equation has a solution when the series diverges too, but then it is not positive.
    if values.min(initial=0) < -1e-9 * largest or largest > 1e13 * (start @ start):
        raise DivergenceError(DIVERGES)
    return vectors * np.sqrt(np.maximum(values, 1e-17 * largest))


def _evened(wfa: WFA) -> WFA:
    return WFA(*balanced(wfa), wfa.alphabet)


def _with_norm(wfa: WFA) -> tuple[WFA, float]:
    """Return an equivalent automaton whose Gramian converges, and the l2 norm."""
    try:
        wfa = _evened(wfa)
        root = _gramian_root(wfa.initial, wfa.transitions)
    except DivergenceError:
        wfa = _evened(minimize(wfa))
        root = _gramian_root(wfa.initial, wfa.transitions)
    return wfa, float(np.linalg.norm(wfa.final @ root))


def norm(wfa: WFA) -> float:
    return _with_norm(minimize(wfa))[1]


def _cross(first: WFA, second: WFA) -> float:
    gramian = _solve(first.transitions, second.transitions, np.outer(first.initial, second.initial))
    return float(first.final @ gramian @ second.final)


def inner(first: WFA, second: WFA) -> float:
    second = aligned(first, second)
    try:
        return _cross(_with_norm(first)[0], _with_norm(second)[0])
    except DivergenceError:  # the product may converge where one factor does not
        return (first * second).total()


def distance(first: WFA, second: WFA) -> float:
    second = aligned(first, second)
    try:
        (first, one), (second, other) = _with_norm(first), _with_norm(second)
    except DivergenceError:
        return norm(first - second)
    squared = one**2 + other**2 - 2 * _cross(first, second)
    # Near zero that difference is mostly rounding, and minimising cancels what the two share.
    return squared**0.5 if squared > 1e-9 * (one**2 + other**2) else norm(first - second)


def singular_value_form(wfa: WFA) -> tuple[WFA, Array]:
    """Balance the forward and backward Gramians (Balle, Panangaden and Precup 2015)."""
    wfa = _evened(minimize(wfa))
    transitions = wfa.transitions
    forward = _gramian_root(wfa.initial, transitions)
    backward = _gramian_root(wfa.final, np.ascontiguousarray(transitions.transpose(0, 2, 1)))
    left, values, right = np.linalg.svd(forward.T @ backward)
    roots = np.sqrt(values)
    return projected(wfa, backward @ right.T / roots, (forward @ left / roots).T), values


def truncate(wfa: WFA, n_states: int) -> WFA:
    ordered, kept = singular_value_form(wfa)[0], slice(n_states)
    transitions = ordered.transitions[:, kept, kept]
    return WFA(ordered.initial[kept], transitions, ordered.final[kept], wfa.alphabet)
