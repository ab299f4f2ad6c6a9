"""Losses of scores against targets: a value for each row, and its gradient by each score.

A class has the target 1 in its column and -1 in the others. `rounding` is the width over which a
kink is rounded off, for solvers that need a smooth loss.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from wfalearn.runtime.arrays import Array

Loss = Callable[..., tuple[Array, Array]]


def squared(scores: Array, targets: Array, rounding: float = 0.0) -> tuple[Array, Array]:
    errors = scores - targets
    return (errors * errors).sum(axis=1), 2 * errors


def absolute(scores: Array, targets: Array, rounding: float = 0.0) -> tuple[Array, Array]:
    return _kinked(scores - targets, rounding)


def hinge(scores: Array, targets: Array, rounding: float = 0.0) -> tuple[Array, Array]:
    values, gradients = _kinked(np.maximum(1 - targets * scores, 0), rounding)
    return values, -targets * gradients


def _kinked(errors: Array, rounding: float) -> tuple[Array, Array]:
    gradients = np.clip(errors / rounding, -1, 1) if rounding else np.sign(errors)
    return (gradients * (errors - rounding * gradients / 2)).sum(axis=1), gradients


def logistic(scores: Array, targets: Array, rounding: float = 0.0) -> tuple[Array, Array]:
    """Each class against the rest."""
    margins = targets * scores
    return np.logaddexp(0, -margins).sum(axis=1), -targets * expit(-margins)


def multiclass(scores: Array, targets: Array, rounding: float = 0.0) -> tuple[Array, Array]:
    """The cross-entropy of a softmax over the classes."""
    if scores.shape[1] == 1:
        return logistic(scores, targets)
    shifted, is_true = scores - scores.max(axis=1, keepdims=True), targets > 0
    odds = np.exp(shifted)
    totals = odds.sum(axis=1)
    return np.log(totals) - shifted[is_true], odds / totals[:, None] - is_true


VALUE_LOSSES: dict[str, Loss] = {"squared": squared, "absolute": absolute}
CLASS_LOSSES = {"multiclass": multiclass, "logistic": logistic, "hinge": hinge, **VALUE_LOSSES}
