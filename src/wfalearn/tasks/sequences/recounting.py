"""Full passes for n-grams and for EM. Both count on each part, and add."""

from dataclasses import replace
from functools import partial

import numpy as np

from wfalearn.automata.operators import Arcs, HMMOperators, SparseOperators, joined
from wfalearn.data.counts import Substrings
from wfalearn.data.sample import Sample
from wfalearn.data.substrings import SubstringTrie
from wfalearn.predictors.backoff import BackoffAutomaton
from wfalearn.predictors.filtering import Filter
from wfalearn.predictors.protocol import TokenScores, read
from wfalearn.tasks.sequences.held_out import validated_on
from wfalearn.tasks.sequences.model import FittedSequences
from wfalearn.training.em.families import HMMMachine, SparseMachine, as_filter
from wfalearn.training.em.machine import Machine
from wfalearn.training.em.parameterisation import TrainingData
from wfalearn.training.em.pieces import Pieces
from wfalearn.training.em.settings import EM
from wfalearn.training.shards import Shards

MOST_NGRAMS = 3_000_000
ESCAPE = 1e-7


def substrings_of(depth: int, sample: Sample) -> Substrings:
    trie = SubstringTrie(sample)
    while trie.depth < depth and trie.most_new_nodes:
        # Past the budget, strings that occur once would be pruned in any case.
        trie.grow(2 if len(trie) > MOST_NGRAMS else 0)
        trie.is_pruned |= len(trie) > MOST_NGRAMS
    return trie.pruned(MOST_NGRAMS)


def add_substrings(first: Substrings, second: Substrings) -> Substrings:
    whole = first.united(second)[0]
    return whole if len(whole) <= MOST_NGRAMS else whole.pruned(MOST_NGRAMS)


def count_substrings(shards: Shards, depth: int) -> Substrings:
    return shards.total(partial(substrings_of, depth), add_substrings, "Counting n-grams")


def deeper_order(model: BackoffAutomaton, order: int) -> int:
    """More data than the sample may support one more symbol of context, if its counts would fit."""
    branching = model.n_arcs / model.n_states
    return order + 1 if model.n_arcs * branching <= MOST_NGRAMS else order


def _machine(model: Filter, sample: Sample) -> Machine:
    """Return a predictor's weights for EM, with a faint way on for whatever it never saw."""
    starts = np.array([model.initial, sample.frequencies @ model.restarts])
    if (moves := model.operators.layout.moves) is not None:
        emissions = model.readout + ESCAPE * sample.frequencies[:, None]
        return HMMMachine(starts, HMMOperators(emissions, moves))
    is_end = np.arange(sample.n_outcomes) >= sample.n_symbols  # a predictor has no arcs for END
    symbols, sources = np.nonzero((model.readout == 0) | is_end[:, None])
    targets = model.restarts.argmax(axis=1)[symbols]
    added = Arcs(symbols, sources, targets, model.readout[symbols, sources] + ESCAPE)
    arcs = joined(model.operators.arcs(), added)
    return SparseMachine(starts, SparseOperators.from_arcs(arcs, sample.n_outcomes, model.n_states))


def _expected(weights: Machine, sample: Sample) -> Machine:
    counts = TrainingData(Pieces(sample), None, np.random.default_rng(0)).expect(weights)
    return counts.map(lambda table: table.astype(np.float64))


def _add_counts(first: Machine, second: Machine) -> Machine:
    return first.map(np.add, second)


def recounted(model: Filter, shards: Shards, n_passes: int) -> Filter:
    """Take steps of batch EM on everything."""
    counts = _machine(model, shards.sample)
    for _ in range(n_passes):
        weights = counts.normalised().map(lambda table: table.astype(np.float32))
        counts = shards.total(partial(_expected, weights), _add_counts, "Counting by EM")
    if counts.operators.layout.is_sparse:
        kept = counts.operators.arcs().take(counts.operators.values > EM.faint)
        operators = SparseOperators.from_arcs(kept, counts.operators.n_symbols, counts.n_states)
        counts = replace(counts, operators=operators)
    share = shards.sample.mass / counts.visits.sum()
    return replace(as_filter(counts, shards.sample, model.floor * share**0.5), doubt=model.doubt)


def recount[Fitted: FittedSequences](
    model: Fitted, shards: Shards, n_passes: int
) -> tuple[Fitted, TokenScores]:
    """Let EM see a whole stream, if the model is EM's. Also return how it reads the held part."""
    if isinstance(model.predictor, Filter):
        model = replace(model, predictor=recounted(model.predictor, shards, n_passes))
    reading = read(model.predictor, shards.held.batch)
    return validated_on(model, shards, reading.probabilities), reading
