"""Three kinds of EM, each over any parameterisation whose states are fixed."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wfalearn.runtime.arrays import Array
from wfalearn.runtime.progress import track
from wfalearn.training.em.parameterisation import Parameterisation, TrainingData
from wfalearn.training.em.pieces import Chunk
from wfalearn.training.em.settings import EM

FEWEST_SPARSE_TOKENS, FEWEST_SPARSE_UPDATES = 2000, 4


class History(NamedTuple):
    """`curve` has the epoch and the held-out loss at each check."""

    n_epochs: int
    converged: bool
    curve: list[tuple[int, float]]


@dataclass
class Stepwise[P: Parameterisation]:
    """Keeps a running mean of minibatches' counts, and maximises it (Liang and Klein 2009).

    Attributes:
        batch_size: The tokens of a minibatch.
        n_chunks: The chunks that a minibatch is cut in, for as many threads.
    """

    data: TrainingData
    weights: P
    counts: P
    batch_size: int
    n_chunks: int = 1
    first_step: float = EM.first_step

    def step_size(self, share: float, pace: float) -> float:
        """Never less than the minibatch's share, so that all the data at once is batch EM."""
        full_pace = min(self.first_step + EM.step_per_share * share, EM.longest_step)
        return min(max(full_pace * pace**2, share), 1.0)

    def update(self, chunks: list[Chunk], share: float, pace: float) -> None:
        """Learn from a `share` of the data. `pace` falls from 1 to 0 at the end of a run."""
        step, fresh = self.step_size(share, pace), self.data.expect(self.weights, chunks)
        self.counts = self.counts.map(lambda old, new: (1 - step) * old + step / share * new, fresh)
        self.weights = self.counts.smoothed(step / share).maximise()


def stepwise_em[P: Parameterisation](
    run: Stepwise[P], max_epochs: float, most_work: float = math.inf
) -> tuple[P, P, History]:
    """Update after each minibatch, slowing over the last epochs. Return weights, counts, history.

    The end is brought forward when the held-out loss stalls, or the work would run out.
    """
    data, n_batches = run.data, run.data.train.n_batches(run.batch_size)
    epochs_per_check = math.ceil(EM.updates_per_check / n_batches)
    stop, work_limit = max_epochs, data.work + most_work
    converged, curve, best = False, [], None
    for epoch in track(range(1, math.ceil(stop) + 1), "Training an automaton", math.ceil(stop)):
        work_before = data.work
        _run_epoch(run, stop - epoch + 1, EM.slowing_share * stop)
        if data.held and (epoch % epochs_per_check == 0 or epoch >= stop):
            log_likelihood = run.weights.log_likelihood(data, data.held.chunks)
            curve.append((epoch, -log_likelihood / data.held.sample.mass))
            losses = [loss for _, loss in curve]
            # The loss is noisy, so an earlier iterate is kept only if later ones clearly overfit.
            if losses[-1] <= min(losses) * (1 + EM.overfit):
                best = run.weights.map(np.copy), run.counts.map(np.copy)
            if _has_stalled(losses) and not converged and 2 * epoch < stop:
                converged, stop = True, 2 * epoch
        n_affordable = (work_limit - data.work) / max(data.work - work_before, 1)
        if epoch < 3:  # too early to stop, or to know what later epochs cost
            n_affordable = max(n_affordable / run.weights.early_cost, 1)
        if epoch + n_affordable < stop:
            stop = int(epoch + n_affordable)
        if epoch >= stop:
            break
    return *(best or (run.weights, run.counts)), History(epoch, converged, curve)


def _run_epoch(run: Stepwise, epochs_left: float, slowing_epochs: float) -> None:
    pieces, n_batches = run.data.train, run.data.train.n_batches(run.batch_size)
    for step, chunks in enumerate(pieces.minibatches(run.batch_size, run.n_chunks, run.data.rng)):
        pace = min(1.0, (epochs_left - step / n_batches) / slowing_epochs)
        if pace < 1e-9:  # the run ends within this epoch
            return
        run.update(chunks, sum(chunk.mass for chunk in chunks) / pieces.sample.mass, pace)


def _has_stalled(losses: list[float]) -> bool:
    recent = max(EM.patience, len(losses) // 2)
    return len(losses) >= 2 * EM.patience and min(losses[-recent:]) > min(losses[:-recent]) - 1e-5


def batch_em[P: Parameterisation](
    data: TrainingData, counts: P, n_passes: int, discount: float = 0.0, stretching: float = 1.0
) -> tuple[P, float]:
    """Run EM on all the data. Return the counts, and the log-likelihood that gave them.

    With `stretching` over 1 it is over-relaxed: each step, in the logs of the counts, is that many
    times as stretched as the last, until the likelihood falls. The counts must then be positive.
    """
    stretch, reached, safe = 1.0, -np.inf, counts

    def stretched(old: Array, new: Array) -> Array:
        return new * np.clip((new + 1e-9) / (old + 1e-9), 0.5, 2) ** (stretch - 1)

    for _ in range(n_passes):
        fresh, log_likelihood = counts.maximise(discount).expect(data, data.train.chunks)
        if log_likelihood < reached and stretch > 1:
            counts, stretch = safe, 1.0
        else:
            safe, reached = fresh, log_likelihood
            stretch = min(stretching * stretch, 20)
            counts = counts.map(stretched, fresh) if stretch > 1 else fresh
    return safe, reached


def sparse_em[P: Parameterisation](
    data: TrainingData, counts: P, n_epochs: int, n_chunks: int = 1
) -> P:
    """Run discounted EM towards its fixed point, and return the counts there.

    Each minibatch's last counts are remembered, which cancels its noise (as in Chen et al. 2018):
    updates are frequent, and a rare arc is not lost between its appearances.
    """
    size = max(data.train.sample.n_tokens // EM.sparse_batches, FEWEST_SPARSE_TOKENS)
    batches = list(data.train.minibatches(size, n_chunks, data.rng))
    weights = counts.maximise(EM.discount)
    remembered = [data.expect(weights, chunks) for chunks in batches]
    counts = total = counts.map(lambda _, *tables: np.sum(tables, axis=0), *remembered)

    def corrected(count: Array, whole: Array, change: Array) -> Array:
        estimate = whole + len(batches) * change
        return np.maximum(count + EM.sparse_step * (estimate - count), EM.sparse_floor * whole)

    for _ in range(n_epochs * math.ceil(FEWEST_SPARSE_UPDATES / len(batches))):
        for index in data.rng.permutation(len(batches)):
            new = data.expect(counts.maximise(EM.discount), batches[index])
            change, remembered[index] = new.map(np.subtract, remembered[index]), new
            counts = counts.map(corrected, total, change)
            total = total.map(lambda whole, step: np.maximum(whole + step, 0), change)
    return total
