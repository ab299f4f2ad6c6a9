"""Training the window automaton: Adam with dropout, and a running average of the weights."""

from typing import NamedTuple

import numpy as np

from wfalearn.automata.classes import class_of, frequency_classes
from wfalearn.automata.window import Layers, WindowAutomaton, activate, slide, weigh_class
from wfalearn.data.sample import Sample
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.threads import slices, stop_if_abandoned

BATCH = 256
LEAST_INPUT_COUNT = 3
MOST_INPUTS = 4000
MASK_POOL = 1 << 20


class Shape(NamedTuple):
    width: int = 8
    n_embedded: int = 32
    n_hidden: int = 128
    dropout: float = 0.1
    rate: float = 4e-3
    decay: float = 0.1
    within_rate: float = 0.02
    input_dropout: float = 0.1


class WindowTrainer:
    """Holds a network between calls, so that training can go on, and on other data."""

    def __init__(self, sample: Sample, shape: Shape, rng: np.random.Generator) -> None:
        self.shape, self.rng, self.n_steps = shape, rng, 0
        self.bounds = frequency_classes(sample.frequencies)
        self.classes = class_of(self.bounds)
        # Embedding 0 is the start, and 1 is shared by all the rare symbols.
        n_own = min(
            int((sample.counts[: sample.n_symbols] >= LEAST_INPUT_COUNT).sum()), MOST_INPUTS
        )
        codes = np.arange(sample.n_outcomes, dtype=np.int32)
        self.inputs = np.where(codes < n_own, codes + 2, 1).astype(np.int32)
        n_inputs, n_hidden = shape.width * shape.n_embedded, shape.n_hidden
        self.shapes = [
            (n_own + 2, shape.n_embedded),
            (n_inputs + 1, n_hidden),
            (n_hidden + 1, n_hidden),
            (n_hidden + 1, len(self.bounds) - 1),
        ]
        size = sum(rows * columns for rows, columns in self.shapes)
        self.weights, self.slopes, self.momenta, self.squares = np.zeros((4, size), np.float32)
        grouped = len(self.bounds) <= sample.n_outcomes
        within = np.zeros((sample.n_outcomes * grouped, n_hidden + 1), np.float32)
        self.layers, self.gradient = (
            self._view(self.weights, within),
            self._view(self.slopes, within),
        )
        self.layers.embeddings[:] = rng.normal(0, 0.3, self.shapes[0])
        for matrix in self.layers[1:4]:
            matrix[:-1] = rng.normal(0, len(matrix) ** -0.5, matrix[:-1].shape)
        shares = np.add.reduceat(sample.frequencies, self.bounds[:-1])
        self.layers.classes[-1] = np.log(shares)
        within[:, -1] = np.log(sample.frequencies / shares[self.classes])[: len(within)]
        self.masks = [
            (rng.random(MASK_POOL, np.float32) >= p) / np.float32(1 - p)
            for p in (shape.input_dropout, shape.dropout)
        ]

    def _view(self, vector: Array, within: Array) -> Layers:
        parts = np.split(vector, np.cumsum([rows * columns for rows, columns in self.shapes[:-1]]))
        embeddings, first, second, classes = map(np.reshape, parts, self.shapes)
        return Layers(embeddings, first, second, classes, within)

    def automaton(self) -> WindowAutomaton:
        layers = Layers(*(part.astype(np.float64) for part in self.layers))
        return WindowAutomaton(layers, self.inputs, self.bounds)

    def train(self, sample: Sample, epochs: float, first_pace: float, last_pace: float) -> None:
        """Pass over a sample, with the learning rate moving from one share of its full to another."""
        windows = slide(
            self.inputs, sample.batch, np.zeros((sample.batch.size, self.shape.width), np.int32)
        )
        # Copies are drawn as such, but no more in all than twice what is distinct.
        scale = min(1.0, 2 * sample.n_tokens / sample.mass)
        cumulative = np.cumsum(sample.token_weights * scale)
        n_steps, step = max(1, int(epochs * cumulative[-1] / BATCH)), 0
        while step < n_steps:
            places = np.searchsorted(cumulative, np.arange(self.rng.random(), cumulative[-1]))
            self.rng.shuffle(places)
            for part in slices(len(places), BATCH)[: n_steps - step]:
                stop_if_abandoned()
                pace = first_pace + (last_pace - first_pace) * step / n_steps
                self._step(
                    windows.take(places[part], axis=0), sample.batch.tokens[places[part]], pace
                )
                step += 1

    def _mask(self, which: int, n_rows: int, n_columns: int) -> Array:
        start = self.rng.integers(MASK_POOL - n_rows * n_columns)
        return self.masks[which][start : start + n_rows * n_columns].reshape(n_rows, n_columns)

    def _step(self, windows: Array, tokens: Array, pace: float) -> None:
        layers, gradient, n_rows = self.layers, self.gradient, len(tokens)
        masks = (
            self._mask(0, n_rows, len(layers.first) - 1),
            self._mask(1, n_rows, self.shape.n_hidden),
        )
        inputs, first, second, hidden, errors = activate(layers, windows, masks)
        errors /= errors.sum(axis=1, keepdims=True)
        errors[np.arange(n_rows), self.classes[tokens]] -= 1
        hidden_errors = _pass_back(hidden, errors, layers.classes, gradient.classes)
        if len(layers.within):
            rate = np.float32(self.shape.within_rate * pace)
            _train_within(
                hidden, layers.within, self.bounds, self.classes, tokens, rate, hidden_errors
            )
        hidden_errors *= masks[1]
        hidden_errors += _pass_back(
            first, hidden_errors * (second > 0), layers.second, gradient.second
        )
        hidden_errors *= first > 0
        input_errors = _pass_back(inputs, hidden_errors, layers.first, gradient.first)
        input_errors *= masks[0]
        _add_rows(input_errors.reshape(windows.size, -1), windows.ravel(), gradient.embeddings)
        self.n_steps += 1
        rate = self.shape.rate * pace * min(1.0, self.n_steps / 100)
        _adam(
            self.weights, self.slopes, self.momenta, self.squares,
            np.float32(rate * np.sqrt(1 - 0.99**self.n_steps)), np.float32(1 - rate * self.shape.decay),
        )  # fmt: skip


