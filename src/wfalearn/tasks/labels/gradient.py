"""Projected stochastic gradient descent on a weighted automaton."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wfalearn.automata.norms import CONJUGATES
from wfalearn.automata.operators import DenseOperators
from wfalearn.automata.recursions import backward, forward
from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import DivergenceError
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.threads import slices, stop_if_abandoned
from wfalearn.tasks.labels.losses import Loss
from wfalearn.tasks.labels.projections import project_matrices, project_vectors
from wfalearn.tasks.labels.sample import Fold, Labelled
from wfalearn.tasks.labels.scorers import OutputAutomaton, scales_of
from wfalearn.tasks.labels.units import Units
from wfalearn.training.adam import Adam, views

MOST_WEIGHTS = 1 << 18  # rarer symbols than fit in this many share one operator
LARGEST_GAIN = 1e7  # what the default bound lets a string of the data multiply a state by
N_CHECKS, PATIENCE, MOST_SETBACKS = 20, 6, 4


class Descent(NamedTuple):
    """The settings of a run.

    Attributes:
        decay: The pull of each operator toward the identity.
        scattered: Whether a random start is far from the identity, which suits short strings only.
        p, radius: The bound. With no radius, only the operators are bounded, by the data's length.
    """

    loss: Loss
    n_states: int
    n_steps: int
    rate: float = 0.015
    decay: float = 0.0
    p: float = 1
    radius: float | None = None
    batch_size: int = 64
    scattered: bool = False


class Parameters(NamedTuple):
    initial: Array
    matrices: Array
    finals: Array


def add_slopes(
    model: Parameters, batch: Batch, targets: Array, weights: Array, loss: Loss, slopes: Parameters
) -> float:
    """Return the weighted loss of sequences, longest first, and add its gradient to `slopes`."""
    operators = DenseOperators(model.matrices)
    reached = forward(operators, batch, model.initial, keep=True)
    scales = scales_of(reached.log_scales)[:, None]
    values, by_score = loss(reached.states @ model.finals * scales, targets)
    by_score *= scales * weights[:, None]
    into = DenseOperators(slopes.matrices)
    by_initial = backward(operators, batch, reached, by_score @ model.finals.T, into=into).initial
    slopes.initial[:] += by_initial.sum(axis=0)
    slopes.finals[:] += reached.states.T @ by_score
    return float(values @ weights)


class Descender:
    """One automaton in training. It works in `Units`, and gives its results in the user's."""

    def __init__(
        self,
        data: Labelled,
        settings: Descent,
        rng: np.random.Generator,
        start: OutputAutomaton | None = None,
    ) -> None:
        self.settings, self.rng, self.units = settings, rng, Units.of(data)
        n = settings.n_states
        check_memory(100.0 * n * n, f"An automaton of {n:,} states", "use fewer")
        n_own = min(data.n_symbols, max(MOST_WEIGHTS // n**2, 64))
        self.shares, self.has_rare = data.frequencies[:n_own], n_own < data.n_symbols
        shapes: list[tuple[int, ...]] = [(n,), (n_own + self.has_rare, n, n), (n, data.n_outputs)]
        self.adam = Adam(sum(map(math.prod, shapes)))
        self.model = Parameters(*views(self.adam.weights, shapes))
        self.slopes = Parameters(*views(self.adam.slopes, shapes))
        lengths = data.batch.lengths
        self.length = max(float(lengths.mean()), 4.0)
        self.radius = LARGEST_GAIN ** (1 / max(np.quantile(lengths, 0.95), 4))
        self.rate = settings.rate * (8 / max(self.length, 8)) ** 0.75
        self._begin(start)

    def _begin(self, start: OutputAutomaton | None) -> None:
        """Products of random matrices vanish or explode, so a random start is near the identity."""
        initial, matrices, finals = self.model
        n = len(initial)
        noise = self.rng.normal(0, n**-0.5, matrices.shape)
        if self.settings.scattered:
            matrices[:], self.rate = 0.7 * noise, 2.5 * self.rate
        else:
            matrices[:] = np.eye(n) + 0.5 * noise / math.sqrt(self.length)
        initial[:] = self.rng.normal(0, n**-0.5, n)
        finals[:] = self.rng.normal(0, 0.01, finals.shape)
        if start is not None:
            start, m = self.units.inverse().undone(start), start.n_states
            known = start.operators.dense()
            matrices[:, :m], matrices[:, m:, :m], finals[m:] = 0, 0, 0
            matrices[:, :m, :m] = known[np.minimum(np.arange(len(matrices)), len(known) - 1)]
            balance = np.linalg.norm(start.initial) or 1
            initial[:m], finals[:m] = start.initial / balance, start.finals * balance
            self.rate /= 10
        self._project()

    def _project(self) -> None:
        initial, matrices, finals = self.model
        p, bound = self.settings.p, self.settings.radius
        if bound is not None:
            bound *= 1 - 1e-6  # single precision must not round past it
            project_vectors(initial[None], p, bound)
            project_vectors(finals.T, CONJUGATES[p], bound / self.units.scale)
        radius = self.radius if bound is None else bound / self.units.growth
        project_matrices(matrices, CONJUGATES[p], radius)

    def _minibatches(self, data: Labelled) -> Iterator[tuple[Batch, Array, Array]]:
        data = self.units.applied(data)
        tokens = np.minimum(data.batch.tokens, len(self.model.matrices) - 1)
        batch, weights = Batch(tokens, data.batch.offsets), data.weights / data.weights.mean()
        size = -(-data.size // -(-data.size // self.settings.batch_size))
        while True:
            order = self.rng.permutation(data.size)
            order = order[np.lexsort((-batch.lengths[order], np.arange(data.size) // size))]
            shuffled, targets, shares = batch.take(order), data.targets[order], weights[order]
            for rows in slices(data.size, size):
                yield shuffled.window(rows), targets[rows], shares[rows]

    def _steps(self, minibatches: Iterator[tuple[Batch, Array, Array]], rates: Array) -> bool:
        """Take a step at each rate, and tell whether the weights are still finite."""
        settings, diagonals = self.settings, np.einsum("sii->si", self.model.matrices)
        usual = math.inf
        for rate, minibatch in zip(rates.tolist(), minibatches, strict=False):
            stop_if_abandoned()
            with np.errstate(all="ignore"):
                add_slopes(self.model, *minibatch, settings.loss, self.slopes)
                size = math.sqrt(self.adam.slopes @ self.adam.slopes)
            if not size < math.inf:  # an outlier overflowed; the other steps still teach
                self.adam.slopes[:] = 0
                continue
            if size > 3 * usual > 0:
                self.adam.slopes *= 3 * usual / size
            usual = size if usual in (0, math.inf) else 0.9 * usual + 0.1 * min(size, 3 * usual)
            self.adam.step(rate, settings.decay)
            diagonals += rate * settings.decay
            if not math.isfinite(self.adam.weights.sum()):
                return False
            self._project()
        return usual < math.inf

    def automaton(self) -> OutputAutomaton:
        if not self.has_rare:
            return self.units.undone(OutputAutomaton.of(*self.model, self.shares))
        initial, matrices, finals = (part.astype(np.float64) for part in self.model)
        return self.units.undone(OutputAutomaton(initial, DenseOperators(matrices), finals))

    def loss(self, data: Labelled) -> float:
        scores = self.automaton().scores(data.batch) / self.units.sizes(data)[:, None]
        return float(data.mean(self.settings.loss(scores, self.units.applied(data).targets)[0]))

    def train(self, fold: Fold) -> float:
        """Descend at a falling rate. Keep the weights with the least held-out loss; return it."""
        shape = np.cos(np.linspace(0, np.pi / 2, self.settings.n_steps, endpoint=False)) ** 2
        stretches = np.array_split(shape, min(N_CHECKS, len(shape)))
        minibatches, best, least = self._minibatches(fold.train), self.adam.weights.copy(), math.inf
        n_setbacks = n_stale = 0
        while stretches:
            if not self._steps(minibatches, self.rate * stretches[0]):
                n_setbacks += 1
                if n_setbacks > MOST_SETBACKS:
                    raise DivergenceError(
                        "Gradient descent diverged, also at far smaller steps. "
                        "Give a smaller radius or learning_rate."
                    )
                self.rate /= 10
                self.adam.restart(best)
                continue
            stretches.pop(0)
            loss, n_stale = self.loss(fold.held), n_stale + 1
            if loss < least:
                best, least, n_stale = self.adam.weights.copy(), loss, 0
            elif n_stale == PATIENCE and fold.is_real:  # it overfits: settle from the best
                self.adam.restart(best)
                stretches = stretches[-4:]
        self.adam.restart(best)
        return least

    def absorb(self, data: Labelled) -> None:
        """Learn briefly and gently from all the data."""
        before, loss = self.adam.weights.copy(), self.loss(data)
        rates = self.rate / 10 * np.linspace(1, 0, self.settings.n_steps // 10 + 1, endpoint=False)
        if not (self._steps(self._minibatches(data), rates) and self.loss(data) < loss):
            self.adam.restart(before)
