"""Training runs of a machine whose states are fixed."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wfalearn.automata.recursions import forward
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import parallel_map
from wfalearn.training.em.expectation import CUTOFF, Chunk, Pieces, add_slopes
from wfalearn.training.em.machine import Machine
from wfalearn.training.em.updates import UPDATES

SLOWING_SHARE = 0.4
STEPS_PER_CHECK = 15
PATIENCE, OVERFIT = 3, 3e-3
SPARSITY = 0.5
MOST_SHARED_WEIGHTS, FEWEST_SHARED_TOKENS = 1_200_000, 300_000
SHARPENING_BATCHES, SHARPENING_STEP = 16, 0.7


class History(NamedTuple):
    """`curve` has the epoch and the held-out loss at each check."""

    n_epochs: int
    converged: bool
    curve: list[tuple[int, float]]


class Run(NamedTuple):
    weights: Machine
    counts: Machine
    history: History


@dataclass
class Course:
    """The data that runs learn from and stop on, and a tally of the work that they do.

    Attributes:
        is_alone: Whether no other run is beside it, so that it should fill two threads.
    """

    train: Pieces
    held: Pieces | None
    rng: np.random.Generator
    is_alone: bool = False
    work: float = 0.0

    def expect(self, weights: Machine, chunks: list[Chunk] | None = None) -> Machine:
        """Return the expected counts of some chunks, or of all the training data."""
        lanes = self.blank_lanes(weights)
        self.work += add_slopes(weights, chunks or self.train.chunks, lanes)
        return lanes[0].map(lambda slopes, table: np.multiply(slopes, table, out=slopes), weights)

    def n_lanes(self, weights: Machine) -> int:
        """How many threads can share a pass. Each needs tables of its own, which are then added."""
        is_cheap = (
            weights.size < MOST_SHARED_WEIGHTS and self.train.sample.n_tokens > FEWEST_SHARED_TOKENS
        )
        return 1 + (self.is_alone or is_cheap)

    def blank_lanes(self, weights: Machine) -> list[Machine]:
        return [weights.map(np.zeros_like) for _ in range(self.n_lanes(weights))]

    def batch_size(self, machine: Machine) -> int:
        """Small batches learn in fewer passes, until the updates cost more than they do."""
        usual = min(max(self.train.sample.n_tokens // 40, 1000), 4000 if machine.is_dense else 8000)
        usual *= 1 + self.is_alone
        return max(usual, machine.size // (3 * machine.n_states))

    def n_batches(self, machine: Machine) -> int:
        return self.train.n_batches(self.batch_size(machine))

    def usual_epochs(self, machine: Machine) -> int:
        """Enough for some hundreds of updates. An HMM needs more of them."""
        n_steps, fewest, most = (450, 3, 20) if machine.is_dense else (1200, 4, 40)
        n_batches = self.n_batches(machine)
        epochs_per_check = math.ceil(STEPS_PER_CHECK / n_batches)
        return max(fewest, min(n_steps // n_batches, most * epochs_per_check))


def train(
    course: Course, weights: Machine, optimizer: str, max_epochs: int, most_work: float = math.inf
) -> Run:
    """Update the weights after each minibatch, and slow down over the last epochs.

    The end is brought forward when the held-out loss stalls, or the work would run out.
    """
    mass, n_batches = course.train.sample.mass, course.n_batches(weights)
    update, epochs_per_check = (
        UPDATES[optimizer](weights, mass),
        math.ceil(STEPS_PER_CHECK / n_batches),
    )
    epoch, stop, converged, curve, best = 0, max_epochs, False, [], None
    work_limit, lanes = course.work + most_work, course.blank_lanes(weights)
    for epoch in track(range(1, max_epochs + 1), "Training an automaton", max_epochs):
        work_before = course.work
        batches = course.train.minibatches(course.batch_size(weights), len(lanes), course.rng)
        for step, chunks in enumerate(batches):
            pace = min(1.0, (stop - epoch + 1 - step / n_batches) / (SLOWING_SHARE * stop))
            share = sum(chunk.mass for chunk in chunks) / mass
            course.work += add_slopes(update.weights, chunks, lanes)
            update.update(lanes[0], share, pace)
        if course.held and (epoch % epochs_per_check == 0 or epoch == stop):
            curve.append((epoch, _loss(update.weights, course.held)))
            losses = [loss for _, loss in curve]
            # The loss is noisy, so an earlier iterate is kept only if later ones clearly overfit.
            if losses[-1] <= min(losses) * (1 + OVERFIT):
                best = update.weights.map(np.copy), update.counts.map(np.copy)
            patience = max(PATIENCE, len(losses) // 2)
            has_stalled = (
                len(losses) >= 2 * PATIENCE
                and min(losses[-patience:]) > min(losses[:-patience]) - 1e-5
            )
            if has_stalled and not converged and 2 * epoch < stop:
                converged, stop = True, 2 * epoch
        # Dense epochs cheapen quickly as beliefs grow sparse.
        next_work = (course.work - work_before) * (0.5 if weights.is_dense and epoch < 3 else 1)
        stop = int(min(stop, epoch + max(epoch < 3, (work_limit - course.work) / next_work)))
        if epoch >= stop:
            break
    return Run(*(best or (update.weights, update.counts)), History(epoch, converged, curve))


def _loss(weights: Machine, held: Pieces) -> float:
    def log_likelihood(chunk: Chunk) -> float:
        starts = weights.starts[chunk.resumed]
        return float(
            chunk.weights
            @ forward(weights.operators, chunk.batch, starts, False, CUTOFF).log_scales
        )

    return -sum(parallel_map(log_likelihood, held.chunks)) / held.sample.mass


def sparser(counts: Machine) -> Machine:
    """Return weights from counts that each lose about half an observation.

    Like a sparse Dirichlet prior, this starves an arc unless the data has no other way through.
    """
    return counts.map(lambda table: table * (table / (table + np.float32(SPARSITY)))).normalised()


def sharpen(course: Course, counts: Machine, n_epochs: int) -> Machine:
    """Run sparse EM towards its fixed point, and return the counts there.

    Each minibatch's last counts are remembered, which cancels its noise (as in Chen et al. 2018):
    updates are frequent, and a rare arc is not lost between its appearances.
    """
    size = max(course.train.sample.n_tokens // SHARPENING_BATCHES, 2000)
    batches = list(course.train.minibatches(size, course.n_lanes(counts), course.rng))
    weights = sparser(counts)
    remembered = [course.expect(weights, chunks) for chunks in batches]
    counts = total = counts.map(lambda _, *tables: np.sum(tables, axis=0), *remembered)

    def corrected(count: Array, whole: Array, change: Array) -> Array:
        estimate = whole + len(batches) * change
        return np.maximum(count + SHARPENING_STEP * (estimate - count), 0.3 * whole)

    for _ in range(n_epochs * math.ceil(4 / len(batches))):
        for index in course.rng.permutation(len(batches)):
            new = course.expect(sparser(counts), batches[index])
            change, remembered[index] = new.map(np.subtract, remembered[index]), new
            counts = counts.map(corrected, total, change)
            total = total.map(lambda whole, step: np.maximum(whole + step, 0), change)
    return total
