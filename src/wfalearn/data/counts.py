"""Substrings with their counts, apart from any text, so that they can be added and pruned."""

from collections.abc import Iterator

import numpy as np

from wfalearn.runtime.arrays import Array, at
from wfalearn.runtime.compiled import kernel


class Substrings:
    """A trie that holds the head and the tail of each of its strings.

    Node 0 is the empty string. Nodes are numbered by length, then in dictionary order, so the
    extensions of a string by one symbol are consecutive.

    Attributes:
        head, tail: Each node without its last symbol; without its first.
        first, last: Each node's first and last symbol.
        counts: Each node's weighted number of occurrences.
        is_pruned: Whether some occurrences of longer strings went uncounted.
    """

    def __init__(
        self, links: Array, counts: Array, bounds: list[int], is_pruned: bool = False
    ) -> None:
        self.head, self.tail, self.first, self.last = links
        self.counts, self._bounds, self.is_pruned = counts, bounds, is_pruned

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def depth(self) -> int:
        """The length of the longest strings."""
        return len(self._bounds) - 2

    def level(self, length: int) -> slice:
        """Return the nodes of one length."""
        return slice(self._bounds[length], self._bounds[length + 1])

    def levels(self) -> Iterator[slice]:
        """Yield the nodes of each length from 1 up."""
        return map(self.level, range(1, self.depth + 1))

    @property
    def lengths(self) -> Array:
        return np.repeat(np.arange(self.depth + 1, dtype=np.int32), np.diff(self._bounds))

    def _keys(self, length: int, heads: Array | None = None) -> Array:
        if length > self.depth:
            return np.empty(0, np.int64)
        level = self.level(length)
        own = self.head[level].astype(np.int64) if heads is None else heads[self.head[level]]
        return own << 32 | self.last[level]

    def children(self, length: int, heads: Array, symbols: Array) -> Array:
        """Return the nodes of one length with these heads and last symbols, or -1."""
        keys, wanted = self._keys(length), heads << 32 | symbols
        places = np.searchsorted(keys, wanted)
        return np.where(at(keys, places) == wanted, places + self._bounds[length], -1)

    def only(self, is_kept: Array, is_pruned: bool = False) -> Substrings:
        """Return some of the nodes, which must include their own heads and tails."""
        numbers = np.cumsum(is_kept, dtype=np.int32) - np.int32(1)
        head, tail = numbers[self.head[is_kept]], numbers[self.tail[is_kept]]
        links = np.array([head, tail, self.first[is_kept], self.last[is_kept]])
        bounds = np.unique([0, *(numbers[np.array(self._bounds[1:]) - 1] + 1)]).tolist()
        return Substrings(links, self.counts[is_kept], bounds, self.is_pruned or is_pruned)

    def pruned(self, most_nodes: int) -> Substrings:
        """Keep every symbol, and the most frequent longer strings."""
        n_spare = len(self) - most_nodes
        is_kept = self.counts > (np.partition(self.counts, n_spare)[n_spare] if n_spare > 0 else -1)
        is_kept[: self._bounds[min(2, self.depth + 1)]] = True
        return self.only(is_kept, not is_kept.all())

    def united(self, other: Substrings) -> tuple[Substrings, Array]:
        """Return the strings of both with their counts added, and the new number of each node."""
        tries, bounds = (self, other), [0, 1]
        numbers = [np.zeros(len(trie), np.int64) for trie in tries]
        for length in range(1, max(self.depth, other.depth) + 1):
            ours, theirs = (t._keys(length, n) for t, n in zip(tries, numbers, strict=True))
            *places, size = _merge(ours, theirs)
            for trie, own, found in zip(tries, numbers, places, strict=True):
                if len(found):
                    own[trie.level(length)] = bounds[-1] + found
            bounds.append(bounds[-1] + size)
        links, counts = np.empty((4, bounds[-1]), np.int32), np.zeros(bounds[-1])
        for trie, own in zip(tries, numbers, strict=True):
            _place(trie.head, trie.tail, trie.first, trie.last, trie.counts, own, links, counts)
        whole = Substrings(links, counts, bounds, self.is_pruned or other.is_pruned)
        return whole, numbers[0].astype(np.int32)


@kernel
def _merge(first: Array, second: Array) -> tuple[Array, Array, int]:
    """Return the place of each key of two sorted lists in their union, and its size."""
    ours, theirs = np.empty(len(first), np.int64), np.empty(len(second), np.int64)
    i = j = size = 0
    while i < len(first) or j < len(second):
        takes_first = j == len(second) or (i < len(first) and first[i] <= second[j])
        if j < len(second) and (not takes_first or first[i] == second[j]):
            theirs[j], j = size, j + 1
        if takes_first:
            ours[i], i = size, i + 1
        size += 1
    return ours, theirs, size


@kernel
def _place(
    head: Array,
    tail: Array,
    first: Array,
    last: Array,
    counts: Array,
    numbers: Array,
    links: Array,
    totals: Array,
) -> None:
    for node, new in enumerate(numbers):
        links[0, new], links[1, new] = numbers[head[node]], numbers[tail[node]]
        links[2, new], links[3, new] = first[node], last[node]
        totals[new] += counts[node]
