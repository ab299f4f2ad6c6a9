"""The default for labelled sequences: a DFA if one explains them, or else a stack of automata."""

from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from wfalearn.runtime.arrays import Array
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import parallel_map
from wfalearn.tasks.labels import descent, dfa
from wfalearn.tasks.labels.generative import fit_ngrams
from wfalearn.tasks.labels.linear import linear_path
from wfalearn.tasks.labels.losses import Loss
from wfalearn.tasks.labels.ngrams import NGramTrie
from wfalearn.tasks.labels.sample import N_FOLDS, Fold, Labelled, Learned, folds
from wfalearn.tasks.labels.scorers import Scorer, ScorerSum
from wfalearn.tasks.labels.stacking import Stack, stack

MOST_NGRAM_CELLS = 4e7  # tokens × depth, and n-grams × outputs
NEGLIGIBLE_SHARE = 1e-4


class Settings(NamedTuple):
    """The ensemble's tuned numbers.

    They were set by hand, with the surnames, splice junctions and peptides of the benchmark
    `labelled` in view.

    Attributes:
        linear: The linear members: each one's anchor, longest n-gram, and decay with length.
        tiny_linear: The one model that is fitted where nothing can be held out.
        costs: The costs of errors that a linear member tries, in order.
        tiny_cost: The last of them where nothing can be held out.
        most_order: The highest order of the classes' n-gram models.
        tolerance: The share of the held-out loss within which two models count as equal.
        dfa_states: The most states of a DFA.
        dfa_accuracy: The held-out accuracy that makes a DFA a member.
        least_share: The share of the first fold's blend that takes a member to the other folds.
        dominant_share: A member with this share leaves no room for unproven linear members.
        trusted_length: A trained automaton scores strings of up to this multiple of the training
            lengths' 99th percentile.
        fallback_loss: Beyond that the others score, unless their loss is this multiple of its own.
    """

    linear: tuple = (("none", 5, 0.8), ("start", 6, 0.9), ("start", 1, 1.0), ("end", 4, 0.9))
    tiny_linear: tuple[str, int, float] = ("none", 3, 0.6)
    costs: tuple[float, ...] = (0.03, 0.1, 0.3, 1, 3, 10, 100, 1e4)
    tiny_cost: float = 10
    most_order: int = 8
    tolerance: float = 0.01
    dfa_states: int = 600
    dfa_accuracy: float = 0.9
    least_share: float = 0.02
    dominant_share: float = 0.95
    trusted_length: float = 1.25
    fallback_loss: float = 1.5


class Effort(NamedTuple):
    """The folds to validate on, and the work of a descent (none for 0) and of a search for a DFA.

    The amounts were set by hand, with the times of the benchmark `labelled` in view.
    """

    n_folds: int
    descent: float
    merging: float


SETTINGS = Settings()
EFFORTS = {
    "quick": Effort(1, 0, 3e7),
    "normal": Effort(N_FOLDS, 25e9, 1.5e8),
    "thorough": Effort(N_FOLDS, 150e9, 1e9),
}


@dataclass
class Member(ABC):
    """A base learner. It chooses its hyperparameters on the first fold, and keeps them after."""

    data: Labelled
    loss: Loss
    effort: Effort
    rng: np.random.Generator

    @abstractmethod
    def fit(self, fold: Fold, rng: np.random.Generator) -> Scorer:
        """Learn from a fold's training part, with the hyperparameters that `tune` chose."""

    def tune(self, fold: Fold) -> Scorer:
        """Choose the hyperparameters, and return the model that they gave."""
        return self.fit(fold, self.rng)

    def finish(self, models: list[Scorer]) -> Scorer:
        """Return one scorer for all the data, given those of the folds."""
        return self.fit(Fold(self.data, self.data), self.rng)

    def _held_out_loss(self, model: Scorer, fold: Fold) -> float:
        """Return the loss at the best scale and constant, since stacking will fit those."""
        return stack([model.scores(fold.held.batch)], fold.held, self.loss).loss


