"""The tree of the prefixes of some sequences."""

from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.keys import MULTIPLIER
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel


class PrefixTree(NamedTuple):
    """Node 0 is the empty string, and the others are numbered as they are first met.

    Attributes:
        parents, symbols: Each node without its last symbol, and that symbol.
        nodes: The prefix that ends at each token.
        ends: Each whole sequence.
    """

    parents: Array
    symbols: Array
    nodes: Array
    ends: Array

    @classmethod
    def of(cls, batch: Batch) -> PrefixTree:
        """Costs O(tokens)."""
        n_tokens = len(batch.tokens)
        parents, symbols = np.full((2, n_tokens + 1), -1, np.int32)
        nodes, ends = np.empty(n_tokens, np.int32), np.empty(batch.size, np.int32)
        table = np.zeros(2 << batch.size.bit_length(), np.int32)
        size = _insert(*batch, table, parents, symbols, nodes, ends)
        return cls(parents[:size], symbols[:size], nodes, ends)

    @property
    def size(self) -> int:
        return len(self.parents)


@kernel
def _insert(
    tokens: Array,
    offsets: Array,
    table: Array,
    parents: Array,
    symbols: Array,
    nodes: Array,
    ends: Array,
) -> int:
    """A child that comes right after its parent is found there. A sequence hashes one other."""
    size, mask = 1, len(table) - 1
    for row in range(len(ends)):
        node = 0
        for place in range(offsets[row], offsets[row + 1]):
            symbol, child = tokens[place], node + 1
            if child < size and (parents[child] != node or symbols[child] != symbol):
                slot = ((node * MULTIPLIER + symbol) * MULTIPLIER >> 31) & mask
                child = table[slot]
                while child and (parents[child] != node or symbols[child] != symbol):
                    slot = (slot + 1) & mask
                    child = table[slot]
                if not child:
                    child = table[slot] = size
            if child == size:
                parents[size], symbols[size] = node, symbol
                size += 1
            node = nodes[place] = child
        ends[row] = node
    return size
