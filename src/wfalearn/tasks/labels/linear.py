"""Fitting the weights of n-grams: ridge regression, or a support vector machine for classes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.threads import stop_if_abandoned
from wfalearn.tasks.labels.ngrams import NGramScorer, NGramTrie
from wfalearn.tasks.labels.sample import Labelled
from wfalearn.tasks.labels.scorers import ScorerSum


class Settings(NamedTuple):
    """How long the solver runs. Set by hand, with the sets of the benchmark `labelled` in view.

    Attributes:
        work: The multiplications that each cost may take.
        epochs: The fewest passes over the data; the usual for classes, and for values; the most.
        least_updates: A small sample gets more passes, until it has had this many rows.
    """

    work: float = 1e8
    epochs: tuple[int, int, int, int] = (3, 10, 30, 200)
    least_updates: int = 10_000


SETTINGS = Settings()


class _Rows(NamedTuple):
    """Sparse rows x of features, with ‖x - centre‖² + 1, x · centre, and ‖centre‖²."""

    bounds: Array
    columns: Array
    values: Array
    norms: Array
    overlaps: Array
    centre_norm: float


def linear_path(
    trie: NGramTrie, data: Labelled, decay: float, costs: tuple, rng: np.random.Generator
) -> Iterator[ScorerSum]:
    """Yield the model for each cost of errors, starting each from the last.

    This is dual coordinate descent (Hsieh et al. 2008) on centred counts. An n-gram counts for
    `decay` times as much as one a symbol shorter.
    """
    counts = trie.counts(data.batch)
    counts.sum_duplicates()
    means = data.mean(counts)
    variances = np.maximum(data.mean(counts.power(2)) - means**2, 0)
    scales = decay ** (trie.lengths - 1.0) / np.sqrt(1 + variances)
    scales /= np.sqrt(variances @ scales**2) or 1
    values = counts.data * scales[counts.indices].astype(np.float32)
    centre = means * scales
    overlaps = sparse.csr_array((values, counts.indices, counts.indptr), counts.shape) @ centre
    centre_norm = float(centre @ centre)
    squares = sum_by(np.repeat(np.arange(data.size), np.diff(counts.indptr)), values**2, data.size)
    cells = counts.indptr.astype(np.int64), counts.indices.astype(np.int32), values
    rows = _Rows(*cells, squares - 2 * overlaps + centre_norm + 1, overlaps, centre_norm)
    weights = np.zeros((trie.size, data.n_outputs), np.float32)
    duals, sums = np.zeros((data.size, data.n_outputs)), np.zeros((2, data.n_outputs))
    is_hinge = data.n_classes > 0
    offset = np.zeros(data.n_outputs) if is_hinge else data.mean(data.targets)
    fewest, for_classes, for_values, most = SETTINGS.epochs
    usual = for_classes if is_hinge else for_values
    wanted = max(usual, min(SETTINGS.least_updates / data.size, most))
    work = (counts.nnz + data.size) * (data.n_outputs + 8)
    for cost in costs:
        for _ in range(int(np.clip(SETTINGS.work / work, fewest, wanted))):
            stop_if_abandoned()
            order, slacks = rng.permutation(data.size), 1 / (cost * data.weights)
            _sweep(order, rows, data.targets - offset, is_hinge, slacks, (weights, duals, sums))
        centred = weights - np.outer(centre, sums[0])
        scorer = NGramScorer(trie, centred * scales[:, None])
        yield ScorerSum((scorer,), np.ones(1), offset + sums[0] - centre @ centred)


@kernel
def _sweep(
    order: Array, rows: _Rows, targets: Array, is_hinge: bool, slacks: Array, solution: tuple
) -> None:
    """Optimise each row's dual variables in turn. Costs O(cells · outputs).

    Centring would fill the rows, so `sums` tracks Σ duals and `centre @ weights` instead.
    """
    bounds, columns, values, norms, overlaps, centre_norm = rows
    weights, duals, sums = solution
    n_outputs = weights.shape[1]
    scores = np.empty(n_outputs, np.float32)
    for row in order:
        scores[:] = 0
        for cell in range(bounds[row], bounds[row + 1]):
            column, value = np.uint32(columns[cell]), values[cell]
            for c in range(n_outputs):
                scores[c] += value * weights[column, c]
        for c in range(n_outputs):
            score = scores[c] - sums[1, c] + sums[0, c] * (1 + centre_norm - overlaps[row])
            error = targets[row, c] - score - slacks[row] * duals[row, c]
            change = error / (norms[row] + slacks[row])
            if is_hinge and (duals[row, c] + change) * targets[row, c] < 0:
                change = -duals[row, c]
            if change:
                duals[row, c] += change
                sums[0, c] += change
                sums[1, c] += change * overlaps[row]
                for cell in range(bounds[row], bounds[row + 1]):
                    weights[np.uint32(columns[cell]), c] += change * values[cell]
