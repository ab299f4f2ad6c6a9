"""Weighing several scorers by how they did on held-out data."""

from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from wfalearn.runtime.arrays import Array
from wfalearn.tasks.labels.losses import Loss
from wfalearn.tasks.labels.sample import Labelled


class Settings(NamedTuple):
    """The tuned numbers of stacking. They were set by hand.

    Attributes:
        largest_weight: A member whose scores hardly vary must not be blown up past this.
        ridge: The ridge toward an even blend of classifiers. It matters only with few rows.
        rounding: The width over which a loss's kink is rounded off for the solver.
    """

    largest_weight: float = 30.0
    ridge: float = 0.5
    rounding: float = 0.01


SETTINGS = Settings()


class Stack(NamedTuple):
    """A blend, with its held-out `scores` and `loss`. `shares` are the weights by their effect."""

    weights: Array
    bias: Array
    scores: Array
    shares: Array
    loss: float


def stack(scores: list[Array], held: Labelled, loss: Loss, has_bias: bool = True) -> Stack:
    """Fit a weight that is not negative to each scorer, and a constant.

    The solver sees centred scores of unit spread, so that its tolerances suit any scale.
    """
    unit = 1.0 if held.n_classes else float(held.labels.std()) or 1.0
    zeros = np.zeros(held.n_outputs)
    centres = np.array([held.mean(each) if has_bias else zeros for each in scores])
    columns = (np.array(scores) - centres[:, None]) / unit
    sizes = np.sqrt((columns**2).mean(axis=2) @ held.weights / held.weights.sum()) + 1e-12
    columns = (columns / sizes[:, None, None]).reshape(len(scores), -1)
    middle = held.mean(held.targets) if has_bias and not held.n_classes else zeros
    targets, n = (held.targets - middle) / unit, len(scores)
    start = np.append(np.minimum(sizes, 1) / n, zeros)
    ridge = SETTINGS.ridge if held.n_classes else 0.0

    def objective(flat: Array) -> tuple[float, Array]:
        blended = (flat[:n] @ columns).reshape(targets.shape) + flat[n:]
        values, gradients = loss(blended, targets, SETTINGS.rounding)
        gradients *= held.weights[:, None]
        offsets = flat - np.append(2 * start[:n], zeros)
        cost = values @ held.weights + ridge * offsets @ offsets / 2
        gradients = np.append(columns @ gradients.ravel(), gradients.sum(axis=0)) + ridge * offsets
        return cost / held.weights.sum(), gradients / held.weights.sum()

    bounds: list[Any] = [(0 if has_bias else s / 1e3, SETTINGS.largest_weight * s) for s in sizes]
    bounds += [(None, None) if has_bias else (0, 0)] * len(middle)
    options = {"maxiter": 60, "ftol": 1e-6 if held.n_classes else 1e-13, "gtol": 1e-8}
    found = optimize.minimize(objective, start, jac=True, bounds=bounds, options=options).x
    found[:n][has_bias & (sizes <= 1e-9)] = 0  # the bias does the work of a constant scorer
    weights = found[:n] / sizes
    bias = found[n:] * unit + middle - weights @ centres
    shares = found[:n] / (found[:n].sum() or 1)
    blended = np.tensordot(weights, scores, 1) + bias
    return Stack(weights, bias, blended, shares, held.mean_loss(loss, blended))
