"""The search for a good machine: train, tidy, split the states, and train again while that pays."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wfalearn.automata.operators import DenseOperators
from wfalearn.data.sample import Sample, Split, hold_out
from wfalearn.predictors.filtering import Filter
from wfalearn.predictors.protocol import Reading, read
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import parallel_map
from wfalearn.tasks.sequences.em.pruning import FAINT, pruned, tidied
from wfalearn.tasks.sequences.em.starts import random_start, spectral_start, split_start
from wfalearn.training.em.expectation import Pieces
from wfalearn.training.em.machine import Machine, as_filter
from wfalearn.training.em.runs import Course, History, Run, sparser, train
from wfalearn.training.validation import Verdict, best_floor, verdict

FIRST_STATES = {True: 96, False: 32}  # by whether the operators are dense
FIRST_DENSE_WEIGHTS, MOST_GROWN_WEIGHTS = 1.5e6, 16e6
BYTES_PER_WEIGHT = 40
LEAST_GAIN = 1e-4
MOST_STAMINA = 4
DIFFUSE_SHARE = 0.3
COST_POWER = 1.4  # how the work of a run grows with its states
USUAL_WORK = 900e9


@dataclass(frozen=True)
class EMSettings:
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
    verdict: Verdict | None


class Attempt(NamedTuple):
    """A machine trained on the training part, and how it read the held-out part."""

    counts: Machine
    is_tidy: bool
    floor: float
    reading: Reading
    loss: float
    history: History


def can_be_dense(sample: Sample) -> bool:
    return sample.n_outcomes * 24**2 <= FIRST_DENSE_WEIGHTS


class Lineage:
    """Machines of one family, each grown from the one before it."""

    def __init__(
        self,
        split: Split,
        dense: bool,
        settings: EMSettings,
        work: float,
        rng: np.random.Generator,
        is_alone: bool = False,
    ) -> None:
        self.split, self.dense, self.settings = split, dense, settings
        # A sample too large to pass over several times is thinned; `finish` still reads all of it.
        sample = split.train.thinned(int(max(work / 1.5e6, 100_000)), rng)
        held = Pieces(split.held) if settings.early_stopping and split.is_real else None
        self.course = Course(Pieces(sample), held, rng, is_alone)
        self.attempts: list[Attempt] = []
        self._failures, self._stamina = 0, 1
        self._trained_states, self._training_work = 0, 0.0

    @property
    def best(self) -> Attempt:
        return min(self.attempts, key=lambda attempt: attempt.loss)

    @property
    def has_stalled(self) -> bool:
        return self._failures >= 2

    def begin(self, most_work: float = math.inf) -> None:
        """Train from a fresh start, with fewer states where the work would not stretch to more."""
        sample = self.course.train.sample
        n_states = min(FIRST_STATES[self.dense], self._most_states(FIRST_DENSE_WEIGHTS))
        n_states = int(min(n_states, max(16, most_work / sample.n_tokens / 6000)))
        self._attempt(fresh_weights(self.course, n_states, self.dense, self.settings), most_work)

    def grow(self, work: float) -> None:
        """Retrain with more states, until the work is spent or that stops paying."""
        course, sample = self.course, self.course.train.sample
        limit = course.work + work
        while not self.has_stalled and course.work < limit:
            # The latest tidy machine has shed its redundant states, even if its loss is no lower.
            parent, least, left = self.attempts[-1].counts, self.best.loss, limit - course.work
            affordable = self._trained_states * (left / self._training_work) ** (1 / COST_POWER)
            largest = int(min(affordable, self._most_states(MOST_GROWN_WEIGHTS)))
            if largest < 1.2 * parent.n_states:
                return
            if (
                self.dense
                and parent.n_states > 0.9 * self._trained_states
                and largest > 2 * parent.n_states
            ):
                # No state was spare, so the machine is far too small: leap, and start afresh.
                weights = fresh_weights(
                    course, min(largest, 5 * parent.n_states), True, self.settings
                )
            else:
                weights = split_start(parent, min(largest, 2 * parent.n_states), sample, course.rng)
            # Where there is work to spare, it goes into longer runs.
            expected = self._training_work * (weights.n_states / self._trained_states) ** COST_POWER
            self._stamina = int(np.clip(self._stamina * left / (2.5 * expected), 1, MOST_STAMINA))
            self._attempt(weights, left)
            gained = self.best.loss < least * (1 - LEAST_GAIN)
            self._failures = 0 if gained else self._failures + 1 + (not self.dense)

    def _most_states(self, most_weights: float) -> int:
        """As many as the data could fill, and as tables of bounded size can hold."""
        sample = self.course.train.sample
        per_outcome = most_weights / sample.n_outcomes
        by_size = per_outcome**0.5 if self.dense else min(per_outcome, most_weights**0.5)
        # Copies of a few sequences can fill a state for each of their positions.
        by_data = max(1.2 * sample.n_tokens**0.5, min(sample.n_tokens, 1.2 * sample.mass**0.5, 128))
        return min(max(2, int(min(by_size, by_data))), self.settings.max_states or 1 << 30)

    def _attempt(self, weights: Machine, most_work: float) -> None:
        course, settings, before = self.course, self.settings, self.course.work
        _check_size(weights.size)
        epochs = settings.max_epochs or course.usual_epochs(weights) * self._stamina
        run = train(
            course, weights, settings.optimizer, epochs, most_work * (0.8 if self.dense else 0.95)
        )
        counts = pruned(course.expect(run.weights), course.train.sample.ends, FAINT)
        self._judge(counts, run, is_tidy=False)
        # Tidying a diffuse machine costs as much as training it, so it needs work to spare.
        is_diffuse = counts.size > DIFFUSE_SHARE * weights.size
        is_affordable = not is_diffuse or course.work - before < most_work / 2
        if self.dense and is_affordable and not (settings.max_epochs and settings.n_states):
            self._judge(tidied(course, counts, merge=not settings.n_states), run, is_tidy=True)
        self._trained_states, self._training_work = weights.n_states, course.work - before

    def _judge(self, counts: Machine, run: Run, is_tidy: bool) -> None:
        held, whole = self.split.held, self.split.whole
        floor = 0.3 / whole.mass**0.75
        if self.split.is_real:
            floor = best_floor(as_filter(counts, whole, floor), self.split)
        reading = read(as_filter(counts, whole, floor), held.batch)
        loss = held.loss(reading.probabilities)
        self.attempts.append(Attempt(counts, is_tidy, floor, reading, loss, run.history))


def fresh_weights(course: Course, n_states: int, dense: bool, settings: EMSettings) -> Machine:
    """Return a start with the states that the settings fix, or else `n_states`."""
    sample = course.train.sample
    if settings.n_states:
        n_states = min(settings.n_states, sample.n_tokens)
    _check_size(
        n_states * (sample.n_outcomes * n_states if dense else sample.n_outcomes + n_states)
    )
    is_spectral = settings.init == "spectral" or (settings.init == "auto" and dense)
    course.work += is_spectral * min(sample.n_tokens, 100_000) * n_states * 4500.0
    return (spectral_start if is_spectral else random_start)(sample, n_states, dense, course.rng)


def finish(attempt: Attempt, split: Split, rng: np.random.Generator) -> EMFit:
    """Take a few EM steps on all the data. Dense weights let the held-out part add its own arcs."""
    counts, whole = attempt.counts, split.whole
    course = Course(Pieces(whole), None, rng)
    if counts.is_sparse:
        counts = Machine(counts.starts, DenseOperators(counts.operators.dense()))
    for _ in range(1 if whole.n_tokens > 2e6 else 2):
        counts = course.expect(sparser(counts) if attempt.is_tidy else counts.normalised())
    counts = pruned(counts, whole.ends, FAINT)
    if attempt.is_tidy and whole.n_tokens <= 2e6:
        counts = tidied(course, counts, merge=False)
    judged = verdict(split, attempt.reading.probabilities)
    return EMFit(as_filter(counts, whole, attempt.floor), attempt.history, judged)


def fit_em(sample: Sample, settings: EMSettings, rng: np.random.Generator) -> EMFit:
    """Train each family allowed, and keep the smallest machine that is as good as the best."""
    families = (
        [settings.dense]
        if settings.dense is not None
        else [True, False][not can_be_dense(sample) :]
    )
    n_init = settings.n_init or (2 // len(families) if can_be_dense(sample) else 1)
    lanes = families * n_init
    if len(lanes) == 1 and settings.n_states and not settings.early_stopping:
        return _fit_once(sample, lanes[0], settings, rng)
    split = hold_out(sample, rng)

    def follow(lane: tuple[bool, np.random.Generator]) -> list[Attempt]:
        fixed = settings.n_states or settings.max_epochs
        work = 1e18 if fixed else USUAL_WORK
        lineage = Lineage(split, lane[0], settings, work, lane[1], len(lanes) == 1)
        lineage.begin()
        if not settings.n_states:
            lineage.grow(USUAL_WORK - lineage.course.work)
        return lineage.attempts

    found = parallel_map(follow, zip(lanes, rng.spawn(len(lanes)), strict=True))
    attempts = [
        attempt for lane in track(found, "Training automata", len(lanes)) for attempt in lane
    ]
    best = min(attempts, key=lambda attempt: attempt.loss)

    def is_as_good(attempt: Attempt) -> bool:
        differences = np.log(attempt.reading.probabilities / best.reading.probabilities)
        return attempt.loss - best.loss <= split.held.standard_error(differences)

    return finish(min(filter(is_as_good, attempts), key=lambda a: a.counts.size), split, rng)


def _fit_once(sample: Sample, dense: bool, settings: EMSettings, rng: np.random.Generator) -> EMFit:
    """With nothing to choose, nothing is held out, and the only passes are the epochs asked for."""
    course = Course(Pieces(sample), None, rng, is_alone=True)
    weights = fresh_weights(course, 0, dense, settings)
    run = train(
        course, weights, settings.optimizer, settings.max_epochs or course.usual_epochs(weights)
    )
    counts = run.counts if settings.optimizer == "em" else course.expect(run.weights)
    counts = pruned(counts, sample.ends, FAINT)
    floor = min(1.0, 0.1 * counts.size**0.5 / sample.mass**0.75)
    return EMFit(as_filter(counts, sample, floor), run.history, None)


def _check_size(n_weights: int) -> None:
    remedy = 'use fewer states, or operators="factored"'
    job = f"Training {n_weights:,} weights"
    check_memory(BYTES_PER_WEIGHT * float(n_weights), job, remedy)
