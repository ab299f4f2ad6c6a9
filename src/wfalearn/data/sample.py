"""Weighted training data, and its division into a part to learn from and a part to choose on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array, sum_by

LEAST_HELD_OUT_SHARE, MOST_HELD_OUT_SHARE = 0.1, 0.25
WANTED_HELD_OUT_TOKENS, WANTED_HELD_OUT_SEQUENCES = 2_000, 1_150
MOST_HELD_OUT_TOKENS = 60_000
FEWEST_WHOLE, FEWEST_PIECES = 4, 200
SHORTEST_PIECE = 50
FEWEST_STARTS = 20


@dataclass(frozen=True)
class Sample:
    """Distinct sequences with their counts. Where `ends` is set, END is a token like the others.

    Codes are in order of falling frequency, so that learning ignores how symbols are named.
    """

    batch: Batch
    weights: Array
    n_symbols: int
    ends: bool
    has_starts: bool
    """Whether the sample shows how sequences begin. A few endless recordings do not."""

    @property
    def end(self) -> int:
        """The code of END."""
        return self.n_symbols + 1

    @property
    def n_outcomes(self) -> int:
        """How many things can come next: the symbols, UNKNOWN, and END if sequences end."""
        return self.n_symbols + 1 + self.ends

    @property
    def n_tokens(self) -> int:
        """The number of tokens stored, which is what a pass over the sample costs."""
        return len(self.batch.tokens)

    @cached_property
    def token_weights(self) -> Array:
        return np.repeat(self.weights, self.batch.lengths)

    @cached_property
    def counts(self) -> Array:
        """How often each outcome occurs."""
        return sum_by(self.batch.tokens, self.token_weights, self.n_outcomes)

    @property
    def mass(self) -> float:
        """The number of tokens, copies included."""
        return float(self.counts.sum())

    @property
    def frequencies(self) -> Array:
        """The distribution of outcomes, with some probability for those never seen."""
        smoothed = self.counts + 0.5
        return smoothed / smoothed.sum()

    def take(self, rows: Array) -> "Sample":
        return replace(self, batch=self.batch.take(rows), weights=self.weights[rows])

    def cut(self, longest: int | Array) -> "Sample":
        """Return the same tokens, with long sequences cut into pieces."""
        batch, source = self.batch.cut(longest)
        return replace(self, batch=batch, weights=self.weights[source])

    def reweighted(self, weights: Array) -> "Sample":
        """Return the sequences whose new weight is positive."""
        return replace(self, weights=weights).take(np.flatnonzero(weights > 0))

    def thinned(self, most_tokens: int, rng: np.random.Generator) -> "Sample":
        """Return a random share of the copies, with about `most_tokens` distinct tokens at most."""
        if self.n_tokens <= most_tokens:
            return self
        pieces = self.cut(max(most_tokens // 20, 1))
        lengths, copies = pieces.batch.lengths, _copies(pieces.weights)
        share = most_tokens / self.n_tokens
        for _ in range(4):  # a sequence with many copies is likelier to keep one
            share *= most_tokens / (lengths @ -np.expm1(copies * np.log1p(-share)))
        drawn = share_out(pieces.weights, share, rng)
        return pieces.reweighted(drawn) if drawn.any() else pieces.take(np.arange(1))

    def loss(self, probabilities: Array) -> float:
        """Return the mean of -log(probability) over the tokens, in nats."""
        return float(-np.log(probabilities) @ self.token_weights / self.mass)

    def standard_error(self, values: Array) -> float:
        """Return the standard error of the mean of one value per token."""
        deviations = values - values @ self.token_weights / self.mass
        return float(np.sqrt(deviations**2 @ self.token_weights) / self.mass)


@dataclass(frozen=True)
class Split:
    """A sample, and how much of each piece's weight is held out."""

    whole: Sample
    pieces: Sample
    held_weights: Array

    @cached_property
    def held(self) -> Sample:
        return self.pieces.reweighted(self.held_weights) if self.is_real else self.whole

    @cached_property
    def train(self) -> Sample:
        return self.pieces.reweighted(self.pieces.weights - self.held_weights)

    @property
    def is_real(self) -> bool:
        """False where there was too little to hold any out, so that both parts are the whole."""
        return bool(self.held_weights.any())


def hold_out(sample: Sample, rng: np.random.Generator) -> Split:
    """Hold out occurrences at random: copies of a sequence may fall on both sides, as in use.

    A sequence that is a large part of the sample is first cut into pieces.
    """
    searched, lengths = min(sample.mass, 10 * MOST_HELD_OUT_TOKENS), sample.batch.lengths
    piece = int(max(searched / FEWEST_PIECES, SHORTEST_PIECE))
    # Pieces lose how sequences begin, so where that matters only the very longest are cut.
    longest = max(
        piece, min(sample.mass / FEWEST_WHOLE, MOST_HELD_OUT_TOKENS / 2) * sample.has_starts
    )
    pieces = sample.cut(np.where(lengths > longest, piece, lengths))
    wanted = WANTED_HELD_OUT_TOKENS / sample.mass
    if sample.n_tokens < MOST_HELD_OUT_TOKENS / 2:  # a log: its p-values need many sequences
        wanted = max(wanted, WANTED_HELD_OUT_SEQUENCES / sample.weights.sum())
    share = np.clip(wanted, LEAST_HELD_OUT_SHARE, MOST_HELD_OUT_SHARE)
    share = min(share, MOST_HELD_OUT_TOKENS / sample.n_tokens)
    held = share_out(pieces.weights, share, rng)
    if not held.any() or (held == pieces.weights).all():
        copies, row = _copies(pieces.weights), rng.integers(len(held))
        held[:] = 0
        held[row] = pieces.weights[row] / copies[row] * (copies.sum() > 1)
    return Split(sample, pieces, held)


def share_out(weights: Array, share: float, rng: np.random.Generator) -> Array:
    """Return the part of each weight that is drawn when each copy has the given chance."""
    copies = _copies(weights)
    return weights * (rng.binomial(copies, share) / copies)


def _copies(weights: Array) -> Array:
    return np.clip(np.round(weights), 1, 1e15).astype(np.int64)
