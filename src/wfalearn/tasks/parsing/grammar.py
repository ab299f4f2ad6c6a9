"""A parser's grammar, and the parsing of one sentence."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy

from wfalearn.data.keys import KeyIndex, keys_of
from wfalearn.runtime import arrays
from wfalearn.runtime.arrays import Array, check_array, check_indices, offsets_of, spans
from wfalearn.runtime.errors import require
from wfalearn.runtime.tags import stored
from wfalearn.tasks.parsing import chart
from wfalearn.tasks.parsing.latent import Edges, LatentRules, inside_pass, outside_pass
from wfalearn.tasks.parsing.settings import SETTINGS


@stored("Leaves")
@dataclass(frozen=True, eq=False)
class Lexicon:
    """The weight of a word under each symbol and state, as a sum over its features.

    Key k has the entries `offsets[k]:offsets[k + 1]`: a symbol each, with a row of `vectors`. The
    first column is for the plain grammar.
    """

    keys: KeyIndex
    offsets: Array
    symbols: Array
    vectors: Array

    def of(self, spelling: dict[str, Array], n_symbols: int) -> Array:
        """Return `[word, symbol, column]`."""
        found = self.keys.find(word_keys(spelling))
        words, keys = np.nonzero(found >= 0)[0], found[found >= 0]
        sizes = self.offsets[keys + 1] - self.offsets[keys]
        entries = spans(self.offsets[keys], sizes)
        cells = words.repeat(sizes) * n_symbols + self.symbols[entries], entries
        shape = len(found) * n_symbols, len(self.symbols)
        picks = scipy.sparse.coo_array((np.ones(len(entries)), cells), shape)
        return (picks @ self.vectors).reshape(len(found), n_symbols, -1)


def word_keys(spelling: dict[str, Array]) -> Array:
    """Return `[word, level]`. At the level "any", all words have one key."""
    columns = (spelling.get(name, np.zeros_like(spelling["word"])) for name, _ in SETTINGS.levels)
    return np.column_stack([keys_of(level, column) for level, column in enumerate(columns)])


class Parse(NamedTuple):
    """The symbol whose labels each span gets, or -1; each span's split; and each word's tag."""

    symbols: Array
    splits: Array
    tags: Array


@stored("Grammar", lexicon="leaves")
@dataclass(frozen=True, eq=False)
class Grammar:
    """Symbols are those of binarised trees. Several latent grammars may vote.

    Attributes:
        tags: The tag of each symbol that stands above a word; -1 for the others.
        brackets: How many brackets of each label a symbol stands for.
    """

    plain: chart.PlainRules
    latents: tuple[LatentRules, ...]
    lexicon: Lexicon
    tags: Array
    brackets: Array

    def __post_init__(self) -> None:
        n_symbols, n_rules = len(self.tags), len(self.plain.probabilities)
        check_array("roots", self.plain.roots, np.float64, n_symbols)
        keys, offsets, entries = self.lexicon.keys.keys, self.lexicon.offsets, self.lexicon.symbols
        arrays.check_offsets("leaves", offsets, len(keys), len(entries))
        require(np.shape(self.brackets)[:-1] == (n_symbols,), "The brackets do not fit.")
        for symbols in self.plain[:3]:
            check_indices("rules", symbols, n_rules, n_symbols)
        for offsets, heights, rows, roots in self.latents:
            check_array("rows", rows, np.float64, None, None)
            check_array("roots", roots, np.float64, n_symbols, rows.shape[1])
            n_columns = 1 + len(self.latents) * rows.shape[1]
            check_array("leaves", self.lexicon.vectors, np.float64, None, n_columns)
            arrays.check_offsets("offsets", offsets, n_rules, len(rows))
            check_indices("heights", heights, n_rules, rows.shape[1] + 1, 1)
            depths, rests = np.divmod(np.diff(offsets), heights)
            require(not rests.any() and (depths <= rows.shape[1]).all(), "The rules do not fit.")

    @cached_property
    def _orders(self) -> tuple[Array, Array, Array]:
        """The rules in order of left child, the bounds of that list, and those by parent."""
        plain, n_symbols = self.plain, len(self.tags)
        left_bounds = offsets_of(np.bincount(plain.lefts, minlength=n_symbols))
        parent_bounds = offsets_of(np.bincount(plain.parents, minlength=n_symbols))
        return np.lexsort((plain.rights, plain.lefts)).astype(np.int32), left_bounds, parent_bounds

    @cached_property
    def _overlaps(self) -> Array:
        """How many brackets each two symbols share."""
        levels, total = np.union1d(0, self.brackets), np.zeros((len(self.tags),) * 2)
        for low, high in pairwise(levels):
            has = (self.brackets >= high).astype(float)
            total += (high - low) * has @ has.T
        return total

    def _pruned(self, leaves: Array) -> tuple[Array, Array] | None:
        """Return the plain grammar's likely items and edges, if they cover the words."""
        by_left, left_bounds, parent_bounds = self._orders
        inside = np.zeros((2, len(leaves) + 1, len(self.tags), len(leaves) + 1))
        chart.fill_chart(self.plain, by_left, left_bounds, leaves, *inside)
        items, edges = (np.empty((chart.MOST_EDGES, width), np.int32) for width in (3, 4))
        for least in SETTINGS.pruning:
            n, n_edges = chart.prune_chart(self.plain, parent_bounds, inside, least, items, edges)
            if n and (items[:n, 1] - items[:n, 0] == 1).sum() >= len(leaves):
                return items[:n], edges[:n_edges]
        return None

    def _marginals(self, rules: LatentRules, items: Array, edges: Edges, leaves: Array) -> Array:
        """Return each item's posterior. Spectral weights are signed, so it is cut to 0..1."""
        starts, stops, symbols = items.T
        inside = leaves[starts, symbols] * (stops - starts == 1)[:, None]
        outside = rules.roots[symbols] * (stops - starts == len(leaves))[:, None]
        inside_pass(rules, edges, inside)
        with np.errstate(all="ignore"):
            outside /= np.vdot(inside, outside)
            outside_pass(rules, edges, inside, outside)
            marginals = np.abs(np.einsum("ij,ij->i", inside, outside))
        return np.minimum(np.nan_to_num(marginals), 1)

    def parse(self, spelling: dict[str, Array], tags: Array) -> Parse:
        """Choose the brackets with the most expected matches. A tag of -1 is left open."""
        size, n_symbols = len(tags), len(self.tags)
        weights = self.lexicon.of(spelling, n_symbols)
        is_allowed = (tags[:, None] < 0) | (tags[:, None] == self.tags)
        symbols, splits = np.full((2, size + 1, size + 1), -1)
        parse = Parse(symbols, splits, self.tags[weights[:, :, 0].argmax(axis=1)])
        for slack in (0, 1e-4):  # given tags may fit no tree
            allowed = np.maximum(is_allowed, slack)
            heaviest = (weights[:, :, 0] * allowed).max(axis=1, keepdims=True)
            scales = SETTINGS.word_gain * allowed / heaviest.clip(min=1e-300)
            if graph := self._pruned(weights[:, :, 0] * scales):
                break
        else:
            chart.best_brackets(np.zeros((size + 1, size + 1)), parse.splits)
            return parse
        items, rows = graph
        edges = Edges.of(rows, items[:, 1] - items[:, 0])
        columns = np.split(weights[:, :, 1:] * scales[:, :, None], len(self.latents), axis=2)
        voters = zip(self.latents, columns, strict=True)
        votes = [self._marginals(rules, items, edges, leaves) for rules, leaves in voters]
        return self._decode(items, np.mean(votes, axis=0), parse)

    def _decode(self, items: Array, marginals: Array, parse: Parse) -> Parse:
        """Give each span the symbol that gains most, and choose the nested spans that do."""
        (starts, stops, symbols), size = items.T, len(parse.tags)
        cells, cell = np.unique(starts * (size + 1) + stops, return_inverse=True)
        shares = np.zeros((len(cells), len(self.tags)))
        shares[cell, symbols] = marginals
        n_brackets = self.brackets.sum(axis=1)
        gains = shares @ self._overlaps - SETTINGS.bracket_cost * n_brackets
        gains[shares <= 0] = -np.inf
        if size > 1:  # the whole needs a bracket
            gains[np.ix_(cells == size, n_brackets > 0)] += 1e6
        best, table = gains.max(axis=1), np.zeros((size + 1, size + 1))
        table.flat[cells] = np.where(cells == size, 0, np.maximum(best, 0))
        parse.symbols.flat[cells] = np.where(best > 0, gains.argmax(axis=1), -1)
        chart.best_brackets(table, parse.splits)
        is_word = cells % (size + 1) - cells // (size + 1) == 1
        by_tag = shares[is_word] @ (self.tags[:, None] == np.arange(self.tags.max() + 1))
        is_decided = by_tag.any(axis=1)
        parse.tags[cells[is_word][is_decided] // (size + 1)] = by_tag[is_decided].argmax(axis=1)
        return parse
