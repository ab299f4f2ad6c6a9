"""The Hankel matrix of contexts by subtrees (Bailly, Habrard and Denis 2010)."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from wfalearn.automata.trees.tensors import transformed
from wfalearn.automata.trees.wta import WTA
from wfalearn.data.forest import as_trees
from wfalearn.data.keys import KeyIndex
from wfalearn.data.tree import Tree
from wfalearn.hankel.blocks import Block
from wfalearn.hankel.exact import evening_scales
from wfalearn.hankel.factorisation import factorise, truncated_svd
from wfalearn.runtime.arrays import Array, check_array, offsets_of
from wfalearn.runtime.errors import LimitError, count_or_auto, require

HOLE = "*"
N_FRESH, N_SPARE = 60, 2
MOST_ROUNDS, MOST_STATES = 30, 100
MOST_EXAMPLES = 100
MOST_QUERIES = 2_000_000
Function = Callable[[list[Tree]], Any]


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
    return Projections(
        *factorise(Block(_features(contexts), _features(subtrees), cells), rank, damping, rng)
    )


def _features(keys: Array) -> sparse.csr_array:
    """A feature seen once says nothing, unless there is little else."""
    _, numbers = KeyIndex.of(keys)
    is_kept = np.bincount(numbers.ravel()) > (len(keys) > 50)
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
    f: Function, contexts: Iterable[Any], subtrees: Iterable[Any], hole: Any = HOLE
) -> Array:
    """Return f of each subtree in each context. Like `WTA.weights`, f takes a list of trees."""
    contexts, subtrees = as_trees(contexts), as_trees(subtrees)
    trees = [_filled(context, subtree, hole) for context in contexts for subtree in subtrees]
    values = np.asarray(f(trees), float)
    check_array("The function's values", values, np.float64, len(trees))
    return values.reshape(len(contexts), len(subtrees))


def _above(
    alphabet: list[tuple[Any, int]], cores: list[Tree], fillers: list[Tree], most: int, rng: Any
) -> list[Tree]:
    """Return the trees of a symbol above a core and fillers; at random, if there are many."""
    trees = []
    for label, arity in alphabet:
        for place in range(arity):
            pools = [cores if i == place else fillers for i in range(arity)]
            share = -(-most // sum(arity for _, arity in alphabet))
            choices: Any = product(*pools)
            if math.prod(map(len, pools)) > share:
                choices = ([pool[rng.integers(len(pool))] for pool in pools] for _ in range(share))
            trees += [Tree(label, children) for children in choices]
    return trees


def _smallest(examples: Iterable[Any]) -> list[Tree]:
    return sorted(dict.fromkeys(as_trees(examples)), key=lambda tree: len(tree.labels))[
        :MOST_EXAMPLES
    ]


def _cuts(tree: Tree, hole: Any) -> Iterator[tuple[Tree, Tree]]:
    """Yield each node's context and subtree."""
    nodes = list(tree.nodes())
    for start, stop in enumerate(tree.ends()):
        yield Tree.flat([*nodes[:start], (hole, 0), *nodes[stop:]]), Tree.flat(nodes[start:stop])


def learn_tree_function(
    f: Function,
    alphabet: Iterable[tuple[Any, int]],
    n_states: int | str = "auto",
    examples: Iterable[Any] = (),
) -> WTA:
    """Return the automaton of a function on trees over some symbols `(label, arity)`.

    The block grows from the contexts and subtrees that span it, until its rank has stood still
    twice. The result is exact if that is f's rank. A function that is zero on most trees, as a
    grammar is, needs `examples` on which it is not.
    """
    symbols, most, hole = list(alphabet), count_or_auto("n_states", n_states), object()
    rng, leaves = np.random.default_rng(0), [Tree(a) for a, arity in symbols if not arity]
    require(leaves, "The alphabet has no leaf, which is a symbol (label, 0).")
    contexts, subtrees = [Tree(hole)], leaves
    ranks: list[int] = []
    above, below = np.zeros((2, 0), int)
    cuts = list(dict.fromkeys(cut for tree in _smallest(examples) for cut in _cuts(tree, hole)))
    while len(ranks) < MOST_ROUNDS and (len(ranks) < 4 or len(set(ranks[-3:])) > 1):
        # Some that add nothing yet are kept too, since what is built on them may.
        tops, fillers = (
            list(
                dict.fromkeys(
                    [
                        *first,
                        *(pool[i] for i in [*spanning, *rng.integers(len(pool), size=N_SPARE)]),
                    ]
                )
            )
            for first, pool, spanning in (
                ([Tree(hole)], contexts, above),
                (leaves, subtrees, below),
            )
        )
        size = N_FRESH + 4 * len(above)
        steps = _above(symbols, [Tree(hole)], fillers, size, rng)
        pairs = rng.permutation(len(tops) * len(steps))[:size]
        deeper = (_filled(tops[i // len(steps)], steps[i % len(steps)], hole) for i in pairs)
        contexts = list(dict.fromkeys([*tops, *steps, *deeper]))
        subtrees = list(dict.fromkeys([*fillers, *_above(symbols, fillers, fillers, size, rng)]))
        for context, subtree in (cuts[i] for i in rng.permutation(len(cuts))[:N_FRESH]):
            contexts.append(context)
            subtrees.append(subtree)
        values = tree_hankel(f, contexts, subtrees, hole)
        rows, columns = evening_scales(values, np.empty((0, *values.shape)))
        evened = sparse.csr_array(values * rows[:, None] * columns)
        left, singular, right = truncated_svd(
            [evened], min(*values.shape, most or MOST_STATES), rng
        )
        ranks.append(len(singular))
        above, below = (
            linalg.qr(side.T, pivoting=True)[2][: len(singular)] for side in (left, right)
        )
    rank = ranks[-1]
    if sum(rank ** (arity + 1) for _, arity in symbols) > MOST_QUERIES:
        raise LimitError(f"{rank} states would need over {MOST_QUERIES:,} queries; give n_states.")
    require(
        rank, "The function is zero on every tree that was tried; give examples where it is not."
    )
    # The tensors are asked for only at as many contexts and subtrees as there are states.
    inverse = np.linalg.inv(values[np.ix_(above, below)] * rows[above, None] * columns[below])
    into, chosen = (inverse * rows[above]).T, [subtrees[i] for i in below]
    tensors = []
    for label, arity in symbols:
        trees = [Tree(label, children) for children in product(chosen, repeat=arity)]
        block = tree_hankel(f, [contexts[i] for i in above], trees, hole).reshape(
            (rank,) * (arity + 1)
        )
        tensors.append((label, transformed(block, [into, *[np.diag(columns[below])] * arity])))
    return WTA(values[0, below] * columns[below], tensors)
