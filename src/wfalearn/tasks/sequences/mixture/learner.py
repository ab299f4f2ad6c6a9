"""The default learner: try each member briefly, spend the effort on those that pay, and mix."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wfalearn.data.sample import Sample, Split, hold_out
from wfalearn.predictors.mixture import Mixture
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import parallel_map, run_jobs
from wfalearn.tasks.sequences.em.member import DENSE, HMM
from wfalearn.tasks.sequences.member import Candidate, Effort, Member, Trainer
from wfalearn.tasks.sequences.ngram.member import NGRAM
from wfalearn.tasks.sequences.window.member import WINDOW
from wfalearn.training.mixing import constant_weights, fit_gate
from wfalearn.training.validation import Verdict, verdict

MEMBERS = [DENSE, WINDOW, HMM]  # beside the n-gram, which every mixture has
LEAST_GAIN = 1e-4  # nats a token that a member must add


class Ensemble(NamedTuple):
    """A mixture, with the kind and the fit of each of its members."""

    predictor: Mixture
    members: list[Member]
    fits: list[Any]
    weights: Array
    verdict: Verdict | None


class _Run(NamedTuple):
    member: Member
    trainer: Trainer
    rng: np.random.Generator

    @classmethod
    def of(cls, member: Member, split: Split, effort: Effort, rng: np.random.Generator) -> "_Run":
        return cls(member, member.start(split, effort, rng), rng)


class _Entrant(NamedTuple):
    member: Member
    candidate: Candidate


def fit_ensemble(sample: Sample, effort: Effort, rng: np.random.Generator) -> Ensemble:
    """Fit a mixture on held-out data, and then let each member learn from that data too."""
    split = hold_out(sample, rng)
    held, seeded = split.held, zip(MEMBERS, rng.spawn(len(MEMBERS)), strict=True)
    runs = [_Run.of(member, split, effort, own) for member, own in seeded if member.applies(split)]
    trials = [*runs, _Run.of(NGRAM, split, effort, rng)]
    *others, ngram = _train(trials, effort.trial, "Trying each kind of model")
    entrants = [ngram, *others]

    def fresh(run: _Run) -> _Run:
        """Begin another run of the same member, whose errors will differ."""
        return _Run.of(run.member, split, effort, run.rng.spawn(1)[0])

    for _ in range(effort.n_rounds if runs else 0):
        leader, runner_up = _most_promising(runs, entrants, held)
        chosen = leader, runner_up or fresh(leader)
        lanes = [fresh(run) if run.trainer.is_spent else run for run in chosen]
        entrants += _train(lanes, effort.lane, "Improving the best kinds")

    members, kept = zip(*_useful(entrants, held, effort.most_members), strict=True)
    jobs = [partial(each.finish, own) for each, own in zip(kept, rng.spawn(len(kept)), strict=True)]
    gate_job = partial(fit_gate, [each.reading for each in kept], held, rng)
    *fits, mixing = track(run_jobs([*jobs, gate_job]), "Finishing on all the data", len(jobs) + 1)
    predictor = Mixture(tuple(fit.predictor for fit in fits), mixing.gate)
    judged = verdict(split, mixing.probabilities)
    return Ensemble(predictor, list(members), fits, mixing.weights, judged)


def _train(runs: list[_Run], work: float, description: str) -> list[_Entrant]:
    results = track(parallel_map(lambda run: run.trainer.train(work), runs), description, len(runs))
    return [
        _Entrant(run.member, candidate)
        for run, candidates in zip(runs, results, strict=True)
        for candidate in candidates
    ]


class _Mixed(NamedTuple):
    loss: float
    ngram_weight: float


def _mixed(entrants: list[_Entrant], held: Sample) -> _Mixed:
    """Judge the best fixed mixture of entrants, the first of which is the n-gram."""
    probabilities = np.array([each.candidate.reading.probabilities for each in entrants])
    weights = constant_weights(probabilities, held.token_weights)
    return _Mixed(held.loss(weights @ probabilities), weights[0])


def _most_promising(
    runs: list[_Run], entrants: list[_Entrant], held: Sample
) -> tuple[_Run, _Run | None]:
    """Pick the run that adds most to the n-gram, and the next if it is close enough."""
    ngram_loss = _mixed(entrants[:1], held).loss
    mixes = [
        (_mixed([each for each in entrants if each.member in (NGRAM, run.member)], held), run)
        for run in runs
    ]
    (best, leader), *others = sorted(mixes, key=lambda pair: pair[0].loss)
    for mix, run in others:
        needed = (run.member.own_gain or leader.member.rival_gain) * (ngram_loss - best.loss)
        if ngram_loss - mix.loss >= needed and best.ngram_weight >= run.member.ngram_weight:
            return leader, run
    return leader, None


def _useful(entrants: list[_Entrant], held: Sample, most: int) -> list[_Entrant]:
    """Add to the n-gram, which comes first, whichever entrant helps most, while one does."""
    kept, others = entrants[:1], entrants[1:]
    loss = _mixed(kept, held).loss
    while others and len(kept) < most:
        losses = list(parallel_map(lambda other: _mixed([*kept, other], held).loss, others))
        best = int(np.argmin(losses))
        if loss - losses[best] < LEAST_GAIN + 0.5 / held.mass:
            break
        kept.append(others.pop(best))
        loss = losses[best]
    return kept
