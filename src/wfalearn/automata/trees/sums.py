"""Sums over trees: all of them, or those with given leaves; and drawing by those sums."""

from bisect import bisect
from typing import Any

import numpy as np
import scipy

from wfalearn.automata.core import LogWeights
from wfalearn.automata.epsilons import closure
from wfalearn.automata.operators import Arcs
from wfalearn.automata.sums import spectral_radius
from wfalearn.automata.trees.tensors import Rules, as_rules
from wfalearn.data.tree import Tree
from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.runtime.errors import DivergenceError, LimitError, require
from wfalearn.runtime.limits import check_memory

MOST_NEWTON_STEPS = 200
MOST_NODES = 1_000_000


def rules_by_arity(wta: Any) -> dict[int, Rules]:
    """Return the rules of all the symbols with each number of children."""
    groups: dict[int, list[Rules]] = {}
    for tensor in wta.tensors:
        groups.setdefault(tensor.ndim - 1, []).append(as_rules(tensor))
    return {k: Rules(*map(np.hstack, zip(*group, strict=True))) for k, group in groups.items()}


def inside_totals(wta: Any) -> Array:
    """Return the sum of all trees' inside vectors: the least fixed point, by Newton's method."""
    n, groups = wta.n_states, rules_by_arity(wta).values()
    totals = np.zeros(n)
    for _ in range(MOST_NEWTON_STEPS):
        image, jacobian = np.zeros(n), scipy.sparse.csc_array((n, n))
        for (parents, *children), weights in groups:
            below = totals[np.array(children, int).reshape(len(children), len(parents))]
            image += sum_by(parents, weights * below.prod(axis=0), n)
            for place, child in enumerate(children):
                others = weights * np.delete(below, place, axis=0).prod(axis=0)
                jacobian += scipy.sparse.csc_array((others, (parents, child)), (n, n))
        if np.abs(image - totals).max(initial=0) <= 1e-14 * np.abs(image).max(initial=0):
            return image
        if spectral_radius(jacobian) >= 1:
            break
        identity = scipy.sparse.eye_array(n, format="csc")
        totals += scipy.sparse.linalg.spsolve(identity - jacobian, image - totals)
    raise DivergenceError("The sum over all trees diverges.")


def string_weight(wta: Any, words: list[Any]) -> LogWeights:
    """Fill a chart. `partial[d][i, j]` is each rule's first d + 1 children over the words i..j."""
    n, size, groups = wta.n_states, len(words), rules_by_arity(wta)
    require(size, "A tree has at least one leaf.")
    unary = groups.get(1, Rules(np.zeros((2, 0), np.int32), np.zeros(0)))
    chains = Arcs._make([np.full(len(unary.weights), -1), *unary.states, unary.weights])
    reach = closure(chains, n).T
    wide = [rules for arity, rules in groups.items() if arity > 1]
    needed = 8.0 * (size + 1) ** 2 * (n + sum(rules.states.size for rules in wide))
    check_memory(needed, "The chart", "use a shorter string or a Parser")
    chart, log_scale = np.zeros((size + 1, size + 1, n)), 0.0
    partials = [np.zeros((r.ndim - 1, size + 1, size + 1, len(r.weights))) for r in wide]
    for length in range(1, size + 1):
        starts = np.arange(size - length + 1)
        cells = np.zeros((len(starts), n))
        if length == 1:
            cells[:] = [wta.tensor(word, 0) for word in words]
        for rules, partial in zip(wide, partials, strict=True):
            for i, j in zip(starts, starts + length, strict=True):
                for d, states in enumerate(rules.states[2:], 1):
                    splits = partial[d - 1, i, i:j] * chart[i:j, j][:, states]
                    partial[d, i, j] = splits.sum(axis=0)
                cells[i] += sum_by(rules.states[0], rules.weights * partial[-1, i, j], n)
        chart[starts, starts + length] = cells = cells @ reach
        for rules, partial in zip(wide, partials, strict=True):
            partial[0, starts, starts + length] = cells[:, rules.states[1]]
        largest = np.abs(cells).max()
        if largest and not 1e-30 < largest < 1e30:  # scale every span by its length
            spans = np.clip(np.arange(size + 1) - np.arange(size + 1)[:, None], 0, length)
            for table in (chart, *partials):
                table *= largest ** (-spans[:, :, None] / length)
            log_scale += size * np.log(largest) / length
    return LogWeights.of(chart[0, size] @ wta.root, np.array(log_scale))


def sample(wta: Any, n: int, rng: np.random.Generator) -> list[Tree]:
    tables = list(map(as_rules, wta.tensors))
    is_signed = any((weights < 0).any() for weights in (wta.root, *(t.weights for t in tables)))
    require(not is_signed, "Sampling needs weights that are not negative.")
    totals = inside_totals(wta)
    require(wta.root @ totals > 0, "Every tree has weight zero.")
    options: list[list[tuple[Any, list[int]]]] = [[] for _ in totals]
    bounds: list[list[float]] = [[0.0] for _ in totals]
    for symbol, (states, weights) in zip(wta.alphabet, tables, strict=True):
        shares = weights * totals[states[1:]].prod(axis=0)
        for (parent, *children), share in zip(states.T.tolist(), shares.tolist(), strict=True):
            options[parent].append((symbol, children[::-1]))
            bounds[parent].append(bounds[parent][-1] + share)
    trees = []
    for first in rng.choice(len(totals), n, p=wta.root * totals / (wta.root @ totals)).tolist():
        nodes, pending = [], [first]
        while pending:
            state = pending.pop()
            choice = bisect(bounds[state], rng.random() * bounds[state][-1]) - 1
            symbol, children = options[state][choice]
            nodes.append(symbol)
            pending += children
            if len(nodes) > MOST_NODES:
                raise LimitError(f"A tree grew past {MOST_NODES:,} nodes: their mean size is vast.")
        trees.append(Tree.flat(nodes))
    return trees
