"""The one-state transducer of edits, in costs: aligning pairs, and searching a lexicon.

`costs[a, b]` is that of rewriting a as b. The last row and the last column are epsilon.
"""

from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.prefixes import PrefixTree
from wfalearn.runtime.arrays import Array, offsets_of
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.threads import parallel_map, slices

EPSILON = -1
FIRST_BOUND, BOUND_STEP, MARGIN = 12.0, 7.0, 6.0  # in nats


class Alignments(NamedTuple):
    """The input and the output of each edit, pair after pair, and each pair's cost."""

    inputs: Array
    outputs: Array
    offsets: Array
    costs: Array


def align(costs: Array, inputs: Batch, outputs: Batch) -> Alignments:
    """Return each pair's cheapest edits. Of equal ones, those that write sooner are taken."""
    room = len(inputs.tokens) + len(outputs.tokens)
    edits, lengths = np.empty((2, room), np.int32), np.empty(inputs.size, np.int64)
    totals = np.empty(inputs.size)
    size = _align(costs, *inputs, *outputs, edits, lengths, totals)
    return Alignments(edits[0, :size], edits[1, :size], offsets_of(lengths), totals)


@kernel
def extend_row(costs: Array, x: Array, output: int, above: Array, row: Array) -> float:
    """From the cost of each prefix of x against some y, get that against y and one more output."""
    inserted = costs[-1, output]
    least = row[0] = above[0] + inserted
    for i in range(len(x)):
        cost = min(above[i] + costs[x[i], output], above[i + 1] + inserted)
        row[i + 1] = min(cost, row[i] + costs[x[i], -1])
        least = min(least, row[i + 1])
    return least


@kernel
def _blank_grid(costs: Array, x: Array, height: int) -> Array:
    grid = np.zeros((height + 1, len(x) + 1))
    for i in range(len(x)):
        grid[0, i + 1] = grid[0, i] + costs[x[i], -1]
    return grid


@kernel
def _align(
    costs: Array,
    inputs: Array,
    input_offsets: Array,
    outputs: Array,
    output_offsets: Array,
    edits: Array,
    lengths: Array,
    totals: Array,
) -> int:
    size = 0
    for pair in range(len(lengths)):
        x = inputs[input_offsets[pair] : input_offsets[pair + 1]]
        y = outputs[output_offsets[pair] : output_offsets[pair + 1]]
        grid, i, j, start = _blank_grid(costs, x, len(y)), len(x), len(y), size
        for row in range(len(y)):
            extend_row(costs, x, y[row], grid[row], grid[row + 1])
        totals[pair] = grid[j, i]
        while i or j:
            here, reads, writes = grid[j, i] + 1e-9, i > 0, j > 0
            if reads and grid[j, i - 1] + costs[x[i - 1], -1] <= here:
                writes = False
            elif writes and grid[j - 1, i] + costs[-1, y[j - 1]] <= here:
                reads = False
            edits[0, size] = x[i - 1] if reads else EPSILON
            edits[1, size] = y[j - 1] if writes else EPSILON
            i, j, size = i - reads, j - writes, size + 1
        lengths[pair] = size - start
        for k in range(lengths[pair] // 2):
            for side in range(2):
                first, last = edits[side, start + k], edits[side, size - 1 - k]
                edits[side, start + k], edits[side, size - 1 - k] = last, first
    return size


class Lexicon(NamedTuple):
    """Words, and their trie in depth-first order.

    Attributes:
        skips: The first node that is not below each node.
        entries: The word that ends at each node, or -1.
    """

    words: Batch
    symbols: Array
    depths: Array
    skips: Array
    entries: Array

    @classmethod
    def of(cls, words: Batch) -> "Lexicon":
        """The words must be distinct."""
        spelled = words.split(words.tokens.tolist())
        order = np.array(sorted(range(words.size), key=spelled.__getitem__), np.int64)
        tree = PrefixTree.of(words.take(order))
        depths, entries = np.zeros(tree.size, np.int32), np.full(tree.size, -1, np.int32)
        skips = np.arange(1, tree.size + 1, dtype=np.int32)
        entries[tree.ends] = order
        _measure(tree.parents, depths, skips)
        return cls(words, tree.symbols, depths, skips, entries)

    def nearest(self, costs: Array, inputs: Batch, k: int, margin: float = MARGIN) -> Array:
        """Return up to k words for each input, within a margin of the cheapest; then -1."""
        # Every path pays for each input symbol, so its least cost may be taken off beforehand.
        floors = np.append(costs[:-1].min(axis=1), 0)
        costs = costs - floors[:, None]

        def search(rows: slice) -> Array:
            found = np.full((rows.stop - rows.start, k), -1, np.int32)
            _search(costs, *inputs.window(rows), *self[1:], float(margin), found)
            return found

        return np.vstack(
            [np.empty((0, k), np.int32), *parallel_map(search, slices(inputs.size, 64))]
        )


@kernel
def _measure(parents: Array, depths: Array, skips: Array) -> None:
    for node in range(1, len(parents)):
        depths[node] = depths[parents[node]] + 1
    for node in range(len(parents) - 1, 0, -1):
        skips[parents[node]] = max(skips[parents[node]], skips[node])


@kernel
def _search(
    costs: Array,
    inputs: Array,
    offsets: Array,
    symbols: Array,
    depths: Array,
    skips: Array,
    entries: Array,
    margin: float,
    found: Array,
) -> None:
    """Walk the trie under a bound on the cost, and raise the bound until nothing is missed."""
    k, height = found.shape[1], depths.max()
    best = np.empty(k)
    for row in range(len(found)):
        x = inputs[offsets[row] : offsets[row + 1]]
        grid, bound, limit = _blank_grid(costs, x, height), 0.0, np.inf
        while bound < limit:
            bound = min(max(FIRST_BOUND, 1.3 * bound, bound + BOUND_STEP), limit)
            best[:], found[row], node, is_cut = np.inf, -1, 0, False
            while node < len(symbols):
                depth, least = depths[node], 0.0
                if node:
                    least = extend_row(costs, x, symbols[node], grid[depth - 1], grid[depth])
                if least > min(bound, limit):
                    node, is_cut = skips[node], True
                    continue
                cost, place = grid[depth, -1], k - 1
                if entries[node] >= 0 and cost < best[-1] and cost <= limit:
                    while place and best[place - 1] > cost:
                        best[place], found[row, place] = best[place - 1], found[row, place - 1]
                        place -= 1
                    best[place], found[row, place] = cost, entries[node]
                    limit = min(limit, best[0] + margin + 1e-9, best[-1] + 1e-9)
                node += 1
            if not is_cut:
                break
