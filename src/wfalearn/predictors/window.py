"""A deterministic automaton whose state is the last few symbols, with weights that are computed.

It is an n-gram model too large to store: a small network gives each state's distribution, so
contexts that were never seen borrow from those that resemble them (Bengio et al. 2003).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.predictors.classes import class_of, two_level_distribution
from wfalearn.predictors.protocol import Lookahead, Predictor, State, TokenScores, one_each
from wfalearn.runtime.arrays import Array, check_array, check_indices, check_offsets
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.errors import require
from wfalearn.runtime.tags import stored
from wfalearn.runtime.threads import slices

TOKENS_AT_ONCE = 1024
LEAST_LOGIT = -30.0


@stored("Layers")
class Layers(NamedTuple):
    """The network. Each matrix has its bias as a last row or, for `within`, a last column.

    Attributes:
        embeddings: A vector for each input.
        first, second: Rectified layers; the second adds to the first.
        classes: The logits of the classes of outcomes.
        within: A row per outcome, for its logit in its class. Empty if every class is one outcome.
    """

    embeddings: Array
    first: Array
    second: Array
    classes: Array
    within: Array

    @property
    def width(self) -> int:
        """The number of inputs in a window."""
        return (len(self.first) - 1) // self.embeddings.shape[1]

    def check(self, dtype: type) -> None:
        """Refuse dense layers that do not fit each other."""
        check_array("embeddings", self.embeddings, dtype, None, None)
        n_hidden = len(self.second) - 1
        check_array("first", self.first, dtype, self.width * self.embeddings.shape[1] + 1, n_hidden)
        check_array("second", self.second, dtype, n_hidden + 1, n_hidden)
        check_array("classes", self.classes, dtype, n_hidden + 1, None)


class Activations(NamedTuple):
    """A row for each window. `class_weights` are the exponentials of the logits, at most 1."""

    inputs: Array
    first: Array
    second: Array
    hidden: Array
    class_weights: Array


def activate(layers: Layers, windows: Array, masks: Array | None = None) -> Activations:
    """Run the network on windows of shape (rows, width). Costs O(rows · weights).

    With x the joined embeddings, h₁ = relu(x W₁), h₂ = relu(h₁ W₂), and the logits are (h₁ + h₂) C.
    In training, two dropout `masks` multiply h₁ and h₂.
    """
    inputs = layers.embeddings.take(windows, axis=0).reshape(len(windows), -1)
    first = np.maximum(_affine(inputs, layers.first), 0)
    if masks is not None:
        first *= masks[0]
    second = np.maximum(_affine(first, layers.second), 0)
    if masks is not None:
        second *= masks[1]
    hidden = first + second
    logits = _affine(hidden, layers.classes)
    logits -= np.maximum.reduce(logits, axis=1, keepdims=True)
    np.maximum(logits, LEAST_LOGIT, out=logits)
    return Activations(inputs, first, second, hidden, np.exp(logits, out=logits))


def _affine(rows: Array, matrix: Array) -> Array:
    if len(rows) == 1 and rows.dtype != matrix.dtype:
        return _affine_row(rows[0], matrix)
    product = rows @ matrix[:-1]
    product += matrix[-1]
    return product


@kernel
def _affine_row(row: Array, matrix: Array) -> Array:
    """One row is bound by reading the matrix, so that is float32, and idle units are skipped."""
    out = matrix[-1:].astype(np.float64)
    for k, weight in enumerate(row):
        if weight:
            for j in range(matrix.shape[1]):
                out[0, j] += weight * matrix[k, j]
    return out


@stored("WindowAutomaton")
@dataclass(frozen=True, eq=False)
class WindowAutomaton(Predictor):
    """The state is the embeddings' numbers of the last `width` symbols, the newest first.

    Attributes:
        inputs: Each outcome's embedding. Embedding 0 stands before the start.
        bounds: Where each class of outcomes begins, and then their number.
    """

    layers: Layers
    inputs: Array
    bounds: Array

    def __post_init__(self) -> None:
        self.layers.check(np.float64)
        check_indices("inputs", self.inputs, None, len(self.layers.embeddings))
        check_offsets("bounds", self.bounds, self.layers.classes.shape[1], self.n_outcomes)
        n_grouped = self.n_outcomes if np.diff(self.bounds).max() > 1 else 0
        check_array("within", self.layers.within, np.float64, n_grouped, len(self.layers.second))
        require(self.width > 0, "The window does not fit.")

    @property
    def n_outcomes(self) -> int:
        return len(self.inputs)

    @property
    def width(self) -> int:
        """How many symbols the state holds."""
        return self.layers.width

    @cached_property
    def _tables(self) -> tuple[Array, Array, Array]:
        return self.layers.within, self.bounds, class_of(self.bounds)

    @cached_property
    def _single_precision(self) -> Layers:
        """Training was in single precision, so this loses nothing."""
        embeddings, *matrices, within = self.layers
        return Layers._make([embeddings, *(m.astype(np.float32) for m in matrices), within])

    def _activate(self, windows: Array) -> Activations:
        return activate(self._single_precision if len(windows) == 1 else self.layers, windows)

    def start(self, n: int) -> State:
        return (np.zeros((n, self.width), np.int32),)

    def advance(self, state: State, batch: Batch) -> TokenScores:
        reading, windows = TokenScores.blank(len(batch.tokens)), slide(self.inputs, batch, state[0])
        for part in slices(len(windows), TOKENS_AT_ONCE):
            out = reading.probabilities[part], reading.confidence[part]
            _read(self._activate(windows[part]), self._tables, batch.tokens[part], out)
        return reading

    def distribution(self, state: State) -> Array:
        return self.look_ahead(state).distribution

    def look_ahead(self, state: State) -> Lookahead:
        activations, weights = self._activate(state[0]), None
        if len(self.layers.within):
            weights = _affine(activations.hidden, self.layers.within.T)
            np.exp(np.clip(weights, LEAST_LOGIT, -LEAST_LOGIT, out=weights), out=weights)
        trial = TokenScores.blank(len(state[0]))  # the cues are the same whichever token is read
        _read(activations, self._tables, np.zeros(len(state[0]), np.int32), tuple(trial))
        return Lookahead(
            two_level_distribution(activations.class_weights, weights, self.bounds),
            lambda: trial.confidence,
            lambda tokens: slide(self.inputs, one_each(tokens), state[0]),
        )


def slide(inputs: Array, batch: Batch, states: Array) -> Array:
    """Return the window before each token, newest input first, and move the states on."""
    windows = np.empty((len(batch.tokens), states.shape[1]), np.int32)
    _slide(inputs, *batch, states, windows)
    return windows


@kernel
def _slide(inputs: Array, tokens: Array, offsets: Array, states: Array, windows: Array) -> None:
    for i in range(len(states)):
        for place in range(offsets[i], offsets[i + 1]):
            newer = inputs[tokens[place]]
            for j in range(states.shape[1]):
                windows[place, j] = states[i, j]
                states[i, j], newer = newer, states[i, j]


@kernel
def weigh_class(hidden: Array, row: int, within: Array, start: int, stop: int, out: Array) -> float:
    """Put the weights of the outcomes start..stop-1 in `out`, and return their sum."""
    total = 0.0
    for outcome in range(np.uint64(start), np.uint64(stop)):
        logit = within[outcome, -1]
        for j in range(hidden.shape[1]):
            logit += hidden[row, j] * within[outcome, j]
        out[outcome] = np.exp(min(max(logit, LEAST_LOGIT), -LEAST_LOGIT))
        total += out[outcome]
    return total


@kernel
def _read(activations: Activations, tables: tuple, tokens: Array, out: tuple) -> None:
    """Set P(class) P(token | class), and as cues the classes' largest and summed squared shares."""
    class_weights, hidden = activations.class_weights, activations.hidden
    within, bounds, classes = tables
    probabilities, confidence = out
    weights = np.empty(len(within))
    for i in range(len(tokens)):
        group, total, squares = classes[tokens[i]], 0.0, 0.0
        for other in range(class_weights.shape[1]):
            total += class_weights[i, other]
            squares += class_weights[i, other] ** 2
        probabilities[i] = class_weights[i, group] / total
        confidence[i, 0], confidence[i, 1] = 1 / total, squares / total**2
        if bounds[group + 1] - bounds[group] > 1:
            total = weigh_class(hidden, i, within, bounds[group], bounds[group + 1], weights)
            probabilities[i] *= weights[tokens[i]] / total
