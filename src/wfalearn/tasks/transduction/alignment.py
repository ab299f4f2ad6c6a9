"""Learning which edits are cheap (Ristad and Yianilos 1998), and cutting outputs into chunks."""

from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array, offsets_of
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.threads import parallel_map
from wfalearn.tasks.transduction.edits import EPSILON, Alignments, sequence_at
from wfalearn.tasks.transduction.settings import SETTINGS


class PairSample(NamedTuple):
    """Pairs with their weights. `copies` is each input's code as an output, or `n_outputs`."""

    inputs: Batch
    outputs: Batch
    weights: Array
    copies: Array
    n_outputs: int


def fit_edits(sample: PairSample) -> Array:
    """Return the probability of each edit, by EM, in a table of (inputs + 2, outputs + 2).

    Inputs and outputs each end with a code for an unknown symbol, and then with epsilon.
    """
    inputs, outputs, weights, copies, n_outputs = sample
    n_cells = (inputs.lengths + 1) @ (outputs.lengths + 1)
    quarters = np.array_split(np.arange(0, inputs.size, int(n_cells / SETTINGS.em_cells) + 1), 4)
    parts = [(inputs.take(rows), outputs.take(rows), weights[rows]) for rows in quarters]
    edits = np.ones((len(copies) + 2, n_outputs + 2))
    edits[np.arange(len(copies)), copies] = SETTINGS.copy_odds
    prior = np.full_like(edits, SETTINGS.edit_prior / edits.size**0.5)
    for _ in range(SETTINGS.em_iterations):
        counts = sum(parallel_map(lambda part: _expected_counts(edits, *part), parts), prior)
        edits[:] = counts / counts.sum()
    return edits


@kernel
def _expected_counts(edits: Array, inputs: Batch, outputs: Batch, weights: Array) -> Array:
    """Count each edit by forward-backward. Each row of a forward grid is scaled to sum to 1."""
    counts = np.zeros(edits.shape)
    for pair in range(len(weights)):
        x, y = sequence_at(inputs, pair), sequence_at(outputs, pair)
        n, m = len(x), len(y)
        alpha, beta, scales = np.zeros((n + 1, m + 1)), np.zeros((n + 2, m + 2)), np.ones(n + 1)
        alpha[0, 0] = 1
        for i in range(n + 1):
            for j in range(m + 1):
                if i:
                    alpha[i, j] += alpha[i - 1, j] * edits[x[i - 1], EPSILON]
                if j:
                    alpha[i, j] += alpha[i, j - 1] * edits[EPSILON, y[j - 1]]
                if i and j:
                    alpha[i, j] += alpha[i - 1, j - 1] * edits[x[i - 1], y[j - 1]]
            scales[i] = 1 / alpha[i].sum()
            alpha[i] *= scales[i]
        if alpha[n, m] < 1e-250:  # far longer than its input, so nothing is learned from it
            continue
        beta[n, m] = weights[pair] / alpha[n, m]
        for i in range(n, -1, -1):
            for j in range(m, -1, -1):
                for reads, writes in (1, 0), (0, 1), (1, 1):  # delete, insert, substitute
                    if i + reads <= n and j + writes <= m and alpha[i, j] > 1e-280:
                        a, b = x[i] if reads else EPSILON, y[j] if writes else EPSILON
                        onward = edits[a, b] * beta[i + reads, j + writes]
                        onward *= scales[i + 1] if reads else 1.0
                        beta[i, j] += onward
                        counts[a, b] += alpha[i, j] * onward
    return counts


def chunks_of(edits: Alignments, n_inputs: int, n_outputs: int) -> Batch:
    """Give each input symbol, and then each pair's end, the outputs that it accounts for.

    A run of insertions goes to the neighbour with which its first symbol is more often inserted.
    """
    closed = Batch(edits.inputs, edits.offsets).followed_by(n_inputs).tokens
    written = Batch(edits.outputs, edits.offsets).followed_by(EPSILON).tokens
    reads = closed != EPSILON
    owners, symbols = np.cumsum(reads) - reads, closed[reads]
    inserted = np.flatnonzero(~reads)
    following = owners[inserted]
    _, first, run = np.unique(following, return_index=True, return_inverse=True)
    heads, following = written[inserted[first]], following[first]
    neighbours = symbols[[following - 1, following]].astype(np.int64)
    kinds = np.unique(neighbours * n_outputs + heads, return_inverse=True)[1].ravel()
    shares = np.bincount(kinds)[kinds.reshape(neighbours.shape)] / np.bincount(symbols)[neighbours]
    goes_back = (shares[0] >= shares[1]) & (neighbours[0] != n_inputs)
    owners[inserted[goes_back[run]]] -= 1
    writes = written != EPSILON
    return Batch(written[writes], offsets_of(np.bincount(owners[writes], minlength=len(symbols))))
