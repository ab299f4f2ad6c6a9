"""The likelihood that a machine would lose if two of its states were one."""

from itertools import chain, islice

import numpy as np

from wfalearn.automata.lockstep import by_position
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.training.em.machine import Machine
from wfalearn.training.em.parameterisation import TrainingData

MOST_TOKENS, BATCH_TOKENS = 100_000, 8000


def merge_losses(counts: Machine, data: TrainingData) -> Array:
    """Estimate each pair's loss by merging it at one position at a time (Petrov et al. 2006)."""
    weights, visits = counts.normalised(), counts.visits.astype(np.float32)
    losses, mass = np.zeros((counts.n_states,) * 2, np.float32), 0.0
    batches = data.train.minibatches(BATCH_TOKENS, 1, data.rng)
    for chunk in islice(chain.from_iterable(batches), MOST_TOKENS // BATCH_TOKENS):
        once = chunk._replace(weights=np.ones(chunk.batch.size))
        reached, back = weights.forward_backward(once, cutoff=-1.0, keep=True)
        rows = np.argsort(by_position(chunk.batch))
        inner = np.delete(np.arange(len(rows)), chunk.batch.offsets[1:] - 1)
        copies = np.repeat(chunk.weights, chunk.batch.lengths)[inner].astype(np.float32)
        trellises = reached.trellis, back.trellis, reached.norms
        _add_losses(trellises, rows[inner], rows[inner + 1], copies, visits, losses)
        mass += chunk.mass
    data.work += min(data.train.sample.n_tokens, MOST_TOKENS) * (counts.n_states + 40) * 700
    return (losses + losses.T) * (data.train.sample.mass / mass)


@kernel
def _add_losses(
    trellises: tuple, before: Array, after: Array, copies: Array, visits: Array, losses: Array
) -> None:
    """`before` and `after` are the rows of the trellises on either side of each position."""
    alphas, betas, norms = trellises
    real, faint = np.float32, np.float32(1e-3)
    beta = np.empty(len(visits), real)
    for place in range(len(before)):
        row, previous = after[place], before[place]
        for j in range(len(visits)):
            value = betas[previous, j] * norms[previous]
            beta[j] = value if value < 1e6 else 1e6  # unreachable states may overflow
        for i in range(len(visits)):
            alpha = alphas[row, i]
            if alpha * max(beta[i], real(1)) <= faint:
                continue
            for j in range(len(visits)):
                moved = (alpha * visits[j] - alphas[row, j] * visits[i]) / (visits[i] + visits[j])
                change = max(min(moved * (beta[j] - beta[i]), real(10)), real(-1))
                seen_twice = alphas[row, j] * max(beta[j], real(1)) > faint
                share = real(0.5) if seen_twice else real(1)
                # change - log(1 + change), as a ratio that vectorises
                loss = real(3) * change * change / (real(6) + real(4) * change)
                losses[i, j] += copies[place] * share * loss
