"""Spectral learning, with the basis, its length and the rank chosen on held-out data."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from wfalearn.data.sample import Sample, Split, hold_out
from wfalearn.data.substrings import SubstringTrie
from wfalearn.hankel.basis import SMALLER_BASIS, Basis, Candidates
from wfalearn.hankel.blocks import count_blocks, halves_difference, matching_basis
from wfalearn.hankel.factorisation import Factorisation, factorisation_bytes, factorise, noise_level
from wfalearn.hankel.recovery import Recovered, operator_bytes, recover
from wfalearn.predictors.backoff import BackoffAutomaton
from wfalearn.predictors.filtering import Filter
from wfalearn.predictors.mixture import Gate, Mixture
from wfalearn.predictors.protocol import TokenScores, read
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError, require
from wfalearn.runtime.limits import check_memory, memory_limit
from wfalearn.runtime.progress import track
from wfalearn.tasks.sequences.ngram.learner import kneser_ney
from wfalearn.tasks.sequences.spectral.settings import TUNED
from wfalearn.training.mixing import constant_weights, fit_gate
from wfalearn.training.validation import Validation, validation

BASES = ("auto", "all", "frequent", "matching")

GivenBasis = tuple[list[list[int]], list[list[int]]]


@dataclass(frozen=True)
class SpectralOptions:
    """What the user fixed. None is chosen on held-out data."""

    rank: int | None = None
    statistic: str = "substring"
    basis: str | GivenBasis = "auto"
    lengths: tuple[int, int] | None = None
    size: int = 10_000
    scale: bool = True
    memory_limit: float = field(default_factory=memory_limit)


class Plan(NamedTuple):
    """One block to factorise."""

    lengths: tuple[int, int]
    damping: float | None


class Estimate(NamedTuple):
    """An automaton, with the block and the factorisation that it was recovered from."""

    recovered: Recovered
    singular_values: Array
    shape: tuple[int, int]
    noise_level: float | None
    basis: Basis
    factors: Factorisation


class Trial(NamedTuple):
    """A plan at a rank, and its held-out loss in nats."""

    plan: Plan
    shape: tuple[int, int]
    rank: int
    loss: float


class SpectralFit(NamedTuple):
    """`predictor` mixes the automaton, its first member, with a trigram to fall back on."""

    predictor: Mixture
    estimate: Estimate
    plan: Plan
    fallback_share: float
    validation: Validation | None
    trials: list[Trial]


def fit_spectral(
    sample: Sample, settings: SpectralOptions, rng: np.random.Generator
) -> SpectralFit:
    """Choose what the settings leave open, then learn from the whole sample."""
    plans = _plans(settings, sample)
    trials, mixing, judged = [], None, None
    plan, rank = plans[0], settings.rank
    if rank is None or len(plans) > 1:
        split = hold_out(sample, rng)
        search = _ModelSelection(split, settings, rng)
        plan, rank, reading = search.run(plans)
        mixing, trials = fit_gate([reading, search.fallback], search.held, rng), search.trials
        judged = validation(split, mixing.probabilities, search.held)
    candidates = candidates_of(sample, settings)
    fallback = _fallback(candidates)
    estimate = estimate_automaton(candidates, settings, plan, rank, rng, bool(trials))
    members = as_filter(estimate.recovered, sample, settings), fallback
    share = float(mixing.weights[1]) if mixing else _share_from_training(members, sample, rng)
    gate = mixing.gate if mixing else Gate.constant([1 - share, share])
    return SpectralFit(Mixture(members, gate), estimate, plan, share, judged, trials)


def _share_from_training(
    members: tuple[Filter, BackoffAutomaton], sample: Sample, rng: np.random.Generator
) -> float:
    """Weigh the fallback without held-out data.

    Training data shows an automaton that is too small. One too large for the data shows in its
    number of weights.
    """
    subset = sample.thinned(TUNED.share_tokens, rng)
    probabilities = np.array([read(member, subset.batch).probabilities for member in members])
    too_large = np.sqrt(members[0].n_states * sample.n_outcomes / sample.mass)
    too_small = constant_weights(probabilities, subset.token_weights)[1]
    return float(max(too_small, min(too_large, 0.5)))


def estimate_automaton(
    candidates: Candidates,
    settings: SpectralOptions,
    plan: Plan,
    rank: int,
    rng: np.random.Generator,
    with_noise: bool = False,
) -> Estimate:
    """Run the pipeline once: basis, counts, factorisation, operators."""
    trie = candidates.trie
    if not isinstance(settings.basis, str):
        basis = candidates.given(*settings.basis)
    elif settings.basis == "all":
        basis = candidates.all(plan.lengths)
    else:
        basis = candidates.frequent(plan.lengths, settings.size)
    if settings.basis == "matching" and len(basis.columns):
        basis = matching_basis(trie, basis)
    require(len(basis.columns), "The basis holds no string of the data; use a longer basis_length.")
    shape, n_symbols = (len(basis.rows), len(basis.columns)), trie.sample.n_symbols
    rank = min(rank, *shape)
    needed = factorisation_bytes(shape, rank) + operator_bytes(n_symbols, rank)
    job = f"A basis of {shape[0]:,} rows and {shape[1]:,} columns at rank {rank:,}"
    check_memory(needed, job, SMALLER_BASIS, settings.memory_limit)
    blocks = count_blocks(trie, basis)
    factors = factorise(blocks, rank, plan.damping, rng)
    recovered = recover(blocks, factors, n_symbols)
    noise = None
    if with_noise:
        noise = noise_level(blocks, halves_difference(trie, basis, rng), plan.damping, rng)
    return Estimate(recovered, factors.singular_values, blocks.shape, noise, basis, factors)


def quick_filter(sample: Sample, rank: int, rng: np.random.Generator) -> tuple[Filter, Array]:
    """Return a predictor from one middling basis, with no search, and its singular values."""
    settings = SpectralOptions(size=TUNED.quick_size)
    plan = Plan((TUNED.quick_length, TUNED.quick_length), TUNED.light_damping)
    estimate = estimate_automaton(candidates_of(sample, settings), settings, plan, rank, rng)
    return as_filter(estimate.recovered, sample, settings), estimate.singular_values


def as_filter(recovered: Recovered, sample: Sample, settings: SpectralOptions) -> Filter:
    """Read a recovered automaton as a predictor."""
    from_anywhere = settings.statistic == "trajectory" or not sample.has_starts
    return Filter(
        initial=recovered.average if from_anywhere else recovered.initial,
        operators=recovered.operators,
        readout=recovered.readout[: sample.n_outcomes],
        restarts=recovered.restarts[: sample.n_outcomes],
        frequencies=sample.frequencies,
        floor=TUNED.floor,
        doubt=TUNED.doubt,
        signed=True,
    )


def candidates_of(sample: Sample, settings: SpectralOptions) -> Candidates:
    return Candidates(SubstringTrie(sample), settings.statistic, settings.memory_limit)


def _fallback(candidates: Candidates) -> BackoffAutomaton:
    """Call this before choosing a basis, which prunes the trie."""
    return kneser_ney(candidates.trie, TUNED.fallback_order).predictor


def _plans(settings: SpectralOptions, sample: Sample) -> list[Plan]:
    """List the blocks worth trying. Heavy damping keeps chance repeats from looking like states."""
    if not isinstance(settings.basis, str):
        longest = [max(map(len, strings), default=0) for strings in settings.basis]
        lengths = [(longest[0], longest[1])]
    elif settings.lengths:
        lengths = [settings.lengths]
    elif settings.statistic == "string":
        # A sequence counts only if a row and a column can span it, so most should fit in two.
        *shorter, usual = TUNED.lengths
        half = (int(np.quantile(sample.batch.lengths, 0.9)) + 1) // 2
        lengths = [(n, n) for n in (*shorter, min(max(usual, half), 50))]
    elif settings.basis == "all":
        affordable = [n for n in (2, 3, 4) if sample.n_symbols**n <= TUNED.most_strings]
        lengths = [(n, n) for n in (1, *affordable)]
    else:
        lengths = [(n, n) for n in TUNED.lengths]
    plans = [Plan(pair, TUNED.light_damping if settings.scale else None) for pair in lengths]
    if settings.scale and settings.basis == "auto" and settings.lengths is None:
        plans = plans[:-1] + [Plan(pair, TUNED.heavy_damping) for pair in lengths[-2:]]
    return plans


class _ModelSelection:
    """Screens every plan at modest ranks, and takes the best one higher while rank still pays."""

    def __init__(self, split: Split, settings: SpectralOptions, rng: np.random.Generator) -> None:
        self.settings, self.rng = settings, rng
        self.train, self.held = split.train, split.held.thinned(TUNED.held_tokens, rng)
        self.candidates = candidates_of(self.train, settings)
        self.fallback = read(_fallback(self.candidates), self.held.batch)
        self.trials: list[Trial] = []
        self.readings: list[TokenScores] = []

    def run(self, plans: list[Plan]) -> tuple[Plan, int, TokenScores]:
        """Return the best plan and rank, and how that automaton reads the held-out part."""
        fixed = self.settings.rank
        ranks = [fixed] if fixed else list(TUNED.ranks)
        low = [rank for rank in ranks if rank <= TUNED.screening_rank] or [TUNED.screening_rank]
        failure = None
        for plan in track(plans, "Comparing bases", len(plans)):
            try:
                self._try(plan, low)
            except InputError as error:  # one basis may be empty or too large, and others not
                failure = failure or error
        if failure and not self.trials:
            raise failure
        best = self._best()
        high = [rank for rank in ranks if rank > TUNED.screening_rank]
        if high and (fixed or best.rank >= TUNED.still_rising * TUNED.screening_rank):
            self._try(best.plan, high)
        if fixed and high:
            return best.plan, fixed, self.readings[-1]
        best = self._best() if fixed else self._one_standard_error(self._best())
        return best.plan, fixed or best.rank, self.readings[self.trials.index(best)]

    def _try(self, plan: Plan, ranks: list[int]) -> None:
        estimate = estimate_automaton(self.candidates, self.settings, plan, ranks[-1], self.rng)
        reachable = sorted({min(rank, len(estimate.singular_values)) for rank in ranks})
        for rank in track(reachable, "Comparing ranks", len(reachable)):
            predictor = as_filter(estimate.recovered.leading(rank), self.train, self.settings)
            self.readings.append(read(predictor, self.held.batch))
            loss = self.held.loss(self._smoothed(self.readings[-1]))
            self.trials.append(Trial(plan, estimate.shape, rank, loss))
            least = min(trial.loss for trial in self.trials if trial.plan == plan)
            if rank > TUNED.screening_rank and loss > least:
                break

    def _smoothed(self, reading: TokenScores) -> Array:
        """Mix in enough fallback to forgive clipping, and too little to hide behind."""
        share = TUNED.fallback_share
        return (1 - share) * reading.probabilities + share * self.fallback.probabilities

    def _best(self) -> Trial:
        return min(self.trials, key=lambda trial: round(trial.loss, 9))

    def _one_standard_error(self, best: Trial) -> Trial:
        """Return the lowest rank of the best plan that is within a standard error of the best."""
        best_logs = np.log(self._smoothed(self.readings[self.trials.index(best)]))
        for trial, reading in zip(self.trials, self.readings, strict=True):
            if trial.plan == best.plan:
                error = self.held.standard_error(best_logs - np.log(self._smoothed(reading)))
                if trial.loss - best.loss <= min(error, TUNED.most_tolerance) + 1e-9:
                    return trial
        return best
