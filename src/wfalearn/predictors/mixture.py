"""A mixture of predictors whose weights depend on the context."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.predictors.protocol import N_CONFIDENCE, Lookahead, Predictor, State, TokenScores
from wfalearn.runtime.arrays import Array, check_array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.errors import require
from wfalearn.runtime.tags import stored

# These define the gate's features. A stored gate was fitted to them, so they cannot be retuned.
SHORT_DECAY, LONG_DECAY = 0.5, 0.9  # of the two running sums of a member's success
LEAST_SUCCESS = 0.02  # bounds what one bad prediction takes from those sums


def history_size(n_members: int) -> int:
    """Two running sums for each member, how early it is in the sequence, and the last surprise."""
    return 2 * n_members + 2


def feature_size(n_members: int) -> int:
    """The history, each member's cues, and a constant."""
    return history_size(n_members) + N_CONFIDENCE * n_members + 1


@stored("Gate")
class Gate(NamedTuple):
    """Weights from features z: `softmax(direct @ z + output @ relu(hidden @ z))`."""

    direct: Array
    hidden: Array
    output: Array

    @classmethod
    def constant(cls, weights: Sequence[float] | Array) -> Gate:
        n_members = len(weights)
        direct = np.zeros((n_members, feature_size(n_members)))
        direct[:, -1] = np.log(weights)
        return cls(direct, np.zeros((0, direct.shape[1])), np.zeros((n_members, 0)))


class Blend(NamedTuple):
    """For each token: its mixed probability, the members' weights, and the gate's features."""

    probabilities: Array
    weights: Array
    features: Array


def blend(
    gate: Gate, readings: Sequence[TokenScores], offsets: Array, history: Array, keep: bool = False
) -> Blend:
    """Mix the members' readings, updating `history`. Weights and features are kept on request."""
    n_tokens = len(readings[0].probabilities)
    n_kept = n_tokens if keep else 1
    n_members, n_features = gate.direct.shape
    out = np.empty(n_tokens), np.empty((n_kept, n_members)), np.empty((n_kept, n_features))
    probabilities, confidence = zip(*readings, strict=True)
    _blend(tuple(gate), np.array(probabilities), np.array(confidence), offsets, history, out)
    return Blend(*out)


@stored("Mixture")
@dataclass(frozen=True, eq=False)
class Mixture(Predictor):
    """A weighted mean of its members' distributions. It is not itself a weighted automaton.

    Its state is the arrays of each member's state in turn, and then the gate's history.
    """

    members: tuple[Predictor, ...]
    gate: Gate

    def __post_init__(self) -> None:
        n_members = len(self.members)
        require(
            len({member.n_outcomes for member in self.members}) == 1,
            "A mixture's members must share their outcomes.",
        )
        check_array("direct", self.gate.direct, np.float64, n_members, feature_size(n_members))
        check_array("hidden", self.gate.hidden, np.float64, None, feature_size(n_members))
        check_array("output", self.gate.output, np.float64, n_members, len(self.gate.hidden))

    @property
    def n_outcomes(self) -> int:
        return self.members[0].n_outcomes

    @cached_property
    def _layout(self) -> list[tuple[Predictor, slice]]:
        """Each member, and which of the state's arrays are its own."""
        bounds = accumulate((len(member.start(1)) for member in self.members), initial=0)
        return list(zip(self.members, starmap(slice, pairwise(bounds)), strict=True))

    def start(self, n: int) -> State:
        history = np.zeros((n, history_size(len(self.members))))
        return (*(array for member in self.members for array in member.start(n)), history)

    def advance(self, state: State, batch: Batch) -> TokenScores:
        readings = [member.advance(state[own], batch) for member, own in self._layout]
        probabilities = blend(self.gate, readings, batch.offsets, state[-1]).probabilities
        return TokenScores(probabilities, np.zeros((len(probabilities), N_CONFIDENCE)))

    def distribution(self, state: State) -> Array:
        return self.look_ahead(state).distribution

    def look_ahead(self, state: State) -> Lookahead:
        predictions = [member.look_ahead(state[own]) for member, own in self._layout]
        confidence = [prediction.confidence() for prediction in predictions]
        rows = np.arange(len(state[0]))

        def read(tokens: Array, history: Array) -> Blend:
            probabilities = (prediction.distribution[rows, tokens] for prediction in predictions)
            readings = list(map(TokenScores, probabilities, confidence, strict=True))
            return blend(self.gate, readings, np.arange(len(rows) + 1), history, keep=True)

        def move(tokens: Array) -> None:
            read(tokens, state[-1])
            for prediction in predictions:
                prediction.move(tokens)

        # Weights do not depend on the token read, so any token, on a copy, reveals them.
        weights = read(np.zeros_like(rows), state[-1].copy()).weights
        mixed = np.zeros((len(rows), self.n_outcomes))
        for member, prediction in enumerate(predictions):
            _add_scaled(weights, member, prediction.distribution, mixed)
        return Lookahead(mixed, lambda: np.zeros_like(confidence[0]), move)


@kernel
def _add_scaled(weights: Array, member: int, distribution: Array, mixed: Array) -> None:
    for i in range(len(mixed)):
        weight = weights[i, member]
        for j in range(mixed.shape[1]):
            mixed[i, j] += weight * distribution[i, j]


@kernel
def _blend(
    gate: tuple, probabilities: Array, confidence: Array, offsets: Array, history: Array, out: tuple
) -> None:
    """For each token: gather the features, run the gate, mix, and update the history.

    `probabilities` is (members, tokens), and `out` holds the arrays of a `Blend`. Costs
    O(features · (members + hidden units)) a token.
    """
    direct, hidden, output = gate
    mixed, weights, features = out
    n_members, n_features = direct.shape
    n_history = history.shape[1]
    for i in range(len(history)):
        for place in range(offsets[i], offsets[i + 1]):
            row = min(place, len(features) - 1)
            for j in range(n_history):
                features[row, j] = history[i, j]
            for member in range(n_members):
                for cue in range(N_CONFIDENCE):
                    features[row, n_history + N_CONFIDENCE * member + cue] = confidence[
                        member, place, cue
                    ]
            features[row, n_features - 1] = 1.0

            for member in range(n_members):
                logit = 0.0
                for j in range(n_features):
                    logit += direct[member, j] * features[row, j]
                weights[row, member] = logit
            for unit in range(len(hidden)):
                activity = 0.0
                for j in range(n_features):
                    activity += hidden[unit, j] * features[row, j]
                for member in range(n_members):
                    weights[row, member] += output[member, unit] * max(activity, 0.0)
            largest, total, mean, probability = weights[row, 0], 0.0, 0.0, 0.0
            for member in range(n_members):
                largest = max(largest, weights[row, member])
            for member in range(n_members):
                weights[row, member] = np.exp(weights[row, member] - largest)
                total += weights[row, member]
            for member in range(n_members):
                weights[row, member] /= total
                probability += weights[row, member] * probabilities[member, place]
                mean += probabilities[member, place] / n_members
            mixed[place] = probability

            for member in range(n_members):
                success = np.log(probabilities[member, place] / mean + LEAST_SUCCESS)
                history[i, 2 * member] = SHORT_DECAY * history[i, 2 * member] + success
                history[i, 2 * member + 1] = LONG_DECAY * history[i, 2 * member + 1] + success
            # This one rises from 0 towards 1 over the first few tokens.
            history[i, n_history - 2] = 0.7 * history[i, n_history - 2] + 0.3
            history[i, n_history - 1] = np.sqrt(mean)
