"""A symbol's tensor, `[parent, *children]`: a dense array, or only its non-zero `Rules`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wfalearn.data.numbering import row_offsets
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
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


class Packed(NamedTuple):
    """Every symbol's tensor, end to end, for kernels.

    Symbol s has `weights[offsets[s]:offsets[s + 1]]`. If it has `Rules`, their states follow one
    another from `states[starts[s]]`; if it is dense, that start is -1.
    """

    weights: Array
    offsets: Array
    states: Array
    starts: Array

    @classmethod
    def of(cls, tensors: Sequence[Tensor]) -> "Packed":
        weights = [t.weights if isinstance(t, Rules) else t.ravel() for t in tensors]
        states = {s: t.states.T.ravel() for s, t in enumerate(tensors) if isinstance(t, Rules)}
        starts = np.full(len(tensors), -1)
        starts[list(states)] = row_offsets(list(states.values()))[:-1]
        return cls(
            np.concatenate([np.empty(0), *weights], dtype=np.float64),
            row_offsets(weights),
            np.concatenate([np.empty(0, np.int32), *states.values()]),
            starts,
        )


@kernel
def contract(
    tensors: Packed, symbol: int, arity: int, vectors: Array, free: int, spare: Array
) -> None:
    """Multiply each axis but the free one by its row of `vectors`, into the free one's row.

    `spare` has room for the largest tensor without its last axis.
    """
    weights, n, first = tensors.weights, vectors.shape[1], tensors.offsets[symbol]
    for q in range(n):
        vectors[free, q] = 0
    if tensors.starts[symbol] >= 0:
        for rule in range(tensors.offsets[symbol + 1] - first):
            base, weight = tensors.starts[symbol] + rule * (arity + 1), weights[first + rule]
            for axis in range(arity + 1):
                weight *= 1.0 if axis == free else vectors[axis, tensors.states[base + axis]]
            vectors[free, tensors.states[base + free]] += weight
        return
    # Each row of the last axis gets the product of what its other indices pick.
    spare[0], n_rows, stride = 1, 1, 1
    for axis in range(arity):
        for row in range(n_rows - 1, -1, -1):
            weight = spare[row]
            for q in range(n):
                spare[row * n + q] = weight if axis == free else weight * vectors[axis, q]
        n_rows, stride = n_rows * n, stride * n if axis > free else 1
    for run in range(n_rows // stride):
        total = 0.0
        for row in range(run * stride, (run + 1) * stride):
            cells, weight = np.uint64(first + row * n), spare[row]
            if free == arity:
                for q in range(np.uint64(n)):
                    vectors[arity, q] += weight * weights[cells + q]
            else:
                for q in range(np.uint64(n)):
                    total += weight * weights[cells + q] * vectors[arity, q]
        vectors[free, run % n] += total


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
