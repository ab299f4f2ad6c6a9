"""The default for labelled sequences: a DFA if one explains them, or else a sum of automata."""

from abc import ABC, abstractmethod
from collections import deque
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wfalearn.data.substrings import SubstringTrie
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import parallel_map, run_jobs
from wfalearn.tasks.labels import dfa, methods
from wfalearn.tasks.labels.generative import fit_generative
from wfalearn.tasks.labels.gradient import Descent
from wfalearn.tasks.labels.linear import linear_path
from wfalearn.tasks.labels.losses import Loss
from wfalearn.tasks.labels.methods import Learned
from wfalearn.tasks.labels.patterns import Patterns
from wfalearn.tasks.labels.sample import N_FOLDS, Fold, Labelled, folds
from wfalearn.tasks.labels.scorers import Scorer, ScorerSum
from wfalearn.tasks.labels.stacking import Stack, all_held, stack
from wfalearn.tasks.sequences.merging.red_blue import Rules
from wfalearn.tasks.sequences.ngram.learner import kneser_ney

COSTS = [0.03, 0.1, 0.3, 1, 3, 10, 100, 1e4]
MOST_PATTERN_CELLS = 4e7  # tokens × depth, and n-grams × outputs
MOST_DFA_STATES = 600
SURE_ACCURACY = 0.995
LEAST_SHARE = 0.02


class Effort(NamedTuple):
    """The folds to judge on, the work of a descent (none for 0) and of a search for a DFA."""

    n_folds: int
    descent: float
    merging: float


EFFORTS = {
    "quick": Effort(1, 0, 3e7),
    "normal": Effort(N_FOLDS, 25e9, 1.5e8),
    "thorough": Effort(N_FOLDS, 150e9, 1e9),
}


class Family(ABC):
    """A kind of member. It chooses its settings on the first fold, and keeps them on the others."""

    def __init__(
        self, data: Labelled, loss: Loss, effort: Effort, rng: np.random.Generator
    ) -> None:
        self.data, self.loss, self.effort, self.rng = data, loss, effort, rng

    @abstractmethod
    def tune(self, fold: Fold) -> Scorer: ...

    @abstractmethod
    def fit(self, fold: Fold, rng: np.random.Generator) -> Scorer: ...

    def finish(self, members: list[Scorer]) -> Scorer:
        """Return one scorer for all the data, given those of the folds."""
        return self.fit(Fold(self.data, self.data), self.rng)

    def judge(self, scorer: Scorer, held: Labelled) -> float:
        scores = stack([scorer.scores(held.batch)], held, self.loss).scores
        return float(held.mean(self.loss(scores, held.targets)[0]))


