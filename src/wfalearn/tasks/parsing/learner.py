"""Learning the hidden states of a treebank's symbols: by the spectral method, or by EM."""

from typing import NamedTuple

import numpy as np

from wfalearn.automata.trees.tensors import moment
from wfalearn.data.forest import grouped
from wfalearn.data.keys import KeyIndex, keys_of
from wfalearn.hankel.trees import project_nodes
from wfalearn.runtime.arrays import Array, offsets_of, spans, sum_rows_by
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import parallel_map, stop_if_abandoned
from wfalearn.tasks.parsing.grammar import WORD_GAIN
from wfalearn.tasks.parsing.latent import Edges, LatentRules, pass_down, pass_up, slopes
from wfalearn.tasks.parsing.treebank import Treebank
from wfalearn.tasks.sequences.em.starts import cluster

DAMPING, BACKOFF = 5.0, 12.0
BLUR, SMOOTHING, WORD_SMOOTHING = 0.3, 0.03, 1.5


class Latent(NamedTuple):
    """Rules, and a vector for each node above a word."""

    rules: LatentRules
    words: Array


class Nodes(NamedTuple):
    """A vector for each node's context and for its subtree, and each symbol's number of states."""

    contexts: Array
    subtrees: Array
    sizes: Array


def state_counts(bank: Treebank, most: int, nodes_a_state: float) -> Array:
    """A symbol's states grow as the square root of its nodes."""
    return np.clip(np.sqrt(bank.counts / nodes_a_state), 1, most).astype(np.int32)


def spectral_nodes(bank: Treebank, sizes: Array, rng: np.random.Generator) -> Nodes:
    """Factorise one block of contexts by subtrees for each symbol."""
    symbols, (outer, inner) = bank.forest.symbols, bank.features()
    found = Nodes._make([*np.zeros((2, len(symbols), sizes.max())), sizes.copy()])
    found.contexts[:, 0], found.subtrees[:, 0] = 1 / bank.counts[symbols], 1

    def project(job: tuple[Array, np.random.Generator]) -> None:
        nodes, symbol = job[0], symbols[job[0][0]]
        contexts, values, subtrees = project_nodes(
            outer[nodes], inner[nodes], found.sizes[symbol], DAMPING, job[1]
        )
        found.sizes[symbol] = size = len(values)
        found.contexts[nodes, :size], found.subtrees[nodes, :size] = contexts, subtrees

    groups = [nodes for nodes in grouped(symbols) if found.sizes[symbols[nodes[0]]] > 1]
    groups.sort(key=len, reverse=True)
    list(parallel_map(project, zip(groups, rng.spawn(len(groups)), strict=True)))
    return found


def _layout(bank: Treebank, sizes: Array) -> tuple[Array, Array]:
    return offsets_of(sizes[bank.plain.parents] * sizes[bank.plain.lefts]), sizes[bank.plain.lefts]


def from_moments(bank: Treebank, nodes: Nodes, backoff: float = BACKOFF) -> Latent:
    """Sum context ⊗ child ⊗ child over each rule's nodes.

    A rare rule's sum backs off to products of lower moments, and then of the symbols' means.
    """
    (contexts, subtrees, sizes), forest, width = nodes, bank.forest, nodes.contexts.shape[1]
    offsets, heights = _layout(bank, sizes)
    rows = np.zeros((offsets[-1], width))
    usual = [
        sum_rows_by(forest.symbols, v, bank.n_symbols) / bank.counts[:, None] for v in nodes[:2]
    ]
    for rule, places in enumerate(grouped(bank.edges[:, 1])):
        heads, _, lefts, rights = bank.edges[places].T
        a, b, c = (side[rule] for side in bank.plain[:3])
        x, y, z = contexts[heads, : sizes[a]], subtrees[lefts, : sizes[b]], subtrees[rights]
        n, trust = len(x), len(x) ** 0.5 / (backoff + len(x) ** 0.5)
        mx, my, mz = x.sum(axis=0)[:, None, None], y.sum(axis=0)[:, None] / n, z.sum(axis=0) / n
        pairs = (x.T @ y)[:, :, None] * mz + (x.T @ z)[:, None] * my + mx * (y.T @ z) / n
        general = (
            n * usual[0][a, : sizes[a], None, None] * usual[1][b, : sizes[b], None] * usual[1][c]
        )
        lower = trust * pairs / 3 + (1 - trust) * (trust * mx * my * mz + (1 - trust) * general)
        tensor = trust * moment([x, y, z], np.ones(n)) + (1 - trust) * lower
        rows[offsets[rule] : offsets[rule + 1]] = tensor.reshape(-1, width)
    roots = sum_rows_by(forest.symbols[forest.roots], subtrees[forest.roots], bank.n_symbols)
    rules = LatentRules(offsets, heights, rows, roots / len(forest.roots))
    return Latent(rules, contexts[bank.word_nodes])


