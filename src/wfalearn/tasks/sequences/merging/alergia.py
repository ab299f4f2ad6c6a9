"""A deterministic probabilistic automaton, by merging states whose frequencies agree."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from wfalearn.automata.operators import SparseOperators, joined
from wfalearn.data.batch import Batch
from wfalearn.data.prefixes import PrefixTree
from wfalearn.data.sample import Sample, Split
from wfalearn.predictors.filtering import Filter
from wfalearn.predictors.protocol import TokenScores, read
from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.runtime.threads import parallel_map, run_jobs
from wfalearn.tasks.sequences.baselines import baseline_losses
from wfalearn.tasks.sequences.merging.red_blue import Merged, Rules, merge_states
from wfalearn.training.validation import Validation, best_floor, validation

MOST_CELLS = 4e6  # of a table of states by outcomes


class MergingSettings(NamedTuple):
    """The tuned numbers of ALERGIA. All were set by hand.

    Attributes:
        significances: The levels of the test that are compared, a pair at a time.
        patience: No more are tried once the loss is this many times the best.
        state_penalty: The share of the loss that each state must save.
        usual_significance: The level where nothing can be held out.
        trial_floor: The `Filter`'s floor while levels are compared.
        most_work: The arcs to visit before merges are forced.
        n_symbols: All but this many of the commonest symbols are merged as one.
        few_sequences, piece: Fewer sequences, if they are long, are cut into pieces this long.
    """

    significances: tuple[tuple[float, ...], ...] = ((1e-8, 1e-3), (0.02, 0.1), (0.3, 0.9))
    patience: float = 1.002
    state_penalty: float = 1e-4
    usual_significance: float = 0.05
    trial_floor: float = 1e-3
    most_work: float = 5e7
    n_symbols: int = 200
    few_sequences: int = 200
    piece: int = 40


SETTINGS = MergingSettings()


class MergingFit(NamedTuple):
    predictor: Filter
    significance: float
    validation: Validation | None
    baseline_losses: list[float]


def alergia(sample: Sample, significances: Sequence[float], most_states: int) -> list[Merged]:
    """Merge the sample's prefix tree once for each significance of the test."""
    n_sequences, pooled = sample.batch.size, SETTINGS.n_symbols
    if n_sequences < SETTINGS.few_sequences and sample.n_tokens > 4 * SETTINGS.piece * n_sequences:
        sample = sample.cut(SETTINGS.piece)  # a few long runs share no prefixes
    tokens, offsets = sample.batch
    rare = slice(pooled, sample.n_symbols)
    is_rare = (pooled <= tokens) & (tokens < sample.n_symbols)
    tree = PrefixTree.of(Batch(np.where(is_rare, np.int32(pooled), tokens), offsets))
    shares = sample.counts[rare] / (sample.counts[rare].sum() or 1)
    frequencies = sample.frequencies.copy()
    frequencies[rare] = frequencies[rare].sum()
    visits = sum_by(tree.nodes, sample.token_weights, tree.size)
    visits[0] = sample.weights.sum()
    most_states = int(min(most_states, max(MOST_CELLS / sample.n_outcomes, 1)))

    def merge(significance: float) -> Merged:
        rules = Rules(np.sqrt(np.log(2 / significance) / 2), 1, most_states, SETTINGS.most_work)
        end = sample.end if sample.ends else -1
        merged = merge_states(tree, visits, np.empty(0, int), 1 / frequencies, rules, end)
        assert merged is not None
        return _unpooled(merged, shares) if is_rare.any() else merged

    return list(parallel_map(merge, significances))


def _unpooled(merged: Merged, shares: Array) -> Merged:
    """Share out each arc of the rare symbols, which were merged as one."""
    is_pooled, seen = merged.arcs.symbols == SETTINGS.n_symbols, np.flatnonzero(shares)
    pooled = merged.arcs.take(np.flatnonzero(is_pooled).repeat(len(seen)))
    rare = np.resize(seen, len(pooled.values))
    pooled = pooled._replace(symbols=pooled.symbols + rare, values=pooled.values * shares[rare])
    return merged._replace(arcs=joined(merged.arcs.take(~is_pooled), pooled))


def as_filter(merged: Merged, sample: Sample, floor: float) -> Filter:
    """After a symbol with no arc, the state is the mix of those that the symbol leads to."""
    arcs, n = merged.arcs, merged.n_states
    arcs = arcs._replace(values=arcs.values / sum_by(arcs.sources, arcs.values, n)[arcs.sources])
    readout, restarts = np.zeros((2, sample.n_outcomes, n))
    readout[arcs.symbols, arcs.sources] = arcs.values
    np.add.at(restarts, (arcs.symbols, arcs.targets), merged.arcs.values)
    restarts[~restarts.any(axis=1)] = sum_by(arcs.sources, merged.arcs.values, n)
    arcs = arcs.take(arcs.symbols < sample.n_symbols)
    operators = SparseOperators.from_arcs(arcs, sample.n_symbols, n)
    initial = np.eye(1, n)[0]
    return Filter(initial, operators, readout, restarts, sample.frequencies, floor, 1e-9, False)


def _select(
    split: Split, significance: float | None, most_states: int
) -> tuple[float, float, TokenScores]:
    """Return the significance and the floor that suit the held-out part, and how it then reads."""
    tried: list[tuple[float, float, Filter]] = []
    for choices in [(significance,)] if significance else SETTINGS.significances:
        for choice, merged in zip(choices, alergia(split.train, choices, most_states), strict=True):
            predictor = as_filter(merged, split.train, SETTINGS.trial_floor)
            loss = 0 if significance else split.held.loss(read(predictor, split.held.batch)[0])
            tried.append((loss * (1 + SETTINGS.state_penalty * merged.n_states), choice, predictor))
        if tried[-1][0] > SETTINGS.patience * min(cost for cost, *_ in tried):
            break
    _, significance, predictor = min(tried, key=lambda each: each[0])
    floor = best_floor(predictor, split)
    return significance, floor, read(replace(predictor, floor=floor), split.held.batch)


def fit_merging(split: Split, significance: float | None, most_states: int) -> MergingFit:
    """Choose the significance and the smoothing on held-out data; then merge everything."""
    whole, select = split.whole, partial(_select, split, significance, most_states)

    def merge(level: float) -> Merged:
        return alergia(whole, [level], most_states)[0]

    if not split.has_validation:
        level = significance or SETTINGS.usual_significance
        return MergingFit(as_filter(merge(level), whole, 1 / (1 + whole.mass)), level, None, [])
    # A merge uses one thread, so the baselines are counted beside it.
    count = partial(baseline_losses, split.train, split.held)
    if significance:
        jobs: list = [select, count, partial(merge, significance)]
        (level, floor, held), losses, merged = run_jobs(jobs)
    else:
        level, floor, held = select()
        merged, losses = run_jobs([partial(merge, level), count])
    judged = validation(split, held.probabilities)
    return MergingFit(as_filter(merged, whole, floor), level, judged, losses)
