"""Sequences with labels, and their division into folds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array, sum_by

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
    ) -> "Labelled":
        """Merge repeated pairs, and scale the weights to a mean of 1."""
        distinct, sequence = batch.distinct()
        values, label = np.unique(labels, return_inverse=True)
        keys = sequence * len(values) + label
        _, first, pair, copies = np.unique(keys, True, True, True)
        totals = sum_by(pair, np.maximum(weights / weights.mean(), LEAST_WEIGHT), len(first))
        pairs = distinct.take(sequence[first])
        return cls(pairs, labels[first], copies, totals, n_symbols, n_classes)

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

    def take(self, rows: Array) -> "Labelled":
        arrays = {name: getattr(self, name)[rows] for name in ("labels", "copies", "weights")}
        return replace(self, batch=self.batch.take(rows), **arrays)

    def with_copies(self, copies: Array) -> "Labelled":
        weights = self.weights * copies / self.copies
        return replace(self, copies=copies, weights=weights).take(np.flatnonzero(copies))


class Fold(NamedTuple):
    """Where there is too little to hold any out, both parts are the whole."""

    train: Labelled
    held: Labelled

    @property
    def is_real(self) -> bool:
        return self.train is not self.held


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
