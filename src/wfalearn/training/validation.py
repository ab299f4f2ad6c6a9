"""What a learner saw on held-out data, and the part of that which a model keeps."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wfalearn.data.sample import Sample, Split
from wfalearn.predictors.filtering import Filter
from wfalearn.predictors.protocol import Predictor, read
from wfalearn.runtime.arrays import Array, check_array, check_offsets
from wfalearn.runtime.tags import stored

FLOORS = 10.0 ** np.arange(-7, 0.1, 0.5)


class Validation(NamedTuple):
    """The probability of each token of `held`, under a model of `split.train`."""

    split: Split
    held: Sample
    probabilities: Array

    @property
    def loss(self) -> float:
        return self.held.loss(self.probabilities)


def validation(split: Split, probabilities: Array, held: Sample | None = None) -> Validation | None:
    """Return None where nothing was really held out."""
    return Validation(split, held or split.held, probabilities) if split.has_validation else None


def best_floor(predictor: Filter, split: Split) -> float:
    """Return the least floor that is within a nat of the best for the held-out part.

    The predictor's weights must not be negative. One reading then serves for every floor.
    """
    held, own = split.held, predictor.floor
    unigram = predictor.frequencies[held.batch.tokens]
    smoothed = read(predictor, held.batch).probabilities
    unsmoothed = np.maximum(smoothed * (1 + own) - own * unigram, 0)
    floors = FLOORS[min(1 / split.whole.mass, 0.1) <= FLOORS]
    losses = np.array([held.loss((unsmoothed + x * unigram) / (1 + x)) for x in floors])
    return float(floors[np.argmax(losses <= losses.min() + 1 / held.mass)])


@stored("Calibration")
@dataclass(frozen=True, eq=False)
class Calibration:
    """The surprise at each position of ordinary sequences that a model did not learn from.

    Attributes:
        bits: Under the model of the training part, and under the final one. A common sequence
            must be compared with its own final score, or a slight shift would make every copy odd.
        weights: The number of copies of each sequence.
        is_cut: Whether these are stretches of longer sequences.
    """

    bits: Array
    offsets: Array
    weights: Array
    is_cut: bool

    def __post_init__(self) -> None:
        check_array("bits", self.bits, np.float32, 2, None)
        check_array("weights", self.weights, np.float64, None)
        check_offsets("offsets", self.offsets, len(self.weights), self.bits.shape[1])

    @classmethod
    def of(cls, validation: Validation, final: Predictor) -> Calibration:
        both = validation.probabilities, read(final, validation.held.batch).probabilities
        bits = -np.log2(both).astype(np.float32)
        is_cut = validation.split.pieces.batch.size > 1.5 * validation.split.whole.batch.size
        return cls(bits, validation.held.batch.offsets, validation.held.weights, is_cut)