def _pass_back(rows: Array, errors: Array, matrix: Array, slopes: Array) -> Array:
    """Set the slopes of an affine layer, and return the errors of its inputs."""
    np.matmul(rows.T, errors, out=slopes[:-1])
    errors.sum(axis=0, out=slopes[-1])
    return errors @ matrix[:-1].T


@kernel
def _add_rows(rows: Array, owners: Array, out: Array) -> None:
    for i in range(len(rows)):
        owner = owners[i]
        for j in range(rows.shape[1]):
            out[owner, j] += rows[i, j]


@kernel
def _train_within(
    hidden: Array,
    within: Array,
    bounds: Array,
    classes: Array,
    tokens: Array,
    rate: float,
    errors: Array,
) -> None:
    """Take a plain gradient step on the rows of each token's class, and add to `errors`."""
    weights = np.empty(len(within), np.float32)
    for i in range(len(tokens)):
        start, stop = bounds[classes[tokens[i]]], bounds[classes[tokens[i]] + 1]
        if stop - start > 1:
            total = weigh_class(hidden, i, within, start, stop, weights)
            for outcome in range(start, stop):
                error = np.float32(weights[outcome] / total - (outcome == tokens[i]))
                for j in range(hidden.shape[1]):
                    errors[i, j] += error * within[outcome, j]
                    within[outcome, j] -= rate * error * hidden[i, j]


@kernel
def _adam(
    weights: Array, slopes: Array, momenta: Array, squares: Array, rate: float, kept: float
) -> None:
    """Take a step, and clear the slopes. The small constants keep clear of subnormal numbers."""
    real = np.float32
    for i in range(len(weights)):
        momenta[i] = real(0.9) * momenta[i] + real(0.1) * slopes[i] + real(1e-20)
        squares[i] = real(0.99) * squares[i] + real(0.01) * slopes[i] * slopes[i] + real(1e-8)
        weights[i] = kept * weights[i] - rate * momenta[i] / np.sqrt(squares[i])
        slopes[i] = 0
