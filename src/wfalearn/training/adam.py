"""The Adam optimiser (Kingma and Ba 2015), with decoupled weight decay."""

from collections import deque
from functools import partial
from operator import call

import numpy as np

from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.threads import parallel_do, slices

WEIGHTS_AT_ONCE = 1 << 17
MATRIX_MOMENTUM, N_POLISHES = 0.9, 4


class Adam:
    """Moves a float32 vector of `weights` against the gradient that the caller puts in `gradient`.

    With β₁ = 0.9 and β₂ = 0.99, m ← β₁ m + (1 - β₁) g and v ← β₂ v + (1 - β₂) g², and then
    w ← (1 - rate · decay) w - rate · m̂ / √v̂, where the hats undo the bias of starting at zero.
    Muon (Jordan et al. 2024) instead moves a matrix along its momentum, made orthogonal.
    """

    def __init__(self, size: int, n_shards: int = 1) -> None:
        """Each shard of a minibatch has a row of `gradients`. They are added in a fixed order."""
        self.weights, self._momenta, self._squares = np.zeros((3, size), np.float32)
        self.gradients = np.zeros((n_shards, size), np.float32)
        self.gradient, self.n_steps = self.gradients[0], 0
        self._matrices: list[tuple[slice, tuple[int, ...]]] = []
        self._others, self._matrix_rate = slices(size, WEIGHTS_AT_ONCE), 0.0

    def orthogonalise(self, matrices: list[Array], rate: float) -> None:
        """Move these matrices, and no other weights, by Muon at a multiple of the rate."""
        self._matrices, is_other = [], np.ones(len(self.weights) + 1, bool)
        for matrix in matrices:
            start = (matrix.ctypes.data - self.weights.ctypes.data) // matrix.itemsize
            self._matrices.append((slice(start, start + matrix.size), matrix.shape))
            is_other[start : start + matrix.size] = False
        is_other[-1], self._matrix_rate = False, rate
        runs = np.flatnonzero(np.diff(is_other, prepend=False)).reshape(-1, 2).tolist()
        self._others = [
            slice(start + part.start, start + part.stop)
            for start, stop in runs
            for part in slices(stop - start, WEIGHTS_AT_ONCE)
        ]

    def restart(self, weights: Array) -> None:
        """Go back to earlier weights, with no memory of the gradients."""
        self.weights[:], self.n_steps = weights, 0
        self.gradients[:] = self._momenta[:] = self._squares[:] = 0

    def step(self, rate: float, decay: float = 0.0) -> None:
        """Take a step, and clear the gradients."""
        self.n_steps += 1
        unbiased = rate * (1 - 0.99**self.n_steps) ** 0.5 / (1 - 0.9**self.n_steps)
        jobs = [partial(self._step_matrix, *each, rate, decay) for each in self._matrices]
        jobs += [
            partial(self._step_each, part, unbiased, 1 - rate * decay) for part in self._others
        ]
        if len(self.gradients) > 1:
            parallel_do(call, jobs)
        else:
            deque(map(call, jobs), maxlen=0)

    def _summed(self, part: slice) -> Array:
        total = self.gradient[part]
        for other in self.gradients[1:]:
            total += other[part]
            other[part] = 0
        return total

    def _step_each(self, part: slice, rate: float, kept: float) -> None:
        moments = self._momenta[part], self._squares[part]
        _step(self.weights[part], self._summed(part), *moments, rate, kept)

    def _step_matrix(self, part: slice, shape: tuple[int, ...], rate: float, decay: float) -> None:
        gradient, momentum, weights = self._summed(part), self._momenta[part], self.weights[part]
        momentum *= MATRIX_MOMENTUM
        momentum += gradient
        direction = _orthogonal((gradient + MATRIX_MOMENTUM * momentum).reshape(shape))
        gradient[:] = 0
        weights *= 1 - rate * decay
        weights -= rate * self._matrix_rate * direction.ravel()


def _orthogonal(matrix: Array) -> Array:
    """Return a matrix with the same singular vectors, and singular values near one.

    A few Newton-Schulz steps do it, each an odd polynomial of the matrix.
    """
    is_tall = len(matrix) > matrix.shape[1]
    wide = (matrix.T if is_tall else matrix) / (np.linalg.norm(matrix) + np.float32(1e-12))
    for _ in range(N_POLISHES):
        gram = wide @ wide.T
        factor = gram @ gram
        factor *= 2.0315
        factor -= 4.775 * gram
        factor.flat[:: len(factor) + 1] += 3.4445
        wide = factor @ wide
    return wide.T if is_tall else wide


def views(vector: Array, shapes: list[tuple]) -> list[Array]:
    """Cut a vector into arrays that share its memory."""
    parts = np.split(vector, np.cumsum([np.prod(shape) for shape in shapes[:-1]]))
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


@kernel
def _step(weights: Array, gradient: Array, m: Array, v: Array, rate: float, kept: float) -> None:
    real = np.float32
    for i in range(len(weights)):
        # The small constants keep clear of subnormal numbers, which are slow.
        m[i] = real(0.9) * m[i] + real(0.1) * gradient[i] + real(1e-20)
        v[i] = real(0.99) * v[i] + real(0.01) * gradient[i] * gradient[i] + real(1e-8)
        weights[i] = real(kept) * weights[i] - real(rate) * m[i] / np.sqrt(v[i])
        gradient[i] = 0
