"""A symbol's tensor, `[parent, *children]`: a dense array, or only its non-zero `Rules`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import check_memory
from wfalearn.runtime.threads import slices

CELLS_AT_ONCE = 1 << 21


class Rules(NamedTuple):
    """Rule r joins the states `states[:, r]`, the parent first."""

    states: Array
    weights: Array

    @property
    def ndim(self) -> int:
        return len(self.states)


Tensor = Array | Rules


def as_rules(tensor: Tensor) -> Rules:
    if isinstance(tensor, Rules):
        return tensor
    return Rules(np.array(np.nonzero(tensor), np.int32), tensor[tensor != 0])


def as_dense(tensor: Tensor, n_states: int) -> Array:
    if not isinstance(tensor, Rules):
        return tensor
    check_memory(8.0 * n_states**tensor.ndim, 2e9, "A dense tensor", "binarise the grammar")
    dense = np.zeros((n_states,) * tensor.ndim)
    np.add.at(dense, tuple(tensor.states), tensor.weights)
    return dense


def contract(tensor: Tensor, vectors: Sequence[Array], free: int, n_rows: int, n: int) -> Array:
    """Multiply every axis but the free one by a row of its vectors, for each of the rows."""
    out = np.empty((n_rows, n))
    if isinstance(tensor, Rules):
        states, size = np.delete(tensor.states, free, axis=0), len(tensor.weights)
        spread = sparse.csr_array(
            (tensor.weights, tensor.states[free], np.arange(size + 1)), (size, n)
        )
        for rows in slices(n_rows, CELLS_AT_ONCE // (size + 1) + 1):
            products = np.ones((rows.stop - rows.start, size))
            for each, chosen in zip(vectors, states, strict=True):
                products *= each[rows].take(chosen, axis=1)
            out[rows] = products @ spread
        return out
    if not vectors:
        return np.tile(tensor, (n_rows, 1))
    turned = np.moveaxis(tensor, free, -1).reshape(n, -1)
    for rows in slices(n_rows, CELLS_AT_ONCE // turned.shape[1] + 1):
        partial = vectors[0][rows] @ turned
        for each in vectors[1:]:
            partial = (each[rows, None] @ partial.reshape(len(partial), n, -1))[:, 0]
        out[rows] = partial
    return out


def transformed(tensor: Array, matrices: Sequence[Array]) -> Array:
    """Multiply each axis by its matrix."""
    for matrix in matrices:
        tensor = np.tensordot(tensor, matrix, (0, 0))
    return tensor


def moment(vectors: Sequence[Array], weights: Array) -> Array:
    """Return the weighted sum over the rows of the outer product of the vectors."""
    shape = [each.shape[1] for each in vectors]
    total = np.zeros((math.prod(shape[:-1]), shape[-1]))
    for rows in slices(len(weights), CELLS_AT_ONCE // 8 // len(total) + 1):
        outer = weights[rows, None]
        for each in vectors[:-1]:
            outer = (outer[:, :, None] * each[rows, None]).reshape(len(outer), -1)
        total += outer.T @ vectors[-1][rows]
    return total.reshape(shape)
