"""The default learner: try each member briefly, spend the effort on those that pay, and mix."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wfalearn.data.sample import Sample, Split
from wfalearn.predictors.mixture import Mixture
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import parallel_map, run_jobs
from wfalearn.tasks.sequences.copying import COPIER
from wfalearn.tasks.sequences.em.member import DENSE, HMM
from wfalearn.tasks.sequences.member import Candidate, Effort, Member, Trainer
from wfalearn.tasks.sequences.ngram.member import NGRAM
from wfalearn.tasks.sequences.recurrent.member import RECURRENT
from wfalearn.training.mixing import constant_weights, fit_gate
from wfalearn.training.validation import Validation, validation

MEMBERS = [DENSE, RECURRENT, HMM, COPIER]  # beside the n-gram, which every mixture has


class MixtureSettings(NamedTuple):
    """Set by hand. To be kept, a member must save the sum of the two gains on held-out data.

    The budgets are in `EFFORTS`, each member's own numbers in its `Member`, and the gate's in
    `GateSettings`.

    Attributes:
        gain_per_token: In nats.
        gain_in_all: In nats. It is about what one more weight gains by chance.
        least_round: The share of a round's work that is worth a job.
    """

    gain_per_token: float = 1e-4
    gain_in_all: float = 0.5
    least_round: float = 0.5


SETTINGS = MixtureSettings()


class Ensemble(NamedTuple):
    """A mixture, with the kind and the fit of each of its members."""

    predictor: Mixture
    members: list[Member]
    fits: list[Any]
    weights: Array
    validation: Validation | None


class _Run(NamedTuple):
    member: Member
    trainer: Trainer
    rng: np.random.Generator


class _Trained(NamedTuple):
    member: Member
    candidate: Candidate


def fit_ensemble(split: Split, effort: Effort, rng: np.random.Generator) -> Ensemble:
    """Fit a mixture on held-out data, and then let each member learn from that data too."""

    def start(member: Member, rng: np.random.Generator) -> _Run:
        return _Run(member, member.start(split, effort, rng), rng)

    def restart(run: _Run) -> _Run:
        """Begin another run of the same member, whose errors will differ."""
        return start(run.member, run.rng.spawn(1)[0])

    seeded = zip(MEMBERS, rng.spawn(len(MEMBERS)), strict=True)
    runs = [start(member, own) for member, own in seeded if member.applies(split)]
    *others, ngram = _train([*runs, start(NGRAM, rng)], effort.trial, "Trying each kind of model")
    pool = [ngram, *others]
    runs = [run for run in runs if run.member.gains_from_work]
    n_left = float(effort.n_rounds if runs else 0)
    while n_left > SETTINGS.least_round:
        leader, runner_up = _most_promising(runs, pool, split.held)
        # A network gains more from one long run on every core than from two short ones.
        n_usable = leader.member.most_work(split) / (2 * effort.per_round)
        if runner_up is None and n_usable > SETTINGS.least_round:
            n_taken = min(n_usable, n_left)
            pool += _train([leader], 2 * n_taken * effort.per_round, "Improving the best kind")
        else:
            n_taken, chosen = min(1, n_left), (leader, runner_up or restart(leader))
            jobs = [restart(run) if run.trainer.is_spent else run for run in chosen]
            pool += _train(jobs, n_taken * effort.per_round, "Improving the best kinds")
        n_left -= n_taken

    members, kept = zip(*_forward_selection(pool, split.held, effort.most_members), strict=True)
    last = [partial(each.finish, own) for each, own in zip(kept, rng.spawn(len(kept)), strict=True)]
    last.append(partial(fit_gate, [each.reading for each in kept], split.held, rng))
    *fits, mixing = track(run_jobs(last), "Finishing on all the data", len(last))
    predictor = Mixture(tuple(fit.predictor for fit in fits), mixing.gate)
    judged = validation(split, mixing.probabilities)
    return Ensemble(predictor, list(members), fits, mixing.weights, judged)


def _train(runs: list[_Run], work: float, description: str) -> list[_Trained]:
    results = track(parallel_map(lambda run: run.trainer.train(work), runs), description, len(runs))
    pairs = zip(runs, results, strict=True)
    return [_Trained(run.member, each) for run, candidates in pairs for each in candidates]


class _Mixed(NamedTuple):
    loss: float
    ngram_weight: float


def _mixed(pool: list[_Trained], held: Sample) -> _Mixed:
    """Score the best fixed mixture of some candidates, the first of which is the n-gram."""
    probabilities = np.array([each.candidate.reading.probabilities for each in pool])
    weights = constant_weights(probabilities, held.token_weights)
    return _Mixed(held.loss(weights @ probabilities), weights[0])


def _most_promising(
    runs: list[_Run], pool: list[_Trained], held: Sample
) -> tuple[_Run, _Run | None]:
    """Pick the run that adds most to the n-gram, and the next if it is close enough."""
    ngram_loss = _mixed(pool[:1], held).loss
    mixes = [
        (_mixed([each for each in pool if each.member in (NGRAM, run.member)], held), run)
        for run in runs
    ]
    (best, leader), *others = sorted(mixes, key=lambda pair: pair[0].loss)
    for mix, run in others:
        needed = (run.member.own_gain or leader.member.rival_gain) * (ngram_loss - best.loss)
        if ngram_loss - mix.loss >= needed and best.ngram_weight >= run.member.ngram_weight:
            return leader, run
    return leader, None


def _forward_selection(pool: list[_Trained], held: Sample, most: int) -> list[_Trained]:
    """Add to the n-gram, which comes first, whichever candidate helps most, while one does."""
    kept, others = pool[:1], pool[1:]
    loss = _mixed(kept, held).loss
    while others and len(kept) < most:
        losses = list(parallel_map(lambda other: _mixed([*kept, other], held).loss, others))
        best = int(np.argmin(losses))
        if loss - losses[best] < SETTINGS.gain_per_token + SETTINGS.gain_in_all / held.mass:
            break
        kept.append(others.pop(best))
        loss = losses[best]
    return kept
