"""Projected stochastic gradient descent on a weighted automaton."""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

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
from wfalearn.tasks.labels.scaling import TargetScale
from wfalearn.tasks.labels.scorers import OutputAutomaton, clipped, scales_of
from wfalearn.training.adam import Adam, views

MOST_WEIGHTS = 1 << 18  # rarer symbols than fit in this many share one operator
MOST_SETBACKS = 4


class Settings(NamedTuple):
    """The tuned numbers of descent.

    They were set by hand, with the surnames, splice junctions and peptides of the benchmark
    `labelled` in view.

    Attributes:
        work: The flops of a run, unless the ensemble's effort says.
        states_per_root, state_range: The states are this multiple of the root of the symbols,
            within a range.
        batch_size: The strings in a step.
        n_epochs, steps_per_row, step_counts: A run makes this many passes, within the fewest and
            the most steps. A small sample gets some steps for each row, up to the usual count.
        rate: The first step size, for strings of up to a reference length.
        rate_falloff: That length, and the power of the mean length by which the rate then falls.
        decay: The pull of each operator toward the identity, in the run that has one.
        least_length: Shorter strings count as this long, for the start and for the default bound.
        largest_gain: What the default bound lets a string of the data multiply a state by.
        noise: The spread of a start about the identity, of a random start, and of final weights.
        longest_for_random, random_rate: A random start is tried up to this mean length, at this
            multiple of the rate.
        clipping: A gradient is cut to this multiple of the running mean of the norms.
        n_checks, patience, n_annealing: A run is validated after each of `n_checks` stretches.
            After `patience` without a gain it goes back to the best, and makes only the last few.
        slowdown: A warm start and a setback divide the rate by this; fine-tuning, the steps too.
        nearly_exact, reduction_tails: Under this loss an automaton is truncated, once for each of
            these multiples of the loss, and trained again.
    """

    work: float = 100e9
    states_per_root: float = 4
    state_range: tuple[int, int] = (12, 32)
    batch_size: int = 64
    n_epochs: int = 20
    steps_per_row: int = 10
    step_counts: tuple[int, int, int] = (300, 2000, 20_000)
    rate: float = 0.015
    rate_falloff: tuple[float, float] = (8, 0.75)
    decay: float = 0.5
    least_length: float = 4
    largest_gain: float = 1e7
    noise: tuple[float, float, float] = (0.5, 0.7, 0.01)
    longest_for_random: int = 20
    random_rate: float = 2.5
    clipping: float = 3
    n_checks: int = 20
    patience: int = 6
    n_annealing: int = 4
    slowdown: int = 10
    nearly_exact: float = 0.05
    reduction_tails: tuple[float, float] = (3, 0.03)


SETTINGS = Settings()


class Run(NamedTuple):
    """The hyperparameters of one run.

    Attributes:
        rate: The first step size; None for the usual.
        decay: The pull of each operator toward the identity.
        p, radius: The bound. With no radius, only the operators are bounded, by the data's length.
        near_identity: False starts from random matrices, which suits short strings only.
    """

    loss: Loss
    n_states: int
    n_steps: int
    rate: float | None = None
    decay: float = 0.0
    p: float = 1
    radius: float | None = None
    near_identity: bool = True


class Parameters(NamedTuple):
    initial: Array
    matrices: Array
    finals: Array


def add_gradients(
    model: Parameters, batch: Batch, targets: Array, weights: Array, loss: Loss, out: Parameters
) -> float:
    """Return the weighted loss of sequences, longest first, and add its gradient to `out`."""
    operators = DenseOperators(model.matrices)
    reached = forward(operators, batch, model.initial, keep=True)
    scales = scales_of(reached.log_scales)[:, None]
    values, by_score = loss(reached.states @ model.finals * scales, targets)
    by_score *= scales * weights[:, None]
    into = DenseOperators(out.matrices)
    by_initial = backward(operators, batch, reached, by_score @ model.finals.T, into=into).initial
    out.initial[:] += by_initial.sum(axis=0)
    out.finals[:] += reached.states.T @ by_score
    return float(values @ weights)


