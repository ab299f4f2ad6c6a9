"""A sample cut into the pieces, chunks and minibatches that EM passes over."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wfalearn.automata.lockstep import longest_first
from wfalearn.data.batch import Batch
from wfalearn.data.sample import Sample
from wfalearn.runtime.arrays import Array

LONGEST_PIECE = 400
CHUNK_TOKENS = 16_000


class Chunk(NamedTuple):
    """Pieces of sequences, longest first. `resumed` is 1 for those cut from a middle."""

    batch: Batch
    weights: Array
    resumed: Array

    @property
    def mass(self) -> float:
        return float(self.weights @ self.batch.lengths)


@dataclass(frozen=True, eq=False)
class Pieces:
    """A sample with its long sequences cut, so that passes are wide and updates frequent."""

    sample: Sample

    @cached_property
    def whole(self) -> Chunk:
        batch, source = self.sample.batch.cut(LONGEST_PIECE)
        resumed = np.append(False, source[1:] == source[:-1]) | (not self.sample.has_starts)
        return Chunk(batch, self.sample.weights[source], resumed.astype(np.intp))

    def take(self, rows: Array, weights: Array) -> Chunk:
        batch, _, resumed = self.whole
        order = np.argsort(batch.offsets[rows] - batch.offsets[rows + 1], kind="stable")
        return Chunk(batch.take(rows[order]), weights[order], resumed[rows[order]])

    @cached_property
    def chunks(self) -> list[Chunk]:
        """Everything, in chunks of like length."""
        order = longest_first(self.whole.batch)
        runs = self.whole.batch.take(order).runs(CHUNK_TOKENS, CHUNK_TOKENS)
        return [self.take(order[run], self.whole.weights[order[run]]) for run in runs]

    def n_batches(self, size: int) -> int:
        return max(1, min(round(self.sample.n_tokens / size), self.whole.batch.size))

    def minibatches(
        self, size: int, n_chunks: int, rng: np.random.Generator
    ) -> Iterator[list[Chunk]]:
        """Yield an epoch of random minibatches of about `size` tokens, each cut in `n_chunks`."""
        batch, weights, _ = self.whole
        n_batches = self.n_batches(size)
        if n_batches == n_chunks == 1:
            yield self.chunks
            return
        # A sequence with many copies is shared among the minibatches, or it would swamp one.
        copies = np.clip(weights // (4 * weights.mean()), 1, n_batches).astype(np.int64)
        shuffled = rng.permutation(np.repeat(np.arange(batch.size), copies))
        lengths = batch.lengths
        for rows in np.array_split(shuffled, n_batches):
            rows = rows[np.argsort(-lengths[rows], kind="stable")]
            ends = np.cumsum(lengths[rows])
            cuts = np.searchsorted(ends, ends[-1] * np.arange(1, n_chunks) / n_chunks)
            parts = np.split(rows, cuts)
            yield [self.take(part, weights[part] / copies[part]) for part in parts if len(part)]
