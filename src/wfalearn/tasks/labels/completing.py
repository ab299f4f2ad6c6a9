"""An automaton from a completed Hankel block, with its penalty and rank chosen on held-out data."""

from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.hankel.cells import LONGEST_STRING, Cells
from wfalearn.hankel.completion import Completion, Factors
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import require
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import parallel_map
from wfalearn.tasks.labels.losses import Loss
from wfalearn.tasks.labels.sample import Fold, Labelled
from wfalearn.tasks.labels.scorers import OutputAutomaton
from wfalearn.tasks.labels.units import Units

PENALTY_SHARES = 0.3 ** np.arange(1, 9)
TINY_SAMPLE_SHARE = 1e-3
RANKS = (*range(1, 13), 14, 16, 20, 24, 32, 48, 64)
MOST_COLUMNS = 2000  # over all the classes
MOST_SYMBOLS = 200
TRIAL_ROUNDS, FULL_ROUNDS = 15, 80


class Completing(NamedTuple):
    """The settings. What is None is chosen."""

    loss: Loss
    n_states: int | None = None
    p: int = 1
    penalty: float | None = None
    radius: float | None = None
    basis_size: int | None = None

    @property
    def is_given(self) -> bool:
        """A given penalty or bound is meant in the user's units."""
        return self.penalty is not None or self.radius is not None


def recover(cells: Cells, factors: Factors, rank: int, data: Labelled) -> OutputAutomaton:
    """Regress the row of each prefix pa on that of p, trusting rows by their observations."""
    left, right = factors.left[:, :rank], factors.right[..., :rank]
    n_symbols, rank = min(data.n_symbols, MOST_SYMBOLS), left.shape[1]
    trust = np.sqrt(np.bincount(cells.rows, minlength=len(left)) + 0.1)
    matrices = np.zeros((n_symbols, rank, rank))
    for symbol in range(n_symbols):
        shorter, longer = cells.prefixes.extensions(symbol)
        weights = np.minimum(trust[shorter], trust[longer])[:, None]
        rows, shifted = left[shorter] * weights, left[longer] * weights
        matrices[symbol] = np.linalg.lstsq(rows, shifted, 1e-6)[0] if rows.size else 0
    return OutputAutomaton.of(left[0], matrices, right[0].T, data.frequencies[:n_symbols])


class _Trial(NamedTuple):
    loss: float
    rank: int
    penalty: float
    scores: Array

    @property
    def cost(self) -> float:
        """A state must save a hundredth of the loss."""
        return (self.loss + 1e-6) * (1 + 0.01 * self.rank)


class _Block:
    """One basis. It serves both fits: the held-out strings have no weight in the first."""

    def __init__(
        self, fold: Fold, size: int, longest: int, settings: Completing, rng: np.random.Generator
    ) -> None:
        self.fold, self.settings = fold, settings
        parts = list(fold) if fold.is_real else [fold.train]
        self.cells = Cells.of(Batch.joined([part.batch for part in parts]), size, longest)
        self.weights = np.concatenate([part.weights for part in parts])
        self.training = self.weights * (np.arange(len(self.weights)) < fold.train.size)
        targets = np.vstack([part.targets for part in parts])
        most_rank = max(32, 2 * (settings.n_states or 0))
        needed = 1e3 * most_rank * self.cells.suffixes.size * (1 + targets.shape[1])
        check_memory(needed, "Completing the block", "use a smaller basis_size")
        self.completion = Completion(self.cells, targets, settings.loss, settings.p, most_rank, rng)

    def search(self) -> _Trial:
        """Lower the penalty while that helps."""
        settings = self.settings
        if settings.is_given:
            return self._trial(settings.penalty or 0.0, FULL_ROUNDS)
        largest = 1 / len(self.weights)
        if settings.p == 1:
            largest = self.completion.largest_penalty(self.training)
        if not self.fold.is_real:
            return self._trial(TINY_SAMPLE_SHARE * largest, FULL_ROUNDS)
        tried: list[_Trial] = []
        for share in PENALTY_SHARES.tolist():
            tried.append(self._trial(share * largest, TRIAL_ROUNDS))
            costs = [trial.cost for trial in tried]
            if len(costs) > 3 and min(costs[-2:]) > 0.98 * min(costs[:-2]):
                break
        return min(tried, key=lambda trial: trial.cost)

    def _trial(self, penalty: float, n_rounds: int) -> _Trial:
        settings, (train, held) = self.settings, self.fold
        self.factors = self.completion.solve(self.training, penalty, settings.radius, n_rounds)
        ranks = [settings.n_states] if settings.n_states else RANKS
        trials = []
        for rank in sorted({min(rank, self.factors.rank) for rank in ranks}):
            scores = recover(self.cells, self.factors, rank, train).scores(held.batch)
            loss = float(held.mean(settings.loss(scores, held.targets)[0]))
            trials.append(_Trial(loss, rank, penalty, scores))
        return min(trials, key=lambda trial: trial.cost)

    def finish(self, trial: _Trial) -> OutputAutomaton:
        if self.fold.is_real:
            radius = self.settings.radius
            self.factors = self.completion.solve(self.weights, trial.penalty, radius, FULL_ROUNDS)
        return recover(self.cells, self.factors, trial.rank, self.fold.train)


def fit_completion(
    data: Labelled, fold: Fold, settings: Completing, rng: np.random.Generator
) -> tuple[OutputAutomaton, Array]:
    """Return the automaton for all the data, and the held-out scores of the one before it.

    Rows with few observations are shrunk the most, so blocks of shorter strings are tried too.
    """
    size = settings.basis_size or int(np.clip(MOST_COLUMNS / data.n_outputs, 8, 400))
    spanned = data.batch.lengths[Cells.of(data.batch, size).strings]
    require(
        len(spanned),
        f"No sequence fits in a block of {size} rows. Completion is for sequences of at most "
        f"{LONGEST_STRING} symbols; use another method.",
    )
    units = Units() if settings.is_given else Units.of(data)
    train = units.applied(fold.train)
    fold = Fold(train, units.applied(fold.held) if fold.is_real else train)
    lengths = [LONGEST_STRING]
    if fold.is_real and not (settings.basis_size or settings.is_given):
        shorter = range((spanned.max() - 1) // 2 * 2, max(spanned.min(), 2) - 1, -2)
        lengths += list(shorter[:3])
    streams = rng.spawn(len(lengths))
    blocks = [_Block(fold, size, n, settings, rng) for n, rng in zip(lengths, streams, strict=True)]
    trials = list(track(parallel_map(_Block.search, blocks), "Completing", len(blocks)))
    best = int(np.argmin([trial.cost for trial in trials]))
    model = units.undone(blocks[best].finish(trials[best]))
    return model, trials[best].scores * units.sizes(fold.held)[:, None]