class _Linear(Family):
    def __init__(self, anchor: str, depth: int, decay: float, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.anchor, self.decay = anchor, decay
        self.depth = int(np.clip(MOST_PATTERN_CELLS / (len(self.data.batch.tokens) + 1), 1, depth))

    def tune(self, fold: Fold) -> ScorerSum:
        data = self.data
        common = (data.copies > 1) | (not fold.is_real)
        self.patterns = Patterns.of(data.batch, self.anchor, self.depth, common)
        while self.patterns.size * data.n_outputs > MOST_PATTERN_CELLS and self.patterns.depth > 1:
            self.patterns = Patterns.of(data.batch, self.anchor, self.patterns.depth - 1, common)
        if not fold.is_real:
            self.costs = COSTS[: COSTS.index(10) + 1]
            return self.fit(fold, self.rng)
        least, best = np.inf, None
        for n, model in enumerate(self._path(fold, COSTS, self.rng), 1):
            loss = self.judge(model, fold.held)
            if loss < least or best is None:
                least, best, self.costs = loss, model, COSTS[max(n - 2, 0) : n]
            elif loss > 1.01 * least:
                break
        assert best is not None
        return best

    def _path(self, fold: Fold, costs: list[float], rng: np.random.Generator) -> Any:
        return linear_path(self.patterns, fold.train, self.decay, costs, rng)

    def fit(self, fold: Fold, rng: np.random.Generator) -> ScorerSum:
        return deque(self._path(fold, self.costs, rng), maxlen=1)[0]


class _Generative(Family):
    def tune(self, fold: Fold) -> Scorer:
        least, best = np.inf, None
        for order in range(2, 9):
            model = self._of_order(fold, order)
            loss = self.judge(model, fold.held)
            if best is not None and loss > 0.99 * least:
                break
            least, best, self.order = loss, model, order
        assert best is not None
        return best

    def _of_order(self, fold: Fold, order: int) -> Scorer:
        return fit_generative(fold.train, lambda s: kneser_ney(SubstringTrie(s), order).predictor)

    def fit(self, fold: Fold, rng: np.random.Generator) -> Scorer:
        return self._of_order(fold, self.order)


class _Descents(Family):
    def tune(self, fold: Fold) -> Scorer:
        n_states = methods.usual_states(self.data)
        n_steps = methods.affordable_steps(fold.train, n_states, self.effort.descent)
        choices = methods.variants(Descent(self.loss, n_states, n_steps), fold.train)
        best = methods.descend(fold, choices, self.rng)
        self.settings = best.settings._replace(n_states=n_states)
        return best.automaton()

    def fit(self, fold: Fold, rng: np.random.Generator) -> Scorer:
        return methods.descend(fold, [self.settings], rng).automaton()

    def finish(self, members: list[Scorer]) -> Scorer:
        """Runs differ, and their mean is better than any one."""
        weights = np.full(len(members), 1 / len(members))
        return ScorerSum(tuple(members), weights, np.zeros(self.data.n_outputs))


class _Merging(Family):
    def tune(self, fold: Fold) -> Scorer:
        return self.fit(fold, self.rng)

    def fit(self, fold: Fold, rng: np.random.Generator) -> Scorer:
        model = dfa.fit_dfa(fold.train, Rules(0, dfa.WINDOW, MOST_DFA_STATES, self.effort.merging))
        assert model is not None
        return model


def _families(data: Labelled, loss: Loss, effort: Effort, rng: np.random.Generator) -> list[Any]:
    is_full = effort.descent > 0
    kinds: list[tuple[Any, object]] = [
        (_Descents, is_full),
        (partial(_Linear, "none", 5, 0.8), True),
        (partial(_Linear, "start", 6, 0.9), is_full or not np.ptp(data.batch.lengths)),
        (partial(_Linear, "start", 1, 1.0), True),
        (partial(_Linear, "end", 4, 0.9), is_full and np.ptp(data.batch.lengths)),
        (_Generative, data.n_classes),
    ]
    chosen = (kind for kind, is_wanted in kinds if is_wanted)
    return [
        kind(data, loss, effort, stream) for kind, stream in zip(chosen, rng.spawn(9), strict=False)
    ]


def _accuracy(model: Scorer, data: Labelled) -> float:
    scores = model.scores(data.batch)
    guesses = scores.argmax(axis=1) if data.n_classes > 2 else scores[:, 0] > 0
    return float(data.mean(guesses == data.labels))


def by_combining(data: Labelled, loss: Loss, effort: Effort, rng: np.random.Generator) -> Learned:
    """Try every family on one fold, take those that help through the rest, and weigh them."""
    parts = folds(data, rng, effort.n_folds)
    first, families = parts[0], _families(data, loss, effort, rng)
    if not first.is_real:  # only a linear model generalises safely from so little
        return Learned(_Linear("none", 3, 0.6, data, loss, effort, rng).tune(first))
    if data.n_classes:
        rules = Rules(0, dfa.WINDOW, MOST_DFA_STATES, effort.merging, gives_up=True)
        whole, part = parallel_map(lambda each: dfa.fit_dfa(each, rules), [data, first.train])
        if whole and _explains(whole, part, data, first):
            return Learned.of(whole, first, (part or whole).scores(first.held.batch))
        if part and _accuracy(part, first.held) > 0.9:
            families.append(_Merging(data, loss, effort, rng))
    tuned = parallel_map(lambda family: family.tune(first), families)
    members = [[model] for model in track(tuned, "Trying each kind of model", len(families))]
    trial = stack([each[0].scores(first.held.batch) for each in members], first.held, loss)
    is_shared = trial.shares.max() < 0.95
    kept = [
        (family, each)
        for family, each, share in zip(families, members, trial.shares, strict=True)
        if share >= LEAST_SHARE
        or (isinstance(family, _Linear) and (is_shared or family.anchor == "none"))
    ]
    jobs = [
        (each, partial(family.fit, fold, stream))
        for family, each in kept
        for fold, stream in zip(parts[1:], family.rng.spawn(len(parts)), strict=False)
    ]
    models = track(run_jobs([job for _, job in jobs]), "Cross-validating", len(jobs))
    for (each, _), model in zip(jobs, models, strict=True):
        each.append(model)
    scores = [
        np.vstack([m.scores(fold.held.batch) for m, fold in zip(each, parts, strict=True)])
        for _, each in kept
    ]
    return _weigh(data, kept, scores, all_held(parts), loss)


def _weigh(
    data: Labelled,
    kept: list[tuple[Family, list[Scorer]]],
    scores: list[Array],
    held: Labelled,
    loss: Loss,
) -> Learned:
    """Blend the families by their held-out scores, and finish those that are used."""

    def blended(chosen: list[int]) -> tuple[Stack, float]:
        blend = stack([scores[i] for i in chosen], held, loss)
        return blend, float(held.mean(loss(blend.scores, held.targets)[0]))

    # A trained automaton's errors multiply with length. It is not trusted far past the lengths
    # that it saw, unless the others cannot do its work.
    everyone = list(range(len(kept)))
    steady = [i for i in everyone if not isinstance(kept[i][0], _Descents)]
    blend, least = blended(everyone)
    far, far_loss = blended(steady) if steady and steady != everyone else (blend, np.inf)
    if far_loss < 1.01 * least:
        blend, everyone, far_loss = far, steady, np.inf
    needed = {i for i, share in zip(everyone, blend.shares, strict=True) if share > 1e-4}
    needed |= set(steady) if far_loss < 1.5 * least else set()
    finished = parallel_map(lambda i: (i, kept[i][0].finish(kept[i][1])), sorted(needed))
    parts = dict(finished)

    def summed(chosen: list[int], blend: Stack) -> ScorerSum:
        used = np.flatnonzero(blend.shares > 1e-4)
        return ScorerSum(tuple(parts[chosen[i]] for i in used), blend.weights[used], blend.bias)

    scorer = summed(everyone, blend)
    if far_loss < 1.5 * least:
        reach = int(1.25 * np.quantile(data.batch.lengths, 0.99))
        scorer = replace(scorer, reach=reach, far=summed(steady, far))
    return Learned(scorer, held, blend.scores, blend.shares[blend.shares > 1e-4])


def _explains(whole: ScorerSum, part: ScorerSum | None, data: Labelled, fold: Fold) -> bool:
    """A DFA is trusted if it predicts held-out labels, or is too small to have memorised them."""
    machine: Any = whole.parts[0]
    n_arcs = int(machine.operators.offsets[machine.operators.fans[-2]])
    dfa_bits = n_arcs * np.log2(machine.n_states + 1) + machine.n_states * np.log2(data.n_classes)
    counts = np.bincount(data.labels)
    label_bits = -counts[counts > 0] @ np.log2(counts[counts > 0] / data.size)
    if _accuracy(whole, data) < SURE_ACCURACY:
        return False
    if dfa_bits + 20 < 0.5 * label_bits:
        return True
    return part is not None and data.size == fold.train.size and _accuracy(part, fold.held) == 1
