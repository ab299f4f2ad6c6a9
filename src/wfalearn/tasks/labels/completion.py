"""An automaton from a completed Hankel block, with its penalty and rank chosen on held-out data."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wfalearn.hankel.cells import LONGEST_STRING, Cells
from wfalearn.hankel.completion import Completion, Factors
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import require
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import parallel_map
from wfalearn.tasks.labels.losses import Loss
from wfalearn.tasks.labels.sample import Fold, Labelled, Learned
from wfalearn.tasks.labels.scaling import TargetScale
from wfalearn.tasks.labels.scorers import OutputAutomaton, ScorerSum
from wfalearn.tasks.labels.stacking import stack

MOST_COLUMNS = 2000  # over all the classes
MOST_SYMBOLS = 200


class Settings(NamedTuple):
    """The tuned numbers of the search. They were set by hand.

    Attributes:
        basis_range: The fewest and the most rows of a block, unless the caller says.
        penalty_shares: The penalties to try, as shares of the least that gives a block of zeros.
        tiny_share: The one that is used where nothing can be held out.
        least_progress: The search ends when two penalties lower the cost by less than this share.
        ranks: The ranks to try at each penalty.
        state_cost: The share of the loss that a state must save. So must a scale and a constant.
        trial_rounds, full_rounds: The solver's rounds for each penalty tried, and for the last.
        far_deviations: Values whose mean is this many deviations from zero are centred.
    """

    basis_range: tuple[int, int] = (8, 400)
    penalty_shares: Array = 0.3 ** np.arange(1, 9)
    tiny_share: float = 1e-3
    least_progress: float = 0.02
    ranks: tuple[int, ...] = (*range(1, 13), 14, 16, 20, 24, 32, 48, 64)
    state_cost: float = 0.01
    trial_rounds: int = 15
    full_rounds: int = 80
    far_deviations: float = 3


SETTINGS = Settings()


class Options(NamedTuple):
    """What the caller asks for. What is None is chosen."""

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
        return (self.loss + 1e-6) * (1 + SETTINGS.state_cost * self.rank)


class _Block:
    """One basis. It serves both fits: the held-out strings have no weight in the first."""

    def __init__(
        self, fold: Fold, size: int, longest: int, options: Options, rng: np.random.Generator
    ) -> None:
        self.fold, self.options = fold, options
        data = Labelled.joined(list(fold)) if fold.has_validation else fold.train
        self.cells = Cells.of(data.batch, size, longest)
        self.weights, targets = data.weights, data.targets
        self.training = np.where(np.arange(data.size) < fold.train.size, data.weights, 0)
        most_rank = max(32, 2 * (options.n_states or 0))
        needed = 1e3 * most_rank * self.cells.suffixes.size * (1 + targets.shape[1])
        check_memory(needed, "Completing the block", "use a smaller basis_size")
        self.completion = Completion(self.cells, targets, options.loss, options.p, most_rank, rng)

    def search(self) -> _Trial:
        """Lower the penalty while that helps."""
        options = self.options
        if options.is_given:
            return self._trial(options.penalty or 0.0, SETTINGS.full_rounds)
        largest = 1 / len(self.weights)
        if options.p == 1:
            largest = self.completion.largest_penalty(self.training)
        if not self.fold.has_validation:
            return self._trial(SETTINGS.tiny_share * largest, SETTINGS.full_rounds)
        tried: list[_Trial] = []
        for share in SETTINGS.penalty_shares.tolist():
            tried.append(self._trial(share * largest, SETTINGS.trial_rounds))
            costs = [trial.cost for trial in tried]
            if len(costs) > 3 and min(costs[-2:]) > (1 - SETTINGS.least_progress) * min(costs[:-2]):
                break
        return min(tried, key=lambda trial: trial.cost)

    def _trial(self, penalty: float, n_rounds: int) -> _Trial:
        options, (train, held) = self.options, self.fold
        self.factors = self.completion.solve(self.training, penalty, options.radius, n_rounds)
        ranks = [options.n_states] if options.n_states else SETTINGS.ranks
        trials = []
        for rank in sorted({min(rank, self.factors.rank) for rank in ranks}):
            scores = recover(self.cells, self.factors, rank, train).scores(held.batch)
            trials.append(_Trial(held.mean_loss(options.loss, scores), rank, penalty, scores))
        return min(trials, key=lambda trial: trial.cost)

    def finish(self, trial: _Trial) -> OutputAutomaton:
        if self.fold.has_validation:
            radius, n_rounds = self.options.radius, SETTINGS.full_rounds
            self.factors = self.completion.solve(self.weights, trial.penalty, radius, n_rounds)
        return recover(self.cells, self.factors, trial.rank, self.fold.train)


def fit(
    data: Labelled, fold: Fold, options: Options, rng: np.random.Generator
) -> tuple[OutputAutomaton, Array]:
    """Return the automaton for all the data, and the held-out scores of the one before it.

    Rows with few observations are shrunk the most, so blocks of shorter strings are tried too.
    """
    size = options.basis_size or int(np.clip(MOST_COLUMNS / data.n_outputs, *SETTINGS.basis_range))
    spanned = data.batch.lengths[Cells.of(data.batch, size).strings]
    require(
        len(spanned),
        f"No sequence fits in a block of {size} rows. Completion is for sequences of at most "
        f"{LONGEST_STRING} symbols; use another method.",
    )
    scale = TargetScale() if options.is_given else TargetScale.of(data)
    fold = fold.map(scale.normalise)
    lengths = [LONGEST_STRING]
    if fold.has_validation and not (options.basis_size or options.is_given):
        shorter = range((spanned.max() - 1) // 2 * 2, max(spanned.min(), 2) - 1, -2)
        lengths += list(shorter[:3])
    streams = rng.spawn(len(lengths))
    blocks = [_Block(fold, size, n, options, rng) for n, rng in zip(lengths, streams, strict=True)]
    trials = list(track(parallel_map(_Block.search, blocks), "Options", len(blocks)))
    best = int(np.argmin([trial.cost for trial in trials]))
    model = scale.restore(blocks[best].finish(trials[best]))
    return model, trials[best].scores * scale.sizes(fold.held)[:, None]


def learn(data: Labelled, fold: Fold, options: Options, rng: np.random.Generator) -> Learned:
    """A block that says little gives scores near zero, so a scale and a constant may be added.

    A large mean is taken out first, since it would drown the rest of the block.
    """
    mean = float(data.mean(data.labels))
    is_far = abs(mean) > SETTINGS.far_deviations * data.labels.std()
    if is_far and not (data.n_classes or options.is_given):
        centred = fold.map(lambda part: replace(part, labels=part.labels - mean))
        model, scores = fit(replace(data, labels=data.labels - mean), centred, options, rng)
        return Learned.of(ScorerSum((model,), np.ones(1), np.array([mean])), fold, scores + mean)
    model, scores = fit(data, fold, options, rng)
    blend = stack([scores], fold.held, options.loss)
    gain = fold.held.mean_loss(options.loss, scores) - blend.loss
    unit = 1.0 if data.n_classes else fold.held.mean_loss(options.loss, np.zeros_like(scores))
    if options.is_given or not fold.has_validation or gain < SETTINGS.state_cost * unit:
        return Learned.of(model, fold, scores)
    return Learned.of(ScorerSum((model,), blend.weights, blend.bias), fold, blend.scores)
