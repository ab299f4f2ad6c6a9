"""The chart of a plain PCFG, which prunes; and the choice of brackets from marginals."""

from typing import NamedTuple

import numpy as np

from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.tags import stored

MOST_EDGES = 400_000


@stored("PlainRules", probabilities="chances")
class PlainRules(NamedTuple):
    """Rules `parents -> lefts rights` in order of parent."""

    parents: Array
    lefts: Array
    rights: Array
    probabilities: Array
    roots: Array


@kernel
def fill_chart(
    rules: PlainRules, by_left: Array, bounds: Array, leaves: Array, starting: Array, ending: Array
) -> None:
    """Set `starting[i, a, j]` and `ending[j, a, i]` to the inside weight of a over the words i..j.

    The two layouts make the sum over split points a dot product. `by_left` lists the rules by left
    child, and `bounds` cuts it. Costs O(rules · words³) at most: `firsts` and `lasts` keep the
    nearest and the farthest other end of each symbol, from each start (0) and each stop (1).
    """
    size, n_symbols = leaves.shape
    firsts = np.full((2, size + 1, n_symbols), size + 1)
    lasts = np.full((2, size + 1, n_symbols), -1)
    cell = np.empty(n_symbols)
    for length in range(1, size + 1):
        for i in range(size - length + 1):
            j = i + length
            for a in range(n_symbols):
                cell[a] = leaves[i, a] if length == 1 else 0.0
            for left in range(n_symbols):
                if lasts[0, i, left] < 0:  # nothing shorter starts here, as for a single word
                    continue
                right, total = -1, 0.0
                for place in range(bounds[left], bounds[left + 1]):
                    rule = np.uint32(by_left[np.uint32(place)])
                    if rules.rights[rule] != right:
                        right, total = rules.rights[rule], 0.0
                        c = np.uint32(right)
                        low = max(firsts[0, i, left], firsts[1, j, c])
                        for k in range(low, min(lasts[0, i, left], lasts[1, j, c]) + 1):
                            total += starting[i, left, np.uint32(k)] * ending[j, c, np.uint32(k)]
                    cell[np.uint32(rules.parents[rule])] += total * rules.probabilities[rule]
            for a in range(n_symbols):
                if cell[a] > 0:
                    starting[i, a, j] = ending[j, a, i] = cell[a]
                    firsts[0, i, a], lasts[0, i, a] = min(firsts[0, i, a], j), j
                    firsts[1, j, a], lasts[1, j, a] = i, max(lasts[1, j, a], i)


@kernel
def prune_chart(
    rules: PlainRules, bounds: Array, chart: Array, least: float, items: Array, edges: Array
) -> tuple[int, int]:
    """Pass shares of the posterior down, and keep the edges with at least `least`.

    `bounds` cuts the rules by parent. The rows of `items` become `(start, stop, symbol)`, and those
    of `edges` `(head, rule, left, right)`, parents first. Return how many of each there are, or
    zeros if the sentence has no tree or the edges do not fit.
    """
    starting, ending = chart[0], chart[1]
    size, n_symbols = len(starting) - 1, starting.shape[1]
    numbers, shares = np.zeros((size + 1, size + 1, n_symbols), np.int32), np.zeros(len(items))
    total, n_items, n_edges = 0.0, 0, 0
    for a in range(n_symbols):
        total += rules.roots[a] * starting[0, a, size]
    if not 0 < total < np.inf:
        return 0, 0
    for a in range(n_symbols):
        if rules.roots[a] * starting[0, a, size] > least * total:
            items[n_items, 0], items[n_items, 1], items[n_items, 2] = 0, size, a
            shares[n_items] = rules.roots[a] * starting[0, a, size] / total
            numbers[0, size, a] = n_items = n_items + 1
    for length in range(size, 1, -1):
        for i in range(size - length + 1):
            j = i + length
            for a in range(n_symbols):
                head = numbers[i, j, a] - 1
                for rule in range(bounds[a], bounds[a + 1] if head >= 0 else 0):
                    b, c = np.uint32(rules.lefts[rule]), np.uint32(rules.rights[rule])
                    scale = shares[head] * rules.probabilities[rule] / starting[i, a, j]
                    for k in range(i + 1, j):
                        share = starting[i, b, np.uint32(k)] * scale * ending[j, c, np.uint32(k)]
                        if share < least:
                            continue
                        if n_edges == len(edges) or n_items + 2 > len(items):
                            return 0, 0
                        edges[n_edges, 0], edges[n_edges, 1] = head, rule
                        for side, (start, stop, symbol) in enumerate(((i, k, b), (k, j, c))):
                            if not numbers[start, stop, symbol]:
                                items[n_items, 0], items[n_items, 1] = start, stop
                                items[n_items, 2] = symbol
                                numbers[start, stop, symbol] = n_items = n_items + 1
                            edges[n_edges, 2 + side] = child = numbers[start, stop, symbol] - 1
                            shares[child] += share
                        n_edges += 1
    return n_items, n_edges


@kernel
def best_brackets(gains: Array, splits: Array) -> None:
    """Find for each span the split whose nested spans gain the most."""
    size = len(gains) - 1
    best = gains.copy()
    for length in range(2, size + 1):
        for i in range(size - length + 1):
            j, most = i + length, -np.inf
            for k in range(i + 1, j):
                if best[i, k] + best[k, j] > most:
                    most, splits[i, j] = best[i, k] + best[k, j], k
            best[i, j] += most
