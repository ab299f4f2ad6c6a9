"""The Hankel matrix of contexts by subtrees (Bailly, Habrard and Denis 2010)."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from wfalearn.data.forest import as_trees
from wfalearn.data.keys import KeyIndex
from wfalearn.data.tree import Tree
from wfalearn.hankel.blocks import Block
from wfalearn.hankel.factorisation import factorise
from wfalearn.runtime.arrays import Array, check_array, offsets_of
from wfalearn.runtime.errors import require

HOLE = "*"


class Projections(NamedTuple):
    """A vector for each node's context and for its subtree, with `contexts.T @ subtrees = I`."""

    contexts: Array
    singular_values: Array
    subtrees: Array


def project_nodes(
    contexts: Array, subtrees: Array, rank: int, damping: float, rng: np.random.Generator
) -> Projections:
    """Factorise the block counted over some nodes, from a row of feature keys for each side."""
    cells = sparse.eye_array(len(contexts), format="csr")
    block = Block(_features(contexts), _features(subtrees), cells)
    return Projections(*factorise(block, rank, damping, rng))


def _features(keys: Array) -> sparse.csr_array:
    """A feature seen once says nothing, unless there is little else."""
    _, numbers = KeyIndex.of(keys)
    least_count = 2 if len(keys) > 50 else 1
    is_kept = np.bincount(numbers.ravel()) >= least_count
    present = is_kept[numbers]
    columns = (np.cumsum(is_kept, dtype=np.int32) - 1)[numbers[present]]
    cells = np.ones(len(columns)), columns, offsets_of(present.sum(axis=1)).astype(np.int32)
    return sparse.csr_array(cells, (len(keys), int(is_kept.sum())))


def _filled(context: Tree, subtree: Tree, hole: Any) -> Tree:
    nodes = list(context.nodes())
    require(nodes.count((hole, 0)) == 1, f"The context {context} needs one leaf {hole!r}.")
    place = nodes.index((hole, 0))
    return Tree.flat([*nodes[:place], *subtree.nodes(), *nodes[place + 1 :]])


def tree_hankel(
    f: Callable[..., Any], contexts: Iterable[Any], subtrees: Iterable[Any], hole: Any = HOLE
) -> Array:
    """Compute a block of the Hankel matrix of a function of trees.

    Args:
        f: Takes a list of trees and returns their values, as `WTA.weights` does.
        contexts: Trees that each have one leaf `hole`.
        subtrees: Trees to put in its place.
        hole: The label of that leaf.

    Returns:
        The value of each subtree in each context, of shape `(contexts, subtrees)`.

    Examples:
        >>> def n_nodes(trees):
        ...     return [len(tree.labels) for tree in trees]
        >>> wl.tree_hankel(n_nodes, ["*", ("g", "*")], ["a", ("g", "a")]).tolist()
        [[1.0, 2.0], [2.0, 3.0]]
    """
    contexts, subtrees = as_trees(contexts), as_trees(subtrees)
    trees = [_filled(context, subtree, hole) for context in contexts for subtree in subtrees]
    values = np.asarray(f(trees), float)
    check_array("The function's values", values, np.float64, len(trees))
    return values.reshape(len(contexts), len(subtrees))
