"""What `partial_fit` keeps: an even sample of every sequence that a model has learned from."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from wfalearn.data.alphabet import Alphabet, in_natural_order
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus, number_symbols, recode
from wfalearn.data.sample import Sample, share_out
from wfalearn.data.stream import Stream
from wfalearn.learning.streaming.shards import in_drawable_pieces
from wfalearn.models.encoding import Encoding, checked_weights, encode_sample
from wfalearn.runtime.arrays import Array, check_array, check_indices, check_offsets, sum_by
from wfalearn.runtime.errors import require

MOST_TOKENS = 3_000_000
LONGEST_REPLAYED = 2000


@dataclass(frozen=True, eq=False)
class Memory:
    """Distinct sequences with their counts. Each copy that was seen had the chance `share`."""

    alphabet: Alphabet
    batch: Batch
    weights: Array
    share: float

    def __post_init__(self) -> None:
        check_indices("tokens", self.batch.tokens, None, len(self.alphabet))
        check_array("weights", self.weights, np.float64, None)
        check_offsets("offsets", self.batch.offsets, len(self.weights), len(self.batch.tokens))

    @classmethod
    def of(cls, X: Any, declared: Any, sample_weight: Any, rng: np.random.Generator) -> "Memory":
        if isinstance(X, Stream):
            require(sample_weight is None, "A stream's sequences cannot have weights.")
            parts = (cls.of(part, declared, None, rng) for part in X.corpora() if len(part))
            first = next(parts, None) or cls.of([], None, None, rng)
            return reduce(lambda whole, part: whole.joined(part, rng), parts, first)
        batch, symbols = number_symbols(X)
        require(batch.size, "There are no sequences to learn from.")
        weights = checked_weights(sample_weight, batch.size)
        alphabet = Alphabet(
            dict.fromkeys(
                [*(() if declared is None else Alphabet(declared)), *in_natural_order(symbols)]
            )
        )
        return cls(alphabet, recode(batch, symbols, alphabet), weights, 1.0)._bounded(rng)

    @classmethod
    def replayed(cls, model: Any) -> "Memory":
        """Stand in for the sequences that `fit` did not keep, with as many of the model's own."""
        calibration, alphabet = model.calibration_, model.encoding_.alphabet
        n_held = 0 if calibration is None else calibration.weights @ np.diff(calibration.offsets)
        n_seen = getattr(model, "n_seen_", max(8 * n_held, 1000))  # older files do not say
        wanted, longest = (
            min(n_seen, MOST_TOKENS),
            None if model.ends else int(min(n_seen, LONGEST_REPLAYED)),
        )
        length = np.mean([len(x) + model.ends for x in model.sample(200, (), longest or 10**5, 1)])
        drawn = model.sample(int(np.ceil(wanted / length)), (), longest or 10**6, 2)
        batch = recode(*number_symbols(drawn), alphabet)
        return cls(alphabet, batch, np.ones(batch.size), float(wanted / n_seen))

    def spelled_as(self, alphabet: Alphabet) -> "Memory":
        corpus = Corpus.from_codes(self.batch, self.alphabet).spelled_as(alphabet)
        return Memory(corpus.alphabet, corpus.batch, self.weights, self.share)

    def joined(self, other: "Memory", rng: np.random.Generator) -> "Memory":
        alphabet = Alphabet(in_natural_order(dict.fromkeys([*self.alphabet, *other.alphabet])))
        parts = [each._thinned(min(self.share, other.share), rng) for each in (self, other)]
        batch = Batch.joined([recode(part.batch, part.alphabet, alphabet) for part in parts])
        weights = np.concatenate([part.weights for part in parts])
        return Memory(alphabet, batch, weights, parts[0].share)._bounded(rng)

    def _thinned(self, share: float, rng: np.random.Generator) -> "Memory":
        if share == self.share:
            return self
        pieces, source = in_drawable_pieces(self.batch)
        weights = share_out(self.weights[source], share / self.share, rng)
        return Memory(
            self.alphabet, pieces.take(np.flatnonzero(weights)), weights[weights > 0], share
        )

    def _bounded(self, rng: np.random.Generator) -> "Memory":
        batch, copy = self.batch.distinct()
        memory = Memory(self.alphabet, batch, sum_by(copy, self.weights, batch.size), self.share)
        while (size := len(memory.batch.tokens)) > MOST_TOKENS:
            memory = memory._thinned(0.98 * memory.share * MOST_TOKENS / size, rng)
        return memory

    def encoded(self, ends: bool) -> tuple[Encoding, Sample]:
        return encode_sample(Corpus.from_codes(self.batch, self.alphabet), None, ends, self.weights)