class Trainer:
    """One automaton in training. It scales the targets, and gives results in the user's units."""

    def __init__(
        self, data: Labelled, run: Run, rng: np.random.Generator, start: OutputAutomaton | None
    ) -> None:
        self.run, self.rng, self.scale = run, rng, TargetScale.of(data)
        n = run.n_states
        check_memory(100.0 * n * n, f"An automaton of {n:,} states", "use fewer")
        n_frequent = min(data.n_symbols, max(MOST_WEIGHTS // n**2, 64))
        self.frequencies = data.frequencies[:n_frequent]
        self.has_rare = n_frequent < data.n_symbols
        n_operators = n_frequent + 1 if self.has_rare else n_frequent
        shapes: list[tuple[int, ...]] = [(n,), (n_operators, n, n), (n, data.n_outputs)]
        self.adam = Adam(sum(map(math.prod, shapes)))
        self.model = Parameters(*views(self.adam.weights, shapes))
        self.gradients = Parameters(*views(self.adam.gradient, shapes))
        lengths = data.batch.lengths
        self.length = max(float(lengths.mean()), SETTINGS.least_length)
        longest = max(np.quantile(lengths, 0.95), SETTINGS.least_length)
        self.radius = SETTINGS.largest_gain ** (1 / longest)
        length, power = SETTINGS.rate_falloff
        self.rate = (run.rate or SETTINGS.rate) * (length / max(self.length, length)) ** power
        self._initialise(start)

    def _initialise(self, start: OutputAutomaton | None) -> None:
        """Products of random matrices vanish or explode, so a random start is near the identity."""
        initial, matrices, finals = self.model
        n = len(initial)
        noise = self.rng.normal(0, n**-0.5, matrices.shape)
        near, far, final_noise = SETTINGS.noise
        if self.run.near_identity:
            matrices[:] = np.eye(n) + near * noise / math.sqrt(self.length)
        else:
            matrices[:] = far * noise
            self.rate *= SETTINGS.random_rate
        initial[:] = self.rng.normal(0, n**-0.5, n)
        finals[:] = self.rng.normal(0, final_noise, finals.shape)
        if start is not None:
            start, m = self.scale.inverse().restore(start), start.n_states
            known = start.operators.dense()
            matrices[:, :m] = matrices[:, m:, :m] = finals[m:] = 0
            matrices[:, :m, :m] = known[np.minimum(np.arange(len(matrices)), len(known) - 1)]
            balance = np.linalg.norm(start.initial) or 1
            initial[:m], finals[:m] = start.initial / balance, start.finals * balance
            self.rate /= SETTINGS.slowdown
        self._project()

    def _project(self) -> None:
        initial, matrices, finals = self.model
        p, bound = self.run.p, self.run.radius
        if bound is not None:
            bound *= 1 - 1e-6  # single precision must not round past it
            project_vectors(initial[None], p, bound)
            project_vectors(finals.T, CONJUGATES[p], bound / self.scale.unit)
        radius = self.radius if bound is None else bound / self.scale.growth
        project_matrices(matrices, CONJUGATES[p], radius)

    def _minibatches(self, data: Labelled) -> Iterator[tuple[Batch, Array, Array]]:
        """Yield minibatches of nearly equal size without end, each with its longest first."""
        data = self.scale.normalise(data)
        batch = clipped(data.batch, len(self.model.matrices))
        weights = data.weights / data.weights.mean()
        size = math.ceil(data.size / math.ceil(data.size / SETTINGS.batch_size))
        while True:
            order = self.rng.permutation(data.size)
            order = order[np.lexsort((-batch.lengths[order], np.arange(data.size) // size))]
            shuffled, targets, shares = batch.take(order), data.targets[order], weights[order]
            for rows in slices(data.size, size):
                yield shuffled.window(rows), targets[rows], shares[rows]

    def _steps(self, minibatches: Iterator[tuple[Batch, Array, Array]], rates: Array) -> bool:
        """Take a step at each rate, and tell whether the weights are still finite."""
        run, diagonals = self.run, np.einsum("sii->si", self.model.matrices)
        mean_norm = math.inf
        for rate, minibatch in zip(rates.tolist(), minibatches, strict=False):
            stop_if_abandoned()
            with np.errstate(all="ignore"):
                add_gradients(self.model, *minibatch, run.loss, self.gradients)
                norm = math.sqrt(self.adam.gradient @ self.adam.gradient)
            if not norm < math.inf:  # an outlier overflowed; the other steps still teach
                self.adam.gradient[:] = 0
                continue
            limit = SETTINGS.clipping * mean_norm
            if norm > limit > 0:
                self.adam.gradient *= limit / norm
            is_first = mean_norm in (0, math.inf)
            mean_norm = norm if is_first else 0.9 * mean_norm + 0.1 * min(norm, limit)
            self.adam.step(rate, run.decay)
            diagonals += rate * run.decay
            if not math.isfinite(self.adam.weights.sum()):
                return False
            self._project()
        return mean_norm < math.inf

    def automaton(self) -> OutputAutomaton:
        if not self.has_rare:
            return self.scale.restore(OutputAutomaton.of(*self.model, self.frequencies))
        initial, matrices, finals = (part.astype(np.float64) for part in self.model)
        return self.scale.restore(OutputAutomaton(initial, DenseOperators(matrices), finals))

    def loss(self, data: Labelled) -> float:
        scores = self.automaton().scores(data.batch) / self.scale.sizes(data)[:, None]
        return self.scale.normalise(data).mean_loss(self.run.loss, scores)

    def train(self, fold: Fold) -> Self:
        """Descend on a cosine schedule, and keep the weights with the least `held_out_loss`."""
        shape = np.cos(np.linspace(0, np.pi / 2, self.run.n_steps, endpoint=False)) ** 2
        stretches = np.array_split(shape, min(SETTINGS.n_checks, len(shape)))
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
                self.rate /= SETTINGS.slowdown
                self.adam.restart(best)
                continue
            stretches.pop(0)
            loss, n_stale = self.loss(fold.held), n_stale + 1
            if loss < least:
                best, least, n_stale = self.adam.weights.copy(), loss, 0
            elif n_stale == SETTINGS.patience and fold.has_validation:  # it overfits
                self.adam.restart(best)
                stretches = stretches[-SETTINGS.n_annealing :]
        self.adam.restart(best)
        self.held_out_loss = least
        return self

    def fine_tune(self, data: Labelled) -> None:
        """Learn briefly and gently from all the data."""
        before, loss = self.adam.weights.copy(), self.loss(data)
        n_steps = self.run.n_steps // SETTINGS.slowdown + 1
        rates = self.rate / SETTINGS.slowdown * np.linspace(1, 0, n_steps, endpoint=False)
        if not (self._steps(self._minibatches(data), rates) and self.loss(data) < loss):
            self.adam.restart(before)
