"""Learning the hidden states of a treebank's symbols: by the spectral method, or by EM."""

from typing import NamedTuple

import numpy as np

from wfalearn.automata.trees.tensors import moment
from wfalearn.data.alphabet import Alphabet
from wfalearn.data.forest import grouped
from wfalearn.data.keys import KeyIndex, keys_of
from wfalearn.hankel.trees import project_nodes
from wfalearn.runtime.arrays import Array, offsets_of, spans, sum_rows_by
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import parallel_do, stop_if_abandoned
from wfalearn.tasks.parsing import latent
from wfalearn.tasks.parsing.grammar import Grammar
from wfalearn.tasks.parsing.latent import Edges, LatentRules
from wfalearn.tasks.parsing.settings import SETTINGS
from wfalearn.tasks.parsing.treebank import Treebank
from wfalearn.tasks.sequences.em.starts import cluster


class Latent(NamedTuple):
    """Rules, and a vector for each node above a word."""

    rules: LatentRules
    words: Array


class Nodes(NamedTuple):
    """A vector for each node's context and for its subtree, and each symbol's number of states."""

    contexts: Array
    subtrees: Array
    sizes: Array


def state_counts(bank: Treebank, n_states: int | None, is_spectral: bool, n_init: int) -> Array:
    """Give each symbol states by the square root of its nodes. Refuse grammars that are too big."""
    most = n_states or SETTINGS.n_states * (2 if bank.n_symbols < SETTINGS.few_symbols else 1)
    usual, cautious = SETTINGS.nodes_per_state
    per_state = cautious if is_spectral and not n_states else usual
    sizes = np.clip(np.sqrt(bank.counts / per_state), 1, most).astype(np.int32)
    n_rows = sizes[bank.plain.parents].astype(float) @ sizes[bank.plain.lefts]
    needed = 40.0 * n_init * most * (n_rows + 2 * len(bank.forest.symbols))
    check_memory(needed, "The grammar", "use fewer states")
    return sizes


def grammar_of(bank: Treebank, latents: list[Latent], phrases: list[tuple]) -> Grammar:
    """Put the voters together, over one lexicon."""
    labels = Alphabet(dict.fromkeys(label for chain in phrases for label in chain))
    brackets = [np.bincount(labels.encode(chain), minlength=len(labels)) for chain in phrases]
    lexicon = bank.lexicon(np.hstack([each.words for each in latents]))
    rules = tuple(each.rules for each in latents)
    return Grammar(bank.plain, rules, lexicon, bank.tags, np.array(brackets, float))


def spectral_nodes(bank: Treebank, sizes: Array, rng: np.random.Generator) -> Nodes:
    """Factorise one block of contexts by subtrees for each symbol."""
    symbols, (outer, inner) = bank.forest.symbols, bank.features()
    found = Nodes._make([*np.zeros((2, len(symbols), sizes.max())), sizes.copy()])
    found.contexts[:, 0], found.subtrees[:, 0] = 1 / bank.counts[symbols], 1

    def project(job: tuple[Array, np.random.Generator]) -> None:
        nodes, stream = job
        symbol, blocks = symbols[nodes[0]], (outer[nodes], inner[nodes])
        contexts, values, subtrees = project_nodes(*blocks, sizes[symbol], SETTINGS.damping, stream)
        found.sizes[symbol] = size = len(values)
        found.contexts[nodes, :size], found.subtrees[nodes, :size] = contexts, subtrees

    groups = [nodes for nodes in grouped(symbols) if found.sizes[symbols[nodes[0]]] > 1]
    groups.sort(key=len, reverse=True)
    parallel_do(project, zip(groups, rng.spawn(len(groups)), strict=True))
    return found


def from_moments(bank: Treebank, nodes: Nodes, backoff: float = SETTINGS.backoff) -> Latent:
    """Sum context ⊗ child ⊗ child over each rule's nodes.

    A rare rule's sum backs off to products of lower moments, and then of the symbols' means.
    For a rule a -> b c, the rows of x, y and z are the vectors of its nodes and their children.
    """
    (contexts, subtrees, sizes), forest, width = nodes, bank.forest, nodes.contexts.shape[1]
    heights = sizes[bank.plain.lefts]
    offsets = offsets_of(sizes[bank.plain.parents] * heights)
    rows = np.zeros((offsets[-1], width))
    sums = (sum_rows_by(forest.symbols, vectors, bank.n_symbols) for vectors in nodes[:2])
    outer, inner = (total / bank.counts[:, None] for total in sums)
    for rule, places in enumerate(grouped(bank.edges[:, 1])):
        heads, _, lefts, rights = bank.edges[places].T
        a, b, c = (side[rule] for side in bank.plain[:3])
        x, y, z = contexts[heads, : sizes[a]], subtrees[lefts, : sizes[b]], subtrees[rights]
        n, trust = len(x), len(x) ** 0.5 / (backoff + len(x) ** 0.5)
        mx, my, mz = x.sum(axis=0)[:, None, None], y.sum(axis=0)[:, None] / n, z.sum(axis=0) / n
        pairs = (x.T @ y)[:, :, None] * mz + (x.T @ z)[:, None] * my + mx * (y.T @ z) / n
        general = n * outer[a, : sizes[a], None, None] * inner[b, : sizes[b], None] * inner[c]
        lower = trust * pairs / 3 + (1 - trust) * (trust * mx * my * mz + (1 - trust) * general)
        tensor = trust * moment([x, y, z], np.ones(n)) + (1 - trust) * lower
        rows[offsets[rule] : offsets[rule + 1]] = tensor.reshape(-1, width)
    roots = sum_rows_by(forest.symbols[forest.roots], subtrees[forest.roots], bank.n_symbols)
    rules = LatentRules(offsets, heights, rows, roots / len(forest.roots))
    return Latent(rules, contexts[bank.word_nodes])


