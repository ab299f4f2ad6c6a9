"""From a score to a p-value."""

import math
from dataclasses import dataclass

import numpy as np

from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError, require

ROUNDING = 1e-5  # scores this close are tied


@dataclass(frozen=True)
class Reference:
    """The scores of ordinary cases.

    Attributes:
        scores: In rising order.
        at_least: How many ordinary cases reach each score; then 0.
        stretch: Their length, if they are stretches of longer sequences.
    """

    scores: Array
    at_least: Array
    stretch: float = math.inf

    @classmethod
    def of(cls, scores: Array, copies: Array, stretch: float = math.inf) -> Reference:
        order = np.argsort(scores)
        return cls(scores[order], np.append(np.cumsum(copies[order][::-1])[::-1], 0), stretch)

    @property
    def size(self) -> float:
        return float(self.at_least[0])

    def shares(self, scores: Array) -> Array:
        """Return the share of the cases that reach each score."""
        return self._reaching(scores) / self.size

    def without(self, faults: Reference, share: float) -> Reference:
        """Take out a share of the cases, whose scores are spread as those of `faults` are."""
        ordinary = self.at_least[:-1] - share * self.size * faults.shares(self.scores)
        at_least = np.minimum.accumulate(np.append(np.maximum(ordinary, 0), 0))
        return Reference(self.scores, at_least, self.stretch)

    def p_values(self, scores: Array, lengths: Array) -> Array:
        """Return the chance that an ordinary case of each length scores as high, or NaN."""
        if not self.size:
            return np.full(len(scores), np.nan)
        least = 1 / (self.size + 1)
        p_values = (self._reaching(scores) + 1) * least
        if self.stretch == math.inf:
            return p_values
        # A sequence as long as many stretches has as many chances to be odd. So that it can still
        # be told from them, each bit past the highest of their scores halves the chance.
        p_values *= np.exp2(-np.maximum(scores - self.scores[-1], 0))
        chances = np.maximum(lengths / self.stretch, 1)
        return np.maximum(1 - (1 - p_values) ** chances, least)

    def highest_ordinary(self, rate: float) -> float:
        """Return a score that every case that is odd at this rate must pass."""
        is_ordinary = ~is_odd((self.at_least[:-1] + 1) / (self.size + 1), rate)
        return float(self.scores[is_ordinary].max(initial=0.0))

    def check_rate(self, rate: float) -> None:
        """Refuse a false-alarm rate that there are too few cases to tell."""
        require(0 < rate < 1, f"The false-alarm rate must lie between 0 and 1; got {rate!r}.")
        if not is_odd(1 / (self.size + 1), rate):
            raise InputError(
                f"A false-alarm rate of {rate:g} needs {math.ceil(1 / rate) - 1:,} ordinary "
                f"sequences to calibrate on, and there are {self.size:,.0f}. Ask for a higher "
                "rate, or give more with --normal."
            )

    def _reaching(self, scores: Array) -> Array:
        return self.at_least[np.searchsorted(self.scores, scores - ROUNDING)]


def is_odd(p_values: Array | float, rate: float) -> Array:
    return np.asarray(p_values) <= rate * (1 + 1e-9)
