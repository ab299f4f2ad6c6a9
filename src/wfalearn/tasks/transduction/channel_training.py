"""Learning to pick each pair's own output from among the others that are near its input."""

import numpy as np
from scipy import optimize, sparse

from wfalearn.data.keys import KeyIndex
from wfalearn.runtime.arrays import Array, log_shares
from wfalearn.tasks.transduction.alignment import PairSample
from wfalearn.tasks.transduction.channel import Channel, find_candidates
from wfalearn.tasks.transduction.lexicon import Lexicon
from wfalearn.tasks.transduction.settings import SETTINGS


def channel_costs(edits: Array) -> Array:
    """Return -ln P(input | output), which leaves out how common each output was in training."""
    probabilities = edits / edits.sum(axis=0)
    probabilities[:, -1] = edits[:, -1]
    probabilities[:, -2] = probabilities[-2] = SETTINGS.unseen_probability
    return -np.log(np.maximum(probabilities, SETTINGS.least_probability))


def fit_channel(sample: PairSample, edits: Array, rng: np.random.Generator) -> Channel:
    """Fit a log-linear reranker by L-BFGS, with the training outputs as the lexicon."""
    inputs, costs, penalty = sample.inputs, channel_costs(edits), SETTINGS.channel_penalty
    words, truth = sample.outputs.distinct()
    share = SETTINGS.channel_cells / ((len(inputs.tokens) + 1) * (len(words.tokens) + 1))
    rows = np.flatnonzero(rng.random(inputs.size) < share)
    limits = SETTINGS.n_candidates, SETTINGS.lexicon_margin
    found = find_candidates(costs, sample.copies, inputs.take(rows), Lexicon.of(words), *limits)
    is_true = truth[rows][found.rows] == found.words
    # An input teaches something only if it has both its own word and a rival.
    is_usable = np.isin(found.rows, found.rows[is_true]) & np.isin(found.rows, found.rows[~is_true])
    index, features = KeyIndex.of(found.keys[is_usable[found.owners]])
    cells = np.ones(len(features)), (found.owners[is_usable[found.owners]], features)
    design = sparse.csr_array(cells, (len(found.rows), len(index.keys)))[is_usable]
    groups, is_true, costs_of = found.rows[is_usable], is_true[is_usable], found.costs[is_usable]
    # A diagonal preconditioner: the commoner a feature, the more the loss curves along it.
    scales = 1 / np.sqrt(1 + 0.05 * np.append(design.sum(axis=0), 10 * len(groups)))

    def objective(flat: Array) -> tuple[float, Array]:
        weights = flat * scales
        logs = log_shares(design @ weights[:-1] - (1 + weights[-1]) * costs_of, groups)
        errors = np.exp(logs) - is_true
        gradient = np.append(errors @ design, -errors @ costs_of) + penalty * weights
        return penalty * weights @ weights / 2 - logs[is_true].sum(), gradient * scales

    options = {"maxiter": SETTINGS.channel_iterations, "maxcor": 5}
    best = optimize.minimize(objective, 0 * scales, jac=True, method="L-BFGS-B", options=options)
    weights = best.x * scales
    return Channel(costs, sample.copies, index, weights[:-1].copy(), float(1 + weights[-1]))
