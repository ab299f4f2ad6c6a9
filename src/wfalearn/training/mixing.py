"""Fitting a mixture's weights on held-out data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from wfalearn.data.sample import Sample, share_out
from wfalearn.predictors.mixture import Blend, Gate, blend, history_size
from wfalearn.predictors.protocol import Reading
from wfalearn.runtime.arrays import Array

PRIOR_PRECISION = 4.0
TOKENS_PER_HIDDEN_UNIT = 2500
MOST_HIDDEN_UNITS = 12
N_STEPS = 50
SET_ASIDE = 0.2
FEWEST_TOKENS = 30


class Mixing(NamedTuple):
    """A gate, with the members' mean weights and the mixture's probabilities on held-out data."""

    gate: Gate
    weights: Array
    probabilities: Array


def constant_weights(probabilities: Array, token_weights: Array) -> Array:
    """Return the best fixed weights for (members, tokens) probabilities.

    Each member gets a token's worth, so that a small sample cannot rule one out.
    """
    mass = token_weights.sum() + len(probabilities)

    def objective(logits: Array) -> tuple[float, Array]:
        weights = softmax(logits)
        mixed = weights @ probabilities
        shares = (weights * (probabilities @ (token_weights / mixed)) + 1) / mass
        return -(token_weights @ np.log(mixed) + np.log(weights).sum()) / mass, weights - shares

    start, bounds = np.zeros(len(probabilities)), [(-20, 20)] * len(probabilities)
    options = {"gtol": 1e-6, "ftol": 1e-10}
    return softmax(minimize(objective, start, jac=True, bounds=bounds, options=options).x)


def fit_gate(readings: Sequence[Reading], held: Sample, rng: np.random.Generator) -> Mixing:
    """Fit weights that depend on context. They stay fixed unless that pays on data set aside."""
    probabilities = np.array([reading.probabilities for reading in readings])

    def run(gate: Gate) -> Blend:
        history = np.zeros((held.batch.size, history_size(len(readings))))
        return blend(gate, readings, held.batch.offsets, history, keep=True)

    gate = Gate.constant(constant_weights(probabilities, held.token_weights))
    result = run(gate)
    aside = np.repeat(share_out(held.weights, SET_ASIDE, rng), held.batch.lengths)
    kept = held.token_weights - aside
    if len(readings) > 1 and min(aside.sum(), kept.sum()) >= FEWEST_TOKENS:
        start = Gate.constant(constant_weights(probabilities, kept))
        flexible = _train(start, result.features, probabilities, kept, rng)
        other = run(flexible)
        gains = np.log(other.probabilities / run(start).probabilities)
        if aside @ gains > np.sqrt(aside @ gains**2):
            gate, result = flexible, other
    return Mixing(gate, held.token_weights @ result.weights / held.mass, result.probabilities)


def _train(
    start: Gate,
    features: Array,
    probabilities: Array,
    token_weights: Array,
    rng: np.random.Generator,
) -> Gate:
    """Return the gate that makes the tokens likeliest, under a Gaussian prior about `start`."""
    used = token_weights > 0
    features, probabilities, token_weights = (
        features[used],
        probabilities[:, used],
        token_weights[used],
    )
    standardise = np.diag(1 / (features.std(axis=0) + 0.02))
    standardise[:, -1] = -features.mean(axis=0) * standardise.diagonal()
    standardise[-1, -1] = 1
    inputs = (standardise @ features.T).astype(np.float32)
    n_hidden = min(MOST_HIDDEN_UNITS, len(features) // TOKENS_PER_HIDDEN_UNIT)
    hidden = rng.normal(0, len(inputs) ** -0.5, (n_hidden, len(inputs)))
    first = Gate(start.direct, hidden, np.zeros((len(probabilities), n_hidden)))
    centre = np.concatenate([part.ravel() for part in first])
    relative = np.maximum(probabilities / probabilities.max(axis=0), 1e-12).astype(np.float32)
    shares = (token_weights / token_weights.sum()).astype(np.float32)
    precision = PRIOR_PRECISION / token_weights.sum()

    def unpack(vector: Array) -> Gate:
        parts = np.split(vector, np.cumsum([part.size for part in first[:-1]]))
        return Gate(*(part.reshape(like.shape) for part, like in zip(parts, first, strict=True)))

    def objective(vector: Array) -> tuple[float, Array]:
        gate = unpack(vector.astype(np.float32))
        activity = np.maximum(gate.hidden @ inputs, 0)
        logits = gate.direct @ inputs + gate.output @ activity
        weights = np.exp(np.maximum(logits - logits.max(axis=0), -40))
        weights /= weights.sum(axis=0)
        joint = weights * relative
        mixed = joint.sum(axis=0)
        errors = (weights - joint / mixed) * shares
        hidden_errors = (gate.output.T @ errors) * (activity > 0)
        gradient = errors @ inputs.T, hidden_errors @ inputs.T, errors @ activity.T
        shift = vector - centre
        loss = -(np.log(mixed) * shares).sum(dtype=np.float64) + precision * shift @ shift / 2
        return loss, np.concatenate([part.ravel() for part in gradient]) + precision * shift

    options = {"maxiter": N_STEPS, "maxfun": 2 * N_STEPS, "ftol": 1e-7}
    fitted = unpack(minimize(objective, centre, jac=True, method="L-BFGS-B", options=options).x)
    return Gate(fitted.direct @ standardise, fitted.hidden @ standardise, fitted.output.copy())
