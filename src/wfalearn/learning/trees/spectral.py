"""Spectral learning of a distribution over binary trees."""

from dataclasses import replace

import numpy as np

from wfalearn.automata.backoff import BackoffAutomaton
from wfalearn.automata.trees.reader import TreeReader, surroundings
from wfalearn.automata.trees.tensors import moment
from wfalearn.data.forest import Forest, grouped
from wfalearn.data.keys import keys_of
from wfalearn.data.sample import Sample
from wfalearn.data.substrings import SubstringTrie
from wfalearn.hankel.trees import Projections, project_nodes
from wfalearn.learning.mixing import constant_weights
from wfalearn.learning.ngram import kneser_ney
from wfalearn.runtime.arrays import Array, at, sum_rows_by
from wfalearn.runtime.errors import check_memory
from wfalearn.runtime.progress import track

RANKS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
DAMPING = 10.0
FEWEST_TREES, HELD_SHARE, MOST_HELD_NODES = 10, 0.15, 20_000
LEAST_SHARE, USUAL_SHARE = 1e-4, 0.5


def _fragments(forest: Forest) -> tuple[Array, Array]:
    """Return keys for the nearest parts of each node's context, and for the top of its subtree.

    With every size at once, these count as substrings do for sequences.
    """
    nodes = np.arange(len(forest.symbols))
    first = np.where(forest.arities > 0, nodes + 1, -1)
    second = np.where(forest.arities > 1, at(forest.ends, first), -1)
    parents, tops = forest.parents, [forest.symbols.astype(np.int64)]
    siblings = np.where(forest.places > 0, at(first, parents), at(second, parents))
    for _ in range(3):
        tops.append(keys_of(0, tops[0], at(tops[-1], first), at(tops[-1], second)))
    halves = [keys_of(0, tops[0], at(top, side)) for top in tops[:2] for side in (first, second)]
    step = keys_of(0, at(tops[0], parents), forest.places)
    wide = keys_of(0, step, at(tops[0], siblings))
    paths = [step, wide, keys_of(0, step, at(tops[1], siblings))]
    for near in (step, wide):
        path = near
        for _ in range(3):
            path = keys_of(0, near, at(path, parents))
            paths.append(path)
    contexts, subtrees = (
        np.column_stack([keys_of(i, keys) for i, keys in enumerate([0 * step, *side])])
        for side in (paths, tops + halves)
    )
    return contexts, subtrees


def _counts(forest: Forest, n_symbols: int) -> BackoffAutomaton:
    batch, copy = surroundings(forest, n_symbols).distinct()
    sample = Sample(batch, np.bincount(copy).astype(float), n_symbols, False, True)
    return kneser_ney(SubstringTrie(sample), 5).predictor


def _reader(forest: Forest, arities: Array, found: Projections) -> TreeReader:
    """A symbol's tensor is the sum, over its nodes, of context ⊗ child ⊗ child."""
    n, (contexts, _, subtrees) = len(found.singular_values), found
    # Leaves are most of a large alphabet, and need only a sum each.
    sums = sum_rows_by(forest.symbols, contexts, len(arities))
    tensors = [np.zeros((n,) * (k + 1)) if k else row for k, row in zip(arities, sums, strict=True)]
    inner = np.flatnonzero(forest.arities)
    for nodes in (inner[places] for places in grouped(forest.symbols[inner])):
        symbol = forest.symbols[nodes[0]]
        below = (subtrees[child] for child in forest.children(nodes, arities[symbol]))
        tensors[symbol] = moment([contexts[nodes], *below], np.ones(len(nodes)))
    root, counts = subtrees[forest.roots].mean(axis=0), _counts(forest, len(arities))
    return TreeReader(
        root, tensors, contexts.sum(axis=0), subtrees.mean(axis=0), counts, USUAL_SHARE
    )


def _leading(reader: TreeReader, rank: int) -> TreeReader:
    tensors = [np.ascontiguousarray(t[(slice(rank),) * t.ndim]) for t in reader.tensors]
    root, totals, average = (v[:rank].copy() for v in (reader.root, reader.totals, reader.average))
    return TreeReader(root, tensors, totals, average, reader.counts, reader.share)


def fit_trees(
    forest: Forest, arities: Array, rank: int | None, rng: np.random.Generator
) -> tuple[TreeReader, float | None]:
    """Choose the rank and the counts' share on held-out trees. Also return their loss a node."""

    def learn(part: Forest, rank: int) -> TreeReader:
        return _reader(part, arities, project_nodes(*_fragments(part), rank, DAMPING, rng))

    def needed(rank: int) -> float:
        return float(
            (16.0 * float(rank) ** (arities + 1)).sum() + 100.0 * rank * len(forest.symbols)
        )

    ranks = [rank] if rank else [r for r in RANKS if r == 1 or needed(r) < 1e9]
    check_memory(needed(ranks[-1]), 8e9, f"A tree automaton of {ranks[-1]} states", "use fewer")
    if forest.batch.size < FEWEST_TREES:
        return learn(forest, rank or 2), None
    order = rng.permutation(forest.batch.size)
    n_held = int(len(order) * min(HELD_SHARE, MOST_HELD_NODES / len(forest.symbols))) or 1
    held, whole = forest.take(order[:n_held]), learn(forest.take(order[n_held:]), ranks[-1])
    tried: list[tuple[float, int, float, float]] = []
    for each in track(ranks, "Comparing ranks", len(ranks)):
        chances = _leading(whole, each).chances(held)
        share = max(constant_weights(chances + 1e-300, np.ones(chances.shape[1]))[1], LEAST_SHARE)
        loss = float(-np.log([1 - share, share] @ chances).mean())
        tried.append((loss * (1 + 1e-4 * each), each, float(share), loss))
        if each >= len(whole.root) or (len(tried) > 4 and min(tried) not in tried[-3:]):
            break
    _, rank, share, loss = min(tried)
    return replace(learn(forest, rank), share=share), loss
