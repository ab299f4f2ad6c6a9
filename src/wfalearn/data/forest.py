"""Encoded trees, in the flat layout that learners read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.keys import KeyIndex
from wfalearn.data.numbering import number_values
from wfalearn.data.tree import Tree
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.errors import InputError, require


def as_trees(trees: Any) -> list[Tree]:
    require(
        isinstance(trees, Iterable) and not isinstance(trees, str | bytes),
        "Expected a list of trees. Write [tree] for one, or read a file with read_trees(path).",
    )
    listed = list(trees)
    for number, tree in enumerate(listed):
        if isinstance(tree, str) and tree.lstrip().startswith("("):
            raise InputError(f"The tree at index {number} is text. Read it with parse_trees(text).")
    return [tree if isinstance(tree, Tree) else Tree.of(tree) for tree in listed]


class Links(NamedTuple):
    """Where each node stands in its tree.

    Attributes:
        ends: The place after its last descendant.
        parents: Its parent, or -1.
        places: Which child of its parent it is.
        heights, depths: The steps to its farthest leaf, and from its root.
    """

    ends: Array
    parents: Array
    places: Array
    heights: Array
    depths: Array


@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of many trees, parents first. A node's token is the code of its (label, arity)."""

    batch: Batch
    arities: Array

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> tuple[Forest, Sequence[Any]]:
        """Also return the symbol of each code."""
        try:
            labelled, labels = number_values([tree.labels for tree in trees])
        except TypeError as error:
            problem = f"A tree's label is not hashable ({error})."
            raise InputError(f"{problem} Use a tuple or a string.") from None
        counted, counts = number_values([tree.arities for tree in trees])
        arities = np.array(counts, np.int32)[counted.tokens]
        index, tokens = KeyIndex.of(arities.astype(np.int64) << 32 | labelled.tokens)
        symbols = [(labels[key & 0xFFFFFFFF], key >> 32) for key in index.keys.tolist()]
        return cls(Batch(tokens, labelled.offsets), arities), symbols

    @property
    def symbols(self) -> Array:
        return self.batch.tokens

    @property
    def roots(self) -> Array:
        return self.batch.offsets[:-1]

    def recoded(self, codes: Array) -> Forest:
        return Forest(Batch(codes[self.symbols].astype(np.int32), self.batch.offsets), self.arities)

    def take(self, rows: Array) -> Forest:
        return Forest(self.batch.take(rows), self.arities[self.batch.positions(rows)])

    @cached_property
    def links(self) -> Links:
        links = Links(*np.zeros((5, len(self.arities)), np.int64))
        _link(self.arities, *links)
        return links

    def children(self, nodes: Array, arity: int) -> list[Array]:
        """Return the first child of each node, the second, and so on."""
        found = [nodes + 1][:arity]
        while len(found) < arity:
            found.append(self.links.ends[found[-1]])
        return found


def grouped(keys: Array) -> list[Array]:
    """Return the places of each distinct key, in the keys' order."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


@kernel
def _link(
    arities: Array, ends: Array, parents: Array, places: Array, heights: Array, depths: Array
) -> None:
    for node in range(len(arities) - 1, -1, -1):
        child, parents[node] = node + 1, -1
        for place in range(arities[node]):
            parents[child], places[child] = node, place
            heights[node] = max(heights[node], heights[child] + 1)
            child = ends[child]
        ends[node] = child
    for node in range(len(arities)):
        depths[node] = depths[parents[node]] + 1 if parents[node] >= 0 else 0
