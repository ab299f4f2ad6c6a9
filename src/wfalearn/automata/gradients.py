"""The backward step of each kind of operators that can be trained.

`step_back(operators, symbols, (before, after, out), gradient, cutoff)` sets
`out[i] = A[symbols[i]] @ after[i]`, and adds the derivative of `before[i] @ out[i]` to `gradient`.
Every symbol must be in the alphabet.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload

from wfalearn.automata import operators as storage
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import OPTIONS


def _dense_step_back(
    operators: Any, symbols: Array, vectors: tuple, gradient: Any, cutoff: float
) -> None:
    before, after, out = vectors
    matrices, matrix_gradient = operators.matrices, gradient.matrices
    n_rows, n_states = before.shape
    for i in range(n_rows):
        symbol = symbols[i]
        for k in range(n_states):
            weight, total = before[i, k], out.dtype.type(0)
            if abs(weight) > cutoff:
                for j in range(n_states):
                    total += matrices[symbol, k, j] * after[i, j]
                    matrix_gradient[symbol, k, j] += weight * after[i, j]
            out[i, k] = total


def _hmm_step_back(
    operators: Any, symbols: Array, vectors: tuple, gradient: Any, cutoff: float
) -> None:
    before, after, out = vectors
    (emissions, moves), (emission_gradient, move_gradient) = operators, gradient
    n_rows, n_states = before.shape
    emitted = np.empty_like(before)
    for i in range(n_rows):
        symbol = symbols[i]
        for k in range(n_states):
            emitted[i, k] = before[i, k] * emissions[symbol, k]
    if n_rows >= storage.FEWEST_BLAS_ROWS:
        np.dot(after, moves.T, out)
        products = np.dot(emitted.T, after)
        for k in range(n_states):
            for j in range(n_states):
                move_gradient[k, j] += products[k, j]
    else:
        for i in range(n_rows):
            for k in range(n_states):
                weight, total = emitted[i, k], out.dtype.type(0)
                for j in range(n_states):
                    total += moves[k, j] * after[i, j]
                    move_gradient[k, j] += weight * after[i, j]
                out[i, k] = total
    for i in range(n_rows):
        symbol = symbols[i]
        for k in range(n_states):
            emission_gradient[symbol, k] += before[i, k] * out[i, k]
            out[i, k] *= emissions[symbol, k]


def _sparse_step_back(
    operators: Any, symbols: Array, vectors: tuple, gradient: Any, cutoff: float
) -> None:
    before, after, out = vectors
    fans, sources, offsets, targets, values, _ = operators
    arc_gradient = gradient.values
    for i in range(len(before)):
        for k in range(before.shape[1]):
            out[i, k] = 0
        for fan in range(np.uint64(fans[symbols[i]]), np.uint64(fans[symbols[i] + 1])):
            source = np.uint32(sources[fan])
            weight, total = before[i, source], out.dtype.type(0)
            if abs(weight) > cutoff:
                for arc in range(np.uint64(offsets[fan]), np.uint64(offsets[fan + 1])):
                    ahead = after[i, np.uint32(targets[arc])]
                    total += values[arc] * ahead
                    arc_gradient[arc] += weight * ahead
                out[i, source] = total


STEPS_BACK: dict[type, Callable[..., None]] = {
    storage.DenseOperators: _dense_step_back,
    storage.HMMOperators: _hmm_step_back,
    storage.SparseOperators: _sparse_step_back,
}


def step_back(operators: Any, *arguments: Any) -> None:
    STEPS_BACK[type(operators)](operators, *arguments)


@overload(step_back, jit_options=OPTIONS, strict=False)
def _choose_step_back(operators: Any, *arguments: Any) -> Callable[..., None]:
    return STEPS_BACK[operators.instance_class]
