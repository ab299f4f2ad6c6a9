"""Fitting a mixture's weights on held-out data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from wfalearn.automata.mixture import Gate, blend, history_size
from wfalearn.automata.predictor import Reading
from wfalearn.data.sample import Sample
from wfalearn.runtime.arrays import Array

PRIOR_PRECISION = 4.0
TOKENS_PER_HIDDEN_UNIT = 2500
MOST_HIDDEN_UNITS = 12


class Mixing(NamedTuple):
    """A gate, with the members' mean weights and the mixture's loss on the held-out data."""

    gate: Gate
    weights: Array
    loss: float


def constant_weights(probabilities: Array, held: Sample, n_rounds: int = 30) -> tuple[Array, float]:
    """Return the best fixed weights for (members, tokens) probabilities, by EM, and their loss."""
    weights = np.full(len(probabilities), 1 / len(probabilities))
    for _ in range(n_rounds):
        # A token's worth for every member keeps a small sample from ruling one out.
        weights = weights * (probabilities @ (held.token_weights / (weights @ probabilities))) + 1
        weights /= weights.sum()
    return weights, held.loss(weights @ probabilities)


def fit_gate(
    readings: Sequence[Reading], held: Sample, rng: np.random.Generator, n_steps: int = 60
) -> Mixing:
    """Fit the gate that makes the held-out tokens likeliest, under a Gaussian prior."""
    probabilities = np.array([reading.probabilities for reading in readings])
    start = Gate.constant(constant_weights(probabilities, held)[0])

    def run(gate: Gate) -> tuple[Array, Array, Array]:
        history = np.zeros((held.batch.size, history_size(len(readings))))
        return blend(gate, readings, held.batch.offsets, history, keep=True)

    features = run(start)[2]
    standardise = np.diag(1 / (features.std(axis=0) + 0.02))
    standardise[:, -1] = -features.mean(axis=0) * standardise.diagonal()
    standardise[-1, -1] = 1
    inputs = (standardise @ features.T).astype(np.float32)
    n_hidden = min(MOST_HIDDEN_UNITS, held.n_tokens // TOKENS_PER_HIDDEN_UNIT)
    hidden = rng.normal(0, len(inputs) ** -0.5, (n_hidden, len(inputs)))
    first = Gate(start.direct, hidden, np.zeros((len(readings), n_hidden)))
    centre = np.concatenate([part.ravel() for part in first])
    relative = np.maximum(probabilities / probabilities.max(axis=0), 1e-12).astype(np.float32)
    shares = (held.token_weights / held.mass).astype(np.float32)
    precision = PRIOR_PRECISION / held.mass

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

    options = {"maxiter": n_steps, "maxfun": 2 * n_steps, "ftol": 1e-7}
    fitted = unpack(minimize(objective, centre, jac=True, method="L-BFGS-B", options=options).x)
    gate = Gate(fitted.direct @ standardise, fitted.hidden @ standardise, fitted.output.copy())
    mixed, weights, _ = run(gate)
    return Mixing(gate, held.token_weights @ weights / held.mass, held.loss(mixed))
