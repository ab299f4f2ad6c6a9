"""The search for a good machine: train, tidy, split the states, and train again while that pays."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wfalearn.data.sample import Sample, Split, hold_out
from wfalearn.predictors.filtering import Filter
from wfalearn.predictors.protocol import TokenScores, read
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import parallel_map
from wfalearn.tasks.sequences.em.starts import random_start, spectral_start
from wfalearn.training.em.families import as_filter
from wfalearn.training.em.machine import Machine
from wfalearn.training.em.optimizers import OPTIMIZERS
from wfalearn.training.em.parameterisation import TrainingData
from wfalearn.training.em.pieces import Pieces
from wfalearn.training.em.runs import History, batch_em, sparse_em, stepwise_em
from wfalearn.training.em.settings import EM, SCHEDULES
from wfalearn.training.validation import Validation, best_floor, validation

FIRST_STATES = {dense: schedule.first_states for dense, schedule in SCHEDULES.items()}
FIRST_DENSE_WEIGHTS, MOST_GROWN_WEIGHTS = 1.5e6, 16e6
MOST_MERGE_ROUNDS, MOST_TIDIED_TOKENS = 6, 2e6
TIDYING_PASSES, FEWEST_PROBED_TOKENS = 6, 100_000
BYTES_PER_WEIGHT = 40.0
USUAL_WORK = 900e9


class EMOptions(NamedTuple):
    """What the user fixed. None is chosen from the data."""

    n_states: int | None = None
    dense: bool | None = None
    max_epochs: int | None = None
    early_stopping: bool = True
    n_init: int | None = None
    init: str = "auto"
    optimizer: str = "em"
    max_states: int | None = None


class EMFit(NamedTuple):
    predictor: Filter
    history: History
    validation: Validation | None


class Attempt(NamedTuple):
    """A machine trained on the training part, and how it read the held-out part."""

    counts: Machine
    is_tidy: bool
    floor: float
    reading: TokenScores
    loss: float
    history: History


def can_be_dense(sample: Sample) -> bool:
    """Whether a matrix for each outcome leaves room for a useful number of states."""
    return sample.n_outcomes * 24**2 <= FIRST_DENSE_WEIGHTS


class StateSplitSearch:
    """Machines of one family, each grown from the one before it."""

    def __init__(
        self, split: Split, dense: bool, options: EMOptions, work: float, rng: np.random.Generator
    ) -> None:
        self.split, self.dense, self.options = split, dense, options
        self.schedule = SCHEDULES[dense]
        # A sample too large to pass over several times is thinned; `finish` still reads all of it.
        sample = split.train.thinned(int(max(work / 1.5e6, 100_000)), rng)
        held = Pieces(split.held) if options.early_stopping and split.has_validation else None
        self.data = TrainingData(Pieces(sample), held, rng)
        self.attempts: list[Attempt] = []
        self._n_failures, self._epoch_multiplier = 0, 1
        self._last_states, self._last_work = 0, 0.0

    @property
    def least_loss(self) -> float:
        return min(attempt.loss for attempt in self.attempts)

    def begin(self, most_work: float = math.inf) -> None:
        """Train from a fresh start, with fewer states where the work would not stretch to more."""
        affordable = max(16, most_work / self.data.train.sample.n_tokens / 6000)
        n_states = min(FIRST_STATES[self.dense], self._most_states(FIRST_DENSE_WEIGHTS), affordable)
        self._attempt(_fresh_weights(self.data, int(n_states), self.dense, self.options), most_work)

    def grow(self, work: float) -> None:
        """Retrain with more states, until the work is spent or that stops paying."""
        limit = self.data.work + work
        while self._n_failures < self.schedule.n_failures and (left := limit - self.data.work) > 0:
            # The latest tidy machine has shed its redundant states, even if its loss is no lower.
            parent, loss_before = self.attempts[-1].counts, self.least_loss
            affordable = self._last_states * (left / self._last_work) ** (1 / EM.cost_power)
            largest = int(min(affordable, self._most_states(MOST_GROWN_WEIGHTS)))
            if largest < EM.least_growth * parent.n_states:
                return
            is_full = parent.n_states > EM.full_share * self._last_states
            if self.dense and is_full and largest > 2 * parent.n_states:
                # No state was spare, so the machine is far too small: leap, and start afresh.
                n_states = min(largest, EM.leap * parent.n_states)
                weights = _fresh_weights(self.data, n_states, True, self.options)
            else:
                weights = parent.split(min(largest, 2 * parent.n_states), self.data)
            # Where there is work to spare, it goes into longer runs.
            expected = self._last_work * (weights.n_states / self._last_states) ** EM.cost_power
            multiplier = self._epoch_multiplier * left / (2.5 * expected)
            self._epoch_multiplier = int(np.clip(multiplier, 1, EM.longest_run))
            self._attempt(weights, left)
            has_gained = self.least_loss < loss_before * (1 - EM.least_gain)
            self._n_failures = 0 if has_gained else self._n_failures + 1

    def _most_states(self, most_weights: float) -> int:
        """As many as the data could fill, and as tables of bounded size can hold."""
        sample = self.data.train.sample
        per_outcome = most_weights / sample.n_outcomes
        by_size = per_outcome**0.5 if self.dense else min(per_outcome, most_weights**0.5)
        # Copies of a few sequences can fill a state for each of their positions.
        by_data = max(1.2 * sample.n_tokens**0.5, min(sample.n_tokens, 1.2 * sample.mass**0.5, 128))
        return min(max(2, int(min(by_size, by_data))), self.options.max_states or 1 << 30)

    def _attempt(self, weights: Machine, most_work: float) -> None:
        data, options, work_before = self.data, self.options, self.data.work
        _check_size(weights.size)
        budget = most_work * self.schedule.training_share
        weights, _, history = _train(
            data, weights, self.dense, options, self._epoch_multiplier, budget
        )
        counts = data.expect(weights).pruned(data.train.sample.ends, EM.faint)
        self._validate(counts, history, is_tidy=False)
        # Tidying a diffuse machine costs as much as training it, so it needs work to spare.
        is_diffuse = counts.size > EM.diffuse_share * weights.size
        is_affordable = not is_diffuse or data.work - work_before < most_work / 2
        is_wanted = self.dense and not (options.max_epochs and options.n_states)
        if is_wanted and is_affordable and not _is_too_costly_to_tidy(data, counts, most_work):
            n_rounds = 0 if options.n_states else MOST_MERGE_ROUNDS
            self._validate(_tidied(data, counts, n_rounds), history, is_tidy=True)
        self._last_states, self._last_work = weights.n_states, data.work - work_before

    def _validate(self, counts: Machine, history: History, is_tidy: bool) -> None:
        held, whole = self.split.held, self.split.whole
        floor = 0.3 / whole.mass**EM.floor_power
        if self.split.has_validation:
            floor = best_floor(as_filter(counts, whole, floor), self.split)
        reading = read(as_filter(counts, whole, floor), held.batch)
        loss = held.loss(reading.probabilities)
        self.attempts.append(Attempt(counts, is_tidy, floor, reading, loss, history))


def _fresh_weights(data: TrainingData, n_states: int, dense: bool, options: EMOptions) -> Machine:
    """Return a start with the states that the options fix, or else `n_states`."""
    sample = data.train.sample
    if options.n_states:
        n_states = min(options.n_states, sample.n_tokens)
    per_state = sample.n_outcomes * n_states if dense else sample.n_outcomes + n_states
    _check_size(n_states * per_state)
    if options.init == "random" or (options.init == "auto" and not dense):
        return random_start(sample, n_states, dense, data.rng)
    data.work += min(sample.n_tokens, 100_000) * n_states * 4500.0
    return spectral_start(sample, n_states, dense, data.rng)


def _train(
    data: TrainingData,
    weights: Machine,
    dense: bool,
    options: EMOptions,
    multiplier: int,
    work: float,
) -> tuple[Machine, Machine, History]:
    """Run the epochs that the options fix, or else enough for some hundreds of updates."""
    run, schedule = OPTIMIZERS[options.optimizer](data, weights), SCHEDULES[dense]
    n_batches = data.train.n_batches(run.batch_size)
    longest = schedule.most_checks * math.ceil(EM.updates_per_check / n_batches)
    usual = max(schedule.fewest_epochs, min(schedule.n_updates // n_batches, longest))
    return stepwise_em(run, options.max_epochs or usual * multiplier, work)


def _is_too_costly_to_tidy(data: TrainingData, counts: Machine, most_work: float) -> bool:
    """Few arcs do not make a pass cheap if many states are believed in at once, so one is tried."""
    if data.train.sample.n_tokens < FEWEST_PROBED_TOKENS:
        return False
    chunk, probe = data.train.chunks[len(data.train.chunks) // 2], replace(data, work=0.0)
    probe.expect(counts.maximise(), [chunk])
    n_tokens = TIDYING_PASSES * data.train.sample.n_tokens
    return probe.work / len(chunk.batch.tokens) * n_tokens > 6 * max(most_work, USUAL_WORK)


def _tidied(data: TrainingData, counts: Machine, n_merge_rounds: int) -> Machine:
    """Starve the arcs, and merge the states, that the likelihood does not pay for."""
    ends = data.train.sample.ends
    counts = sparse_em(data, counts, 1, counts.n_lanes(data)).pruned(ends, EM.unused)
    for _ in range(n_merge_rounds):
        merged = counts.merge(data)
        if merged.n_states == counts.n_states:
            break
        counts = data.expect(merged.maximise(EM.discount)).pruned(ends, EM.unused)
    return sparse_em(data, counts, 2, counts.n_lanes(data)).pruned(ends, EM.unused)


def finish(attempt: Attempt, split: Split, rng: np.random.Generator) -> EMFit:
    """Take a few EM steps on all the data, in which the held-out part may add its own arcs."""
    data = TrainingData(Pieces(split.whole), None, rng)
    is_large = split.whole.n_tokens > MOST_TIDIED_TOKENS
    discount = EM.discount if attempt.is_tidy else 0.0
    counts, _ = batch_em(data, attempt.counts.with_every_arc(), 1 if is_large else 2, discount)
    counts = counts.pruned(split.whole.ends, EM.faint)
    if attempt.is_tidy and not is_large:
        counts = _tidied(data, counts, n_merge_rounds=0)
    judged = validation(split, attempt.reading.probabilities)
    return EMFit(as_filter(counts, split.whole, attempt.floor), attempt.history, judged)


def fit_em(sample: Sample, options: EMOptions, rng: np.random.Generator) -> EMFit:
    """Train each family allowed, and keep the smallest machine that is as good as the best."""
    allowed = [True, False] if can_be_dense(sample) else [False]
    families = allowed if options.dense is None else [options.dense]
    lanes = families * (options.n_init or len(allowed) // len(families))
    if len(lanes) == 1 and options.n_states and not options.early_stopping:
        return _fit_once(sample, lanes[0], options, rng)
    split = hold_out(sample, rng)

    def follow(lane: tuple[bool, np.random.Generator]) -> list[Attempt]:
        work = 1e18 if options.n_states or options.max_epochs else USUAL_WORK
        search = StateSplitSearch(split, lane[0], options, work, lane[1])
        search.data.is_alone = len(lanes) == 1
        search.begin()
        if not options.n_states:
            search.grow(USUAL_WORK - search.data.work)
        return search.attempts

    found = parallel_map(follow, zip(lanes, rng.spawn(len(lanes)), strict=True))
    attempts = [each for lane in track(found, "Training automata", len(lanes)) for each in lane]
    best = min(attempts, key=lambda attempt: attempt.loss)

    def is_as_good(attempt: Attempt) -> bool:
        differences = np.log(attempt.reading.probabilities / best.reading.probabilities)
        return attempt.loss - best.loss <= split.held.standard_error(differences)

    return finish(min(filter(is_as_good, attempts), key=lambda a: a.counts.size), split, rng)


def _fit_once(sample: Sample, dense: bool, options: EMOptions, rng: np.random.Generator) -> EMFit:
    """With nothing to choose, nothing is held out, and the only passes are the epochs asked for."""
    data = TrainingData(Pieces(sample), None, rng, is_alone=True)
    start = _fresh_weights(data, 0, dense, options)
    weights, counts, history = _train(data, start, dense, options, 1, math.inf)
    if options.optimizer != "em":  # only EM keeps counts as it goes
        counts = data.expect(weights)
    counts = counts.pruned(sample.ends, EM.faint)
    floor = min(1.0, 0.1 * counts.size**0.5 / sample.mass**EM.floor_power)
    return EMFit(as_filter(counts, sample, floor), history, None)


def _check_size(n_weights: int) -> None:
    remedy = 'use fewer states, or operators="factored"'
    check_memory(BYTES_PER_WEIGHT * n_weights, f"Training {n_weights:,} weights", remedy)