def _from_posteriors(bank: Treebank, posteriors: Array, sizes: Array) -> Latent:
    """Return the grammar whose counts are those of nodes with these probabilities of each state."""
    symbols = bank.forest.symbols
    posteriors = posteriors * (np.arange(posteriors.shape[1]) < sizes[symbols, None])
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    totals = sum_rows_by(symbols, posteriors, bank.n_symbols).clip(min=1e-30)
    return from_moments(bank, Nodes(posteriors / totals[symbols], posteriors, sizes), 1.0)


def clustered(bank: Treebank, nodes: Nodes, rng: np.random.Generator) -> Latent:
    """Cluster each symbol's nodes into states, by their vectors (Narayan and Cohen 2015)."""
    posteriors = np.ones_like(nodes.contexts)
    for places in grouped(bank.forest.symbols):
        size = nodes.sizes[bank.forest.symbols[places[0]]]
        if size > 1:
            sides = [side[places, 1:size] for side in nodes[:2]]
            units = [s / np.linalg.norm(s, axis=1, keepdims=True).clip(min=1e-30) for s in sides]
            states = cluster(np.hstack(units).astype(np.float32), size, rng)
            posteriors[places, states] += size / SETTINGS.blur
    return _from_posteriors(bank, posteriors, nodes.sizes)


def at_random(bank: Treebank, sizes: Array, rng: np.random.Generator) -> Latent:
    """Start EM from a random distribution over each node's states."""
    posteriors = rng.standard_exponential((len(bank.forest.symbols), sizes.max()))
    return _from_posteriors(bank, posteriors, sizes)


def run_em(bank: Treebank, start: Latent, sizes: Array, n_epochs: int) -> Latent:
    """EM on the given trees. Each state is smoothed toward the mean of its symbol's.

    An epoch costs O(nodes · states³). A tree too large for the range of a float sits it out.
    """
    (rules, words), forest, plain = start, bank.forest, bank.plain
    symbols, tops, n = forest.symbols, forest.roots, bank.n_symbols
    width, leaf_symbols = words.shape[1], symbols[bank.word_nodes]
    index, entry = KeyIndex.of(keys_of(0, bank.spelling["word"], leaf_symbols))
    seen = np.bincount(entry)[entry, None]
    is_state = np.arange(width) < sizes[leaf_symbols, None]
    n_rows = np.diff(rules.offsets)
    rule = np.repeat(np.arange(len(plain.parents)), n_rows)
    state, left = np.divmod(spans(np.zeros_like(rules.heights), n_rows), rules.heights[rule])
    parent, pooled = plain.parents[rule], offsets_of(rules.heights)[rule] + left
    pooled_counts = bank.counts[plain.parents.repeat(rules.heights), None]
    by_level = Edges.of(bank.edges, forest.links.heights)
    by_rule = Edges.of(bank.edges, np.zeros_like(forest.links.heights))
    for _ in track(range(n_epochs), "Refining by EM", n_epochs):
        stop_if_abandoned()
        inside, outside = np.zeros((2, len(symbols), width))
        own = sum_rows_by(entry, words, len(index.keys))[entry]
        own *= bank.counts[leaf_symbols, None] / seen
        prior = SETTINGS.word_smoothing
        own = seen * own + prior * is_state
        inside[bank.word_nodes] = SETTINGS.word_gain * own / (seen + prior)
        latent.inside_pass(rules, by_level, inside)
        totals = (inside[tops] * rules.roots[symbols[tops]]).sum(axis=1, keepdims=True)
        is_sound = (totals > 1e-290) & (totals < 1e290)
        inside[~np.repeat(is_sound[:, 0], forest.batch.lengths)] = 0
        outside[tops] = rules.roots[symbols[tops]] / np.where(is_sound, totals, np.inf)
        latent.outside_pass(rules, by_level, inside, outside)
        rows = latent.rule_gradients(rules, by_rule, inside, outside)
        rows *= rules.rows  # in place, for these arrays are large
        posteriors = np.multiply(inside, outside, out=outside)
        visits = sum_rows_by(symbols, posteriors, n).clip(min=1e-30)
        means = sum_rows_by(pooled, rows, len(pooled_counts)) / pooled_counts
        rows *= (1 - SETTINGS.smoothing) / visits[parent, state, None]
        rows += (SETTINGS.smoothing * means)[pooled]
        roots = sum_rows_by(symbols[tops], posteriors[tops], n) / len(tops)
        rules = rules._replace(rows=rows, roots=roots)
        words = posteriors[bank.word_nodes] / visits[leaf_symbols]
    return Latent(rules, words)
