"""Linear models over n-grams, anywhere or at fixed positions. Each is a weighted automaton."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from wfalearn.automata.operators import Arcs
from wfalearn.automata.wfa import WFA
from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array, check_array, check_indices, offsets_of, sum_by
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.errors import check_choice, require
from wfalearn.runtime.tags import stored
from wfalearn.runtime.threads import parallel_map
from wfalearn.tasks.labels.scorers import any_symbol, coded_automaton

ANCHORS = {"none": "anywhere", "start": "by position", "end": "by position from the end"}
MOST_POSITIONS = 1000
BOUNDARY = -1
TOKENS_AT_ONCE = 1 << 18


@stored("Patterns")
@dataclass(frozen=True, eq=False)
class NGramTrie:
    """A trie of n-grams, numbered by length and then in dictionary order.

    The first nodes are roots: one for each position or, with no anchor, one for all. Without an
    anchor, sequences have `BOUNDARY` at both ends. From the end, they are read backwards.
    """

    anchor: str
    n_roots: int
    depth: int
    parents: Array
    symbols: Array

    def __post_init__(self) -> None:
        check_choice("anchor", self.anchor, ANCHORS)
        require(0 < self.n_roots <= MOST_POSITIONS and 0 < self.depth < 99, "The trie is too big.")
        check_array("symbols", self.symbols, np.int32, None)
        check_indices("parents", self.parents, len(self.symbols), self.n_roots + self.size)

    @classmethod
    def of(cls, batch: Batch, anchor: str, depth: int, keeps_all: Array) -> NGramTrie:
        """Collect every symbol, the n-grams that recur, and those of the rows in `keeps_all`."""
        text = _text(batch, anchor)
        places = np.arange(len(text.tokens))
        stops = np.repeat(text.offsets[1:], text.lengths)
        positions = places - np.repeat(text.offsets[:-1], text.lengths)
        nodes = np.zeros_like(places) if anchor == "none" else positions
        n_roots = size = min(int(nodes.max(initial=0)) + 1, MOST_POSITIONS)
        support, width = np.repeat(1 + keeps_all, text.lengths), int(text.tokens.max(initial=0)) + 2
        alive, levels = nodes < n_roots, []
        for length in range(depth):
            alive &= places + length < stops[places]
            places = places[alive]
            keys = nodes[alive] * width + text.tokens[places + length] + 1
            keys, node = np.unique(keys, return_inverse=True)
            is_kept = sum_by(node, support[places], len(keys)) > min(length, 1)
            nodes, alive = (size + np.cumsum(is_kept) - 1)[node], is_kept[node]
            levels.append(keys[is_kept])
            size += len(levels[-1])
        parents, symbols = np.divmod(np.concatenate(levels), width)
        return cls(anchor, n_roots, depth, parents.astype(np.int32), (symbols - 1).astype(np.int32))

    @property
    def size(self) -> int:
        return len(self.symbols)

    @cached_property
    def _children(self) -> Array:
        return offsets_of(np.bincount(self.parents, minlength=self.n_roots + self.size))

    def find(self, batch: Batch) -> tuple[Batch, Array]:
        """Return the text that is read, and the n-gram of each length at each place, or -1."""
        text = _text(batch, self.anchor)
        found = np.full((len(text.tokens), self.depth), -1, np.int32)
        _find(text, self._children, self.symbols, self.n_roots, self.anchor != "none", found)
        return text, found

    def counts(self, batch: Batch) -> scipy.sparse.csr_array:
        """Return how often each n-gram occurs in each sequence. A cell may be listed twice."""
        text, found = self.find(batch)
        is_found = found >= 0
        bounds = offsets_of(is_found.sum(axis=1))[text.offsets]
        cells = np.ones(bounds[-1], np.float32), found[is_found], bounds
        return scipy.sparse.csr_array(cells, (batch.size, self.size))

    @property
    def lengths(self) -> Array:
        lengths = np.zeros(self.n_roots + self.size, np.int64)
        for _ in range(self.depth):
            lengths[self.n_roots :] = lengths[self.parents] + 1
        return lengths[self.n_roots :]


def _text(batch: Batch, anchor: str) -> Batch:
    if anchor == "none":
        return batch.preceded_by(BOUNDARY).followed_by(BOUNDARY)
    return batch.reversed() if anchor == "end" else batch


@stored("PatternScorer", trie="patterns")
@dataclass(frozen=True, eq=False)
class NGramScorer:
    """The sum of a row of `weights` for each occurrence of an n-gram."""

    trie: NGramTrie
    weights: Array

    def __post_init__(self) -> None:
        check_array("weights", self.weights, np.float64, self.trie.size, None)

    def scores(self, batch: Batch) -> Array:
        def score(rows: slice) -> Array:
            return self.trie.counts(batch.window(rows)) @ self.weights

        runs = batch.runs(TOKENS_AT_ONCE, TOKENS_AT_ONCE)
        return np.vstack([self.weights[:0], *parallel_map(score, runs)])

    def influences(self, batch: Batch, contrasts: Array) -> Array:
        """Each n-gram's weight is shared among its positions."""
        text, found = self.trie.find(batch)
        rows, out = np.repeat(np.arange(text.size), text.lengths), np.zeros(len(text.tokens))
        for length, nodes in enumerate(found.T, 1):
            places = np.flatnonzero(nodes >= 0)
            shares = np.einsum("ij,ij->i", self.weights[nodes[places]], contrasts[rows[places]])
            covered = places[:, None] + np.arange(length)
            is_symbol = text.tokens[covered] != BOUNDARY
            shares = is_symbol * (shares / np.maximum(is_symbol.sum(axis=1), 1))[:, None]
            out += sum_by(covered.ravel(), shares.ravel(), len(out))
        out = out[text.tokens != BOUNDARY]
        return Batch(out, batch.offsets).reversed().tokens if self.trie.anchor == "end" else out

    def automaton(self, contrast: Array, n_symbols: int) -> WFA:
        """Wait at a root, follow the trie, and carry an n-gram's weight on in one last state."""
        trie, weights = self.trie, np.append(np.ones(self.trie.size), self.weights @ contrast)
        nodes, done = trie.n_roots + np.arange(trie.size), trie.n_roots + trie.size
        initial, final = np.zeros((2, done + 1))
        initial[0] = final[done] = 1
        sources, targets = np.tile(trie.parents, 2), np.append(nodes, np.full(trie.size, done))
        steps = Arcs(np.tile(trie.symbols, 2), sources, targets, weights)
        edges = steps.take(steps.symbols == BOUNDARY)
        opening, closing = edges.take(edges.sources == 0), edges.take(edges.targets == done)
        initial[opening.targets], final[closing.sources] = opening.values, closing.values
        stride = 0 if trie.anchor == "none" else 1  # from one root to the next
        waiting = np.arange(trie.n_roots - stride)
        passing = any_symbol(np.append(waiting, done), np.append(waiting + stride, done), n_symbols)
        arcs = [steps.take(steps.symbols != BOUNDARY), passing]
        wfa = coded_automaton(initial, arcs, final, n_symbols).trim()
        return wfa.reverse() if trie.anchor == "end" else wfa

    def describe(self) -> str:
        trie = self.trie
        return f"{trie.size:,} n-grams up to length {trie.depth}, {ANCHORS[trie.anchor]}"


@kernel
def _find(
    text: Batch, children: Array, symbols: Array, n_roots: int, is_anchored: bool, found: Array
) -> None:
    """Walk down the trie from each place, by a binary search among each node's children."""
    tokens, offsets = text
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        for place in range(start, min(stop, start + n_roots) if is_anchored else stop):
            node = place - start if is_anchored else 0
            for length in range(min(found.shape[1], stop - place)):
                low, high, symbol = children[node], children[node + 1], tokens[place + length]
                while high - low > 1:
                    middle = (low + high) >> 1
                    low, high = (middle, high) if symbols[middle] <= symbol else (low, middle)
                if low == high or symbols[low] != symbol:
                    break
                found[place, length], node = low, n_roots + low
