"""How often each of the commonest events occurs in the cases of a history."""

from typing import NamedTuple

import numpy as np

from wfalearn.analysis.anomalies.contexts import LARGEST_COUNT
from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array, sum_by

NO_PARTNER = -1
LEAST_AGREEMENT = 0.9  # a tenth of a history may be faulty


class Occurrences(NamedTuple):
    """Weighted numbers of cases. Each array has a row for each event that is followed.

    Attributes:
        at_least: In column c, the cases with the event c times or more.
        at_most: In column c, those with it 1 to c times; in column 0, those without it.
        partners: An event that nearly always occurs equally often, as a close does with an open.
        unequal: The cases in which the partner does not.
    """

    at_least: Array
    at_most: Array
    partners: Array
    unequal: Array

    @property
    def has_fixed_count(self) -> Array:
        """Whether nearly all the cases that have an event have it equally often."""
        commonest = (self.at_least[:, 1:-1] - self.at_least[:, 2:]).max(axis=1)
        return commonest >= LEAST_AGREEMENT * self.at_least[:, 1]


def counts_by_case(batch: Batch, n_tracked: int) -> Array:
    """Return how often each case has each of the commonest events."""
    is_tracked = batch.tokens < n_tracked
    rows = np.repeat(np.arange(batch.size), batch.lengths)[is_tracked]
    cells, numbers = np.unique(rows * n_tracked + batch.tokens[is_tracked], return_counts=True)
    counts = np.zeros((batch.size, n_tracked), np.uint8)
    counts.flat[cells] = np.minimum(numbers, LARGEST_COUNT)
    return counts


def count_occurrences(counts: Array, weights: Array) -> Occurrences:
    exactly = np.zeros((counts.shape[1], LARGEST_COUNT + 1))
    for event, column in enumerate(counts.T):
        exactly[event] = sum_by(column, weights, LARGEST_COUNT + 1)
    at_least = np.ascontiguousarray(np.cumsum(exactly[:, ::-1], axis=1)[:, ::-1])
    at_most = np.hstack([exactly[:, :1], np.cumsum(exactly[:, 1:], axis=1)])

    partners = _nearest_columns(counts, weights)
    unequal = np.array([weights @ (counts[:, e] != counts[:, f]) for e, f in enumerate(partners)])
    varies = exactly.max(axis=1) < LEAST_AGREEMENT * weights.sum()
    agrees = unequal <= (1 - LEAST_AGREEMENT) * at_least[:, 1]
    return Occurrences(at_least, at_most, np.where(varies & agrees, partners, NO_PARTNER), unequal)


def _nearest_columns(counts: Array, weights: Array) -> Array:
    """Return for each column the other one with the least weighted squared difference."""
    scaled = counts * np.sqrt(weights, dtype=np.float32)[:, None]
    products = (scaled.T @ scaled).astype(np.float64)
    distances = products.diagonal() - 2 * products
    np.fill_diagonal(distances, np.inf)
    return distances.argmin(axis=1) if distances.size else np.zeros(0, np.int64)
