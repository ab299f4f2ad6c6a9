"""The inside and outside passes over given trees. Nodes of one level and symbol go together."""

from typing import Any, NamedTuple

import numpy as np

from wfalearn.automata.trees.tensors import Packed, contract
from wfalearn.data.batch import Batch
from wfalearn.data.forest import Forest
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.threads import parallel_do

NODES_AT_ONCE, LARGEST_GROUP, CELLS_AT_ONCE = 10_000, 128, 1 << 20


class Scaled(NamedTuple):
    """Each node's vector is `vectors[i] * exp(logs[i])`."""

    vectors: Array
    logs: Array

    @classmethod
    def blank(cls, n_nodes: int, n_states: int) -> Scaled:
        check_memory(8.0 * n_nodes * n_states, "A vector for each node", "give fewer trees")
        return cls(np.zeros((n_nodes, n_states)), np.zeros(n_nodes))

    def plain(self) -> Array:
        return self.vectors * np.exp(self.logs)[:, None]


def inside(tensors: Packed, forest: Forest, n: int, stand_in: Array | None = None) -> Scaled:
    """Return the vector of each node's subtree. A `stand_in` replaces any that is zero."""
    found = Scaled.blank(len(forest.symbols), n)
    _run(_inside, tensors, forest, forest.links.heights, found, stand_in)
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
    levels = np.where(forest.arities > 0, forest.links.depths, -1)
    unread = root[:0].copy() if unread is None else unread
    _run(_outside, tensors, forest, levels, found, stand_in, (below, unread))
    return found


def _run(
    walk: Any, tensors: Packed, forest: Forest, levels: Array, found: Scaled, *inputs: Any
) -> None:
    """Walk the nodes in order of level. Those of a negative level are left out."""
    stand_in, *others = inputs
    n, links = found.vectors.shape[1], (forest.symbols, forest.arities, forest.links.ends)
    n_rows = np.diff(tensors.offsets)[tensors.starts < 0].max(initial=0) // max(n, 1) + 1
    group = int(np.clip(CELLS_AT_ONCE // n_rows, 1, LARGEST_GROUP))
    fallback, keys = np.zeros(n) if stand_in is None else stand_in, levels << 32 | forest.symbols

    def walk_trees(trees: slice) -> None:
        start, stop = forest.batch.offsets[[trees.start, trees.stop]]
        order = start + np.argsort(keys[start:stop], kind="stable")
        order = order[keys[order] >= 0]
        firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        groups = Batch(order, np.append(firsts, len(order))).cut(group)[0]
        vectors = np.empty((forest.arities[start:stop].max() + 1, group, n))
        work = *links, *groups, vectors, np.empty(group * n_rows)
        walk(tensors, work, found, fallback, *others)

    if n:
        parallel_do(walk_trees, forest.batch.runs(NODES_AT_ONCE, NODES_AT_ONCE))


@kernel
def _put(found: Scaled, node: int, vector: Array, log: float, stand_in: Array) -> None:
    size = 0.0
    for value in vector:
        size = max(size, abs(value))
    for q in range(len(vector)):
        found.vectors[node, q] = vector[q] / size if size else stand_in[q]
    found.logs[node] = log + np.log(size) if size else log


@kernel
def _inside(tensors: Packed, work: tuple, found: Scaled, stand_in: Array) -> None:
    """`work` is the forest's links, its nodes in groups of one level and symbol, and buffers."""
    symbols, arities, ends, order, bounds, vectors, spare = work
    for group in range(len(bounds) - 1):
        nodes = order[bounds[group] : bounds[group + 1]]
        symbol, arity = symbols[nodes[0]], arities[nodes[0]]
        for i, node in enumerate(nodes):
            child = node + 1
            for place in range(1, arity + 1):
                for q in range(len(stand_in)):
                    vectors[place, i, q] = found.vectors[child, q]
                found.logs[node] += found.logs[child]
                child = ends[child]
        parent = 0 * group  # a constant would compile a callee of its own
        contract(tensors, symbol, arity, vectors, len(nodes), parent, spare)
        for i, node in enumerate(nodes):
            _put(found, node, vectors[0, i], found.logs[node], stand_in)


@kernel
def _outside(tensors: Packed, work: tuple, found: Scaled, stand_in: Array, siblings: tuple) -> None:
    symbols, arities, ends, order, bounds, vectors, spare = work
    below, unread = siblings
    children, logs = np.empty(vectors.shape[1], np.int64), np.empty(vectors.shape[1])
    for group in range(len(bounds) - 1):
        nodes = order[bounds[group] : bounds[group + 1]]
        symbol, arity = symbols[nodes[0]], arities[nodes[0]]
        for i, node in enumerate(nodes):
            child = children[i] = node + 1
            logs[i] = found.logs[node]
            for q in range(len(stand_in)):
                vectors[0, i, q] = found.vectors[node, q]
            for place in range(1, arity + 1):
                for q in range(len(stand_in)):
                    vectors[place, i, q] = unread[q] if len(unread) else below.vectors[child, q]
                logs[i] += below.logs[child]
                child = ends[child]
        for place in range(1, arity + 1):
            contract(tensors, symbol, arity, vectors, len(nodes), place, spare)
            for i, child in enumerate(children[: len(nodes)]):
                _put(found, child, vectors[place, i], logs[i] - below.logs[child], stand_in)
                for q in range(len(stand_in)):
                    vectors[place, i, q] = below.vectors[child, q]
                children[i] = ends[child]
