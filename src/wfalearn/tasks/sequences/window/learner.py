"""Training the window automaton: the shape of its network, and its minibatches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wfalearn.data.sample import Sample, Split
from wfalearn.predictors.classes import frequency_classes
from wfalearn.predictors.window import Layers, WindowAutomaton, slide
from wfalearn.runtime.arrays import Array
from wfalearn.training.network import FeedForward, Shape
from wfalearn.training.schedule import Schedule
from wfalearn.training.trainer import Trainer, ValidatedRun, draw_epoch, epoch_size

MOST_DRAWN = 1 << 22  # tokens whose windows are held at once
OVERHEAD = 150_000  # flops that a token costs beside its products; as much again within a class
FIRST_SYMBOL = 2  # embedding 0 stands before the start, and 1 is shared by all the rare symbols


class WindowSettings(NamedTuple):
    """Set by hand.

    Attributes:
        schedule: How the network is trained.
        within_rate: The rate of plain gradient descent on the outcomes within a class.
        least_count: The occurrences that earn a symbol an embedding of its own.
        most_embeddings: The most symbols that have one.
        windows: (fewest symbols, width, size of an embedding). A symbol of a small alphabet says
            little, so more of them are needed, in fewer numbers each.
        hidden: (units, the passes that the work must pay for). The largest layers outgrow the
            cache and slow every prediction, so they must earn more.
        pass_tokens: The most tokens that such a pass counts.
        cut_odds: Where sequences have no true starts, one window in this many is cut short.
    """

    schedule: Schedule = Schedule(0.008, epochs=(3, 12), batch_size=(64, 512), fewest_steps=150)
    within_rate: float = 0.07
    least_count: int = 3
    most_embeddings: int = 4000
    windows: tuple = (0, 20, 8), (8, 12, 20), (100, 8, 32)
    hidden: tuple = (32, 0), (64, 3), (128, 3), (192, 3), (256, 3), (384, 6), (512, 6)
    pass_tokens: int = 600_000
    cut_odds: int = 10


SETTINGS = WindowSettings()


def train_window(split: Split, work: float, rng: np.random.Generator) -> ValidatedRun:
    """Train the largest network that the data can fill and `work` flops can train."""
    sample = split.whole
    _, width, n_embedded = max(row for row in SETTINGS.windows if sample.n_symbols >= row[0])
    shape = Shape(width, n_embedded, SETTINGS.hidden[0][0])
    for n_hidden, n_passes in SETTINGS.hidden[1:]:
        larger = shape._replace(n_hidden=n_hidden)
        needed = n_passes * min(sample.n_tokens, SETTINGS.pass_tokens) * _flops(larger, sample)
        if needed <= work and n_hidden**2 <= 2 * sample.n_tokens:
            shape = larger
    trainer = Trainer(SETTINGS.schedule, epoch_size(sample), work / _flops(shape, sample))
    return ValidatedRun(WindowNetwork(sample, shape, rng), trainer, split)


def _flops(shape: Shape, sample: Sample) -> float:
    """Return the work of training on one token."""
    n_classes = len(frequency_classes(sample.frequencies)) - 1
    n_weights = shape.n_hidden * (shape.width * shape.n_embedded + shape.n_hidden + n_classes + 1)
    return 6.0 * n_weights + (2 * OVERHEAD if n_classes < sample.n_outcomes else OVERHEAD)


class WindowNetwork(FeedForward):
    """A `SequenceNetwork` over the last few symbols, whose biases start at their frequencies."""

    within_rate = SETTINGS.within_rate

    def __init__(self, sample: Sample, shape: Shape, rng: np.random.Generator) -> None:
        self.width, self.rng = shape.width, rng
        n_frequent = np.count_nonzero(sample.counts[: sample.n_symbols] >= SETTINGS.least_count)
        self.inputs = np.arange(sample.n_outcomes, dtype=np.int32) + FIRST_SYMBOL
        self.inputs[min(n_frequent, SETTINGS.most_embeddings) :] = 1  # codes go by frequency
        n_inputs = int(self.inputs.max()) + 1
        super().__init__(shape, n_inputs, frequency_classes(sample.frequencies), rng)
        shares = np.add.reduceat(sample.frequencies, self.bounds[:-1])
        self.layers.classes[-1] = np.log(shares)
        if len(self.layers.within):
            self.layers.within[:, -1] = np.log(sample.frequencies / shares[self.classes])

    def predictor(self) -> WindowAutomaton:
        layers = Layers._make(part.astype(np.float64) for part in self.layers)
        return WindowAutomaton(layers, self.inputs, self.bounds)

    def minibatches(self, sample: Sample, size: int) -> Iterator[tuple[Array, Array, None]]:
        while True:
            part = sample.thinned(MOST_DRAWN, self.rng)
            starts = np.zeros((part.batch.size, self.width), np.int32)
            windows = slide(self.inputs, part.batch, starts)
            if not sample.has_starts:  # a prefix may then begin anywhere, so some windows are cut
                n_seen = self.rng.integers(SETTINGS.cut_odds * self.width, size=(len(windows), 1))
                windows[np.arange(self.width) >= n_seen] = 0
            for rows in draw_epoch(part.token_weights, epoch_size(part), size, self.rng):
                yield windows.take(rows, axis=0), part.batch.tokens[rows], None
