"""Choosing the strings that index the rows and columns of a Hankel block."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wfalearn.data.substrings import BYTES_PER_NODE, SubstringTrie
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import require
from wfalearn.runtime.limits import check_memory

STATISTICS = ("string", "prefix", "substring", "trajectory")
SMALLER_BASIS = 'use a shorter basis_length, the "frequent" basis or fewer states'


class Basis(NamedTuple):
    """Nodes of a substring trie, in rising order."""

    rows: Array
    columns: Array


@dataclass(frozen=True, eq=False)
class Candidates:
    """The strings that one kind of statistic allows, in a trie that grows as bases need it.

    The kinds differ only in their markers. A row that begins with the start marker counts
    prefixes of sequences, and one without it counts substrings; so for columns and END.
    """

    trie: SubstringTrie
    statistic: str
    memory_limit: float

    def all(self, lengths: tuple[int, int]) -> Basis:
        """Return every string that was seen, up to the lengths for rows and for columns."""
        while self._can_grow(lengths):
            self._grow()
        return self._allowed(lengths)

    def frequent(self, lengths: tuple[int, int], size: int) -> Basis:
        """Return the `size` most frequent rows and columns. Later calls must not ask for more."""
        least = 0.0
        while self._can_grow(lengths):
            sides = [self._most_frequent(nodes, size) for nodes in self._allowed(lengths)]
            if min(map(len, sides)) == size:
                least = max(least, min(self.trie.counts[nodes].min() for nodes in sides))
            self._grow(least)
        return Basis(*(self._most_frequent(nodes, size) for nodes in self._allowed(lengths)))

    def given(self, prefixes: list[list[int]], suffixes: list[list[int]]) -> Basis:
        """Return those of the given strings that were seen: the others are rows of zeros."""
        self.all((max(map(len, prefixes), default=0), max(map(len, suffixes), default=0)))
        before = [self.trie.start] if self.statistic in ("string", "prefix") else []
        after = [self.trie.sample.end] if self.statistic == "string" else []
        rows = {self.trie.find(before + prefix) for prefix in prefixes} - {-1}
        columns = {self.trie.find(suffix + after) for suffix in suffixes} - {-1}
        require(rows, "None of the basis's prefixes occurs in the data.")
        require(columns, "None of the basis's suffixes occurs in the data.")
        return Basis(np.array(sorted(rows)), np.array(sorted(columns)))

    def _can_grow(self, lengths: tuple[int, int]) -> bool:
        return self.trie.depth <= max(lengths) and self.trie.most_new_nodes > 0

    def _grow(self, least_count: float = 0.0) -> None:
        if not least_count:
            needed = BYTES_PER_NODE * (len(self.trie) + self.trie.most_new_nodes)
            job = f"A basis of strings of length {self.trie.depth} or more"
            check_memory(needed, job, SMALLER_BASIS, self.memory_limit)
        self.trie.grow(least_count)

    def _allowed(self, lengths: tuple[int, int]) -> Basis:
        opens = self.trie.first == self.trie.start
        closes = self.trie.last == self.trie.sample.end
        sizes = self.trie.lengths
        rows = ~closes & (sizes - opens <= lengths[0])
        columns = ~opens & (sizes - closes <= lengths[1])
        if self.statistic in ("string", "prefix"):
            rows &= opens
        if self.statistic == "string":
            columns &= closes
        if self.statistic == "trajectory":
            rows &= ~opens
        return Basis(np.flatnonzero(rows), np.flatnonzero(columns))

    def _most_frequent(self, nodes: Array, size: int) -> Array:
        if len(nodes) <= size:
            return nodes
        return np.sort(nodes[np.argsort(-self.trie.counts[nodes], kind="stable")[:size]])
