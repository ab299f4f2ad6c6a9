"""Weighing several scorers by how they did on held-out data."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array
from wfalearn.tasks.labels.losses import Loss
from wfalearn.tasks.labels.sample import Fold, Labelled

LARGEST_WEIGHT = 30.0  # a member whose scores hardly vary must not be blown up
PULL = 0.5  # toward an even blend, which matters only where there are few rows


class Stack(NamedTuple):
    """`scores` are the blended held-out ones, and `shares` are the weights by their effect."""

    weights: Array
    bias: Array
    scores: Array
    shares: Array


def all_held(folds: list[Fold]) -> Labelled:
    held = [fold.held for fold in folds]
    names = "labels", "copies", "weights"
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in held]) for name in names
    }
    return replace(held[0], batch=Batch.joined([part.batch for part in held]), **arrays)


def stack(scores: list[Array], held: Labelled, loss: Loss, has_bias: bool = True) -> Stack:
    """Fit a weight that is not negative to each scorer, and a constant."""
    unit = 1.0 if held.n_classes else float(held.labels.std()) or 1.0
    centres = np.array([held.mean(each) * has_bias for each in scores])
    columns = (np.array(scores) - centres[:, None]) / unit
    sizes = np.sqrt((columns**2).mean(axis=2) @ held.weights / held.weights.sum()) + 1e-12
    columns = (columns / sizes[:, None, None]).reshape(len(scores), -1)
    middle = held.mean(held.targets) * (has_bias and not held.n_classes)
    targets, n = (held.targets - middle) / unit, len(scores)
    start = np.append(np.minimum(sizes, 1) / n, 0 * middle)
    pull = PULL * (held.n_classes > 0)

    def objective(flat: Array) -> tuple[float, Array]:
        values, slopes = loss((flat[:n] @ columns).reshape(targets.shape) + flat[n:], targets, 0.01)
        slopes *= held.weights[:, None]
        offsets = flat - np.append(2 * start[:n], np.zeros(held.n_outputs))
        cost = values @ held.weights + pull * offsets @ offsets / 2
        slopes = np.append(columns @ slopes.ravel(), slopes.sum(axis=0)) + pull * offsets
        return cost / held.weights.sum(), slopes / held.weights.sum()

    bounds: list[Any] = [(0 if has_bias else size / 1e3, LARGEST_WEIGHT * size) for size in sizes]
    bounds += [(None, None) if has_bias else (0, 0)] * len(middle)
    options = {"maxiter": 60, "ftol": 1e-6 if held.n_classes else 1e-13, "gtol": 1e-8}
    found = optimize.minimize(objective, start, jac=True, bounds=bounds, options=options).x
    found[:n] *= (sizes > 1e-9) | (not has_bias)
    weights = found[:n] / sizes
    bias = found[n:] * unit + middle - weights @ centres
    shares = found[:n] / (found[:n].sum() or 1)
    return Stack(weights, bias, np.tensordot(weights, scores, 1) + bias, shares)
