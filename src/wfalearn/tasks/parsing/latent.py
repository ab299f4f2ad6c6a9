"""A PCFG whose symbols have hidden states, and its inside-outside pass over a graph of items.

The graph is a pruned chart in parsing, and the given trees in training.
"""

from typing import NamedTuple

import numpy as np

from wfalearn.automata.operators import FEWEST_BLAS_ROWS
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.tags import stored

RUNS_AT_ONCE = 64


@stored("LatentRules")
class LatentRules(NamedTuple):
    """Rule r has the rows `offsets[r]:offsets[r + 1]` of `rows`: [parent state, left state].

    A row is over the right child's states. Vectors are padded with zeros to that width.

    Attributes:
        heights: The number of states of each rule's left child.
        roots: The weight of each symbol's states at the top of a tree.
    """

    offsets: Array
    heights: Array
    rows: Array
    roots: Array


class Edges(NamedTuple):
    """Rows `(head, rule, left, right)`, ordered so that a rule's weights serve many at once.

    Attributes:
        runs: Cuts the rows where the head or rule changes. A run differs only in its splits.
        blocks: Cuts the runs into those of one rule and level. Higher levels come first.
    """

    rows: Array
    runs: Array
    blocks: Array

    @classmethod
    def of(cls, rows: Array, levels: Array) -> Edges:
        """`levels` has one for each item. In a pass, a head's must be above its children's."""
        keys = rows[:, 1] - (levels[rows[:, 0]].astype(np.int64) << 32)
        order = np.argsort(keys, kind="stable")
        rows, is_new = rows[order], np.diff(keys[order], prepend=-1) != 0
        runs = np.flatnonzero(is_new | (np.diff(rows[:, 0], prepend=-1) != 0))
        blocks = np.flatnonzero(is_new[runs] | (np.arange(len(runs)) % RUNS_AT_ONCE == 0))
        return cls(rows, np.append(runs, len(rows)), np.append(blocks, len(runs)))


@kernel
def _block(rules: LatentRules, edges: Edges, block: int, weights: Array) -> tuple[Array, Array]:
    """Return the bounds of a block's runs, and its rule's `[parent state, pair of states]`."""
    runs = edges.runs[edges.blocks[block] : edges.blocks[block + 1] + 1]
    rule = edges.rows[runs[0], 1]
    own = weights[rules.offsets[rule] : rules.offsets[rule + 1]]
    return runs, own.reshape(-1, rules.heights[rule] * weights.shape[1])


@kernel
def _pairs(rows: Array, runs: Array, inside: Array, n_pairs: int, scratch: Array) -> Array:
    """Return, for each run, the sum of the outer products of its children's vectors."""
    width, pairs = inside.shape[1], scratch[: (len(runs) - 1) * n_pairs]
    for cell in range(len(pairs)):
        pairs[cell] = 0
    for run in range(len(runs) - 1):
        for edge in range(runs[run], runs[run + 1]):
            left, right = np.uint32(rows[edge, 2]), np.uint32(rows[edge, 3])
            for b in range(n_pairs // width):
                weight, base = inside[left, b], np.uint64(run * n_pairs + b * width)
                for c in range(np.uint64(width)):
                    pairs[base + c] += weight * inside[right, c]
    return pairs.reshape(-1, n_pairs)


@kernel
def _heads(rows: Array, runs: Array, outside: Array, depth: int, scratch: Array) -> Array:
    """Return the outside vector of each run's head."""
    heads = scratch[: (len(runs) - 1) * depth].reshape(-1, depth)
    for run in range(len(heads)):
        for a in range(depth):
            heads[run, a] = outside[rows[runs[run], 0], a]
    return heads


@kernel
def _product(rows: Array, matrix: Array, scratch: Array) -> Array:
    out = scratch[: len(rows) * matrix.shape[1]].reshape(len(rows), -1)
    if len(rows) >= FEWEST_BLAS_ROWS:
        return np.dot(rows, matrix, out)
    for i in range(len(rows)):  # a product of matrices would first copy the rule's
        np.dot(rows[i], matrix, out[i])
    return out


@kernel
def inside_pass(rules: LatentRules, edges: Edges, inside: Array) -> None:
    """Add Σ T[a, b, c] inside[left, b] inside[right, c] to each head. Costs O(states³) a run."""
    scratch = np.empty((2, RUNS_AT_ONCE * inside.shape[1] ** 2))
    for block in range(len(edges.blocks) - 2, -1, -1):
        runs, weights = _block(rules, edges, block, rules.rows)
        pairs = _pairs(edges.rows, runs, inside, weights.shape[1], scratch[0])
        sums = _product(pairs, weights.T, scratch[1])
        for run in range(len(sums)):
            for a in range(len(weights)):
                inside[edges.rows[runs[run], 0], a] += sums[run, a]


@kernel
def outside_pass(rules: LatentRules, edges: Edges, inside: Array, outside: Array) -> None:
    """Add to each child's outside vector."""
    width = inside.shape[1]
    scratch = np.empty((2, RUNS_AT_ONCE * width**2))
    for block in range(len(edges.blocks) - 1):
        runs, weights = _block(rules, edges, block, rules.rows)
        heads = _heads(edges.rows, runs, outside, len(weights), scratch[0])
        pairs = _product(heads, weights, scratch[1])
        for run in range(len(pairs)):
            for edge in range(runs[run], runs[run + 1]):
                left, right = np.uint32(edges.rows[edge, 2]), np.uint32(edges.rows[edge, 3])
                for b in range(pairs.shape[1] // width):
                    total, weight, base = 0.0, inside[left, b], np.uint64(b * width)
                    for c in range(np.uint64(width)):
                        total += pairs[run, base + c] * inside[right, c]
                        outside[right, c] += weight * pairs[run, base + c]
                    outside[left, b] += total


@kernel
def rule_gradients(rules: LatentRules, edges: Edges, inside: Array, outside: Array) -> Array:
    """Return the derivative of the total weight by each of `rules.rows`."""
    totals, width = np.zeros(rules.rows.shape), inside.shape[1]
    scratch = np.empty((3, max(RUNS_AT_ONCE, width) * width**2))
    for block in range(len(edges.blocks) - 1):
        runs, total = _block(rules, edges, block, totals)
        heads = _heads(edges.rows, runs, outside, len(total), scratch[0])
        pairs = _pairs(edges.rows, runs, inside, total.shape[1], scratch[1])
        part = np.dot(heads.T, pairs, scratch[2, : total.size].reshape(total.shape))
        for a in range(len(total)):
            for cell in range(total.shape[1]):
                total[a, cell] += part[a, cell]
    return totals
