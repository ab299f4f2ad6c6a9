"""The rows and columns of a block to be completed, and where given strings fall in it."""

from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.prefixes import PrefixTree
from wfalearn.runtime.arrays import Array, spans

LONGEST_STRING = 64


class Side(NamedTuple):
    """Strings closed under removing a symbol: each is `symbols[i]` joined to `parents[i]`."""

    parents: Array
    symbols: Array

    @property
    def size(self) -> int:
        return len(self.parents)

    def extensions(self, symbol: int) -> tuple[Array, Array]:
        """Return the strings that the symbol extends within the side, and what they become."""
        longer = np.flatnonzero(self.symbols == symbol)
        return self.parents[longer], longer


class Cells(NamedTuple):
    """A block's prefixes and suffixes, and every cell where one of some strings falls."""

    prefixes: Side
    suffixes: Side
    rows: Array
    columns: Array
    strings: Array

    @classmethod
    def of(cls, batch: Batch, size: int, longest: int = LONGEST_STRING) -> Cells:
        """Span the halves of the shortest strings, with up to `size` rows and as many columns."""
        order = np.argsort(batch.lengths, kind="stable")
        order = order[batch.lengths[order] <= longest]
        batch = batch.take(order)
        prefixes, rows = _side(batch, (batch.lengths + 1) // 2, size)
        suffixes, columns = _side(batch.reversed(), batch.lengths // 2, size)
        columns, strings = columns.reversed(), np.repeat(order, rows.lengths)
        inside = (rows.tokens >= 0) & (columns.tokens >= 0)
        return cls(prefixes, suffixes, rows.tokens[inside], columns.tokens[inside], strings[inside])

    def string_numbers(self) -> Array:
        """Return a matrix that has equal numbers where the block has equal strings."""
        shape = self.prefixes.size, self.suffixes.size
        numbers = np.arange(shape[0] * shape[1]).reshape(shape)
        for row in range(1, shape[0]):
            shorter, longer = self.suffixes.extensions(self.prefixes.symbols[row])
            numbers[row, shorter] = numbers[self.prefixes.parents[row], longer]
        return numbers


def _side(batch: Batch, lengths: Array, size: int) -> tuple[Side, Batch]:
    """Return the first prefixes of up to these lengths, and each prefix's place among them."""
    tree = PrefixTree.of(batch)
    wanted = np.append(np.int32(0), tree.nodes[spans(batch.offsets[:-1], lengths)])
    kept = wanted[np.sort(np.unique(wanted, return_index=True)[1])][:size]
    places = np.full(tree.size + 1, -1, np.int32)
    places[kept] = np.arange(len(kept))
    side = Side(places[tree.parents[kept]], tree.symbols[kept])
    return side, Batch(places[tree.nodes], batch.offsets).preceded_by(0)
