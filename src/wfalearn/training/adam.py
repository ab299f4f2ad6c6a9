"""The Adam optimiser (Kingma and Ba 2015), with decoupled weight decay."""

import numpy as np

from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel


class Adam:
    """Moves a float32 vector of `weights` against the gradient that the caller puts in `gradient`.

    With β₁ = 0.9 and β₂ = 0.99, m ← β₁ m + (1 - β₁) g and v ← β₂ v + (1 - β₂) g², and then
    w ← (1 - rate · decay) w - rate · m̂ / √v̂, where the hats undo the bias of starting at zero.
    """

    def __init__(self, size: int) -> None:
        self.weights, self.gradient, self._momenta, self._squares = np.zeros((4, size), np.float32)
        self.n_steps = 0

    def restart(self, weights: Array) -> None:
        """Go back to earlier weights, with no memory of the gradients."""
        self.weights[:], self.n_steps = weights, 0
        self.gradient[:] = self._momenta[:] = self._squares[:] = 0

    def step(self, rate: float, decay: float = 0.0) -> None:
        """Take a step, and clear the gradient."""
        self.n_steps += 1
        unbiased = rate * (1 - 0.99**self.n_steps) ** 0.5 / (1 - 0.9**self.n_steps)
        _step(self.weights, self.gradient, self._momenta, self._squares, unbiased, 1 - rate * decay)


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
