"""The one-state transducer of edits, in costs: aligning pairs.

`costs[a, b]` is that of rewriting a as b. The last row and the last column are epsilon.
"""

from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel

EPSILON = -1


class Alignments(NamedTuple):
    """The input and the output of each edit, pair after pair, and each pair's cost."""

    inputs: Array
    outputs: Array
    offsets: Array
    costs: Array


def align(costs: Array, inputs: Batch, outputs: Batch) -> Alignments:
    """Return each pair's cheapest edits. Of equal ones, those that write sooner are taken.

    Costs O(input length · output length) for each pair.
    """
    edits = np.empty((2, len(inputs.tokens) + len(outputs.tokens)), np.int32)
    offsets, totals = np.zeros(inputs.size + 1, np.int64), np.empty(inputs.size)
    _align(costs, inputs, outputs, edits, offsets, totals)
    backwards = Batch(np.arange(offsets[-1]), offsets).reversed().tokens
    return Alignments(edits[0, backwards], edits[1, backwards], offsets, totals)


@kernel
def sequence_at(batch: Batch, row: int) -> Array:
    return batch.tokens[batch.offsets[row] : batch.offsets[row + 1]]


@kernel
def extend_row(costs: Array, x: Array, output: int, grid: Array, row: int) -> float:
    """From the cost of each prefix of x against some y, get that against y and one more output.

    Return the least of them.
    """
    inserted, epsilon = costs[-1, output], costs.shape[1] - 1
    least = cost = grid[row, 0] = grid[row - 1, 0] + inserted
    for i in range(len(x)):
        symbol = np.uint32(x[i])
        written = min(grid[row - 1, i] + costs[symbol, output], grid[row - 1, i + 1] + inserted)
        cost = grid[row, i + 1] = min(written, cost + costs[symbol, epsilon])
        least = min(least, cost)
    return least


@kernel
def blank_grid(costs: Array, x: Array, height: int) -> Array:
    """Return a grid whose first row is the cost of deleting each prefix of x."""
    grid = np.zeros((height + 1, len(x) + 1))
    for i in range(len(x)):
        grid[0, i + 1] = grid[0, i] + costs[x[i], -1]
    return grid


@kernel
def _align(
    costs: Array, inputs: Batch, outputs: Batch, edits: Array, offsets: Array, totals: Array
) -> None:
    """Fill each pair's grid, and trace its edits from the last to the first."""
    size = 0
    for pair in range(len(totals)):
        x, y = sequence_at(inputs, pair), sequence_at(outputs, pair)
        grid, i, j = blank_grid(costs, x, len(y)), len(x), len(y)
        for row in range(len(y)):
            extend_row(costs, x, y[row], grid, row + 1)
        totals[pair] = grid[j, i]
        while i or j:
            here, reads, writes = grid[j, i] + 1e-9, i > 0, j > 0
            if reads and grid[j, i - 1] + costs[x[i - 1], EPSILON] <= here:
                writes = False
            elif writes and grid[j - 1, i] + costs[EPSILON, y[j - 1]] <= here:
                reads = False
            edits[0, size] = x[i - 1] if reads else EPSILON
            edits[1, size] = y[j - 1] if writes else EPSILON
            i, j = i - int(reads), j - int(writes)
            size += 1
        offsets[pair + 1] = size
