"""The substrings of a sample with their counts: what Hankel blocks and n-grams are made from."""

import numpy as np

from wfalearn.data.counts import Substrings
from wfalearn.data.sample import Sample
from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.errors import LimitError

MOST_NODES = 2**31 - 1
BYTES_PER_NODE = 100  # with what the users of a trie compute for each node


class SubstringTrie(Substrings):
    """Substrings of the sequences, each preceded by a start marker, grown a length at a time.

    Attributes:
        text: The tokens, with `start` before each sequence.
        starting, ending: The longest node that starts, and that ends, at each place of the text.
    """

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.start = sample.n_symbols + 2
        self.text = sample.batch.preceded_by(self.start)
        size = len(self.text.tokens)
        self._check_size(size)
        self.weights = np.repeat(sample.weights, self.text.lengths)
        self.starting, self.ending = np.zeros((2, size), np.int32)
        root = np.array([[0], [0], [-1], [-1]], np.int32)
        super().__init__(root, np.array([self.weights.sum()]), [0, 1])
        self._places = np.arange(size, dtype=np.int32)
        self._tails = np.zeros(size, np.int32)

    @property
    def most_new_nodes(self) -> int:
        """A bound on the nodes that `grow` would add. Zero once there are no longer strings."""
        newest = self.level(self.depth)
        return min(len(self._places), (newest.stop - newest.start) * (self.start + 1))

    def grow(self, least_count: float = 0.0) -> None:
        """Add the strings one symbol longer whose tail occurs at least `least_count` times.

        `least_count` must not fall from one call to the next. Costs O(tokens).
        """
        if least_count > 0:
            self._extend_only(self.counts[self._tails] >= least_count)
        room = self.most_new_nodes
        self._check_size(len(self) + room)
        links, counts = np.empty((4, room), np.int32), np.zeros(room)
        places, tails = np.empty((2, len(self._places)), np.int32)
        bounds = np.zeros(self.start + 2, np.int64)
        _sort_by_symbol(self.text.tokens, self._places, self._tails, bounds, places, tails)
        n_nodes, n_open = _name_strings(
            self.text.tokens, self.weights, bounds, places, tails,
            self.starting, self.ending, self.depth, len(self), links, counts,
        )  # fmt: skip
        self._places, self._tails = places[:n_open], tails[:n_open]
        self.head, self.tail, self.first, self.last = (
            np.concatenate([old, new[:n_nodes]])
            for old, new in zip((self.head, self.tail, self.first, self.last), links, strict=True)
        )
        self.counts = np.concatenate([self.counts, counts[:n_nodes]])
        self._bounds.append(len(self))

    def _extend_only(self, is_open: Array) -> None:
        self._places, self._tails = self._places[is_open], self._tails[is_open]

    def grow_within(self, other: Substrings) -> Array:
        """Grow as far as another trie's strings go. Return each node's number there, or -1."""
        numbers = np.zeros(1, np.int64)
        for length in range(1, other.depth + 1):
            if length > self.depth:
                self._extend_only(numbers[self._tails] >= 0)
                self.grow()
            level = self.level(length)
            found = other.children(length, numbers[self.head[level]], self.last[level])
            numbers = np.append(numbers, found)
        return np.append(numbers, np.full(len(self) - len(numbers), -1))

    def take_counts(self, other: Substrings) -> None:
        """Take in another trie's strings, with its counts in place of these. Growth then ends."""
        self.counts = 0 * self.counts
        whole, numbers = self.united(other)
        vars(self).update(vars(whole))
        self.starting, self.ending = numbers[self.starting], numbers[self.ending]
        self._extend_only(np.zeros(len(self._places), bool))

    def recount(self, places: Array, weights: Array) -> Array:
        """Return each node's count, over the occurrences that end at the given places alone."""
        counts = sum_by(self.ending[places], weights, len(self))
        for level in reversed(list(self.levels())):
            counts[: level.start] += sum_by(self.tail[level], counts[level], level.start)
        return counts

    def find(self, string: list[int]) -> int:
        """Return the node of a string of codes, or -1 if it is not there."""
        node = 0
        for code in string:
            low, high = np.searchsorted(self.head[1:], np.array([node, node + 1], np.int32)) + 1
            node = int(low + np.searchsorted(self.last[low:high], np.int32(code)))
            if node == high or self.last[node] != code:
                return -1
        return node

    @staticmethod
    def _check_size(size: int) -> None:
        if size > MOST_NODES:
            raise LimitError(f"More than {MOST_NODES:,} symbols or substrings cannot be counted.")


@kernel
def _sort_by_symbol(
    text: Array, places: Array, tails: Array, bounds: Array, new_places: Array, new_tails: Array
) -> None:
    """Stable counting sort. Leaves `bounds[s]` at the end of symbol s's run."""
    for place in places:
        bounds[text[place] + 1] += 1
    for symbol in range(1, len(bounds)):
        bounds[symbol] += bounds[symbol - 1]
    for i in range(len(places)):
        symbol = text[places[i]]
        new_places[bounds[symbol]] = places[i]
        new_tails[bounds[symbol]] = tails[i]
        bounds[symbol] += 1


@kernel
def _name_strings(
    text: Array,
    weights: Array,
    bounds: Array,
    places: Array,
    tails: Array,
    starting: Array,
    ending: Array,
    tail_length: int,
    first_node: int,
    links: Array,
    counts: Array,
) -> tuple[int, int]:
    """Make a node of each run of equal (symbol, tail), and queue the places before them."""
    new, n_open, begin = -1, 0, 0
    start_marker = len(bounds) - 2
    for symbol in range(start_marker + 1):
        tail = -1
        for i in range(begin, bounds[symbol]):
            place = places[i]
            if tails[i] != tail:
                tail = tails[i]
                new += 1
                links[0, new] = starting[place]
                links[1, new] = tail
                links[2, new] = symbol
                links[3, new] = text[place + tail_length]
            counts[new] += weights[place]
            starting[place] = ending[place + tail_length] = first_node + new
            if symbol != start_marker:
                places[n_open] = place - 1
                tails[n_open] = first_node + new
                n_open += 1
        begin = bounds[symbol]
    return new + 1, n_open
