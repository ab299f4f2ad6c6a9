"""Dropping the states of a trained automaton that the data hardly uses."""

import numpy as np

from wfalearn.automata.lockstep import longest_first
from wfalearn.automata.operators import DenseOperators
from wfalearn.automata.recursions import forward
from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array, offsets_of, spans
from wfalearn.tasks.labels.sample import Labelled
from wfalearn.tasks.labels.scorers import OutputAutomaton, clipped, scales_of

MOST_ROWS = 2000


def reduced(model: OutputAutomaton, data: Labelled, tail: float) -> OutputAutomaton:
    """Truncate the Hankel block on the data's halves, losing a share `tail` of its squared norm."""
    batch = data.batch.take(np.arange(0, data.size, max(1, data.size // MOST_ROWS)))
    batch = clipped(batch, model.operators.n_symbols)
    matrices = model.operators.dense()
    backwards = np.ascontiguousarray(matrices.transpose(0, 2, 1))
    before = _root(matrices, batch, model.initial[None])
    after = _root(backwards, batch.reversed(), model.finals.T)
    left, values, right = np.linalg.svd(before @ after.T, full_matrices=False)
    squares = np.cumsum(values[::-1] ** 2)[::-1]
    rank = int((squares > tail * squares[0]).sum())
    if not rank:
        return model
    roots = np.sqrt(values[:rank])
    into, back = after.T @ right[:rank].T / roots, (before.T @ left[:, :rank] / roots).T
    operators = DenseOperators(back @ matrices @ into)
    return OutputAutomaton(model.initial @ into, operators, back @ model.finals)


def _root(matrices: Array, batch: Batch, starts: Array) -> Array:
    """Return a square root of the Gramian of the states halfway through the sequences."""
    lengths = (batch.lengths + 1) // 2
    halves = Batch(batch.tokens[spans(batch.offsets[:-1], lengths)], offsets_of(lengths))
    halves = halves.take(longest_first(halves))
    reached = (forward(DenseOperators(matrices), halves, start) for start in starts)
    states = np.vstack([each.states * scales_of(each.log_scales)[:, None] for each in reached])
    return np.asarray(np.linalg.qr(states / (np.abs(states).max() or 1), "r"))