@dataclass
class _Linear(Member):
    anchor: str
    depth: int
    decay: float

    def tune(self, fold: Fold) -> ScorerSum:
        data, costs = self.data, SETTINGS.costs
        keeps_all = (data.copies > 1) | (not fold.has_validation)
        deepest = int(np.clip(MOST_NGRAM_CELLS / (len(data.batch.tokens) + 1), 1, self.depth))
        for depth in range(deepest, 0, -1):
            self.trie = NGramTrie.of(data.batch, self.anchor, depth, keeps_all)
            if self.trie.size * data.n_outputs <= MOST_NGRAM_CELLS:
                break
        if not fold.has_validation:
            self.costs = costs[: costs.index(SETTINGS.tiny_cost) + 1]
            return self.fit(fold, self.rng)
        least = np.inf
        for n, model in enumerate(linear_path(self.trie, fold.train, self.decay, costs, self.rng)):
            loss = self._held_out_loss(model, fold)
            if loss < least or n == 0:
                least, best = loss, model
                self.costs = costs[max(n - 1, 0) : n + 1]  # the cost before it is a warm start
            elif loss > (1 + SETTINGS.tolerance) * least:
                break
        return best

    def fit(self, fold: Fold, rng: np.random.Generator) -> ScorerSum:
        return deque(linear_path(self.trie, fold.train, self.decay, self.costs, rng), maxlen=1)[0]


class _Generative(Member):
    def tune(self, fold: Fold) -> Scorer:
        least = np.inf
        for order in range(2, SETTINGS.most_order + 1):
            model = fit_ngrams(fold.train, order)
            loss = self._held_out_loss(model, fold)
            if loss > (1 - SETTINGS.tolerance) * least:
                break
            least, best, self.order = loss, model, order
        return best

    def fit(self, fold: Fold, rng: np.random.Generator) -> Scorer:
        return fit_ngrams(fold.train, self.order)


class _Gradient(Member):
    def tune(self, fold: Fold) -> Scorer:
        n_states = descent.usual_states(self.data)
        n_steps = descent.affordable_steps(fold.train, n_states, self.effort.descent)
        runs = descent.variants(descent.Run(self.loss, n_states, n_steps), fold.train)
        best = descent.best_run(fold, runs, self.rng)
        self.run = best.run._replace(n_states=n_states)
        return best.automaton()

    def fit(self, fold: Fold, rng: np.random.Generator) -> Scorer:
        return descent.best_run(fold, [self.run], rng).automaton()

    def finish(self, models: list[Scorer]) -> Scorer:
        """Runs differ, and their mean is better than any one."""
        weights = np.full(len(models), 1 / len(models))
        return ScorerSum(tuple(models), weights, np.zeros(self.data.n_outputs))


class _Merging(Member):
    def fit(self, fold: Fold, rng: np.random.Generator) -> Any:
        return dfa.fit(fold.train, SETTINGS.dfa_states, self.effort.merging)


def _members(data: Labelled, loss: Loss, effort: Effort, rng: np.random.Generator) -> list[Member]:
    """At one length, a position from the end is a position from the start, and all are cheap."""
    is_full, lengths_vary = effort.descent > 0, np.ptp(data.batch.lengths) > 0
    anywhere, from_start, single, from_end = SETTINGS.linear
    table = [
        (is_full, _Gradient, ()),
        (True, _Linear, anywhere),
        (is_full or not lengths_vary, _Linear, from_start),
        (True, _Linear, single),
        (is_full and lengths_vary, _Linear, from_end),
        (data.n_classes > 0, _Generative, ()),
    ]
    return [kind(data, loss, effort, rng.spawn(1)[0], *own) for used, kind, own in table if used]


