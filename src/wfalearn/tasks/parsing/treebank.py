"""A treebank as arrays: its binary rules, its plain PCFG, and the features of its nodes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from wfalearn.data.alphabet import Alphabet
from wfalearn.data.batch import Batch
from wfalearn.data.forest import Forest
from wfalearn.data.keys import KeyIndex, feature_columns, keys_of
from wfalearn.data.tree import Joined, Part, Tree
from wfalearn.runtime.arrays import Array, at, offsets_of, sum_by, sum_rows_by
from wfalearn.tasks.parsing.chart import PlainRules
from wfalearn.tasks.parsing.grammar import Lexicon, word_keys
from wfalearn.tasks.parsing.model import NO_TAG
from wfalearn.tasks.parsing.settings import SETTINGS
from wfalearn.tasks.tagging.spelling import spelling_features


@dataclass(frozen=True, eq=False)
class Treebank:
    """A forest without its words, so that a node has two children or stands above a word.

    Attributes:
        tags: The tag of each symbol, or -1.
        spelling: Each feature of spelling, for each word in order.
    """

    forest: Forest
    tags: Array
    spelling: dict[str, Array]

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
        cells = np.ravel_multi_index(self.forest.symbols[nodes], shape)
        keys, rule = np.unique(cells, return_inverse=True)
        edges = np.column_stack([heads, rule, *nodes[1:]]).astype(np.int32)
        return np.array(np.unravel_index(keys, shape), np.int32), edges

    @property
    def edges(self) -> Array:
        """The head, rule and children of each node that has two."""
        return self._rules[1]

    @cached_property
    def plain(self) -> PlainRules:
        (parents, lefts, rights), tops = self._rules[0], self.forest.symbols[self.forest.roots]
        probabilities = np.bincount(self.edges[:, 1], minlength=len(parents)) / self.counts[parents]
        roots = np.bincount(tops, minlength=self.n_symbols) / len(tops)
        return PlainRules(parents, lefts, rights, probabilities, roots)

    def features(self) -> tuple[Array, Array]:
        """Return the keys of each node's context, and of its subtree (after Cohen et al. 2013)."""
        forest, nodes = self.forest, np.arange(len(self.forest.symbols))
        labels, parents, sides = forest.symbols, forest.links.parents, forest.links.places
        left = np.where(forest.arities > 0, nodes + 1, -1)
        right, before = at(forest.links.ends, left), offsets_of(forest.arities == 0)
        rules = keys_of(0, labels, at(labels, left), at(labels, right))
        first, stop = before[:-1], before[forest.links.ends]
        tree = np.repeat(np.arange(forest.batch.size), forest.batch.lengths)
        opening, closing = first[forest.roots][tree], stop[forest.roots][tree]
        previous = np.where(first > opening, first - 1, -1)
        following = np.where(stop < closing, stop, -1)
        tags, words = self.tags[labels[self.word_nodes]], self.spelling["lower"]
        width = np.log2(stop - first).astype(int) + (stop - first > 2)  # 1, 2, 3, 4-7, 8-15...
        inner = [
            [rules],
            [at(labels, left)],
            [at(labels, right)],
            [at(labels, right), at(rules, left)],
            [at(labels, left), at(rules, right)],
            [tags[first]],
            [tags[stop - 1]],
            [words[first]],
            [np.where(left < 0, self.spelling["signature"][first], words[stop - 1])],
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
            *([at(values, place)] for values in (tags, words) for place in (previous, following)),
        ]
        return feature_columns(outer), feature_columns(inner)

    def lexicon(self, vectors: Array) -> Lexicon:
        """Build the lexicon from a vector for each word's node. They sum to the word's weight.

        A word that was seen little leans on other rare words, and the share of its own vectors that
        is not trusted goes to every symbol with the same tag.
        """
        symbols, n_symbols = self.forest.symbols[self.word_nodes], self.n_symbols
        vectors = np.column_stack([1 / self.counts[symbols], vectors])
        index, key = KeyIndex.of(word_keys(self.spelling))
        seen, tags = np.bincount(key.ravel())[key[:, 0]], self.tags[symbols]
        trust = seen / (seen + SETTINGS.word_backoff)
        sizes = np.ones(key.shape)
        sizes[seen > SETTINGS.rare, 2:] = SETTINGS.common_weight  # the levels past its letters
        totals = sum_by(key.ravel(), sizes.ravel(), 0)[key]
        own = sizes * [weight for _, weight in SETTINGS.levels]
        own[:, 0] *= trust
        own[:, 1:] /= totals[:, 1:] + 1
        n_tags, (n_words, n_levels) = self.tags.max() + 1, key.shape
        doubted = sparse.csr_array((1 - trust, (key[:, 0], tags)), (len(index.keys), n_tags))
        tagged = np.flatnonzero(self.tags >= 0)
        spread = 1 / np.bincount(tags)[self.tags[tagged]], (self.tags[tagged], tagged)
        doubted = (doubted @ sparse.csr_array(spread, (n_tags, n_symbols))).tocoo()
        cells = np.append(key, doubted.row) * np.int64(n_symbols)
        cells += np.append(symbols.repeat(n_levels), doubted.col)
        cells, entry = np.unique(cells, return_inverse=True)
        sources = np.append(np.arange(n_words).repeat(n_levels), n_words + doubted.col)
        weights = np.append(own, doubted.data)
        picks = sparse.csr_array((weights, (entry, sources)), (len(cells), n_words + n_symbols))
        entries = picks @ np.vstack([vectors, sum_rows_by(symbols, vectors, n_symbols)])
        offsets = offsets_of(np.bincount(cells // n_symbols, minlength=len(index.keys)))
        return Lexicon(index, offsets, (cells % n_symbols).astype(np.int32), entries)


def treebank_of(trees: list[Tree]) -> tuple[Treebank, list[tuple], Alphabet]:
    """Binarise trees. Also return the labels of each symbol's brackets, and the tags."""
    whole, symbols = Forest.of([_tagged(tree).binarised() for tree in trees])
    is_word = whole.arities == 0
    used, codes = np.unique(whole.symbols[~is_word], return_inverse=True)
    batch = Batch(codes.astype(np.int32), offsets_of(~is_word)[whole.batch.offsets])
    phrases, last_labels = [], []
    for label, arity in (symbols[code] for code in used):
        chain = label.labels if isinstance(label, Joined) else (label,)
        brackets = () if isinstance(label, Part) else chain
        phrases.append(chain[:-1] if arity == 1 else brackets)
        last_labels.append(chain[-1] if arity == 1 else None)
    tags = Alphabet(dict.fromkeys(tag for tag in last_labels if tag is not None))
    coded = np.array([-1 if tag is None else tags.code(tag) for tag in last_labels], np.int32)
    by_code = spelling_features([label for label, _ in symbols])
    spelling = {name: values[whole.symbols[is_word]] for name, values in by_code.items()}
    forest = Forest(batch, np.where(whole.arities[~is_word] == 2, 2, 0))
    return Treebank(forest, coded, spelling), phrases, tags


def _tagged(tree: Tree) -> Tree:
    """Put a stand-in above each word that has no tag."""
    if None not in tree.tags and "" not in tree.tags:
        return tree
    nodes: list[tuple] = []
    for label, arity in tree.nodes():
        is_bare = not arity and (not nodes or nodes[-1][1] != 1 or nodes[-1][0] == "")
        nodes += [(NO_TAG, 1), (label, arity)] if is_bare else [(label, arity)]
    return Tree.flat(nodes)
