"""A parser's grammar, and the parsing of one sentence."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from wfalearn.data.keys import KeyIndex, keys_of
from wfalearn.runtime.arrays import (
    Array,
    check_array,
    check_indices,
    check_offsets,
    offsets_of,
    spans,
)
from wfalearn.runtime.errors import require
from wfalearn.runtime.tags import stored
from wfalearn.tasks.parsing import chart
from wfalearn.tasks.parsing.chart import PlainRules
from wfalearn.tasks.parsing.latent import Edges, LatentRules, pass_down, pass_up

# A word's own counts are helped by those of rare words with its ending, its shape, and any.
LEVELS = {"word": 1.0, "lower": 0.3, "suffix3": 0.3, "signature": 0.3, "shape": 0.1, "any": 0.01}
WORD_GAIN = 12.0  # about undoes what the rules take, so that long sentences stay within range
LEAST_SHARE = 3e-4
BRACKET_COST = 0.4


@stored("Leaves")
@dataclass(frozen=True, eq=False)
class Leaves:
    """The weight of a word under each symbol and state, as a sum over its traits.

    Key k has the entries `offsets[k]:offsets[k + 1]`: a symbol each, with a row of `vectors`. The
    first column is for the plain grammar.
    """

    keys: KeyIndex
    offsets: Array
    symbols: Array
    vectors: Array

    def of(self, traits: dict[str, Array], n_symbols: int) -> Array:
        """Return `[word, symbol, column]`."""
        found = self.keys.find(leaf_keys(traits))
        words, keys = np.nonzero(found >= 0)[0], found[found >= 0]
        sizes = self.offsets[keys + 1] - self.offsets[keys]
        entries = spans(self.offsets[keys], sizes)
        cells = words.repeat(sizes) * n_symbols + self.symbols[entries], entries
        picks = sparse.coo_array(
            (np.ones(len(entries)), cells), (len(found) * n_symbols, len(self.symbols))
        )
        return (picks @ self.vectors).reshape(len(found), n_symbols, -1)


def leaf_keys(traits: dict[str, Array]) -> Array:
    columns = (traits.get(name, 0 * traits["word"]) for name in LEVELS)
    return np.column_stack([keys_of(level, column) for level, column in enumerate(columns)])


class Parse(NamedTuple):
    """The symbol whose labels each span gets, or -1; each span's split; and each word's tag."""

    symbols: Array
    splits: Array
    tags: Array


@stored("Grammar")
@dataclass(frozen=True, eq=False)
class Grammar:
    """Symbols are those of binarised trees. Several latent grammars may vote.

    Attributes:
        tags: The tag of each symbol that stands above a word; -1 for the others.
        brackets: How many brackets of each label a symbol stands for.
    """

    plain: PlainRules
    latents: tuple[LatentRules, ...]
    leaves: Leaves
    tags: Array
    brackets: Array

    def __post_init__(self) -> None:
        n_symbols, n_rules = len(self.tags), len(self.plain.chances)
        check_array("roots", self.plain.roots, np.float64, n_symbols)
        for symbols in self.plain[:3]:
            check_indices("rules", symbols, n_rules, n_symbols)
        for offsets, heights, rows, roots in self.latents:
            check_array("rows", rows, np.float64, None, None)
            check_array("roots", roots, np.float64, n_symbols, rows.shape[1])
            check_array(
                "leaves",
                self.leaves.vectors,
                np.float64,
                None,
                1 + len(self.latents) * rows.shape[1],
            )
            check_offsets("offsets", offsets, n_rules, len(rows))
            check_indices("heights", heights, n_rules, rows.shape[1] + 1, 1)
            depths, rests = np.divmod(np.diff(offsets), heights)
            require(not rests.any() and (depths <= rows.shape[1]).all(), "The rules do not fit.")

    @cached_property
    def _orders(self) -> tuple[Array, Array, Array]:
        parents, lefts, rights, *_ = self.plain
        bounds = (
            offsets_of(np.bincount(side, minlength=len(self.tags))) for side in (lefts, parents)
        )
        return np.lexsort((rights, lefts)).astype(np.int32), next(bounds), next(bounds)

    @cached_property
    def _overlaps(self) -> Array:
        """How many brackets each two symbols share."""
        levels, total = np.union1d(0, self.brackets), np.zeros((len(self.tags),) * 2)
        for low, high in pairwise(levels):
            has = 1.0 * (self.brackets >= high)
            total += (high - low) * has @ has.T
        return total

    def _graph(self, leaves: Array) -> chart.Graph | None:
        by_left, left_bounds, parent_bounds = self._orders
        starting, ending = np.zeros((2, len(leaves) + 1, len(self.tags), len(leaves) + 1))
        chart.fill_chart(self.plain, by_left, left_bounds, leaves, starting, ending)
        items, edges = (np.empty((chart.MOST_EDGES, width), np.int32) for width in (3, 4))
        for least in LEAST_SHARE * np.array([1, 0.01, 30]):
            n_items, n_edges = chart.prune_chart(
                self.plain, parent_bounds, starting, ending, least, items, edges
            )
            graph = chart.Graph(items[:n_items], edges[:n_edges])
            if n_items and (graph.items[:, 1] - graph.items[:, 0] == 1).sum() >= len(leaves):
                return graph
        return None

    def _marginals(self, rules: LatentRules, items: Array, edges: Edges, leaves: Array) -> Array:
        starts, stops, symbols = items.T
        inside = leaves[starts, symbols] * (stops - starts == 1)[:, None]
        outside = rules.roots[symbols] * (stops - starts == len(leaves))[:, None]
        pass_up(rules, edges, inside)
        with np.errstate(all="ignore"):
            outside /= np.vdot(inside, outside)
            pass_down(rules, edges, inside, outside)
            marginals = np.abs(np.einsum("ij,ij->i", inside, outside))
        return np.minimum(np.nan_to_num(marginals), 1)

    def parse(self, traits: dict[str, Array], tags: Array) -> Parse:
        """Choose the brackets with the most expected matches. A tag of -1 is left open."""
        size, n_symbols = len(tags), len(self.tags)
        weights = self.leaves.of(traits, n_symbols)
        is_allowed = (tags[:, None] < 0) | (tags[:, None] == self.tags)
        symbols, splits = np.full((2, size + 1, size + 1), -1)
        parse = Parse(symbols, splits, self.tags[weights[:, :, 0].argmax(axis=1)])
        for slack in (0, 1e-4):  # given tags may fit no tree
            plain = weights[:, :, 0] * np.maximum(is_allowed, slack)
            scales = (
                WORD_GAIN
                * np.maximum(is_allowed, slack)
                / plain.max(axis=1, keepdims=True).clip(min=1e-300)
            )
            if graph := self._graph(weights[:, :, 0] * scales):
                break
        else:
            chart.best_brackets(np.zeros((size + 1, size + 1)), parse.splits)
            return parse
        columns = np.split(weights[:, :, 1:] * scales[:, :, None], len(self.latents), axis=2)
        edges = Edges.of(graph.edges, graph.items[:, 1] - graph.items[:, 0])
        votes = [
            self._marginals(rules, graph.items, edges, c)
            for rules, c in zip(self.latents, columns, strict=True)
        ]
        return self._decode(graph, np.mean(votes, axis=0), parse)

    def _decode(self, graph: chart.Graph, marginals: Array, parse: Parse) -> Parse:
        (starts, stops, symbols), size = graph.items.T, len(parse.tags)
        cells, cell = np.unique(starts * (size + 1) + stops, return_inverse=True)
        shares = np.zeros((len(cells), len(self.tags)))
        shares[cell, symbols] = marginals
        n_brackets = self.brackets.sum(axis=1)
        gains = shares @ self._overlaps - BRACKET_COST * n_brackets
        gains[shares <= 0] = -np.inf
        gains[cells == size] += 1e6 * (n_brackets > 0) * (size > 1)  # the whole needs a bracket
        best, table = gains.max(axis=1), np.zeros((size + 1, size + 1))
        table.flat[cells] = np.maximum(best, 0) * (cells != size)
        parse.symbols.flat[cells] = np.where(best > 0, gains.argmax(axis=1), -1)
        chart.best_brackets(table, parse.splits)
        is_word = cells % (size + 1) - cells // (size + 1) == 1
        by_tag = shares[is_word] @ (self.tags[:, None] == np.arange(self.tags.max() + 1))
        is_decided = by_tag.any(axis=1)
        parse.tags[cells[is_word][is_decided] // (size + 1)] = by_tag[is_decided].argmax(axis=1)
        return parse