def learn(data: Labelled, loss: Loss, effort: Effort, rng: np.random.Generator) -> Learned:
    """Try every member on one fold, take those that help through the rest, and stack them."""
    all_folds = folds(data, rng, effort.n_folds)
    first, members = all_folds[0], _members(data, loss, effort, rng)
    if not first.has_validation:  # only a linear model generalises safely from so little
        return Learned(_Linear(data, loss, effort, rng, *SETTINGS.tiny_linear).tune(first))
    if data.n_classes:
        limits = SETTINGS.dfa_states, effort.merging
        whole, part = parallel_map(lambda x: dfa.fit(x, *limits, give_up=True), [data, first.train])
        accuracy = first.held.accuracy(part.scores(first.held.batch)) if part else 0
        if whole and dfa.explains(whole, data, accuracy == 1 and data.size == first.train.size):
            return Learned.of(whole, first, (part or whole).scores(first.held.batch))
        if accuracy > SETTINGS.dfa_accuracy:
            members.append(_Merging(data, loss, effort, rng))
    members, models = _screen(members, first, loss)
    jobs = [
        (number, fold, stream)
        for number, member in enumerate(members)
        for fold, stream in zip(all_folds[1:], member.rng.spawn(len(all_folds)), strict=False)
    ]
    fitted = parallel_map(lambda job: (job[0], members[job[0]].fit(*job[1:])), jobs)
    for number, model in track(fitted, "Cross-validating", len(jobs)):
        models[number].append(model)
    return _combine(members, models, all_folds)


def _screen(members: list[Member], fold: Fold, loss: Loss) -> tuple[list[Member], list[list]]:
    """Tune the members. Return those worth the other folds, and a list of each one's model.

    Linear members are cheap, and one fold says little about them, so they mostly stay.
    """
    tuned = parallel_map(lambda member: member.tune(fold), members)
    models = list(track(tuned, "Trying each kind of model", len(members)))
    shares = stack([model.scores(fold.held.batch) for model in models], fold.held, loss).shares
    is_open = shares.max() < SETTINGS.dominant_share
    is_cheap = [isinstance(m, _Linear) and (is_open or m.anchor == "none") for m in members]
    kept = np.flatnonzero((shares >= SETTINGS.least_share) | is_cheap)
    return [members[i] for i in kept], [[models[i]] for i in kept]


def _combine(members: list[Member], models: list[list[Scorer]], all_folds: list[Fold]) -> Learned:
    """Stack the members by their held-out scores, and refit those that are used on all the data.

    A trained automaton's errors multiply with length. It is not trusted far past the lengths that
    it saw, unless the others, which are stable, cannot do its work.
    """
    data, loss = members[0].data, members[0].loss
    held = Labelled.joined([fold.held for fold in all_folds])
    scores = [
        np.vstack([m.scores(fold.held.batch) for m, fold in zip(each, all_folds, strict=True)])
        for each in models
    ]
    chosen = np.arange(len(members))
    stable = chosen[[not isinstance(member, _Gradient) for member in members]]
    blend, has_fallback = stack(scores, held, loss), False
    if 0 < len(stable) < len(chosen):
        fallback = stack([scores[i] for i in stable], held, loss)
        if fallback.loss < (1 + SETTINGS.tolerance) * blend.loss:
            blend, chosen = fallback, stable
        else:
            has_fallback = fallback.loss < SETTINGS.fallback_loss * blend.loss
    is_used = blend.shares > NEGLIGIBLE_SHARE
    needed = np.union1d(chosen[is_used], stable) if has_fallback else chosen[is_used]
    finished = dict(parallel_map(lambda i: (i, members[i].finish(models[i])), needed))

    def summed(numbers: Array, blend: Stack) -> ScorerSum:
        used = blend.shares > NEGLIGIBLE_SHARE
        return ScorerSum(tuple(finished[i] for i in numbers[used]), blend.weights[used], blend.bias)

    scorer = summed(chosen, blend)
    if has_fallback:
        longest = int(SETTINGS.trusted_length * np.quantile(data.batch.lengths, 0.99))
        scorer = replace(scorer, max_length=longest, fallback=summed(stable, fallback))
    return Learned(scorer, held, blend.scores, blend.shares[is_used])
