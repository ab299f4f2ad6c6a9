"""Two ways to move the weights after a minibatch, both from the gradient, which they clear."""

import numpy as np

from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.training.adam import Adam, views
from wfalearn.training.em.machine import LEAST_WEIGHT, Machine

EM_STEP = 0.3
GRADIENT_STEP = 0.5


class StepwiseEM:
    """Keeps a running mean of the counts, and normalises it (Liang and Klein 2009)."""

    def __init__(self, weights: Machine, mass: float) -> None:
        self.weights = weights
        self.counts = weights.map(lambda table: table * np.float32(mass / weights.n_states))

    def update(self, slopes: Machine, share: float, pace: float) -> None:
        """Take in the gradient on a `share` of the data. `pace` falls from 1 to 0 at the end."""
        step = min(max(min(EM_STEP + 3 * share, 0.6) * pace**2, share), 1.0)
        tables = zip(
            self.counts.by_state(), slopes.by_state(), self.weights.by_state(), strict=True
        )
        for running, new, weights in tables:
            _blend(running, new, 1 - step, step / share, weights)


class GradientAscent:
    """Adam on the logs of the weights, where the slope is counts less what the weights expect."""

    def __init__(self, weights: Machine, mass: float) -> None:
        self.weights = self.counts = weights
        shapes = [table.shape for table in weights.tables]
        self._adam = Adam(sum(table.size for table in weights.tables))
        self._slopes = views(self._adam.slopes, shapes)
        self._logs = weights.with_tables(*views(self._adam.weights, shapes))
        self._logs.map(lambda logs, table: np.log(table, out=logs), weights)

    def update(self, slopes: Machine, share: float, pace: float) -> None:
        counts = slopes.map(np.multiply, self.weights)
        parts = zip(self._slopes, self.weights.tables, counts.tables, counts.totals(), strict=True)
        for log_slopes, weights, table, total in parts:
            np.subtract(weights * total, table, out=log_slopes)
        for table in slopes.tables:
            table.fill(0)
        self._adam.step(GRADIENT_STEP * pace)
        np.clip(self._adam.weights, -30, 30, out=self._adam.weights)
        self.weights = self.counts = self._logs.map(np.exp).normalised()


UPDATES: dict[str, type[StepwiseEM | GradientAscent]] = {
    "em": StepwiseEM,
    "gradient": GradientAscent,
}


@kernel
def _blend(running: Array, slopes: Array, kept: float, added: float, weights: Array) -> None:
    """Mix new counts, weight times slope, into the running ones, and normalise those."""
    real = np.float32
    n_outer, n_rows, n_inner = running.shape
    totals = np.empty(n_rows, real)
    for i in range(n_rows):
        totals[i] = 1e-30
    for s in range(n_outer):
        for i in range(n_rows):
            total = real(0)
            for j in range(n_inner):
                new = weights[s, i, j] * slopes[s, i, j]
                count = running[s, i, j] * real(kept) + new * real(added) + real(1e-20)
                slopes[s, i, j] = 0
                running[s, i, j] = count
                total += count
            totals[i] += total
    for i in range(n_rows):
        totals[i] = 1 / totals[i]
    for s in range(n_outer):
        for i in range(n_rows):
            scale = totals[i]
            for j in range(n_inner):
                weights[s, i, j] = max(running[s, i, j] * scale, real(LEAST_WEIGHT))
