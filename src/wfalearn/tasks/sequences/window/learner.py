"""Training the window automaton."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wfalearn.data.sample import Sample, Split
from wfalearn.predictors.classes import class_of, frequency_classes
from wfalearn.predictors.protocol import read
from wfalearn.predictors.window import Layers, WindowAutomaton, activate, slide, weigh_class
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import slices, stop_if_abandoned
from wfalearn.training.adam import Adam, views
from wfalearn.training.network import class_slopes, hidden_slopes, layer_shapes, randomise
from wfalearn.training.validation import Verdict, verdict

RATE, DECAY, WITHIN_RATE = 0.008, 0.1, 0.07
WARMING_STEPS, FEWEST_STEPS = 50, 150
LEAST_INPUT_COUNT, MOST_INPUTS = 3, 4000
EPOCHS, TOKENS_PER_EPOCH = (3, 12), 4000  # a small sample is soon learned by heart
MOST_DRAWN = 1 << 22
# A share of the steps is kept for a gentle last pass, which adds the held-out data.
FINISHING_SHARE, FINISHING_PACE = 0.15, 0.15


class WindowFit(NamedTuple):
    predictor: WindowAutomaton
    verdict: Verdict | None


class Shape(NamedTuple):
    width: int
    n_embedded: int
    n_hidden: int

    def work(self, sample: Sample) -> float:
        """Return the work of training on one token, in flops."""
        n_classes = len(frequency_classes(sample.frequencies))
        n_weights = self.n_hidden * (self.width * self.n_embedded + self.n_hidden + n_classes)
        return 6.0 * n_weights + 150_000 + 150_000 * (n_classes <= sample.n_outcomes)


def choose_shape(sample: Sample, work: float) -> Shape:
    """Return the largest network that the data can fill, and the work can train."""
    # A symbol of a small alphabet says little, so more of them are needed, in fewer numbers each.
    n_embedded = 8 if sample.n_symbols < 8 else 20 if sample.n_symbols < 100 else 32
    width = min(256 // n_embedded, 20)
    shapes = [Shape(width, n_embedded, n) for n in (32, 64, 128, 192, 256, 384, 512)]
    tokens = min(sample.n_tokens, 600_000)

    def fits(shape: Shape) -> bool:
        # The largest outgrow the cache and slow every prediction, so they must earn more.
        n_passes = 3 if shape.n_hidden <= 256 else 6
        is_affordable = n_passes * tokens * shape.work(sample) <= work
        return is_affordable and shape.n_hidden**2 <= 2 * sample.n_tokens

    fitting = list(filter(fits, shapes))
    return fitting[-1] if fitting else shapes[0]


class WindowTrainer:
    """Learns from the training part of a split, and on request finishes on the whole."""

    def __init__(self, split: Split, work: float, rng: np.random.Generator) -> None:
        sample = split.whole
        self.split, self.rng, self.shape = split, rng, choose_shape(sample, work)
        self.bounds = frequency_classes(sample.frequencies)
        self.classes = class_of(self.bounds)
        # Embedding 0 stands before the start, and 1 is shared by all the rare symbols.
        n_frequent = int((sample.counts[: sample.n_symbols] >= LEAST_INPUT_COUNT).sum())
        codes = np.arange(sample.n_outcomes, dtype=np.int32)
        self.inputs = np.where(codes < min(n_frequent, MOST_INPUTS), codes + 2, np.int32(1))
        self._start(sample)
        size = min(sample.mass, 2 * sample.n_tokens)
        n_tokens = min(
            work / self.shape.work(sample), size * np.clip(size / TOKENS_PER_EPOCH, *EPOCHS)
        )
        self.batch_size = int(np.clip(n_tokens / 2000, 64, 512))
        self.n_steps = max(FEWEST_STEPS, int(n_tokens / self.batch_size))
        self._train(split.train, 1 - FINISHING_SHARE, 1.0)
        self.held = read(self.automaton(), split.held.batch)

    def _start(self, sample: Sample) -> None:
        n_hidden = self.shape.n_hidden
        self.shapes = layer_shapes(self.inputs.max() + 1, *self.shape, len(self.bounds) - 1)
        self.adam = Adam(sum(rows * columns for rows, columns in self.shapes))
        grouped = len(self.bounds) <= sample.n_outcomes
        self.within = np.zeros((sample.n_outcomes * grouped, n_hidden + 1), np.float32)
        layers = self._layers(self.adam.weights)
        randomise(layers, self.rng)
        shares = np.add.reduceat(sample.frequencies, self.bounds[:-1])
        layers.classes[-1] = np.log(shares)
        self.within[:, -1] = np.log(sample.frequencies / shares[self.classes])[: len(self.within)]

    def _layers(self, vector: Array) -> Layers:
        return Layers._make([*views(vector, self.shapes), self.within])

    def automaton(self) -> WindowAutomaton:
        layers = Layers._make(part.astype(np.float64) for part in self._layers(self.adam.weights))
        return WindowAutomaton(layers, self.inputs, self.bounds)

    def finish(self) -> WindowFit:
        """Train on at a low rate, with the held-out data drawn more often to let it catch up."""
        pieces = self.split.pieces
        everything = replace(pieces, weights=pieces.weights + 3 * self.split.held_weights)
        if pieces.batch.size > self.split.whole.batch.size:  # pieces would teach false starts
            everything = self.split.whole
        self._train(everything, FINISHING_SHARE, FINISHING_PACE)
        return WindowFit(self.automaton(), verdict(self.split, self.held.probabilities))

    def _train(self, sample: Sample, share: float, first_pace: float) -> None:
        layers, gradient = self._layers(self.adam.weights), self._layers(self.adam.slopes)
        paces = np.linspace(first_pace, 0, int(share * self.n_steps), endpoint=False)
        batches = track(self._batches(sample), "Training the window automaton", len(paces))
        for pace, (windows, tokens) in zip(paces.tolist(), batches, strict=False):
            stop_if_abandoned()
            activity = activate(layers, windows)
            errors = class_slopes(layers, activity, self.classes[tokens], gradient)
            if len(self.within):
                rate, hidden = WITHIN_RATE * pace, activity.hidden
                _train_within(hidden, self.within, self.bounds, self.classes, tokens, rate, errors)
            hidden_slopes(layers, activity, windows, errors, gradient)
            self.adam.step(RATE * pace * min(1, (self.adam.n_steps + 1) / WARMING_STEPS), DECAY)

    def _batches(self, sample: Sample) -> Iterator[tuple[Array, Array]]:
        """Yield windows and their next tokens for ever, each token in proportion to its weight."""
        while True:
            part = sample.thinned(MOST_DRAWN, self.rng)
            before = np.zeros((part.batch.size, self.shape.width), np.int32)
            windows = slide(self.inputs, part.batch, before)
            if not sample.has_starts:  # a prefix may then begin anywhere, so some windows are cut
                seen = self.rng.integers(10 * self.shape.width, size=(len(windows), 1))
                windows *= np.arange(self.shape.width) < seen
            n_drawn = max(int(min(part.mass, 2 * part.n_tokens)), 8 * self.batch_size)
            marks = (np.arange(n_drawn) + self.rng.random()) * (part.mass / n_drawn)
            places = np.searchsorted(np.cumsum(part.token_weights)[:-1], marks)
            self.rng.shuffle(places)
            for rows in slices(n_drawn - n_drawn % self.batch_size, self.batch_size):
                yield windows.take(places[rows], axis=0), part.batch.tokens[places[rows]]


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
    weights = np.empty(len(within))
    for i in range(len(tokens)):
        start, stop = bounds[classes[tokens[i]]], bounds[classes[tokens[i]] + 1]
        if stop - start == 1:
            continue
        total = weigh_class(hidden, i, within, start, stop, weights)
        for outcome in range(start, stop):
            error = np.float32(weights[outcome] / total - (outcome == tokens[i]))
            move = np.float32(rate) * error
            for j in range(hidden.shape[1]):
                errors[i, j] += error * within[outcome, j]
                within[outcome, j] -= move * hidden[i, j]
