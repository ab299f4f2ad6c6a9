"""A deterministic probabilistic automaton, by merging states whose frequencies agree."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from wfalearn.automata.algebra import joined
from wfalearn.automata.operators import SparseOperators
from wfalearn.data.batch import Batch
from wfalearn.data.prefixes import PrefixTree
from wfalearn.data.sample import Sample, Split
from wfalearn.predictors.filtering import Filter
from wfalearn.predictors.protocol import Reading, read
from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.runtime.threads import parallel_map, run_jobs
from wfalearn.tasks.sequences.baselines import baseline_losses
from wfalearn.tasks.sequences.merging.red_blue import Merged, Rules, merge_states
from wfalearn.training.validation import Verdict, best_floor, verdict

SIGNIFICANCES = ([1e-8, 1e-3], [0.02, 0.1], [0.3, 0.9])  # tried a pair at a time
USUAL_SIGNIFICANCE = 0.05
TRIAL_FLOOR = 1e-3
MOST_STATES, MOST_CELLS, MOST_WORK = 500, 4e6, 5e7
MOST_SYMBOLS = 200
ENDLESS_PIECE = 40


class MergingFit(NamedTuple):
    predictor: Filter
    significance: float
    verdict: Verdict | None
    baseline_losses: list[float]


def alergia(sample: Sample, significances: Sequence[float], most_states: int) -> list[Merged]:
    """Merge the sample's prefix tree once for each significance of the test."""
    if sample.n_tokens > 4 * ENDLESS_PIECE * sample.batch.size and sample.batch.size < 200:
        sample = sample.cut(ENDLESS_PIECE)  # a few long runs share no prefixes
    is_rare = (sample.batch.tokens >= MOST_SYMBOLS) & (sample.batch.tokens < sample.n_symbols)
    tokens = np.where(is_rare, np.int32(MOST_SYMBOLS), sample.batch.tokens)
    tree, rare = (
        PrefixTree.of(Batch(tokens, sample.batch.offsets)),
        slice(MOST_SYMBOLS, sample.n_symbols),
    )
    shares = sample.counts[rare] / (sample.counts[rare].sum() or 1)
    frequencies = sample.frequencies.copy()
    frequencies[rare] = frequencies[rare].sum()
    visits = sum_by(tree.nodes, sample.token_weights, tree.size)
    visits[0] = sample.weights.sum()
    most_states = int(min(most_states, max(MOST_CELLS / sample.n_outcomes, 1)))

    def merge(significance: float) -> Merged:
        rules = Rules(np.sqrt(np.log(2 / significance) / 2), 1, most_states, MOST_WORK)
        end = sample.end if sample.ends else -1
        merged = merge_states(tree, visits, np.empty(0, int), 1 / frequencies, rules, end)
        assert merged is not None
        return _unpooled(merged, shares) if is_rare.any() else merged

    return list(parallel_map(merge, significances))


def _unpooled(merged: Merged, shares: Array) -> Merged:
    """Share out each arc of the rare symbols, which were merged as one."""
    is_pooled, seen = merged.arcs.symbols == MOST_SYMBOLS, np.flatnonzero(shares)
    pooled = merged.arcs.take(np.flatnonzero(is_pooled).repeat(len(seen)))
    rare = np.resize(seen, len(pooled.values))
    pooled = pooled._replace(symbols=MOST_SYMBOLS + rare, values=pooled.values * shares[rare])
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


def _judge(
    split: Split, significance: float | None, most_states: int
) -> tuple[float, float, Reading]:
    """Return the significance and the floor that suit the held-out part, and how it then reads."""
    tried: list[tuple[float, float, Filter]] = []
    for choices in [[significance]] if significance else SIGNIFICANCES:
        for choice, merged in zip(choices, alergia(split.train, choices, most_states), strict=True):
            predictor = as_filter(merged, split.train, TRIAL_FLOOR)
            loss = 0 if significance else split.held.loss(read(predictor, split.held.batch)[0])
            tried.append((loss * (1 + 1e-4 * merged.n_states), choice, predictor))
        if tried[-1][0] > 1.002 * min(cost for cost, *_ in tried):
            break
    _, significance, predictor = min(tried, key=lambda each: each[0])
    floor = best_floor(predictor, split)
    return significance, floor, read(replace(predictor, floor=floor), split.held.batch)


def fit_merging(split: Split, significance: float | None, most_states: int) -> MergingFit:
    """Choose the significance and the smoothing on held-out data; then merge everything."""
    whole, judge = split.whole, partial(_judge, split, significance, most_states)

    def merge(level: float) -> Merged:
        return alergia(whole, [level], most_states)[0]

    if not split.is_real:
        level = significance or USUAL_SIGNIFICANCE
        return MergingFit(as_filter(merge(level), whole, 1 / (1 + whole.mass)), level, None, [])
    # A merge uses one thread, so the baselines are counted beside it.
    count = partial(baseline_losses, split.train, split.held)
    if significance:
        (level, floor, held), losses, merged = run_jobs(
            [judge, count, partial(merge, significance)]
        )
    else:
        level, floor, held = judge()
        merged, losses = run_jobs([partial(merge, level), count])
    judged = verdict(split, held.probabilities)
    return MergingFit(as_filter(merged, whole, floor), level, judged, losses)
