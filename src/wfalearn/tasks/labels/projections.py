"""The nearest automaton whose (p,q)-norm is within a bound."""

import math

import numpy as np

from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel


def project_vectors(vectors: Array, p: float, radius: float) -> None:
    """Move each row, in place, to the nearest point whose p-norm is at most the radius."""
    if radius == math.inf:
        return
    if p == 1:
        _shrink_rows(vectors[None], radius)
    elif p == 2:
        vectors *= radius / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), radius)
    else:
        np.clip(vectors, -radius, radius, out=vectors)


def project_matrices(matrices: Array, q: float, radius: float) -> None:
    """Move each matrix, in place, to the nearest whose induced q-norm is at most the radius."""
    if q == 2:
        left, values, right = np.linalg.svd(matrices)
        matrices -= left * np.maximum(values - radius, 0)[:, None] @ right
    else:
        _shrink_rows(matrices.transpose(0, 2, 1) if q == 1 else matrices, radius)


@kernel
def _shrink_rows(matrices: Array, radius: float) -> None:
    """Soft-threshold each row to an l1 norm (Michelot 1986)."""
    for matrix in matrices:
        for row in matrix:
            total = row.dtype.type(0)
            for j in range(len(row)):
                total += abs(row[j])
            if not radius < total < np.inf:
                continue
            threshold, n_before = 0.0, -1
            while True:
                above, n_above = 0.0, 0
                for j in range(len(row)):
                    above += abs(row[j]) * (abs(row[j]) > threshold)
                    n_above += abs(row[j]) > threshold
                if n_above in (n_before, 0):
                    break
                threshold, n_before = max((above - radius) / n_above, threshold), n_above
            for j in range(len(row)):
                row[j] = np.sign(row[j]) * max(abs(row[j]) - threshold, 0)
