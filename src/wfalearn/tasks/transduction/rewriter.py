"""A transducer that writes a chunk of outputs for each input symbol, and one at the end.

Its state is the last few chunks. A small network weighs the next, from those and from the inputs on
both sides, as the window automaton does for one sequence.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.keys import keys_of
from wfalearn.predictors.window import Layers, activate
from wfalearn.runtime.arrays import Array, offsets_of, spans
from wfalearn.runtime.errors import require
from wfalearn.runtime.tags import stored
from wfalearn.runtime.threads import slices

# What a window holds. Model files depend on these.
OFFSETS = (0, -1, 1, -2, 2, -3, 3, -4, 4, 5, -5)
N_EDGE, N_HISTORY, N_DISTANCES = 3, 4, 12
WIDTH = len(OFFSETS) + 2 * N_EDGE + 2 + N_HISTORY
# The embeddings are these two, the distances, the input symbols, and then the chunks.
OUTSIDE, MASKED = 0, 1
FIRST_SYMBOL = 2 + N_DISTANCES
ROWS_AT_ONCE = 2048


def input_windows(inputs: Batch, n_inputs: int) -> Array:
    """Describe each place: the symbols near it and at both ends, and how far off the ends are.

    The code `n_inputs` marks the end, and higher ones are unknown.
    """
    codes = np.where(inputs.tokens > n_inputs, MASKED, inputs.tokens + FIRST_SYMBOL)
    text, rows = Batch(codes, inputs.offsets), np.repeat(np.arange(inputs.size), inputs.lengths)
    starts, lasts = inputs.offsets[rows], inputs.offsets[rows + 1] - 1
    columns = [text.shifted(offset, OUTSIDE) for offset in OFFSETS]
    columns += [text.shifted(n, OUTSIDE)[starts] for n in range(N_EDGE)]
    columns += [text.shifted(-n, OUTSIDE)[lasts] for n in range(N_EDGE)]
    places = np.arange(len(codes))
    columns += [2 + np.minimum(gap, N_DISTANCES - 1) for gap in (places - starts, lasts - places)]
    return np.stack(columns, axis=1, dtype=np.int32)


def best_of_each(scores: Array, groups: Array, k: int) -> Array:
    """Return the places of the k highest scores of each group, by group and then best first."""
    sizes = np.bincount(groups)
    return np.lexsort((-scores, groups))[spans(offsets_of(sizes)[:-1], np.minimum(sizes, k))]


class Paths(NamedTuple):
    """Sequences of chunks, and the input that each is for."""

    chunks: Batch
    rows: Array


@stored("Rewriter")
@dataclass(frozen=True, eq=False)
class Rewriter:
    """P(chunks | inputs) = Π P(chunk | its window), from left to right or from right to left."""

    layers: Layers
    n_inputs: int
    is_backward: bool

    def __post_init__(self) -> None:
        self.layers.check(np.float32)
        has_codes = len(self.layers.embeddings) == self.first_chunk + self.layers.classes.shape[1]
        fits = has_codes and self.n_inputs >= 0 and self.layers.width == WIDTH
        require(fits, "The rewriter's network does not fit its symbols.")

    @property
    def first_chunk(self) -> int:
        return FIRST_SYMBOL + self.n_inputs + 1

    def _oriented(self, batch: Batch) -> Batch:
        return batch.reversed() if self.is_backward else batch

    def examples(self, inputs: Batch, chunks: Batch) -> tuple[Array, Array]:
        """Return what the network sees at each step, and the chunk that is written there."""
        chunks = self._oriented(chunks)
        coded = Batch(chunks.tokens + self.first_chunk, chunks.offsets)
        history = [coded.shifted(-n - 1, OUTSIDE)[:, None] for n in range(N_HISTORY)]
        fixed = input_windows(self._oriented(inputs), self.n_inputs)
        return np.hstack([fixed, *history], dtype=np.int32), chunks.tokens

    def _log_softmax(self, windows: Array) -> Array:
        weights = activate(self.layers, windows).class_weights
        return np.log(weights / weights.sum(axis=1, keepdims=True))

    def log_probabilities(self, inputs: Batch, paths: Paths) -> Array:
        """Return the log-probability of each path, given its input."""
        windows, chunks = self.examples(inputs.take(paths.rows), paths.chunks)
        # The paths of one input share most of their steps.
        _, first, same = np.unique(keys_of(0, *windows.T), return_index=True, return_inverse=True)
        logs = np.empty(len(chunks))
        for part in slices(len(first), ROWS_AT_ONCE):
            steps = np.flatnonzero((same >= part.start) & (same < part.stop))
            table = self._log_softmax(windows[first[part]])
            logs[steps] = table[same[steps] - part.start, chunks[steps]]
        return paths.chunks.sums(logs)

    def search(self, inputs: Batch, barred: Array, width: int, margin: float) -> Paths:
        """Return the likeliest paths by beam search. `barred` chunks may not read an unknown."""
        fixed, lengths = input_windows(self._oriented(inputs), self.n_inputs), inputs.lengths
        rows, scores = np.arange(inputs.size), np.zeros(inputs.size)
        # Each path begins with a history of chunks whose embedding is OUTSIDE.
        written = np.full((inputs.size, N_HISTORY), OUTSIDE - self.first_chunk, np.int32)
        done_rows, done_chunks = [], []
        for position in range(lengths.max()):
            history = np.fliplr(written[:, -N_HISTORY:]) + self.first_chunk
            windows = np.hstack([fixed[inputs.offsets[rows] + position], history])
            logs = self._log_softmax(windows) - 1e3 * np.outer(windows[:, 0] == MASKED, barred)
            logs += scores[:, None]
            bests = np.full(inputs.size, -np.inf)
            np.maximum.at(bests, rows, logs.max(axis=1))
            parents, chunks = np.nonzero(logs >= (bests[rows] - margin)[:, None])
            kept = best_of_each(logs[parents, chunks], rows[parents], width)
            parents, chunks = parents[kept], chunks[kept]
            rows, scores = rows[parents], logs[parents, chunks]
            written = np.column_stack([written[parents], chunks.astype(np.int32)])
            going = lengths[rows] > position + 1
            done_rows.append(rows[~going])
            done_chunks.append(written[~going, N_HISTORY:].ravel())
            rows, scores, written = rows[going], scores[going], written[going]
        rows = np.concatenate(done_rows)
        found = Batch(np.concatenate(done_chunks), offsets_of(lengths[rows]))
        return Paths(self._oriented(found), rows)
