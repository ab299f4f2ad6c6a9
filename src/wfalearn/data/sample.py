"""Weighted training data, and its division into a part to learn from and a part to choose on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array, sum_by

FEWEST_STARTS = 20  # endless recordings that it takes to show how sequences begin


class HoldOutSettings(NamedTuple):
    """The settings of `hold_out`. All were set by hand.

    Attributes:
        least_share, most_share: Of the sample, to hold out.
        wanted_tokens: Within those shares, enough is held out to give this many tokens.
        wanted_sequences: And this many sequences, for a log with few distinct ones.
        most_tokens: The most distinct tokens held out, which bounds the cost of a validation.
        fewest_whole: Where starts matter, a sequence over 1 / this of the sample is cut.
        fewest_pieces, shortest_piece: A piece is 1 / `fewest_pieces` of the sample, and at least
            so many tokens.
    """

    least_share: float = 0.1
    most_share: float = 0.25
    wanted_tokens: int = 2_000
    wanted_sequences: int = 1_150
    most_tokens: int = 60_000
    fewest_whole: int = 4
    fewest_pieces: int = 200
    shortest_piece: int = 50


SETTINGS = HoldOutSettings()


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

    def take(self, rows: Array) -> Sample:
        return replace(self, batch=self.batch.take(rows), weights=self.weights[rows])

    def cut(self, longest: int | Array) -> Sample:
        """Return the same tokens, with long sequences cut into pieces."""
        batch, source = self.batch.cut(longest)
        return replace(self, batch=batch, weights=self.weights[source])

    def reweighted(self, weights: Array) -> Sample:
        """Return the sequences whose new weight is positive."""
        return replace(self, weights=weights).take(np.flatnonzero(weights > 0))

    def thinned(self, most_tokens: int, rng: np.random.Generator) -> Sample:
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
        return self.pieces.reweighted(self.held_weights) if self.has_validation else self.whole

    @cached_property
    def train(self) -> Sample:
        return self.pieces.reweighted(self.pieces.weights - self.held_weights)

    @property
    def has_validation(self) -> bool:
        """False where there was too little to hold any out, so that both parts are the whole."""
        return bool(self.held_weights.any())


def hold_out(sample: Sample, rng: np.random.Generator) -> Split:
    """Hold out occurrences at random: copies of a sequence may fall on both sides, as in use.

    A sequence that is a large part of the sample is first cut into pieces.
    """
    searched, lengths = min(sample.mass, 10 * SETTINGS.most_tokens), sample.batch.lengths
    piece = int(max(searched / SETTINGS.fewest_pieces, SETTINGS.shortest_piece))
    longest: float = piece
    if sample.has_starts:  # pieces lose how sequences begin, so only the very longest are cut
        longest = max(piece, min(sample.mass / SETTINGS.fewest_whole, SETTINGS.most_tokens / 2))
    pieces = sample.cut(np.where(lengths > longest, piece, lengths))
    wanted = SETTINGS.wanted_tokens / sample.mass
    if sample.n_tokens < SETTINGS.most_tokens / 2:  # a log: its p-values need many sequences
        wanted = max(wanted, SETTINGS.wanted_sequences / sample.weights.sum())
    share = np.clip(wanted, SETTINGS.least_share, SETTINGS.most_share)
    share = min(share, SETTINGS.most_tokens / sample.n_tokens)
    held = share_out(pieces.weights, share, rng)
    if not held.any() or (held == pieces.weights).all():
        copies, row = _copies(pieces.weights), rng.integers(len(held))
        held[:] = 0
        if copies.sum() > 1:
            held[row] = pieces.weights[row] / copies[row]
    return Split(sample, pieces, held)


def share_out(weights: Array, share: float, rng: np.random.Generator) -> Array:
    """Return the part of each weight that is drawn when each copy has the given probability."""
    copies = _copies(weights)
    return weights * (rng.binomial(copies, share) / copies)


def _copies(weights: Array) -> Array:
    return np.clip(np.round(weights), 1, 1e15).astype(np.int64)
