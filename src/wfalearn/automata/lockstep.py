"""Running many sequences together, a position at a time, which turns steps into matrix products.

Kernels take their sequences longest first, so those still running are always the leading rows.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import parallel_map

Result = TypeVar("Result")

CHUNK_TOKENS = 1 << 15
CHUNK_ROWS = 512


def longest_first(batch: Batch) -> Array:
    return np.argsort(-batch.lengths, kind="stable")


def map_chunks(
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
