"""The Gramian of an automaton, the sum over all x of the outer product of `start @ A[x]`.

Solving its equation is quick, but squares the condition number. Summing its square root a length
at a time is accurate, but takes as many steps as the weights take to fade.
"""

from typing import Any

import numpy as np
import scipy

from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import DivergenceError

MOST_SUMMED_LENGTHS, WINDOW = 5000, 100
MOST_DOUBLE_CELLS = 100 * 100
TOLERANCE = 1e-13
DIVERGES = (
    "The sum of squared weights diverges: the spectral radius of Σ A[s] ⊗ A[s] is not below 1."
)


@np.errstate(all="ignore")  # an overflow shows in the residual
def solve(left: Array, right: Array, constant: Array) -> Array:
    """Solve `X = constant + Σ left[s].T @ X @ right[s]` by GMRES."""
    if not constant.any():
        return constant
    exact, target = _equation(left, right, np.float64), constant.ravel()
    # Single precision is twice as quick, and each round mends the rounding of the last.
    rough = _equation(left, right, np.float32) if constant.size > MOST_DOUBLE_CELLS else exact
    solution, residual = np.zeros(constant.size), target
    scale, gmres = np.linalg.norm(target), scipy.sparse.linalg.gmres
    while (size := np.linalg.norm(residual)) > TOLERANCE * max(scale, np.linalg.norm(solution)):
        wanted = max(TOLERANCE * scale / size / 2, 0 if rough is exact else 3e-6)
        step, _ = gmres(rough, residual / size, rtol=wanted, restart=60, maxiter=1)
        trial = solution + size * step
        left_over = target - exact @ trial
        if np.linalg.norm(left_over) < (0.999 if rough is exact else 0.01) * size:
            solution, residual = trial, left_over
        elif rough is exact:
            raise DivergenceError(DIVERGES)
        else:
            rough = exact
    return solution.reshape(constant.shape)


def _equation(left: Array, right: Array, dtype: type) -> Any:
    """Only the matrix products are in `dtype`: GMRES's own long sums need double precision."""
    n_rows, n_columns = left.shape[1], right.shape[1]
    stacked: Array = left.reshape(-1, n_rows).T.astype(dtype, copy=False)
    right = right.astype(dtype, copy=False)

    def apply(vector: Array) -> Array:
        stepped: Array = vector.reshape(n_rows, n_columns).astype(dtype, copy=False) @ right
        return vector - (stacked @ stepped.reshape(-1, n_columns)).ravel()

    return scipy.sparse.linalg.LinearOperator((n_rows * n_columns,) * 2, apply, dtype=float)


def solved_root(start: Array, transitions: Array) -> Array:
    """Return R with `R.T @ R` the Gramian, to about 1e-13 of its largest eigenvalue."""
    gramian = solve(transitions, transitions, np.outer(start, start))
    values, vectors = np.linalg.eigh((gramian + gramian.T) / 2)
    largest = np.abs(values).max(initial=0)
    # The equation has a solution when the series diverges too, but then it is not positive.
    if values.min(initial=0) < -1e-9 * largest or largest > 1e13 * (start @ start):
        raise DivergenceError(DIVERGES)
    return (vectors * np.sqrt(np.maximum(values, 1e-17 * largest))).T


def summed_root(start: Array, transitions: Array) -> Array:
    """Return R with `R.T @ R` the Gramian, with each state's column accurate at its own scale."""
    root: Any = start[None]
    layer, sizes = root, []
    for length in range(1, MOST_SUMMED_LENGTHS + 1):
        if not layer.size or not len(transitions):
            return root
        # QR leaves at most a row per state, with the same `rows.T @ rows`.
        layer = np.linalg.qr(np.concatenate(layer @ transitions), mode="r")
        root = np.linalg.qr(np.vstack([root, layer]), mode="r")
        added = np.abs(layer).max(axis=0)
        if (added <= 1e-9 * np.abs(root).max(axis=0)).all():
            return root
        sizes.append(added.max())
        if sizes[-1] > 1e100:
            raise DivergenceError(DIVERGES)
        if length % WINDOW == 0 and length >= 3 * WINDOW and _is_too_slow(sizes):
            break
    return solved_root(start, transitions)


def _is_too_slow(sizes: list[float]) -> bool:
    """Tell whether the terms keep a steady rate, too near 1 to fade or overflow within the cap."""
    first, second, third = np.log(np.reshape(sizes[-3 * WINDOW :], (3, WINDOW)).max(axis=1))
    at_cap = third + (third - second) * (MOST_SUMMED_LENGTHS - len(sizes)) / WINDOW
    is_steady = abs((third - second) - (second - first)) < 0.05
    return bool(is_steady and np.log(1e-5 * max(sizes)) < at_cap < np.log(1e90))
