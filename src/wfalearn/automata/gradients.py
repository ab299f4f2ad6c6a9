"""The backward step of each kind of operators that can be trained.

`step_back(operators, symbols, (before, after, out), gradient, cutoff)` sets
`out[i] = A[symbols[i]] @ after[i]`, and adds the derivative of `before[i] @ out[i]` to `gradient`.
Every symbol must be in the alphabet.
"""

from typing import Any

import numpy as np

from wfalearn.automata import operators as storage
from wfalearn.runtime.arrays import Array


def _dense(operators: Any, symbols: Array, vectors: tuple, gradient: Any, cutoff: float) -> None:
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


def _hmm(operators: Any, symbols: Array, vectors: tuple, gradient: Any, cutoff: float) -> None:
    before, after, out = vectors
    (emissions, moves), (emission_gradient, move_gradient) = operators, gradient
    n_rows, n_states = before.shape
    emitted = np.empty_like(before)
    storage.emit(emissions, symbols, before, emitted)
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


def _sparse(operators: Any, symbols: Array, vectors: tuple, gradient: Any, cutoff: float) -> None:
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


step_back = storage.dispatched(
    {storage.DenseOperators: _dense, storage.HMMOperators: _hmm, storage.SparseOperators: _sparse}
)
