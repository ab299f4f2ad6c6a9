"""A transducer that writes a chunk of outputs for each input symbol, and one at the end.

Its state is the last few chunks. A small network weighs the next, from those and from the inputs on
both sides, as `window.py` does for one sequence.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.keys import keys_of
from wfalearn.predictors.window import Layers, activate
from wfalearn.runtime.arrays import Array, check_array, offsets_of, spans
from wfalearn.runtime.errors import require
from wfalearn.runtime.tags import stored
from wfalearn.runtime.threads import slices

OFFSETS = (0, -1, 1, -2, 2, -3, 3, -4, 4, 5, -5)
N_EDGE, N_HISTORY, N_DISTANCES = 3, 4, 12
N_FIXED = len(OFFSETS) + 2 * N_EDGE + 2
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
    columns += [text.shifted(n + 1, OUTSIDE)[starts] for n in range(-1, N_EDGE - 1)]
    columns += [text.shifted(-n, OUTSIDE)[lasts] for n in range(N_EDGE)]
    places = np.arange(len(codes))
    columns += [2 + np.minimum(gap, N_DISTANCES - 1) for gap in (places - starts, lasts - places)]
    return np.stack(columns, axis=1, dtype=np.int32)


class Paths(NamedTuple):
    """Sequences of chunks, and the input that each is for."""

    chunks: Batch
    rows: Array


@stored("Rewriter")
@dataclass(frozen=True, eq=False)
class Rewriter:
    layers: Layers
    n_inputs: int
    is_backward: bool

    def __post_init__(self) -> None:
        embeddings, first, second, classes, _ = self.layers
        check_array("classes", classes, np.float32, None, None)
        n_hidden, n_codes = len(classes) - 1, self.first_chunk + self.n_chunks
        check_array("embeddings", embeddings, np.float32, n_codes, None)
        check_array("second", second, np.float32, n_hidden + 1, n_hidden)
        width = (N_FIXED + N_HISTORY) * embeddings.shape[1] + 1
        check_array("first", first, np.float32, width, n_hidden)
        require(self.n_inputs >= 0, "The number of inputs is negative.")

    @property
    def first_chunk(self) -> int:
        return FIRST_SYMBOL + self.n_inputs + 1

    @property
    def n_chunks(self) -> int:
        return self.layers.classes.shape[1]

    def _turned(self, batch: Batch) -> Batch:
        return batch.reversed() if self.is_backward else batch

    def examples(self, inputs: Batch, chunks: Batch) -> tuple[Array, Array]:
        """Return what the network sees at each step, and the chunk that is written there."""
        chunks = self._turned(chunks)
        coded = Batch(chunks.tokens + self.first_chunk, chunks.offsets)
        history = [coded.shifted(-n - 1, OUTSIDE)[:, None] for n in range(N_HISTORY)]
        fixed = input_windows(self._turned(inputs), self.n_inputs)
        return np.hstack([fixed, *history], dtype=np.int32), chunks.tokens

    def _logs(self, windows: Array) -> Array:
        weights = activate(self.layers, windows).class_weights
        return np.log(weights / weights.sum(axis=1, keepdims=True))

    def log_probabilities(self, inputs: Batch, paths: Paths) -> Array:
        windows, chunks = self.examples(inputs.take(paths.rows), paths.chunks)
        # The paths of one input share most of their steps.
        _, first, same = np.unique(keys_of(0, *windows.T), True, True)
        logs = np.empty(len(chunks))
        order = np.argsort(same, kind="stable")
        for part in slices(len(first), ROWS_AT_ONCE):
            steps = order[slice(*np.searchsorted(same[order], [part.start, part.stop]))]
            logs[steps] = self._logs(windows[first[part]])[same[steps] - part.start, chunks[steps]]
        return paths.chunks.sums(logs)

    def search(self, inputs: Batch, barred: Array, width: int, margin: float) -> Paths:
        """Return the likeliest paths by beam search. `barred` chunks may not read an unknown."""
        fixed, lengths = input_windows(self._turned(inputs), self.n_inputs), inputs.lengths
        rows, scores = np.arange(inputs.size), np.zeros(inputs.size)
        written = np.zeros((inputs.size, 0), np.int32)
        history = np.full((inputs.size, N_HISTORY), OUTSIDE, np.int32)
        done_rows, done_chunks = [], []
        for position in range(lengths.max()):
            windows = np.hstack([fixed[inputs.offsets[rows] + position], history])
            logs = self._logs(windows) - 1e3 * np.outer(windows[:, 0] == MASKED, barred)
            logs += scores[:, None]
            bests = np.full(inputs.size, -np.inf)
            np.maximum.at(bests, rows, logs.max(axis=1))
            parents, chunks = np.nonzero(logs >= (bests[rows] - margin)[:, None])
            order = np.lexsort((-logs[parents, chunks], rows[parents]))
            ranks = spans(0 * lengths, np.bincount(rows[parents], minlength=inputs.size))
            parents, chunks = parents[order[ranks < width]], chunks[order[ranks < width]]
            rows, scores = rows[parents], logs[parents, chunks]
            written = np.column_stack([written[parents], chunks.astype(np.int32)])
            history = np.column_stack([written[:, -1] + self.first_chunk, history[parents, :-1]])
            going = lengths[rows] > position + 1
            done_rows.append(rows[~going])
            done_chunks.append(written[~going].ravel())
            rows, scores = rows[going], scores[going]
            written, history = written[going], history[going]
        rows = np.concatenate(done_rows)
        return Paths(
            self._turned(Batch(np.concatenate(done_chunks), offsets_of(lengths[rows]))), rows
        )
