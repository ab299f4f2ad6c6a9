"""Learning to pick each pair's own output from among the others that are near its input."""

import numpy as np
from scipy import optimize, sparse

from wfalearn.data.batch import Batch
from wfalearn.data.keys import KeyIndex
from wfalearn.runtime.arrays import Array, log_shares
from wfalearn.tasks.transduction.channel import N_CANDIDATES, Channel, find_candidates
from wfalearn.tasks.transduction.lexicon import MARGIN, Lexicon

MOST_CELLS = 2e10  # input symbols times those of the lexicon; a search fills a few in a hundred
PENALTY = 1.0
UNSEEN_CHANCE, LEAST_CHANCE = 1e-4, 1e-6


def channel_costs(odds: Array) -> Array:
    """Return -ln P(input | output), which leaves out how common each output was in training."""
    chances = odds / odds.sum(axis=0)
    chances[:, -1] = odds[:, -1]
    chances[:, -2] = chances[-2] = UNSEEN_CHANCE
    return -np.log(np.maximum(chances, LEAST_CHANCE))


def fit_channel(
    costs: Array, copies: Array, inputs: Batch, outputs: Batch, rng: np.random.Generator
) -> Channel:
    words, truth = outputs.distinct()
    share = MOST_CELLS / ((len(inputs.tokens) + 1) * (len(words.tokens) + 1))
    rows = np.flatnonzero(rng.random(inputs.size) < share)
    found = find_candidates(
        costs, copies, inputs.take(rows), Lexicon.of(words), N_CANDIDATES, MARGIN
    )
    is_true = truth[rows][found.rows] == found.words
    is_usable = np.isin(found.rows, found.rows[is_true]) & np.isin(found.rows, found.rows[~is_true])
    index, features = KeyIndex.of(found.keys[is_usable[found.owners]])
    cells = np.ones(len(features)), (found.owners[is_usable[found.owners]], features)
    design = sparse.csr_array(cells, (len(found.rows), len(index.keys)))[is_usable]
    groups, is_true, costs_of = found.rows[is_usable], is_true[is_usable], found.costs[is_usable]
    scales = 1 / np.sqrt(1 + 0.05 * np.append(design.sum(axis=0), 10 * len(groups)))

    def objective(flat: Array) -> tuple[float, Array]:
        weights = flat * scales
        logs = log_shares(design @ weights[:-1] - (1 + weights[-1]) * costs_of, groups)
        errors = np.exp(logs) - is_true
        slopes = np.append(errors @ design, -errors @ costs_of) + PENALTY * weights
        return PENALTY * weights @ weights / 2 - logs[is_true].sum(), slopes * scales

    options = {"maxiter": 40, "maxcor": 5}
    best = optimize.minimize(objective, 0 * scales, jac=True, method="L-BFGS-B", options=options)
    weights = best.x * scales
    return Channel(costs, copies, index, weights[:-1].copy(), float(1 + weights[-1]))
