"""Learning which edits are cheap (Ristad and Yianilos 1998), and cutting outputs into chunks."""

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array, offsets_of, sum_by
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.threads import parallel_map, slices
from wfalearn.tasks.transduction.edits import EPSILON, Alignments

N_ROUNDS = 12
MOST_CELLS = 5e6  # of the grids that a round fills
COPY_ODDS = 5.0


def fit_edits(
    inputs: Batch, outputs: Batch, weights: Array, copies: Array, n_outputs: int
) -> Array:
    """Return the probability of each edit, by EM. `copies` is each input's code as an output.

    Inputs and outputs each end with a code for an unknown symbol, and then with epsilon.
    """
    cells = (inputs.lengths + 1) * (outputs.lengths + 1)
    rows = np.arange(0, inputs.size, int(cells.sum() / MOST_CELLS) + 1)
    inputs, outputs, weights = inputs.take(rows), outputs.take(rows), weights[rows]
    odds = np.ones((len(copies) + 2, n_outputs + 2))
    known = np.flatnonzero(copies < n_outputs)
    odds[known, copies[known]] = COPY_ODDS
    odds[-1], odds[:, -1] = odds[-1] * 0.3, odds[:, -1] * 0.3

    def expect(part: slice) -> Array:
        counts = np.zeros_like(odds)
        _expect(odds, *inputs.window(part), *outputs.window(part), weights[part], counts)
        return counts

    parts = slices(inputs.size, -(-inputs.size // 4))
    for _ in range(N_ROUNDS):
        counts = sum(parallel_map(expect, parts), np.full_like(odds, 1 / odds.size**0.5 / 10))
        odds = counts / counts.sum()
    return odds


@kernel
def _expect(
    odds: Array,
    inputs: Array,
    input_offsets: Array,
    outputs: Array,
    output_offsets: Array,
    weights: Array,
    counts: Array,
) -> None:
    """Add each edit's expected count. Each row of a grid is scaled to sum to 1."""
    for pair in range(len(weights)):
        x = inputs[input_offsets[pair] : input_offsets[pair + 1]]
        y = outputs[output_offsets[pair] : output_offsets[pair + 1]]
        n, m = len(x), len(y)
        before, after, scales = np.zeros((n + 1, m + 1)), np.zeros((n + 2, m + 2)), np.ones(n + 1)
        before[0, 0] = 1
        for i in range(n + 1):
            total = 0.0
            for j in range(m + 1):
                if i:
                    before[i, j] += before[i - 1, j] * odds[x[i - 1], -1]
                if j:
                    before[i, j] += before[i, j - 1] * odds[-1, y[j - 1]]
                if i and j:
                    before[i, j] += before[i - 1, j - 1] * odds[x[i - 1], y[j - 1]]
                total += before[i, j]
            scales[i] = 1 / total
            for j in range(m + 1):
                before[i, j] *= scales[i]
        if before[n, m] < 1e-250:  # far longer than its input, so nothing is learned from it
            continue
        after[n, m] = weights[pair] / before[n, m]
        for i in range(n, -1, -1):
            for j in range(m, -1, -1):
                for move in range(3):
                    reads, writes = int(move != 1), int(move != 0)
                    if i + reads <= n and j + writes <= m and before[i, j] > 1e-280:
                        a, b = x[i] if reads else -1, y[j] if writes else -1
                        onward = odds[a, b] * after[i + reads, j + writes]
                        onward *= scales[i + 1] if reads else 1.0
                        after[i, j] += onward
                        counts[a, b] += before[i, j] * onward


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
    _, first, run = np.unique(following, True, True)
    heads, following = written[inserted[first]], following[first]
    neighbours = symbols[[following - 1, following]].astype(np.int64)
    _, kinds, counts = np.unique(neighbours * n_outputs + heads, False, True, True)
    shares = counts[kinds.reshape(neighbours.shape)] / np.bincount(symbols)[neighbours]
    owners[inserted] -= ((shares[0] >= shares[1]) & (neighbours[0] != n_inputs))[run]
    writes = written != EPSILON
    lengths = sum_by(owners, writes, len(symbols)).astype(np.int64)
    return Batch(written[writes], offsets_of(lengths))
