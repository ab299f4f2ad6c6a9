"""Two fast ways to move a dense machine or an HMM after a minibatch, both from the gradient."""

from typing import Any

import numpy as np

from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.training.adam import Adam, views
from wfalearn.training.em.machine import LEAST_WEIGHT, Machine
from wfalearn.training.em.parameterisation import TrainingData
from wfalearn.training.em.pieces import Chunk
from wfalearn.training.em.runs import Stepwise
from wfalearn.training.em.settings import EM

FEWEST_BATCH_TOKENS = 1000


class MachineEM(Stepwise):
    """Stepwise EM in place. A machine's tables are so large that copies would cost the most."""

    def __init__(self, data: TrainingData, weights: Machine) -> None:
        sample = data.train.sample
        # Small batches learn in fewer passes, until the updates cost more than they do.
        usual = max(sample.n_tokens // EM.batches_per_epoch, FEWEST_BATCH_TOKENS)
        usual = min(usual, weights.most_batch_tokens) * (2 if data.is_alone else 1)
        batch_size = max(usual, weights.size // (3 * weights.n_states))
        counts = weights.map(lambda table: table * np.float32(sample.mass / weights.n_states))
        super().__init__(data, weights, counts, batch_size, weights.n_lanes(data))
        self._lanes = [weights.map(np.zeros_like) for _ in range(self.n_chunks)]

    def gradient(self, chunks: list[Chunk]) -> Any:
        """Return the minibatch's gradient, in tables that the caller must clear."""
        self.data.work += self.weights.add_gradient(chunks, self._lanes)[1]
        return self._lanes[0]

    def update(self, chunks: list[Chunk], share: float, pace: float) -> None:
        step = self.step_size(share, pace)
        tables = (each.by_state() for each in (self.counts, self.gradient(chunks), self.weights))
        for running, gradient, weights in zip(*tables, strict=True):
            _blend(running, gradient, 1 - step, step / share, weights)


class GradientAscent(MachineEM):
    """Adam on the logs of the weights, where the gradient is the counts less those expected."""

    def __init__(self, data: TrainingData, weights: Machine) -> None:
        super().__init__(data, weights)
        shapes = [table.shape for table in weights.tables]
        self._adam = Adam(sum(table.size for table in weights.tables))
        self._descent = views(self._adam.gradient, shapes)
        self._logs = weights.with_tables(*views(self._adam.weights, shapes))
        self._logs.map(lambda logs, table: np.log(table, out=logs), weights)

    def update(self, chunks: list[Chunk], share: float, pace: float) -> None:
        gradient = self.gradient(chunks)
        counts = gradient.map(np.multiply, self.weights)
        for i, total in enumerate(counts.totals()):
            np.subtract(self.weights.tables[i] * total, counts.tables[i], out=self._descent[i])
            gradient.tables[i].fill(0)
        self._adam.step(EM.gradient_step * pace)
        np.clip(self._adam.weights, -30, 30, out=self._adam.weights)
        self.weights = self.counts = self._logs.map(np.exp).normalised()


OPTIMIZERS = {"em": MachineEM, "gradient": GradientAscent}


@kernel
def _blend(running: Array, gradient: Array, kept: float, added: float, weights: Array) -> None:
    """Mix new counts, weight times gradient, into the running ones, and normalise those.

    It clears the gradient too.
    """
    real = np.float32
    n_outer, n_rows, n_inner = running.shape
    totals = np.empty(n_rows, real)
    for i in range(n_rows):
        totals[i] = 1e-30
    for s in range(n_outer):
        for i in range(n_rows):
            total = real(0)
            for j in range(n_inner):
                new = weights[s, i, j] * gradient[s, i, j]
                count = running[s, i, j] * real(kept) + new * real(added) + real(1e-20)
                gradient[s, i, j] = 0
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
