"""A treebank as arrays: its binary rules, its plain PCFG, and the features of its nodes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from wfalearn.data.forest import Forest
from wfalearn.data.keys import KeyIndex, keys_of
from wfalearn.runtime.arrays import Array, at, offsets_of, sum_by, sum_rows_by
from wfalearn.tasks.parsing.chart import PlainRules
from wfalearn.tasks.parsing.grammar import LEVELS, Leaves, leaf_keys

RARE, TRUST = 3, 1.5


@dataclass(frozen=True, eq=False)
class Treebank:
    """A forest without its words, so that a node has two children or stands above a word.

    Attributes:
        tags: The tag of each symbol, or -1.
        traits: The spelling of each word, in order.
    """

    forest: Forest
    tags: Array
    traits: dict[str, Array]

    @property
    def n_symbols(self) -> int:
        return len(self.tags)

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.forest.symbols, minlength=self.n_symbols)

    @cached_property
    def word_nodes(self) -> Array:
        return np.flatnonzero(self.forest.arities == 0)

    @cached_property
    def _rules(self) -> tuple[Array, Array]:
        heads = np.flatnonzero(self.forest.arities)
        nodes, shape = np.array([heads, *self.forest.children(heads, 2)]), (self.n_symbols,) * 3
        keys, rule = np.unique(np.ravel_multi_index(self.forest.symbols[nodes], shape), False, True)
        edges = np.column_stack([heads, rule, *nodes[1:]]).astype(np.int32)
        return np.array(np.unravel_index(keys, shape), np.int32), edges

    @property
    def edges(self) -> Array:
        """The head, rule and children of each node that has two."""
        return self._rules[1]

    @cached_property
    def plain(self) -> PlainRules:
        (parents, lefts, rights), tops = self._rules[0], self.forest.symbols[self.forest.roots]
        chances = np.bincount(self.edges[:, 1], minlength=len(parents)) / self.counts[parents]
        roots = np.bincount(tops, minlength=self.n_symbols) / len(tops)
        return PlainRules(parents, lefts, rights, chances, roots)

    def features(self) -> tuple[Array, Array]:
        """Return the keys of each node's context, and of its subtree (after Cohen et al. 2013)."""
        forest, nodes = self.forest, np.arange(len(self.forest.symbols))
        labels, parents, sides = forest.symbols, forest.parents, forest.places
        left = np.where(forest.arities > 0, nodes + 1, -1)
        right, before = at(forest.ends, left), offsets_of(forest.arities == 0)
        rules = keys_of(0, labels, at(labels, left), at(labels, right))
        first, stop = before[:-1], before[forest.ends]
        tree = np.repeat(np.arange(forest.batch.size), forest.batch.lengths)
        opening, closing = first[forest.roots][tree], stop[forest.roots][tree]
        previous, following = (
            np.where(first > opening, first - 1, -1),
            np.where(stop < closing, stop, -1),
        )
        tags, words = self.tags[labels[self.word_nodes]], self.traits["lower"]
        is_word, width = forest.arities == 0, np.log2(stop - first).astype(int) + (stop - first > 2)
        inner = [
            [rules],
            [at(labels, left)],
            [at(labels, right)],
            [at(labels, right), at(rules, left)],
            [at(labels, left), at(rules, right)],
            [tags[first]],
            [tags[stop - 1]],
            [words[first]],
            [np.where(is_word, self.traits["signature"][first], words[stop - 1])],
            [width],
        ]
        above = keys_of(0, at(rules, parents), sides)
        step = keys_of(0, at(labels, parents), sides)
        sibling = np.where(sides > 0, at(left, parents), at(right, parents))
        outer = [
            [step],
            [above],
            [above, at(above, parents)],
            [step, at(step, parents)],
            [step, at(step, parents), at(at(step, parents), parents)],
            [above, at(rules, sibling)],
            [at(tags, previous)],
            [at(tags, following)],
            [at(words, previous)],
            [at(words, following)],
        ]
        contexts, subtrees = (
            np.column_stack([keys_of(i, *columns) for i, columns in enumerate([[0 * step], *side])])
            for side in (outer, inner)
        )
        return contexts, subtrees

    def leaves(self, vectors: Array) -> Leaves:
        """Build the lexicon from a vector for each word's node. They sum to the word's weight.

        A word that was seen little leans on its tag's mean vector, and on other rare words.
        """
        symbols, keys = self.forest.symbols[self.word_nodes], leaf_keys(self.traits)
        vectors = np.column_stack([1 / self.counts[symbols], vectors])
        index, key = KeyIndex.of(keys)
        seen, tags = np.bincount(key.ravel())[key[:, 0]], self.tags[symbols]
        is_rare = np.where(seen <= RARE, 1, 0.01)
        sizes = np.column_stack(
            [np.ones((len(seen), 2)), np.outer(is_rare, np.ones(len(LEVELS) - 2))]
        )
        totals = sum_by(key.ravel(), sizes.ravel(), 0)[key]
        shares = sizes * list(LEVELS.values()) / np.where(np.arange(len(LEVELS)) < 1, 1, totals + 1)
        trust = np.maximum(seen / (seen + TRUST), 0)
        own = shares * np.column_stack([trust, np.ones((len(seen), len(LEVELS) - 1))])
        # What is not trusted goes to every symbol with the same tag.
        n_tags, n_words = self.tags.max() + 1, len(seen)
        doubted = sparse.csr_array(((1 - trust), (key[:, 0], tags)), (len(index.keys), n_tags))
        bearers = np.flatnonzero(self.tags >= 0)
        spread = 1 / np.bincount(tags)[self.tags[bearers]], (self.tags[bearers], bearers)
        doubted = (doubted @ sparse.csr_array(spread, (n_tags, self.n_symbols))).tocoo()
        cells = np.append(
            key * np.int64(self.n_symbols) + symbols[:, None],
            doubted.row * np.int64(self.n_symbols) + doubted.col,
        )
        cells, entry = np.unique(cells, return_inverse=True)
        sources = np.append(np.arange(n_words).repeat(len(LEVELS)), n_words + doubted.col)
        picks = sparse.csr_array(
            (np.append(own, doubted.data), (entry, sources)), (len(cells), n_words + self.n_symbols)
        )
        sums = sum_rows_by(symbols, vectors, self.n_symbols)
        owners, bearing = np.divmod(cells, self.n_symbols)
        offsets = offsets_of(np.bincount(owners, minlength=len(index.keys)))
        return Leaves(index, offsets, bearing.astype(np.int32), picks @ np.vstack([vectors, sums]))
