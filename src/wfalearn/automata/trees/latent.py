"""A PCFG whose symbols have hidden states, and its inside-outside pass over a graph of items.

The graph is a pruned chart in parsing, and the given trees in training.
"""

from typing import NamedTuple

import numpy as np

from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel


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


@kernel
def _run_end(edges: Array, edge: int, direction: int) -> int:
    """Return where the edges with this one's head and rule end."""
    end = edge + direction
    while (
        0 <= end < len(edges)
        and edges[end, 0] == edges[edge, 0]
        and edges[end, 1] == edges[edge, 1]
    ):
        end += direction
    return end


@kernel
def _sum_pairs(
    edges: Array, start: int, stop: int, height: int, inside: Array, pairs: Array
) -> None:
    for b in range(height):
        for c in range(inside.shape[1]):
            pairs[b, c] = 0
    for edge in range(start, stop):
        left, right = np.uint32(edges[edge, 2]), np.uint32(edges[edge, 3])
        for b in range(height):
            weight = inside[left, b]
            for c in range(inside.shape[1]):
                pairs[b, c] += weight * inside[right, c]


@kernel
def pass_up(rules: LatentRules, edges: Array, inside: Array) -> None:
    """Add to each head's inside vector. Edges that differ only in their split share one product."""
    width = inside.shape[1]
    pairs, rows = np.empty((width, width)), rules.rows.ravel()
    flat, last = pairs.ravel(), len(edges) - 1
    while last >= 0:
        first, head, rule = _run_end(edges, last, -1) + 1, edges[last, 0], edges[last, 1]
        height = rules.heights[rule]
        _sum_pairs(edges, first, last + 1, height, inside, pairs)
        for a, row in enumerate(range(rules.offsets[rule], rules.offsets[rule + 1], height)):
            total, base = 0.0, np.uint64(row * width)
            for cell in range(np.uint64(height * width)):
                total += rows[base + cell] * flat[cell]
            inside[head, a] += total
        last = first - 1


@kernel
def pass_down(
    rules: LatentRules, edges: Array, inside: Array, outside: Array, slopes: Array
) -> None:
    """Add to each child's outside vector and, unless they are empty, to the rows' slopes."""
    width = inside.shape[1]
    pairs, rows, by_row = np.empty((width, width)), rules.rows.ravel(), slopes.ravel()
    flat, first = pairs.ravel(), 0
    while first < len(edges):
        stop, head, rule = _run_end(edges, first, 1), edges[first, 0], edges[first, 1]
        height = rules.heights[rule]
        starts, n_cells = (
            range(rules.offsets[rule], rules.offsets[rule + 1], height),
            height * width,
        )
        if len(slopes):
            _sum_pairs(edges, first, stop, height, inside, pairs)
            for a, row in enumerate(starts):
                weight, base = outside[head, a], np.uint64(row * width)
                for cell in range(np.uint64(n_cells)):
                    by_row[base + cell] += weight * flat[cell]
        for cell in range(np.uint64(n_cells)):
            flat[cell] = 0
        for a, row in enumerate(starts):
            weight, base = outside[head, a], np.uint64(row * width)
            for cell in range(np.uint64(n_cells)):
                flat[cell] += weight * rows[base + cell]
        for edge in range(first, stop):
            left, right = np.uint32(edges[edge, 2]), np.uint32(edges[edge, 3])
            for b in range(height):
                total, weight = 0.0, inside[left, b]
                for c in range(width):
                    total += pairs[b, c] * inside[right, c]
                    outside[right, c] += weight * pairs[b, c]
                outside[left, b] += total
        first = stop