def _from_beliefs(bank: Treebank, beliefs: Array, sizes: Array) -> Latent:
    """Return the grammar whose counts are those of nodes with these chances of each state."""
    symbols = bank.forest.symbols
    beliefs = beliefs * (np.arange(beliefs.shape[1]) < sizes[symbols, None])
    beliefs /= beliefs.sum(axis=1, keepdims=True)
    totals = sum_rows_by(symbols, beliefs, bank.n_symbols).clip(min=1e-30)
    return from_moments(bank, Nodes(beliefs / totals[symbols], beliefs, sizes), 1.0)


def clustered(bank: Treebank, nodes: Nodes, rng: np.random.Generator) -> tuple[Latent, Array]:
    """Cluster each symbol's nodes into states, by their vectors (Narayan and Cohen 2015)."""
    beliefs = np.ones_like(nodes.contexts)
    for places in grouped(bank.forest.symbols):
        size = nodes.sizes[bank.forest.symbols[places[0]]]
        if size > 1:
            sides = [side[places, 1:size] for side in nodes[:2]]
            points = np.hstack(
                [s / np.linalg.norm(s, axis=1, keepdims=True).clip(min=1e-30) for s in sides]
            )
            beliefs[places, cluster(points.astype(np.float32), size, rng)] += size / BLUR
    return _from_beliefs(bank, beliefs, nodes.sizes), nodes.sizes


def at_random(bank: Treebank, sizes: Array, rng: np.random.Generator) -> tuple[Latent, Array]:
    width = sizes.max()
    latent = _from_beliefs(bank, rng.standard_exponential((len(bank.forest.symbols), width)), sizes)
    latent.rules.rows[:] *= rng.uniform(0.3, 1.7, latent.rules.rows.shape)
    return latent, sizes


def refined(bank: Treebank, latent: Latent, sizes: Array, n_epochs: int) -> Latent:
    """EM on the given trees. Each state is smoothed toward the mean of its symbol's."""
    (rules, words), forest, plain = latent, bank.forest, bank.plain
    symbols, tops, n = forest.symbols, forest.roots, bank.n_symbols
    width, leaf_symbols = words.shape[1], symbols[bank.word_nodes]
    index, entry = KeyIndex.of(keys_of(0, bank.traits["word"], leaf_symbols))
    seen = np.bincount(entry)[entry, None]
    is_state = np.arange(width) < sizes[leaf_symbols, None]
    rule = np.repeat(np.arange(len(plain.chances)), np.diff(rules.offsets))
    state, left = np.divmod(spans(0 * rules.heights, np.diff(rules.offsets)), rules.heights[rule])
    parent, pooled = plain.parents[rule], offsets_of(rules.heights)[rule] + left
    pooled_counts = bank.counts[plain.parents.repeat(rules.heights), None]
    by_level, by_rule = (Edges.of(bank.edges, x) for x in (forest.heights, 0 * forest.heights))
    for _ in track(range(n_epochs), "Refining by EM", n_epochs):
        stop_if_abandoned()
        inside, outside = np.zeros((2, len(symbols), width))
        own = sum_rows_by(entry, words, len(index.keys))[entry] * (
            bank.counts[leaf_symbols, None] / seen
        )
        inside[bank.word_nodes] = (
            WORD_GAIN * (seen * own + WORD_SMOOTHING * is_state) / (seen + WORD_SMOOTHING)
        )
        pass_up(rules, by_level, inside)
        totals = (inside[tops] * rules.roots[symbols[tops]]).sum(axis=1, keepdims=True)
        # A tree too large for the range of a float sits this out.
        is_sound = (totals > 1e-290) & (totals < 1e290)
        inside[~np.repeat(is_sound[:, 0], forest.batch.lengths)] = 0
        outside[tops] = rules.roots[symbols[tops]] / np.where(is_sound, totals, np.inf)
        pass_down(rules, by_level, inside, outside)
        rows = slopes(rules, by_rule, inside, outside)
        rows *= rules.rows  # in place, for these arrays are large
        beliefs = np.multiply(inside, outside, out=outside)
        visits = sum_rows_by(symbols, beliefs, n).clip(min=1e-30)
        means = sum_rows_by(pooled, rows, len(pooled_counts)) / pooled_counts
        rows *= (1 - SMOOTHING) / visits[parent, state, None]
        rows += (SMOOTHING * means)[pooled]
        roots = sum_rows_by(symbols[tops], beliefs[tops], n) / len(tops)
        rules = rules._replace(rows=rows, roots=roots)
        words = beliefs[bank.word_nodes] / visits[leaf_symbols]
    return Latent(rules, words)
