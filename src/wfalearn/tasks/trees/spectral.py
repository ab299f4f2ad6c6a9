"""Spectral learning of a distribution over binary trees."""

import numpy as np

from wfalearn.automata.trees.tensors import as_dense, moment
from wfalearn.data.forest import Forest, grouped
from wfalearn.data.keys import feature_columns, keys_of
from wfalearn.hankel.trees import project_nodes
from wfalearn.predictors.backoff import BackoffAutomaton
from wfalearn.runtime.arrays import Array, at, sum_rows_by
from wfalearn.tasks.trees.predictor import TreePredictor
from wfalearn.tasks.trees.settings import SETTINGS


def _fragments(forest: Forest) -> tuple[Array, Array]:
    """Return keys for the nearest parts of each node's context, and for the top of its subtree.

    With every size at once, these count as substrings do for sequences.
    """
    nodes = np.arange(len(forest.symbols))
    first = np.where(forest.arities > 0, nodes + 1, -1)
    second = np.where(forest.arities > 1, at(forest.links.ends, first), -1)
    parents, tops = forest.links.parents, [forest.symbols.astype(np.int64)]
    siblings = np.where(forest.links.places > 0, at(first, parents), at(second, parents))
    for _ in range(SETTINGS.fragment_depth):
        tops.append(keys_of(0, tops[0], at(tops[-1], first), at(tops[-1], second)))
    halves = [keys_of(0, tops[0], at(top, side)) for top in tops[:2] for side in (first, second)]
    step = keys_of(0, at(tops[0], parents), forest.links.places)
    wide = keys_of(0, step, at(tops[0], siblings))
    paths = [step, wide, keys_of(0, step, at(tops[1], siblings))]
    for near in (step, wide):
        path = near
        for _ in range(SETTINGS.fragment_depth):
            path = keys_of(0, near, at(path, parents))
            paths.append(path)
    return feature_columns([[x] for x in paths]), feature_columns([[x] for x in tops + halves])


def fit_spectral(
    forest: Forest, arities: Array, rank: int, ngrams: BackoffAutomaton, rng: np.random.Generator
) -> TreePredictor:
    """A symbol's tensor is the sum, over its nodes, of context ⊗ child ⊗ child."""
    contexts, values, subtrees = project_nodes(*_fragments(forest), rank, SETTINGS.damping, rng)
    n = len(values)
    # Leaves are most of a large alphabet, and need only a sum each.
    sums = sum_rows_by(forest.symbols, contexts, len(arities))
    tensors = [np.zeros((n,) * (k + 1)) if k else row for k, row in zip(arities, sums, strict=True)]
    inner = np.flatnonzero(forest.arities)
    for nodes in (inner[places] for places in grouped(forest.symbols[inner])):
        symbol = forest.symbols[nodes[0]]
        below = (subtrees[child] for child in forest.children(nodes, arities[symbol]))
        tensors[symbol] = moment([contexts[nodes], *below], np.ones(len(nodes)))
    root = subtrees[forest.roots].mean(axis=0)
    return TreePredictor(root, tensors, contexts.sum(axis=0), subtrees.mean(axis=0), ngrams)


def leading_states(whole: TreePredictor, rank: int) -> TreePredictor:
    """Return the spectral automaton of a lower rank, which is the first states of a higher one."""
    dense = (as_dense(tensor, len(whole.root)) for tensor in whole.tensors)
    tensors = [np.ascontiguousarray(tensor[(slice(rank),) * tensor.ndim]) for tensor in dense]
    root, totals, average = (v[:rank].copy() for v in (whole.root, whole.totals, whole.average))
    return TreePredictor(root, tensors, totals, average, whole.ngrams)


def spectral_bytes(forest: Forest, arities: Array, rank: int) -> float:
    """Return about how much memory `fit_spectral` takes at its peak."""
    return float((16.0 * float(rank) ** (arities + 1)).sum() + 100.0 * rank * len(forest.symbols))
