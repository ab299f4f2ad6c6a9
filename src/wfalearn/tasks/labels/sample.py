"""Sequences with labels, their division into folds, and what a learner makes of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.tasks.labels.losses import Loss
from wfalearn.tasks.labels.scorers import Scorer, ScorerSum, by_class

N_FOLDS = 5
FEWEST_TO_HOLD_OUT = 25
LEAST_WEIGHT = 1e-6
MOST_HELD_OUT = 20_000


@dataclass(frozen=True)
class Labelled:
    """Distinct pairs of a sequence and a label. Codes are in order of falling frequency.

    Attributes:
        labels: Class numbers or, where `n_classes` is 0, real values.
        copies: How often each pair occurs.
        weights: The weight of all its copies together.
    """

    batch: Batch
    labels: Array
    copies: Array
    weights: Array
    n_symbols: int
    n_classes: int

    @classmethod
    def of(
        cls, batch: Batch, labels: Array, weights: Array, n_symbols: int, n_classes: int
    ) -> Labelled:
        """Merge repeated pairs, drop those of no weight, and scale the weights to a mean of 1."""
        rows = np.flatnonzero(weights)
        labels, weights = labels[rows], weights[rows]
        distinct, sequence = batch.take(rows).distinct()
        values, label = np.unique(labels, return_inverse=True)
        keys = sequence * len(values) + label
        _, first, pair, copies = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )
        totals = sum_by(pair, np.maximum(weights / weights.mean(), LEAST_WEIGHT), len(first))
        pairs = distinct.take(sequence[first])
        return cls(pairs, labels[first], copies, totals, n_symbols, n_classes)

    @classmethod
    def joined(cls, parts: list[Labelled]) -> Labelled:
        """Put several parts one after another."""
        columns = zip(*((part.labels, part.copies, part.weights) for part in parts), strict=True)
        labels, copies, weights = map(np.concatenate, columns)
        batch = Batch.joined([part.batch for part in parts])
        return cls(batch, labels, copies, weights, parts[0].n_symbols, parts[0].n_classes)

    @property
    def size(self) -> int:
        return self.batch.size

    @property
    def n_outputs(self) -> int:
        """The number of scores. Two classes share one, which is positive for the second."""
        return self.n_classes if self.n_classes > 2 else 1

    @cached_property
    def targets(self) -> Array:
        """A column for each score: the value, or 1 for the class and -1 for the others."""
        if not self.n_classes:
            return self.labels[:, None]
        return 2.0 * (self.labels[:, None] == np.arange(self.n_classes)[-self.n_outputs :]) - 1

    @cached_property
    def frequencies(self) -> Array:
        """The distribution of symbols."""
        weights = np.repeat(self.weights, self.batch.lengths)
        counts = sum_by(self.batch.tokens, weights, self.n_symbols)
        return counts / (counts.sum() or 1)

    def mean(self, values: Array) -> Array:
        return self.weights @ values / self.weights.sum()

    def mean_loss(self, loss: Loss, scores: Array) -> float:
        return float(self.mean(loss(scores, self.targets)[0]))

    def accuracy(self, scores: Array) -> float:
        return float(self.mean(by_class(scores).argmax(axis=1) == self.labels))

    def as_scores(self, logs: Array) -> Array:
        """Turn the classes' log-probabilities, along the last axis, into `n_outputs` scores."""
        return logs - logs.mean(axis=-1, keepdims=True) if self.n_classes > 2 else np.diff(logs)

    def take(self, rows: Array) -> Labelled:
        arrays = {name: getattr(self, name)[rows] for name in ("labels", "copies", "weights")}
        return replace(self, batch=self.batch.take(rows), **arrays)

    def with_copies(self, copies: Array) -> Labelled:
        weights = self.weights * copies / self.copies
        return replace(self, copies=copies, weights=weights).take(np.flatnonzero(copies))


class Fold(NamedTuple):
    """A training and a held-out part. With too little to hold any out, both parts are the whole."""

    train: Labelled
    held: Labelled

    @property
    def has_validation(self) -> bool:
        return self.train is not self.held

    def map(self, function: Callable[[Labelled], Labelled]) -> Fold:
        train = function(self.train)
        return Fold(train, function(self.held) if self.has_validation else train)


class Learned(NamedTuple):
    """A scorer, and how one learned in the same way scored data that it did not see."""

    scorer: ScorerSum
    held: Labelled | None = None
    held_scores: Array = np.empty(0)
    shares: Array = np.ones(1)

    @classmethod
    def of(cls, scorer: Scorer, fold: Fold, held_scores: Array) -> Learned:
        if not isinstance(scorer, ScorerSum):
            scorer = ScorerSum((scorer,), np.ones(1), np.zeros(fold.held.n_outputs))
        return cls(scorer, fold.held if fold.has_validation else None, held_scores)


def folds(data: Labelled, rng: np.random.Generator, most: int = N_FOLDS) -> list[Fold]:
    """Deal out the copies, evenly over the labels. Much data gets one fold, of bounded size."""
    owners = np.repeat(np.arange(data.size), data.copies)
    if len(owners) < FEWEST_TO_HOLD_OUT:
        return [Fold(data, data)]
    owners = rng.permutation(owners)
    owners = owners[np.argsort(data.labels[owners], kind="stable")]
    stride = max(N_FOLDS, data.size // MOST_HELD_OUT)
    n_kept = most if data.size < 2 * MOST_HELD_OUT else 1
    held = [np.bincount(owners[start::stride], minlength=data.size) for start in range(n_kept)]
    return [Fold(data.with_copies(data.copies - part), data.with_copies(part)) for part in held]
