"""Outcomes grouped into classes, so that one probability costs about √alphabet."""

import numpy as np

from wfalearn.runtime.arrays import Array

MOST_UNGROUPED = 100


def frequency_classes(frequencies: Array) -> Array:
    """Return the bounds of runs of codes. Frequent outcomes, and the last, stand alone."""
    n_outcomes = len(frequencies)
    if n_outcomes <= MOST_UNGROUPED:
        return np.arange(n_outcomes + 1, dtype=np.int64)
    # Equal shares of √frequency make the expected size of an outcome's class least.
    shares = np.cumsum(np.sqrt(frequencies[:-1]))
    n_classes = max(MOST_UNGROUPED, int(2 * np.sqrt(n_outcomes)))
    cuts = np.searchsorted(shares, np.linspace(0, shares[-1], n_classes)[1:]) + 1
    return np.unique(np.concatenate([[0], cuts, [n_outcomes - 1, n_outcomes]])).astype(np.int64)


def class_of(bounds: Array) -> Array:
    """Return the class of each code."""
    return np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))


def two_level_distribution(class_weights: Array, weights: Array | None, bounds: Array) -> Array:
    """Return P(class) P(outcome | class) from positive weights, a row per state.

    The outcomes' `weights` are overwritten. They are None where each class is one outcome.
    """
    shares = class_weights / class_weights.sum(axis=1, keepdims=True)
    if weights is None:
        return shares
    shares /= np.add.reduceat(weights, bounds[:-1], axis=1)
    weights *= np.repeat(shares, np.diff(bounds), axis=1)
    return weights
