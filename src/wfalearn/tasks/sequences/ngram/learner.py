"""Interpolated Kneser-Ney models, estimated as back-off automata."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from wfalearn.data.counts import Substrings
from wfalearn.data.sample import Sample, Split, share_out
from wfalearn.data.substrings import BYTES_PER_NODE, SubstringTrie
from wfalearn.predictors.backoff import BackoffAutomaton
from wfalearn.predictors.protocol import TokenScores, read
from wfalearn.runtime.arrays import Array, offsets_of, sum_by
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.threads import parallel_do, run_jobs, slices
from wfalearn.tasks.sequences.ngram import discounts
from wfalearn.tasks.sequences.ngram.discounts import HeldCounts, Smoothing
from wfalearn.tasks.sequences.ngram.settings import SETTINGS
from wfalearn.training.validation import Validation, validation

HIGHEST_ORDER = 255  # the length of a context is stored in a byte


class NGramFit(NamedTuple):
    """A model of all the data. `held` is how the model of the training part read the rest."""

    predictor: BackoffAutomaton
    order: int
    smoothing: Smoothing
    held: TokenScores | None = None
    validation: Validation | None = None


class _Counts(NamedTuple):
    """Each n-gram's occurrences, and its Kneser-Ney count: the distinct symbols seen before it."""

    raw: Array
    adjusted: Array
    unlisted: Array
    """How often each context was followed by a symbol that pruning dropped."""


def kneser_ney(trie: SubstringTrie, order: int) -> NGramFit:
    """Estimate a model with closed-form discounts. The trie must be no deeper than the order."""
    _grow(trie, order)
    counts = _adjust(trie, trie.counts, trie.depth)
    smoothing = _closed_form(trie, counts, trie.depth)
    return NGramFit(_automaton(trie, counts, smoothing), trie.depth, smoothing)


def fit_ngram(split: Split, order: int | None, rng: np.random.Generator) -> NGramFit:
    """Fit the smoothing, and the order if it is None, on held-out data; then count everything."""
    trie = SubstringTrie(split.whole)
    if not split.has_validation:
        fit = kneser_ney(trie, order or SETTINGS.auto_orders[0])
        return fit._replace(held=read(fit.predictor, split.held.batch))
    _grow(trie, order)
    # One small part fits the smoothing badly, and further parts of a small sample cost little.
    n_more = SETTINGS.n_extra_parts if split.whole.n_tokens < SETTINGS.small_sample else 0
    shares = [share_out(split.pieces.weights, SETTINGS.extra_share, rng) for _ in range(n_more)]
    others = [replace(split, held_weights=weights) for weights in shares]
    usable = [other for other in others if other.has_validation and other.train.n_tokens]
    return _fit(trie, [_held_part(trie, each) for each in (split, *usable)], split, order)


def smooth_counts(counts: Substrings, held: Sample, order: int | None, is_fitted: bool) -> NGramFit:
    """Estimate a model from counts that include the `held` sequences, which fit the smoothing."""
    trie = SubstringTrie(held)
    _grow(trie, counts.depth)
    trie.take_counts(counts)
    if not is_fitted:
        return kneser_ney(trie, trie.depth)
    split = Split(held, held, held.weights)
    return _fit(trie, [_held_part(trie, split)], split, order)


def _fit(trie: SubstringTrie, parts: list[_HeldPart], split: Split, order: int | None) -> NGramFit:
    smoothing, losses = _fit_smoothing(trie, parts, trie.depth)
    penalised = losses + SETTINGS.nats_per_order * np.arange(len(losses)) / parts[0].weights.sum()
    best = int(np.argmax(penalised <= penalised.min() * (1 + SETTINGS.negligible_gain))) + 1
    if order is None and best < trie.depth:
        smoothing, _ = _fit_smoothing(trie, parts, best)
    order, unheld = len(smoothing.discounts), parts[0].remaining

    def estimate(raw: Array) -> BackoffAutomaton:
        return _automaton(trie, _adjust(trie, raw, order), smoothing)

    held, automaton = run_jobs(
        [lambda: read(estimate(unheld), split.held.batch), lambda: estimate(trie.counts)]
    )
    return NGramFit(automaton, order, smoothing, held, validation(split, held.probabilities))


class _HeldPart(NamedTuple):
    """The places and weights of held-out tokens, and each node's count without them."""

    places: Array
    weights: Array
    remaining: Array


def _held_part(trie: SubstringTrie, split: Split) -> _HeldPart:
    weights = np.repeat(split.held_weights, split.pieces.batch.lengths)
    places = np.flatnonzero(trie.text.tokens != trie.start)[weights > 0]
    weights = weights[weights > 0]
    remaining = trie.counts - trie.recount(places, weights)
    remaining[remaining <= 1e-9 * trie.counts] = 0
    return _HeldPart(places, weights, remaining)


