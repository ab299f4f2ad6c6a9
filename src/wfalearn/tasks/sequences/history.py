"""The sequences that a model learned from, kept for updates and for judging anomalies."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from wfalearn.data.alphabet import Alphabet, in_natural_order
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus, number_symbols, recode, weights_for
from wfalearn.data.encoding import Encoding, checked_weights, encode_sample
from wfalearn.data.sample import Sample, share_out
from wfalearn.data.stream import Stream
from wfalearn.runtime import arrays
from wfalearn.runtime.arrays import Array, check_array, check_indices, check_offsets
from wfalearn.runtime.errors import require
from wfalearn.runtime.tags import store_as
from wfalearn.training.shards import in_drawable_pieces

MOST_TOKENS = 3_000_000


@dataclass(frozen=True, eq=False)
class History:
    """Distinct sequences with their counts, and without their names.

    Past `MOST_TOKENS` they are an even sample, in which each copy had the chance `share`.
    """

    alphabet: Alphabet
    batch: Batch
    weights: Array
    share: float

    def __post_init__(self) -> None:
        check_indices("tokens", self.batch.tokens, None, len(self.alphabet))
        check_array("weights", self.weights, np.float64, None)
        check_offsets("offsets", self.batch.offsets, len(self.weights), len(self.batch.tokens))
        require(self.weights.size and self.weights.min() >= 0, "A history's counts are missing.")
        require(self.weights.any() and 0 < self.share <= 1, "A history's share is out of range.")

    @classmethod
    def of_sample(
        cls, sample: Sample, encoding: Encoding, share: float, rng: np.random.Generator
    ) -> History:
        """Keep encoded training data, which is `share` of all that the model learned from."""
        tokens, offsets = sample.batch
        if sample.ends:
            is_closed = tokens[offsets[1:] - 1] == sample.end  # a piece may have no end
            tokens, offsets = tokens[tokens != sample.end], offsets - arrays.offsets_of(is_closed)
        batch = Batch(np.argsort(encoding.codes).astype(np.int32).take(tokens), offsets)
        return cls(encoding.alphabet, batch, sample.weights, share).bounded(MOST_TOKENS, rng)

    @classmethod
    def of(cls, X: Any, declared: Any, sample_weight: Any, rng: np.random.Generator) -> History:
        """Keep sequences as `fit` is given them, with the symbols of a `declared` alphabet."""
        if isinstance(X, Stream):
            require(sample_weight is None, "A stream's sequences cannot have weights.")
            parts = (cls.of(part, declared, None, rng) for part in X.corpora() if len(part))
            first = next(parts, None) or cls.of([], None, None, rng)
            return reduce(lambda whole, part: whole.joined(part, rng), parts, first)
        batch, symbols = number_symbols(X)
        require(batch.size, "There are no sequences to learn from.")
        weights = checked_weights(weights_for(X, sample_weight), batch.size)
        known = () if declared is None else Alphabet(declared)
        alphabet = Alphabet(dict.fromkeys([*known, *in_natural_order(symbols)]))
        return cls(alphabet, recode(batch, symbols, alphabet), weights, 1.0)._merged(rng)

    def spelled_as(self, alphabet: Alphabet) -> History:
        corpus = Corpus.from_codes(self.batch, self.alphabet).spelled_as(alphabet)
        return History(corpus.alphabet, corpus.batch, self.weights, self.share)

    def joined(self, other: History, rng: np.random.Generator) -> History:
        """Return both, with the fuller one thinned so that every copy had the same chance."""
        alphabet = Alphabet(in_natural_order(dict.fromkeys([*self.alphabet, *other.alphabet])))
        parts = [each._thinned(min(self.share, other.share), rng) for each in (self, other)]
        batch = Batch.joined([recode(part.batch, part.alphabet, alphabet) for part in parts])
        weights = np.concatenate([part.weights for part in parts])
        return History(alphabet, batch, weights, parts[0].share)._merged(rng)

    def _thinned(self, share: float, rng: np.random.Generator) -> History:
        if share == self.share:
            return self
        pieces, source = in_drawable_pieces(self.batch)
        weights = share_out(self.weights[source], share / self.share, rng)
        drawn = np.flatnonzero(weights)
        return History(self.alphabet, pieces.take(drawn), weights[drawn], share)

    def _merged(self, rng: np.random.Generator) -> History:
        batch, copy = self.batch.distinct()
        weights = arrays.sum_by(copy, self.weights, batch.size)
        return History(self.alphabet, batch, weights, self.share).bounded(MOST_TOKENS, rng)

    def bounded(self, most_tokens: int, rng: np.random.Generator) -> History:
        """Return an even sample whose distinct sequences have at most this many symbols."""
        history = self
        while (size := len(history.batch.tokens)) > most_tokens:
            history = history._thinned(0.98 * history.share * most_tokens / size, rng)
        return history

    def encoded(self, ends: bool) -> tuple[Encoding, Sample]:
        return encode_sample(Corpus.from_codes(self.batch, self.alphabet), None, ends, self.weights)


def _take_apart(history: History) -> dict[str, Any]:
    """A history is most of a small model's file, so its symbols take the fewest bytes that fit."""
    tokens = history.batch.tokens.astype(np.min_scalar_type(len(history.alphabet)))
    fields = {"alphabet": history.alphabet, "weights": history.weights, "share": history.share}
    return fields | {"tokens": tokens, "offsets": history.batch.offsets}


def _put_together(stored: dict[str, Any]) -> History:
    batch = Batch(stored["tokens"].astype(np.int32, casting="same_kind"), stored["offsets"])
    return History(stored["alphabet"], batch, stored["weights"], stored["share"])


store_as("History", History, _take_apart, _put_together)
