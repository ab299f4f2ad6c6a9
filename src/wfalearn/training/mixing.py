"""Fitting a mixture's weights on held-out data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from wfalearn.data.sample import Sample, share_out
from wfalearn.predictors.mixture import Blend, Gate, blend, history_size
from wfalearn.predictors.protocol import TokenScores
from wfalearn.runtime.arrays import Array
from wfalearn.training.adam import views


class GateSettings(NamedTuple):
    """How a mixture's gate is trained. All were set by hand, with the SPiCe problems in view.

    Attributes:
        prior_precision: Of the Gaussian prior on the weights, for standardised features.
        least_scale: Added to a feature's standard deviation, so that a flat one is not blown up.
        tokens_per_unit: The held-out tokens that pay for one hidden unit.
        most_units: The largest hidden layer.
        n_steps: Of L-BFGS.
        test_share: The share of the sequences on which the gate must beat fixed weights.
        fewest_tokens: With fewer on either side of that split, the weights stay fixed.
    """

    prior_precision: float = 4.0
    least_scale: float = 0.02
    tokens_per_unit: int = 2500
    most_units: int = 12
    n_steps: int = 50
    test_share: float = 0.2
    fewest_tokens: int = 30


SETTINGS = GateSettings()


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


def fit_gate(readings: Sequence[TokenScores], held: Sample, rng: np.random.Generator) -> Mixing:
    """Fit weights that depend on context. They stay fixed unless that pays on data set aside."""
    probabilities = np.array([reading.probabilities for reading in readings])

    def run(gate: Gate) -> Blend:
        history = np.zeros((held.batch.size, history_size(len(readings))))
        return blend(gate, readings, held.batch.offsets, history, keep=True)

    gate = Gate.constant(constant_weights(probabilities, held.token_weights))
    result = run(gate)
    test = np.repeat(share_out(held.weights, SETTINGS.test_share, rng), held.batch.lengths)
    train = held.token_weights - test
    if len(readings) > 1 and min(test.sum(), train.sum()) >= SETTINGS.fewest_tokens:
        fixed = Gate.constant(constant_weights(probabilities, train))
        trained = _train(fixed, result.features, probabilities, train, rng)
        gated = run(trained)
        gains = np.log(gated.probabilities / run(fixed).probabilities)
        if test @ gains > np.sqrt(test @ gains**2):  # by more than a standard error
            gate, result = trained, gated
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
    features, token_weights = features[used], token_weights[used]
    probabilities = probabilities[:, used]
    # The last feature is the constant 1, so one matrix both centres and scales the others.
    standardise = np.diag(1 / (features.std(axis=0) + SETTINGS.least_scale))
    standardise[:, -1] = -features.mean(axis=0) * standardise.diagonal()
    standardise[-1, -1] = 1
    inputs = (standardise @ features.T).astype(np.float32)
    n_hidden = min(SETTINGS.most_units, len(features) // SETTINGS.tokens_per_unit)
    hidden = rng.normal(0, len(inputs) ** -0.5, (n_hidden, len(inputs)))
    first = Gate(start.direct, hidden, np.zeros((len(probabilities), n_hidden)))
    centre = np.concatenate([part.ravel() for part in first])
    relative = np.maximum(probabilities / probabilities.max(axis=0), 1e-12).astype(np.float32)
    shares = (token_weights / token_weights.sum()).astype(np.float32)
    precision = SETTINGS.prior_precision / token_weights.sum()
    shapes = [part.shape for part in first]

    def objective(vector: Array) -> tuple[float, Array]:
        gate = Gate(*views(vector.astype(np.float32), shapes))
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

    options = {"maxiter": SETTINGS.n_steps, "maxfun": 2 * SETTINGS.n_steps, "ftol": 1e-7}
    found = minimize(objective, centre, jac=True, method="L-BFGS-B", options=options)
    fitted = Gate(*views(found.x, shapes))
    return Gate(fitted.direct @ standardise, fitted.hidden @ standardise, fitted.output.copy())
