"""A symbol's tensor, `[parent, *children]`: a dense array, or only its non-zero `Rules`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wfalearn.runtime.arrays import Array, row_offsets
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.tags import stored
from wfalearn.runtime.threads import slices

CELLS_AT_ONCE = 1 << 21


@stored("Rules")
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
    check_memory(8.0 * n_states**tensor.ndim, "A dense tensor", "binarise the grammar")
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
    def of(cls, tensors: Sequence[Tensor]) -> Packed:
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
    tensors: Packed, symbol: int, arity: int, vectors: Array, size: int, free: int, spare: Array
) -> None:
    """For `size` nodes, multiply each axis but the free one by its `vectors`, into the free one's.

    `spare` has room, for each node, for the tensor without its last axis.
    """
    weights = tensors.weights[tensors.offsets[symbol] : tensors.offsets[symbol + 1]]
    n = vectors.shape[2]
    out, states = vectors[free, :size], tensors.states[tensors.starts[symbol] :]
    for i in range(size):
        for q in range(n):
            out[i, q] = 0
    if tensors.starts[symbol] >= 0:
        for i in range(size):
            for rule, weight in enumerate(weights):
                base = rule * (arity + 1)
                for axis in range(arity + 1):
                    weight *= 1.0 if axis == free else vectors[axis, i, states[base + axis]]
                out[i, states[base + free]] += weight
        return
    n_rows = len(weights) // n
    matrix, rows = weights.reshape(n_rows, n), spare[: size * n_rows].reshape(size, n_rows)
    if free == arity:  # each row of the tensor gets the product of what its indices pick
        for i in range(size):
            rows[i, 0], width = 1, 1
            for axis in range(arity):
                for row in range(width - 1, -1, -1):
                    weight = rows[i, row]
                    for q in range(n):
                        rows[i, row * n + q] = weight * vectors[axis, i, q]
                width *= n
        np.dot(rows, matrix, out)
        return
    np.dot(vectors[arity, :size], matrix.T, rows)
    for i in range(size):
        width = n_rows
        for axis in range(arity - 1, free, -1):
            width //= n
            for row in range(width):
                total = 0.0
                for q in range(n):
                    total += rows[i, np.uint64(row * n + q)] * vectors[axis, i, q]
                rows[i, row] = total
        for row in range(width // n):
            weight, indices = 1.0, row
            for axis in range(free - 1, -1, -1):
                weight, indices = weight * vectors[axis, i, indices % n], indices // n
            for q in range(n):
                out[i, q] += weight * rows[i, np.uint64(row * n + q)]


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
