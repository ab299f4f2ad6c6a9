"""Encoded sequences, in the flat layout that kernels read."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wfalearn.data.keys import MULTIPLIER
from wfalearn.runtime.arrays import Array, offsets_of, spans
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.tags import stored


@stored("Batch")
class Batch(NamedTuple):
    """Sequence i is `tokens[offsets[i]:offsets[i + 1]]`. Tokens are int32, offsets int64."""

    tokens: Array
    offsets: Array

    @classmethod
    def joined(cls, batches: list[Batch]) -> Batch:
        lengths = np.concatenate([batch.lengths for batch in batches])
        return cls(np.concatenate([batch.tokens for batch in batches]), offsets_of(lengths))

    @property
    def size(self) -> int:
        """The number of sequences."""
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    def positions(self, rows: Array) -> Array:
        """Return where the tokens of these sequences lie."""
        starts = self.offsets[rows]
        return spans(starts, self.offsets[rows + 1] - starts)

    def take(self, rows: Array) -> Batch:
        """Return these sequences, in this order."""
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        return Batch(self.tokens[self.positions(rows)], offsets_of(lengths))

    def window(self, rows: slice) -> Batch:
        """Return a run of consecutive sequences without copying their tokens."""
        offsets = self.offsets[rows.start : rows.stop + 1]
        return Batch(self.tokens[offsets[0] : offsets[-1]], offsets - offsets[0])

    def reversed(self) -> Batch:
        """Return each sequence backwards."""
        mirrors = np.repeat(self.offsets[:-1] + self.offsets[1:] - 1, self.lengths)
        return Batch(self.tokens[mirrors - np.arange(len(self.tokens))], self.offsets)

    def shifted(self, offset: int, outside: int) -> Array:
        """Return for each token the one that is `offset` further on in its sequence."""
        places = np.arange(len(self.tokens)) + offset
        edges = np.repeat(self.offsets[1:] if offset > 0 else self.offsets[:-1], self.lengths)
        is_inside = places < edges if offset > 0 else places >= edges
        found = np.append(self.tokens, outside).take(places, mode="clip")
        return np.where(is_inside, found, outside)

    def followed_by(self, token: int) -> Batch:
        """Return the sequences with a token after each."""
        return self._with_token_at(self.offsets[1:], token)

    def preceded_by(self, token: int) -> Batch:
        """Return the sequences with a token before each."""
        return self._with_token_at(self.offsets[:-1], token)

    def _with_token_at(self, places: Array, token: int) -> Batch:
        offsets = self.offsets + np.arange(len(self.offsets))
        return Batch(np.insert(self.tokens, places, token), offsets)

    def distinct(self) -> tuple[Batch, Array]:
        """Return each distinct sequence once, and where each original is among them."""
        table = np.full(2 << self.size.bit_length(), -1, np.int64)
        first, inverse = np.empty((2, self.size), np.int64)
        tokens = np.require(self.tokens, np.int32, ["C", "W"])
        n_distinct = _find_repeats(tokens, self.offsets, table, first, inverse)
        return self if n_distinct == self.size else self.take(first[:n_distinct]), inverse

    def without_heavy_repeats(self) -> tuple[Batch, Array]:
        """Like `distinct`, but skips the work where a probe shows few repeats."""
        probe = self.take(np.arange(0, self.size, max(1, self.size // 1000)))
        if self.size > 2000 and len(probe.distinct()[0].tokens) > 0.9 * len(probe.tokens):
            return self, np.arange(self.size)
        return self.distinct()

    def cut(self, longest: int | Array) -> tuple[Batch, Array]:
        """Cut sequences into even pieces of at most `longest`; also return each one's source."""
        lengths = self.lengths
        n_pieces = np.maximum(1, -(-lengths // longest))
        source = np.repeat(np.arange(self.size), n_pieces)
        place = spans(np.zeros_like(n_pieces), n_pieces)
        starts = self.offsets[source] + place * lengths[source] // n_pieces[source]
        return Batch(self.tokens, np.append(starts, len(self.tokens))), source

    def runs(self, most_tokens: int, most_rows: int) -> list[slice]:
        """Cut the rows into runs of bounded size. A longer sequence is a run of its own."""
        runs, start = [], 0
        while start < self.size:
            fits = np.searchsorted(self.offsets, self.offsets[start] + most_tokens, "right") - 1
            stop = min(max(int(fits), start + 1), start + most_rows)
            runs.append(slice(start, stop))
            start = stop
        return runs

    def sums(self, values: Array) -> Array:
        """Return the sum over each sequence of one value per token."""
        sums = np.zeros(self.size)
        filled = self.lengths > 0
        sums[filled] = np.add.reduceat(values, self.offsets[:-1][filled])
        return sums

    def split(self, values: Array | list | bytes) -> list:
        """Cut one value per token into a piece per sequence."""
        return [values[start:stop] for start, stop in pairwise(self.offsets.tolist())]


@kernel
def _find_repeats(tokens: Array, offsets: Array, table: Array, first: Array, inverse: Array) -> int:
    """Number sequences as they are first met, in a hash table. Return how many are distinct."""
    n_distinct, mask = 0, len(table) - 1
    for row in range(len(inverse)):
        start, length = offsets[row], offsets[row + 1] - offsets[row]
        key = length
        for place in range(start, start + length):
            key = (key ^ (key >> 29)) * MULTIPLIER + tokens[place]
        slot = (key * MULTIPLIER >> 31) & mask
        while table[slot] >= 0:
            other, n_same = first[table[slot]], 0
            if offsets[other + 1] - offsets[other] == length:
                while n_same < length and tokens[offsets[other] + n_same] == tokens[start + n_same]:
                    n_same += 1
                if n_same == length:
                    break
            slot = (slot + 1) & mask
        if table[slot] < 0:
            table[slot], first[n_distinct] = n_distinct, row
            n_distinct += 1
        inverse[row] = table[slot]
    return n_distinct
