"""The inside and outside passes over given trees. Nodes of one level and symbol go together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wfalearn.automata.trees.tensors import Tensor, as_dense, contract
from wfalearn.data.forest import Forest
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import check_memory


class Scaled(NamedTuple):
    """Each node's vector is `vectors[i] * exp(logs[i])`."""

    vectors: Array
    logs: Array

    @classmethod
    def blank(cls, n_nodes: int, n_states: int) -> "Scaled":
        check_memory(8.0 * n_nodes * n_states, 8e9, "A vector for each node", "give fewer trees")
        return cls(np.zeros((n_nodes, n_states)), np.zeros(n_nodes))

    def put(
        self, nodes: Array, vectors: Array, logs: Array | float, stand_in: Array | None
    ) -> None:
        sizes = np.abs(vectors).max(axis=1, initial=0)
        if stand_in is not None:
            vectors[sizes == 0] = stand_in
        sizes[sizes == 0] = 1
        self.vectors[nodes], self.logs[nodes] = vectors / sizes[:, None], logs + np.log(sizes)

    def plain(self) -> Array:
        return self.vectors * np.exp(self.logs)[:, None]


def inside(
    tensors: Sequence[Tensor], forest: Forest, n: int, stand_in: Array | None = None
) -> Scaled:
    """Return the vector of each node's subtree. A `stand_in` replaces any that is zero."""
    found = Scaled.blank(len(forest.symbols), n)
    leaves = np.flatnonzero(forest.arities == 0)
    symbols, leaf = np.unique(forest.symbols[leaves], return_inverse=True)
    table = np.array([as_dense(tensors[symbol], n) for symbol in symbols]).reshape(len(symbols), n)
    found.put(leaves, table[leaf], 0.0, stand_in)
    for symbol, nodes in forest.upward():
        children = forest.children(nodes, tensors[symbol].ndim - 1)
        vectors = contract(tensors[symbol], [found.vectors[c] for c in children], 0, len(nodes), n)
        found.put(nodes, vectors, sum(found.logs[c] for c in children), stand_in)
    return found


def outside(
    tensors: Sequence[Tensor],
    forest: Forest,
    root: Array,
    below: Scaled,
    unread: Array | None = None,
    stand_in: Array | None = None,
) -> Scaled:
    """Return the vector of each node's context. `unread` stands for the subtrees to its right."""
    found = Scaled.blank(len(forest.symbols), len(root))
    found.vectors[forest.roots] = root
    for symbol, nodes in forest.downward():
        children = forest.children(nodes, tensors[symbol].ndim - 1)
        for place, child in enumerate(children):
            others = children[:place] + children[place + 1 :]
            vectors = [found.vectors[nodes], *(below.vectors[other] for other in others)]
            if unread is not None:
                vectors[place + 1 :] = [np.tile(unread, (len(nodes), 1))] * (len(others) - place)
            logs = found.logs[nodes] + sum(below.logs[other] for other in others)
            found.put(
                child,
                contract(tensors[symbol], vectors, place + 1, len(nodes), len(root)),
                logs,
                stand_in,
            )
    return found
