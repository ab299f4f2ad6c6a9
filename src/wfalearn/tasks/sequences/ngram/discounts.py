"""The smoothing of a Kneser-Ney model: in closed form, or fitted on held-out data.

For a symbol seen c times after a context, and p' from the context one shorter,

    p = (c - D(c) + (strength + Σ D(c)) p') / (strength + Σ c).

c is the Kneser-Ney count plus a share `repeats` of the occurrences that it leaves out. With
strength and repeats at zero this is the modified Kneser-Ney of Chen and Goodman (1998).
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from wfalearn.runtime.arrays import Array

DEFAULT_DISCOUNTS = np.array([0.5, 1.0, 1.5])
PRIOR_PRECISION = np.array([6.0, 4.0, 2.0, 0.1, 0.1])
# Discounts, then the logs of repeats and strength.
BOUNDS = [(0.02, 0.999), (0.02, 1.999), (0.02, 2.999), (-12.0, 0.0), (-6.0, 14.0)]
TRIED_STRENGTHS = 2.0, 4.5, 7.0, 9.5  # logs


class Smoothing(NamedTuple):
    """A row per order: the discounts for counts of 1, 2, and 3 or more; repeats; strength."""

    discounts: Array
    repeats: Array
    strengths: Array


class Evidence(NamedTuple):
    """At one order, for the held-out tokens whose context was seen, which are the leading ones.

    Each has five rows: the Kneser-Ney count, the occurrences beyond it, and how much of each of
    the three discounts applies. `own` is for the token's n-gram, `context` for all its siblings.
    """

    own: Array
    context: Array


def closed_form(counts_by_order: list[Array]) -> Smoothing:
    """Estimate discounts from how many n-grams have each count, as KenLM does."""
    discounts = np.tile(DEFAULT_DISCOUNTS, (len(counts_by_order), 1))
    for order, counts in enumerate(counts_by_order):
        tally = np.bincount(np.ceil(np.minimum(counts, 5)).astype(np.int64), minlength=6)[1:5]
        if tally[:3].all():
            ratio = tally[0] / (tally[0] + 2 * tally[1])
            estimate = np.arange(1, 4) - np.arange(2, 5) * ratio * tally[1:] / tally[:3]
            if (estimate > 0).all():
                discounts[order] = estimate
    return Smoothing(discounts, np.zeros(len(discounts)), np.zeros(len(discounts)))


class _Stage(NamedTuple):
    """For the tokens that reach an order: their probability before it and after it."""

    shorter: Array
    mixed: Array
    total: Array
    backoff: Array


def _stage(level: Evidence, parameters: Array, probabilities: Array) -> _Stage:
    (own, context), discounts, (repeats, strength) = level, parameters[:3], np.exp(parameters[3:])
    shorter = probabilities[: own.shape[1]].copy()
    total = strength + context[0] + repeats * context[1]
    backoff = (strength + discounts @ context[2:]) / total
    mixed = (own[0] + repeats * own[1] - discounts @ own[2:]) / total + backoff * shorter
    return _Stage(shorter, mixed, total, backoff)


def _strong_start(evidence: list[Evidence], shares: Array, uniform: float, centre: Array) -> Array:
    """Take raw counts, and give each order in turn the best of a few strengths.

    Where counts are large the loss is flat around a small strength, and descent stays there.
    """
    probabilities, chosen = np.full(len(shares), uniform), []
    for level, row in zip(evidence, centre, strict=True):
        rows = [np.array([*row[:3], 0, strength]) for strength in TRIED_STRENGTHS]
        tried = [_stage(level, each, probabilities).mixed for each in rows]
        best = int(np.argmax(np.log(tried) @ shares[: len(tried[0])]))
        probabilities[: len(tried[best])] = tried[best]
        chosen.append(rows[best])
    return np.array(chosen)


def fit_smoothing(
    evidence: list[Evidence], weights: Array, uniform: float, start: Smoothing
) -> tuple[Smoothing, Array]:
    """Return the smoothing that makes held-out tokens likeliest, and the loss up to each order."""
    lower, upper = np.array(BOUNDS).T
    logs = np.log([start.repeats + 0.03, start.strengths + 0.5]).T
    centre = np.clip(np.hstack([start.discounts, logs]), lower, upper)
    shares, precision = weights / weights.sum(), PRIOR_PRECISION / weights.sum()
    # A step in each order is sized by how many tokens reach it.
    reach = np.array([shares[: level.own.shape[1]].sum() for level in evidence])
    steps = np.outer((reach + 0.01) ** -0.5, [1, 2, 3, 8, 8])

    def interpolate(parameters: Array) -> tuple[Array, list[_Stage]]:
        probabilities, stages = np.full(len(weights), uniform), []
        for level, row in zip(evidence, parameters, strict=True):
            stages.append(stage := _stage(level, row, probabilities))
            probabilities[: len(stage.mixed)] = stage.mixed
        return probabilities, stages

    def objective(vector: Array) -> tuple[float, Array]:
        shift = vector.reshape(centre.shape) * steps
        parameters = centre + shift
        probabilities, stages = interpolate(parameters)
        slopes, gradient = -shares / probabilities, np.empty_like(centre)
        for order in reversed(range(len(evidence))):
            (own, context), (shorter, mixed, total, backoff) = evidence[order], stages[order]
            slope = slopes[: len(total)] / total
            gradient[order, :3] = context[2:] @ (slope * shorter) - own[2:] @ slope
            gradient[order, 3] = own[1] @ slope - context[1] @ (slope * mixed)
            gradient[order, 4] = (shorter - mixed) @ slope
            slopes[: len(total)] *= backoff
        gradient[:, 3:] *= np.exp(parameters[:, 3:])
        loss = -shares @ np.log(probabilities) + (precision * shift**2).sum() / 2
        return loss, ((gradient + precision * shift) * steps).ravel()

    bounds = np.stack([(lower - centre) / steps, (upper - centre) / steps], axis=-1).reshape(-1, 2)

    def descend(start: Array) -> Any:
        options = {"maxiter": 60, "ftol": 3e-6}
        return minimize(
            objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )

    best = descend(np.zeros(centre.size))
    other = ((_strong_start(evidence, shares, uniform, centre) - centre) / steps).ravel()
    if objective(other)[0] < best.fun:
        best = descend(other)
    fitted = centre + best.x.reshape(centre.shape) * steps
    gains = [shares[: len(p)] @ np.log(p / shorter) for shorter, p, *_ in interpolate(fitted)[1]]
    losses = -np.log(uniform) - np.cumsum(gains)
    return Smoothing(fitted[:, :3], *np.exp(fitted[:, 3:].T)), losses
