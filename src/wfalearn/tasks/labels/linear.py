"""Fitting the weights of n-grams: ridge regression, or a support vector machine for classes."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.threads import stop_if_abandoned
from wfalearn.tasks.labels.patterns import Patterns, PatternScorer
from wfalearn.tasks.labels.sample import Labelled
from wfalearn.tasks.labels.scorers import ScorerSum

WORK_PER_COST = 1e8
FEWEST_EPOCHS, CLASS_EPOCHS, VALUE_EPOCHS = 3, 10, 30


def linear_path(
    patterns: Patterns, data: Labelled, decay: float, costs: list[float], rng: np.random.Generator
) -> Iterator[ScorerSum]:
    """Yield the model for each cost of errors, starting each from the last.

    This is dual coordinate descent (Hsieh et al. 2008) on centred counts. An n-gram counts for
    `decay` times as much as one a symbol shorter.
    """
    counts = patterns.counts(data.batch)
    counts.sum_duplicates()
    means = data.mean(counts)
    variances = np.maximum(data.mean(counts.power(2)) - means**2, 0)
    scales = decay ** (patterns.lengths - 1.0) / np.sqrt(1 + variances)
    scales /= np.sqrt(variances @ scales**2) or 1
    features = sparse.csr_array(
        (counts.data * scales[counts.indices].astype(np.float32), counts.indices, counts.indptr),
        counts.shape,
    )
    centre = means * scales
    overlaps, size = features @ centre, float(centre @ centre)
    rows = np.repeat(np.arange(data.size), np.diff(features.indptr))
    norms = sum_by(rows, features.data**2, data.size) - 2 * overlaps + size + 1
    weights = np.zeros((patterns.size, data.n_outputs), np.float32)
    duals, sums = np.zeros((data.size, data.n_outputs)), np.zeros((2, data.n_outputs))
    is_hinged = data.n_classes > 0
    offset = data.mean(data.targets) * (not is_hinged)
    work = (features.nnz + data.size) * (data.n_outputs + 8)
    cells = features.indptr.astype(np.int64), features.indices.astype(np.int32), features.data
    wanted = max(CLASS_EPOCHS if is_hinged else VALUE_EPOCHS, min(10_000 / data.size, 200))
    n_epochs = np.clip(WORK_PER_COST / work, FEWEST_EPOCHS, wanted)
    for cost in costs:
        for _ in range(int(n_epochs)):
            stop_if_abandoned()
            _sweep(
                rng.permutation(data.size), *cells, data.targets - offset, is_hinged,
                1 / (cost * data.weights), norms, overlaps, size, weights, duals, sums,
            )  # fmt: skip
        centred = weights - np.outer(centre, sums[0])
        scorer = PatternScorer(patterns, centred * scales[:, None])
        yield ScorerSum((scorer,), np.ones(1), offset + sums[0] - centre @ centred)


@kernel
def _sweep(
    order: Array,
    bounds: Array,
    columns: Array,
    values: Array,
    targets: Array,
    is_hinged: bool,
    slacks: Array,
    norms: Array,
    overlaps: Array,
    size: float,
    weights: Array,
    duals: Array,
    sums: Array,
) -> None:
    """Centring would fill the rows, so `sums` tracks Σ duals and `centre @ weights` instead."""
    n_outputs = weights.shape[1]
    scores = np.empty(n_outputs, np.float32)
    for row in order:
        scores[:] = 0
        for cell in range(bounds[row], bounds[row + 1]):
            column, value = np.uint32(columns[cell]), values[cell]
            for c in range(n_outputs):
                scores[c] += value * weights[column, c]
        for c in range(n_outputs):
            score = scores[c] - sums[1, c] + sums[0, c] * (1 + size - overlaps[row])
            error = targets[row, c] - score - slacks[row] * duals[row, c]
            change = error / (norms[row] + slacks[row])
            if is_hinged and (duals[row, c] + change) * targets[row, c] < 0:
                change = -duals[row, c]
            if change:
                duals[row, c] += change
                sums[0, c] += change
                sums[1, c] += change * overlaps[row]
                for cell in range(bounds[row], bounds[row + 1]):
                    weights[np.uint32(columns[cell]), c] += change * values[cell]
