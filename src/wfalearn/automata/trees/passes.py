"""The inside and outside passes over given trees."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wfalearn.automata.trees.tensors import Packed, contract
from wfalearn.data.forest import Forest
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.errors import check_memory
from wfalearn.runtime.threads import parallel_do

NODES_AT_ONCE = 2000


class Scaled(NamedTuple):
    """Each node's vector is `vectors[i] * exp(logs[i])`."""

    vectors: Array
    logs: Array

    @classmethod
    def blank(cls, n_nodes: int, n_states: int) -> "Scaled":
        check_memory(8.0 * n_nodes * n_states, 8e9, "A vector for each node", "give fewer trees")
        return cls(np.zeros((n_nodes, n_states)), np.zeros(n_nodes))

    def plain(self) -> Array:
        return self.vectors * np.exp(self.logs)[:, None]


def inside(tensors: Packed, forest: Forest, n: int, stand_in: Array | None = None) -> Scaled:
    """Return the vector of each node's subtree. A `stand_in` replaces any that is zero."""
    found = Scaled.blank(len(forest.symbols), n)
    _run(_inside, tensors, forest, found, stand_in)
    return found


def outside(
    tensors: Packed,
    forest: Forest,
    root: Array,
    below: Scaled,
    unread: Array | None = None,
    stand_in: Array | None = None,
) -> Scaled:
    """Return the vector of each node's context. `unread` stands for the subtrees to its right."""
    found = Scaled.blank(len(forest.symbols), len(root))
    found.vectors[forest.roots] = root
    _run(
        _outside,
        tensors,
        forest,
        found,
        stand_in,
        below,
        root[:0].copy() if unread is None else unread,
    )
    return found


def _run(
    walk: Callable[..., None],
    tensors: Packed,
    forest: Forest,
    found: Scaled,
    stand_in: Array | None,
    *others: Any,
) -> None:
    n, nodes = found.vectors.shape[1], (forest.symbols, forest.arities, forest.ends)
    spare_size = np.diff(tensors.offsets).max(initial=0) // max(n, 1) + 1
    fallback = np.zeros(n) if stand_in is None else stand_in

    def walk_trees(trees: slice) -> None:
        start, stop = forest.batch.offsets[[trees.start, trees.stop]]
        scratch = np.empty((forest.arities[start:stop].max() + 1, n)), np.empty(spare_size)
        walk(tensors, *nodes, start, stop, *scratch, found, fallback, *others)

    if n:
        parallel_do(walk_trees, forest.batch.runs(NODES_AT_ONCE, NODES_AT_ONCE))


@kernel
def _put(found: Scaled, node: int, vectors: Array, row: int, log: float, stand_in: Array) -> None:
    size = 0.0
    for q in range(len(stand_in)):
        size = max(size, abs(vectors[row, q]))
    for q in range(len(stand_in)):
        found.vectors[node, q] = vectors[row, q] / size if size else stand_in[q]
    found.logs[node] = log + np.log(size) if size else log


@kernel
def _inside(
    tensors: Packed,
    symbols: Array,
    arities: Array,
    ends: Array,
    start: int,
    stop: int,
    vectors: Array,
    spare: Array,
    found: Scaled,
    stand_in: Array,
) -> None:
    for node in range(stop - 1, start - 1, -1):
        child, log, parent = node + 1, 0.0, 0 * node  # a constant would compile its own callees
        for place in range(arities[node]):
            for q in range(len(stand_in)):
                vectors[place + 1, q] = found.vectors[child, q]
            child, log = ends[child], log + found.logs[child]
        contract(tensors, symbols[node], arities[node], vectors, parent, spare)
        _put(found, node, vectors, parent, log, stand_in)


@kernel
def _outside(
    tensors: Packed,
    symbols: Array,
    arities: Array,
    ends: Array,
    start: int,
    stop: int,
    vectors: Array,
    spare: Array,
    found: Scaled,
    stand_in: Array,
    below: Scaled,
    unread: Array,
) -> None:
    for node in range(start, stop):
        child, log = node + 1, found.logs[node]
        for q in range(len(stand_in)):
            vectors[0, q] = found.vectors[node, q]
        for place in range(arities[node]):
            for q in range(len(stand_in)):
                vectors[place + 1, q] = unread[q] if len(unread) else below.vectors[child, q]
            child, log = ends[child], log + below.logs[child]
        child = node + 1
        for place in range(1, arities[node] + 1):
            contract(tensors, symbols[node], arities[node], vectors, place, spare)
            _put(found, child, vectors, place, log - below.logs[child], stand_in)
            for q in range(len(stand_in)):
                vectors[place, q] = below.vectors[child, q]
            child = ends[child]
