"""The feed-forward network of `predictors/window.py` in training: its start and its gradient."""

from typing import NamedTuple

import numpy as np

from wfalearn.predictors.classes import class_of
from wfalearn.predictors.window import Layers, activate, weigh_class
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.training.adam import Adam, views


class Shape(NamedTuple):
    """The inputs in a window, the size of each one's embedding, and the units in a hidden layer."""

    width: int
    n_embedded: int
    n_hidden: int


class FeedForward:
    """A `Network` whose loss is the cross-entropy of an outcome, given a window of inputs.

    A minibatch is windows (examples, width), outcomes (examples,), and dropout masks
    (2, examples, hidden) or None. `bounds` cuts the outcomes into classes. A step uses few of the
    rows of `within`, so those take plain gradient steps at `within_rate`, and Adam moves the rest.
    """

    within_rate = 0.0

    def __init__(self, shape: Shape, n_codes: int, bounds: Array, rng: np.random.Generator) -> None:
        width, n_embedded, n_hidden = shape
        hidden = [(width * n_embedded + 1, n_hidden), (n_hidden + 1, n_hidden)]
        shapes = [(n_codes, n_embedded), *hidden, (n_hidden + 1, len(bounds) - 1)]
        self.adam = Adam(sum(rows * columns for rows, columns in shapes))
        self.bounds, self.classes = bounds, class_of(bounds)
        n_grouped = bounds[-1] if np.diff(bounds).max() > 1 else 0
        within = np.zeros((n_grouped, n_hidden + 1), np.float32)
        self.layers = Layers._make([*views(self.adam.weights, shapes), within])
        self.gradient = Layers._make([*views(self.adam.gradient, shapes), None])
        self.layers.embeddings[:] = rng.normal(0, 0.3, shapes[0])
        for matrix in self.layers.first, self.layers.second, self.layers.classes:
            matrix[:-1] = rng.normal(0, len(matrix) ** -0.5, matrix[:-1].shape)

    def backpropagate(self, minibatch: tuple[Array, Array, Array | None], pace: float) -> None:
        """Set `gradient`, and move `within`. Costs 6 flops for each example and dense weight."""
        windows, outcomes, masks = minibatch
        layers, gradient, classes = self.layers, self.gradient, self.classes[outcomes]
        inputs, first, second, hidden, errors = activate(layers, windows, masks)
        errors /= errors.sum(axis=1, keepdims=True)
        errors[np.arange(len(classes)), classes] -= 1
        errors = _affine_backward(hidden, errors, layers.classes, gradient.classes)
        if len(layers.within):
            spans = self.bounds[classes[:, None] + [0, 1]]
            _step_within(hidden, layers.within, spans, outcomes, self.within_rate * pace, errors)
        # hidden = first + second, so the first layer gets its errors directly and by the second.
        first_gate, second_gate = first > 0, second > 0
        if masks is not None:
            first_gate, second_gate = first_gate * masks[0], second_gate * masks[1]
        errors += _affine_backward(first, errors * second_gate, layers.second, gradient.second)
        errors = _affine_backward(inputs, errors * first_gate, layers.first, gradient.first)
        add_rows(errors.reshape(windows.size, -1), windows.ravel(), gradient.embeddings)


def _affine_backward(inputs: Array, errors: Array, matrix: Array, gradient: Array) -> Array:
    """Set the gradient of an affine layer from that of its outputs. Return that of its inputs."""
    np.matmul(inputs.T, errors, out=gradient[:-1])
    errors.sum(axis=0, out=gradient[-1])
    return errors @ matrix[:-1].T


@kernel
def add_rows(rows: Array, owners: Array, out: Array) -> None:
    """Add each row to the row of `out` that its owner numbers."""
    for i, owner in enumerate(owners):
        for j in range(rows.shape[1]):
            out[owner, j] += rows[i, j]


@kernel
def _step_within(
    hidden: Array, within: Array, spans: Array, outcomes: Array, rate: float, errors: Array
) -> None:
    """Step the rows of each outcome's class, which `spans` bounds, and add to the hidden `errors`.

    The biases, in the last column, stay where they began.
    """
    weights = np.empty(len(within))
    for i in range(len(outcomes)):
        start, stop = spans[i, 0], spans[i, 1]
        if stop - start == 1:
            continue
        total = weigh_class(hidden, i, within, start, stop, weights)
        for outcome in range(start, stop):
            error = np.float32(weights[outcome] / total - (outcome == outcomes[i]))
            step = np.float32(rate) * error
            for j in range(hidden.shape[1]):
                errors[i, j] += error * within[outcome, j]
                within[outcome, j] -= step * hidden[i, j]
