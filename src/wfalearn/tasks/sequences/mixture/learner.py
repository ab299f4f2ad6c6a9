"""The default learner: try each family briefly, spend the effort on those that pay, and mix."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wfalearn.data.sample import Sample, Split, hold_out
from wfalearn.predictors.mixture import Mixture
from wfalearn.predictors.protocol import Reading
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import parallel_map, run_jobs
from wfalearn.tasks.sequences.em.search import EMSettings, Lineage, can_be_dense, finish
from wfalearn.tasks.sequences.ngram.learner import fit_ngram
from wfalearn.tasks.sequences.window.learner import WindowTrainer
from wfalearn.training.mixing import constant_weights, fit_gate
from wfalearn.training.validation import Verdict, verdict


class Effort(NamedTuple):
    """Work is counted in flops, not seconds, so that a seed gives one result on any machine.

    Attributes:
        trial: The work of each family's trial.
        lane: The work of each of the two jobs in a round.
    """

    trial: float
    lane: float
    n_rounds: int
    most_members: int


EFFORTS = {
    "quick": Effort(40e9, 130e9, 1, 4),
    "normal": Effort(130e9, 1450e9, 1, 5),
    "thorough": Effort(400e9, 5000e9, 3, 8),
}
FEWEST_WINDOW_TOKENS = FEWEST_HMM_TOKENS = 3000
LEAST_GAIN = 1e-4  # nats a token that a member must add


class Candidate(NamedTuple):
    """A predictor that learned from the training part. `finish` returns its fit to all the data."""

    family: str
    reading: Reading
    finish: Callable[[np.random.Generator], Any]


class Ensemble(NamedTuple):
    predictor: Mixture
    fits: list[Any]
    weights: Array
    verdict: Verdict | None


class Family(ABC):
    """A kind of member that gets better with more work."""

    def __init__(self, name: str, split: Split, effort: Effort, rng: np.random.Generator) -> None:
        self.name, self.split, self.effort, self.rng = name, split, effort, rng
        self.is_spent = False

    @abstractmethod
    def invest(self, work: float) -> list[Candidate]:
        """Do about this much work, and return the new candidates."""

    def sibling(self) -> "Family":
        """Return a fresh one of this kind, whose errors will differ."""
        return type(self)(self.name, self.split, self.effort, self.rng.spawn(1)[0])


class _Automata(Family):
    lineage: Lineage | None = None

    def invest(self, work: float) -> list[Candidate]:
        if self.lineage is None:
            dense = self.name == "dense"
            self.lineage = Lineage(self.split, dense, EMSettings(), self.effort.lane, self.rng)
            self.lineage.begin(self.effort.trial * (3 if dense else 1))
            work, n_known = work - self.lineage.course.work, 0
        else:
            n_known = len(self.lineage.attempts)
        self.lineage.grow(work)
        self.is_spent = work > self.effort.trial
        return [
            Candidate(self.name, attempt.reading, partial(finish, attempt, self.split))
            for attempt in self.lineage.attempts[n_known:]
        ]


class _Windows(Family):
    def invest(self, work: float) -> list[Candidate]:
        trainer = WindowTrainer(self.split, work, self.rng.spawn(1)[0])
        return [Candidate(self.name, trainer.held, lambda _: trainer.finish())]


def fit_ensemble(sample: Sample, effort: Effort, rng: np.random.Generator) -> Ensemble:
    """Fit a mixture on held-out data, and then let each member learn from that data too."""
    split = hold_out(sample, rng)
    held, families = split.held, _families(split, effort, rng)

    def count_ngrams() -> list[Candidate]:
        fit = fit_ngram(split, None, rng)
        assert fit.held is not None
        return [Candidate("ngram", fit.held, lambda _: fit)]

    trials = [partial(family.invest, effort.trial) for family in families]
    *others, ngram = _run([*trials, count_ngrams], "Trying each kind of model")
    candidates = [ngram, *others]
    for _ in range(effort.n_rounds):
        chosen = _most_promising(families, candidates, held)
        jobs = [partial(family.invest, effort.lane) for family in chosen]
        candidates += _run(jobs, "Improving the best kinds")
    kept = _useful(candidates, held, effort.most_members, LEAST_GAIN)
    streams = rng.spawn(len(kept))
    jobs = [partial(member.finish, stream) for member, stream in zip(kept, streams, strict=True)]
    gate_job = partial(fit_gate, [member.reading for member in kept], held, rng)
    finished = run_jobs([*jobs, gate_job])
    *fits, mixing = track(finished, "Finishing on all the data", len(jobs) + 1)
    predictor = Mixture(tuple(fit.predictor for fit in fits), mixing.gate)
    return Ensemble(predictor, fits, mixing.weights, verdict(split, mixing.probabilities))


def _families(split: Split, effort: Effort, rng: np.random.Generator) -> list[Family]:
    """List the kinds that this much data, and an alphabet of this size, can support."""
    sample = split.whole
    kinds: list[tuple[str, type[Family], bool]] = [
        ("dense", _Automata, can_be_dense(sample) and split.is_real),
        ("window", _Windows, sample.n_tokens >= FEWEST_WINDOW_TOKENS),
        ("hmm", _Automata, sample.n_tokens >= FEWEST_HMM_TOKENS),
    ]
    streams = rng.spawn(len(kinds))
    return [
        kind(name, split, effort, stream)
        for (name, kind, is_supported), stream in zip(kinds, streams, strict=True)
        if is_supported
    ]


def _run(jobs: list[Any], description: str) -> list[Candidate]:
    results = track(run_jobs(jobs), description, len(jobs))
    return [candidate for result in results for candidate in result]


class _Mixed(NamedTuple):
    loss: float
    ngram_weight: float


def _mixed(candidates: list[Candidate], held: Sample) -> _Mixed:
    """Judge the best fixed mixture of candidates, the first of which is the n-gram."""
    probabilities = np.array([candidate.reading.probabilities for candidate in candidates])
    weights = constant_weights(probabilities, held.token_weights)
    return _Mixed(held.loss(weights @ probabilities), weights[0])


def _most_promising(
    families: list[Family], candidates: list[Candidate], held: Sample
) -> list[Family]:
    """Pick the family that adds most to the n-gram, and one for the second lane.

    A trial understates a family that needs size, so a runner-up need not beat the leader. The
    window automaton is worth its time only where the leader leaves the n-gram much to do.
    """
    if not families:
        return []
    ngram_loss = _mixed(candidates[:1], held).loss
    mixes = {
        family: _mixed([c for c in candidates if c.family in ("ngram", family.name)], held)
        for family in families
    }
    leader, *others = sorted(families, key=lambda family: mixes[family].loss)

    def is_close(family: Family) -> bool:
        gain, best_gain = (ngram_loss - mixes[each].loss for each in (family, leader))
        if family.name == "window":
            return gain >= 0.25 * best_gain and mixes[leader].ngram_weight >= 0.25
        return gain >= (0.8 if leader.name == "window" else 0.55) * best_gain

    second = next(filter(is_close, others), None) or leader.sibling()
    return [family.sibling() if family.is_spent else family for family in (leader, second)]


def _useful(
    candidates: list[Candidate], held: Sample, most: int, least_gain: float
) -> list[Candidate]:
    """Add to the n-gram, which comes first, whichever candidate helps most, while one does."""
    kept, others = candidates[:1], candidates[1:]
    loss = _mixed(kept, held).loss
    while others and len(kept) < most:
        losses = list(parallel_map(lambda other: _mixed([*kept, other], held).loss, others))
        best = int(np.argmin(losses))
        if loss - losses[best] < least_gain + 0.5 / held.mass:
            break
        kept.append(others.pop(best))
        loss = losses[best]
    return kept
