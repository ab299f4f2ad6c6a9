"""The smoothing of a Kneser-Ney model: in closed form, or fitted on held-out data.

For a symbol seen c times after a context, and p' from the context one shorter,

    p = (c - D(c) + (strength + Σ D(c)) p') / (strength + Σ c).

c is the Kneser-Ney count plus a share `repeats` of the occurrences that it leaves out. With
strength and repeats at zero this is the modified Kneser-Ney of Chen and Goodman (1998).
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from wfalearn.runtime.arrays import Array
from wfalearn.tasks.sequences.ngram.settings import SETTINGS

# Discounts, then the logs of repeats and strength.
BOUNDS = [(0.02, 0.999), (0.02, 1.999), (0.02, 2.999), (-12.0, 0.0), (-6.0, 14.0)]


class Smoothing(NamedTuple):
    """A row per order: the discounts for counts of 1, 2, and 3 or more; repeats; strength."""

    discounts: Array
    repeats: Array
    strengths: Array


class HeldCounts(NamedTuple):
    """At one order, for the held-out tokens whose context was seen, which are the leading ones.

    Each has five rows: the Kneser-Ney count, the occurrences beyond it, and how much of each of
    the three discounts applies. `own` is for the token's n-gram, `context` for all its siblings.
    """

    own: Array
    context: Array


def closed_form(counts_by_order: list[Array]) -> Smoothing:
    """Estimate discounts as KenLM does, from the number n[c] of n-grams with each count c.

    D(c) = c - (c + 1) Y n[c + 1] / n[c], with Y = n[1] / (n[1] + 2 n[2]).
    """
    discounts = np.tile(SETTINGS.discounts, (len(counts_by_order), 1))
    for order, counts in enumerate(counts_by_order):
        n = np.bincount(np.ceil(np.minimum(counts, 5)).astype(np.int64), minlength=6)
        if n[1:4].all():
            y = n[1] / (n[1] + 2 * n[2])
            estimate = np.arange(1, 4) - np.arange(2, 5) * y * n[2:5] / n[1:4]
            if (estimate > 0).all():
                discounts[order] = estimate
    return Smoothing(discounts, np.zeros(len(discounts)), np.zeros(len(discounts)))


class _Interpolation(NamedTuple):
    """For the tokens that reach an order: their probability before it and after it."""

    shorter: Array
    mixed: Array
    total: Array
    backoff: Array


def _interpolate(level: HeldCounts, parameters: Array, probabilities: Array) -> _Interpolation:
    own, context = level
    discounts, (repeats, strength) = parameters[:3], np.exp(parameters[3:])
    shorter = probabilities[: own.shape[1]].copy()
    total = strength + context[0] + repeats * context[1]
    backoff = (strength + discounts @ context[2:]) / total
    mixed = (own[0] + repeats * own[1] - discounts @ own[2:]) / total + backoff * shorter
    return _Interpolation(shorter, mixed, total, backoff)


def _strong_start(levels: list[HeldCounts], shares: Array, uniform: float, centre: Array) -> Array:
    """Take raw counts, and give each order in turn the best of a few strengths.

    Where counts are large the loss is flat around a small strength, and descent stays there.
    """
    probabilities, chosen = np.full(len(shares), uniform), []
    for level, row in zip(levels, centre, strict=True):
        rows = [np.array([*row[:3], 0, strength]) for strength in SETTINGS.log_strengths]
        tried = [_interpolate(level, each, probabilities).mixed for each in rows]
        best = int(np.argmax(np.log(tried) @ shares[: len(tried[0])]))
        probabilities[: len(tried[best])] = tried[best]
        chosen.append(rows[best])
    return np.array(chosen)


def fit_smoothing(
    levels: list[HeldCounts], weights: Array, uniform: float, start: Smoothing
) -> tuple[Smoothing, Array]:
    """Return the smoothing that makes held-out tokens likeliest, and the loss up to each order."""
    lower, upper = np.array(BOUNDS).T
    positive = start.repeats + SETTINGS.start_repeats, start.strengths + SETTINGS.start_strength
    centre = np.clip(np.hstack([start.discounts, np.log(positive).T]), lower, upper)
    shares, precision = weights / weights.sum(), np.array(SETTINGS.prior_precision) / weights.sum()
    # A step in each order is sized by how many tokens reach it.
    reach = np.array([shares[: level.own.shape[1]].sum() for level in levels])
    steps = np.outer((reach + 0.01) ** -0.5, SETTINGS.step_sizes)

    def interpolate(parameters: Array) -> tuple[Array, list[_Interpolation]]:
        probabilities, stages = np.full(len(weights), uniform), []
        for level, row in zip(levels, parameters, strict=True):
            stages.append(stage := _interpolate(level, row, probabilities))
            probabilities[: len(stage.mixed)] = stage.mixed
        return probabilities, stages

    def objective(vector: Array) -> tuple[float, Array]:
        shift = vector.reshape(centre.shape) * steps
        parameters = centre + shift
        probabilities, stages = interpolate(parameters)
        # Backpropagate from the highest order down. `by_x` is the derivative of the loss by x.
        by_probability, gradient = -shares / probabilities, np.empty_like(centre)
        for order in reversed(range(len(levels))):
            own, context = levels[order]
            shorter, mixed, total, backoff = stages[order]
            by_count = by_probability[: len(total)] / total
            gradient[order, :3] = context[2:] @ (by_count * shorter) - own[2:] @ by_count
            gradient[order, 3] = own[1] @ by_count - context[1] @ (by_count * mixed)
            gradient[order, 4] = (shorter - mixed) @ by_count
            by_probability[: len(total)] *= backoff
        gradient[:, 3:] *= np.exp(parameters[:, 3:])
        loss = -shares @ np.log(probabilities) + (precision * shift**2).sum() / 2
        return loss, ((gradient + precision * shift) * steps).ravel()

    bounds = np.stack([(lower - centre) / steps, (upper - centre) / steps], axis=-1).reshape(-1, 2)
    options = {"maxiter": SETTINGS.n_steps, "ftol": 3e-6}
    descend = partial(minimize, objective, jac=True, bounds=bounds, options=options)
    best = descend(np.zeros(centre.size))
    other = ((_strong_start(levels, shares, uniform, centre) - centre) / steps).ravel()
    if objective(other)[0] < best.fun:
        best = descend(other)
    fitted = centre + best.x.reshape(centre.shape) * steps
    gains = [shares[: len(p)] @ np.log(p / shorter) for shorter, p, *_ in interpolate(fitted)[1]]
    losses = -np.log(uniform) - np.cumsum(gains)
    return Smoothing(fitted[:, :3], *np.exp(fitted[:, 3:].T)), losses
