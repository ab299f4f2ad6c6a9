"""Running many sequences together, a position at a time, which turns steps into matrix products.

Kernels take their sequences longest first, so those still running are always the leading rows.
"""

from collections.abc import Callable, Iterator

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array, offsets_of
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import parallel_map, slices

Walk = Callable[[int, np.random.Generator], Iterator[Array]]

CHUNK_TOKENS = 1 << 15
CHUNK_ROWS = 512
CHUNK_CELLS = 1 << 21


def longest_first(batch: Batch) -> Array:
    return np.argsort(-batch.lengths, kind="stable")


def map_chunks[Result](
    function: Callable[[Batch], Result], batch: Batch, most_rows: int = CHUNK_ROWS
) -> Iterator[tuple[Array, Result]]:
    """Yield `(rows, function(those sequences))` for chunks of like length, on the threads."""
    order = longest_first(batch)
    lengths = batch.lengths[order]
    chunks, start = [], 0
    while start < batch.size:
        # Long sequences still go several together, while the chunk stays of modest size.
        longest = max(int(lengths[start]), 1)
        n_rows = max(CHUNK_TOKENS // longest, min(32, 16 * CHUNK_TOKENS // longest), 1)
        chunks.append(order[start : start + min(n_rows, most_rows)])
        start += len(chunks[-1])
    results = parallel_map(lambda rows: (rows, function(batch.take(rows))), chunks)
    yield from track(results, "Reading sequences", len(chunks))


def per_sequence(
    function: Callable[[Batch], Array], batch: Batch, *shape: int, most_rows: int = CHUNK_ROWS
) -> Array:
    """Return (sequences, *shape), from a function that gives a row for each sequence of a chunk."""
    out = np.empty((batch.size, *shape))
    for rows, values in map_chunks(function, batch, most_rows):
        out[rows] = values
    return out


def per_sequence_unsorted(function: Callable[[Batch], Array], batch: Batch) -> Array:
    """Return a value for each sequence, from a function that takes them in any order of length.

    Its chunks are runs of consecutive sequences, so nothing is sorted or copied.
    """
    runs = batch.runs(CHUNK_TOKENS, CHUNK_TOKENS)
    results = parallel_map(lambda run: function(batch.window(run)), runs)
    return np.concatenate([np.empty(0), *track(results, "Reading sequences", len(runs))])


def per_token(function: Callable[[Batch], Array], batch: Batch, *shape: int) -> Array:
    """Return (tokens, *shape), from a function that gives a row for each token of a chunk."""
    out = np.empty((len(batch.tokens), *shape))
    for rows, values in map_chunks(function, batch):
        out[batch.positions(rows)] = values
    return out


def draw_in_groups(walk: Walk, n: int, n_outcomes: int, rng: np.random.Generator) -> Batch:
    """Draw n sequences, a group at a time on each thread.

    `walk(size, rng)` yields, for each position, the rows of a group that go on and their tokens.
    """

    def draw(job: tuple[slice, np.random.Generator]) -> Batch:
        group, stream = job
        size = group.stop - group.start
        rows, tokens = np.hstack([np.empty((2, 0), int), *walk(size, stream)])
        tokens = tokens[np.argsort(rows, kind="stable")].astype(np.int32)
        return Batch(tokens, offsets_of(np.bincount(rows, minlength=size)))

    # Each group has its own stream, so the result is the same on any number of threads.
    groups = slices(n, rows_at_once(n_outcomes))
    streams = map(np.random.default_rng, rng.integers(1 << 62, size=len(groups)))
    parts = track(parallel_map(draw, zip(groups, streams, strict=True)), "Sampling", len(groups))
    return Batch.joined([Batch(np.empty(0, np.int32), np.zeros(1, np.int64)), *parts])


def rows_at_once(n_outcomes: int) -> int:
    """Return the most rows of a chunk, if each has a distribution over so many outcomes."""
    return max(1, min(CHUNK_ROWS, CHUNK_CELLS // n_outcomes))


def by_position(batch: Batch) -> Array:
    """Return the places of the tokens in the order that a trellis holds them."""
    positions = np.arange(len(batch.tokens)) - np.repeat(batch.offsets[:-1], batch.lengths)
    return np.argsort(positions, kind="stable")


@kernel
def read_column(tokens: Array, offsets: Array, position: int, symbols: Array) -> int:
    """Copy each sequence's token at a position into `symbols`; return how many have one."""
    n_rows = 0
    while n_rows < len(symbols) and offsets[n_rows] + position < offsets[n_rows + 1]:
        symbols[n_rows] = tokens[offsets[n_rows] + position]
        n_rows += 1
    return n_rows