def _fit_smoothing(
    trie: SubstringTrie, parts: list[_HeldPart], order: int
) -> tuple[Smoothing, Array]:
    """Return the mean over the parts of the best smoothing, and of the loss up to each order."""

    def fit(part: _HeldPart) -> tuple[Smoothing, Array]:
        counts = _adjust(trie, part.remaining, order)
        levels, weights = _held_counts(trie, counts, order, part.places, part.weights)
        start = _closed_form(trie, counts, order)
        return discounts.fit_smoothing(levels, weights, 1 / trie.sample.n_outcomes, start)

    smoothings, losses = zip(*map(fit, parts), strict=True)
    each_discounts, *positives = zip(*smoothings, strict=True)
    geometric_means = np.exp(np.log(positives).mean(axis=1))
    return Smoothing(np.mean(each_discounts, axis=0), *geometric_means), np.mean(losses, axis=0)


def _grow(trie: SubstringTrie, order: int | None) -> None:
    """Count up to an order or, without one, for as long as contexts recur and memory is modest."""
    sample, (lowest, highest) = trie.sample, SETTINGS.auto_orders
    while trie.depth < (order or highest) and trie.most_new_nodes:
        size = len(trie) + trie.most_new_nodes
        if order is None and trie.depth >= lowest:
            counts = trie.counts[trie.level(trie.depth)]
            recurring = counts[counts > 1].sum() / sample.mass
            is_too_large = size > max(SETTINGS.most_nodes, sample.n_tokens)
            if recurring < SETTINGS.least_recurring or is_too_large:
                break
        job = f"Counting the n-grams of order {trie.depth + 1}"
        check_memory(BYTES_PER_NODE * size, job, "use a lower order")
        trie.grow()


def _adjust(trie: SubstringTrie, raw: Array, order: int) -> _Counts:
    """The longest n-grams, and those that begin a sequence, keep their raw counts."""
    top = trie.level(order)
    raw = raw[: top.stop].copy()
    raw[_start_node(trie)] = 0  # the marker is a context and never an outcome
    adjusted = sum_by(trie.tail[: top.stop], np.minimum(raw, 1), top.stop)
    unlisted = np.zeros(top.start)
    if trie.is_pruned:  # what was dropped was rare, so it is taken to have occurred once
        nodes = slice(1, top.stop)
        adjusted += np.maximum(raw - sum_by(trie.tail[nodes], raw[nodes], top.stop), 0)
        unlisted = np.maximum(raw - sum_by(trie.head[nodes], raw[nodes], top.stop), 0)[: top.start]
        unlisted[0] = 0
    adjusted[top] = raw[top]
    np.copyto(adjusted, raw, where=trie.first[: top.stop] == trie.start)
    return _Counts(raw, adjusted, unlisted)


def _start_node(trie: SubstringTrie) -> int:
    return trie.level(1).stop - 1


def _closed_form(trie: SubstringTrie, counts: _Counts, order: int) -> Smoothing:
    return discounts.closed_form([counts.adjusted[trie.level(n)] for n in range(1, order + 1)])


def _children(trie: SubstringTrie, order: int) -> Array:
    """Return the bounds of the extensions of each n-gram shorter than `order`."""
    top = trie.level(order)
    return offsets_of(np.bincount(trie.head[1 : top.stop], minlength=top.start)) + 1


def _held_counts(
    trie: SubstringTrie, counts: _Counts, order: int, places: Array, weights: Array
) -> tuple[list[HeldCounts], Array]:
    """Gather the counts behind the held-out tokens. Tokens that share them are merged."""
    nodes, children = trie.ending[places], _children(trie, order)
    for length in range(trie.depth, 1, -1):
        unseen = counts.raw.take(trie.head[nodes], mode="clip") == 0
        unseen &= trie.head[nodes] != _start_node(trie)
        shorten = (nodes >= trie.level(length).start) & (unseen | (length > order))
        nodes = np.where(shorten, trie.tail[nodes], nodes)
    negated, inverse = np.unique(-nodes, return_inverse=True)
    nodes, levels = -negated, []
    for length in range(order, 0, -1):
        reached = nodes[: np.count_nonzero(nodes >= trie.level(length).start)]
        contexts, context = np.unique(trie.head[reached], return_inverse=True)
        own, sums = np.zeros((5, len(reached))), np.zeros((5, len(contexts)))
        _sum_terms(*counts[:2], reached.astype(np.int64), reached.astype(np.int64) + 1, own)
        _sum_terms(*counts[:2], children[contexts], children[contexts + 1], sums)
        sums[[0, 2]] += counts.unlisted[contexts]
        levels.append(HeldCounts(own, sums.take(context, axis=1)))
        reached[:] = trie.tail[reached]
    return levels[::-1], sum_by(inverse, weights, len(nodes))


def _automaton(trie: SubstringTrie, counts: _Counts, smoothing: Smoothing) -> BackoffAutomaton:
    """Lay the model out as arrays: a state for each context seen, and an arc for each n-gram."""
    order, n_outcomes = len(smoothing.discounts), trie.sample.n_outcomes
    children, top = _children(trie, order), trie.level(order)
    probabilities = np.full(top.stop, 1 / n_outcomes)
    backoffs, totals = np.ones(top.start), np.zeros(top.start, np.float32)
    tables, out = (*counts, trie.tail, children), (probabilities, backoffs, totals)
    for length, parameters in enumerate(np.column_stack(smoothing)):
        level = trie.level(length)
        contexts = np.arange(level.start, level.stop)
        parts = [contexts[part] for part in slices(len(contexts), 1 << 16)]
        parallel_do(partial(_interpolate, tables, parameters, out), parts)

    is_state = totals > 0
    is_state[0] = True
    states = np.flatnonzero(is_state)
    state_of = np.zeros(top.stop, np.int32)  # of the longest suffix that is a context
    state_of[states] = np.arange(len(states))
    for level in map(trie.level, range(2, order + 1)):
        own = state_of[level]
        state_of[level] = np.where(own > 0, own, state_of[trie.tail[level]])

    unigrams = np.arange(1, _start_node(trie))
    root_probabilities = np.full(n_outcomes, backoffs[0] / n_outcomes)
    root_targets = np.zeros(n_outcomes, np.int32)
    root_probabilities[trie.last[unigrams]] = probabilities[unigrams]
    root_targets[trie.last[unigrams]] = state_of[unigrams]
    longer = slice(trie.level(1).stop, top.stop)
    is_arc = counts.raw[longer] > 0
    n_arcs = np.bincount(trie.head[longer][is_arc], minlength=top.start)[states]
    n_arcs[0] = n_outcomes
    return BackoffAutomaton(
        initial=int(state_of[_start_node(trie)]) if trie.sample.has_starts else 0,
        offsets=offsets_of(n_arcs),
        symbols=np.append(np.arange(n_outcomes, dtype=np.int32), trie.last[longer][is_arc]),
        probabilities=np.append(root_probabilities, probabilities[longer][is_arc]),
        targets=np.append(root_targets, state_of[longer][is_arc]),
        backoff_weights=backoffs[states],
        backoff_states=state_of[trie.tail[states]],
        depths=trie.lengths[states].astype(np.uint8),
        counts=totals[states],
    )


@kernel
def _discount_shares(count: float) -> tuple[float, float, float]:
    """How much of each discount applies. Between whole counts they are interpolated."""
    once, twice = max(1 - abs(count - 1), 0.0), max(1 - abs(count - 2), 0.0)
    return once, twice, min(max(count - 2, 0.0), 1.0)


@kernel
def _sum_terms(raw: Array, adjusted: Array, starts: Array, stops: Array, out: Array) -> None:
    for i in range(len(starts)):
        for node in range(starts[i], stops[i]):
            once, twice, more = _discount_shares(adjusted[node])
            out[0, i] += adjusted[node]
            out[1, i] += raw[node] - adjusted[node]
            out[2, i] += once
            out[3, i] += twice
            out[4, i] += more


@kernel
def _interpolate(tables: tuple, parameters: Array, out: tuple, contexts: Array) -> None:
    """Apply the formula of `discounts.py` to contexts of one length. Shorter ones are done."""
    raw, adjusted, unlisted, tails, children = tables
    probabilities, backoffs, totals = out
    repeats, strength = parameters[3], parameters[4]
    for context in contexts:
        total = freed = strength + unlisted[context]
        for node in range(children[context], children[context + 1]):
            once, twice, more = _discount_shares(adjusted[node])
            discount = parameters[0] * once + parameters[1] * twice + parameters[2] * more
            count = adjusted[node] + repeats * (raw[node] - adjusted[node])
            probabilities[node] = count - discount
            total += count
            freed += discount
            totals[context] += raw[node]
        if total == 0:
            total = freed = 1.0
        backoffs[context] = freed / total
        for node in range(children[context], children[context + 1]):
            probabilities[node] = (probabilities[node] + freed * probabilities[tails[node]]) / total
