"""Making a trained machine small: dropping what is unused, and merging states that act alike."""

from itertools import chain, islice

import numpy as np

from wfalearn.automata.lockstep import by_position
from wfalearn.automata.operators import Arcs, HMMOperators, SparseOperators
from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.runtime.compiled import kernel
from wfalearn.training.em.expectation import run_chunk
from wfalearn.training.em.machine import Machine
from wfalearn.training.em.runs import Course, sharpen, sparser

FAINT, UNUSED = 0.002, 0.02
NATS_PER_ARC = 2.0
MOST_MERGE_ROUNDS = 6
MOST_MERGE_TOKENS = 100_000


def pruned(counts: Machine, ends: bool, least: float = UNUSED) -> Machine:
    """Drop unused states, and arcs used less than `least` times. Dense operators become sparse."""
    if isinstance(counts.operators, HMMOperators):
        used = counts.visits >= min(least, counts.visits.max())
        emissions, moves = (table.compress(used, axis=1) for table in counts.operators)
        return Machine(counts.starts.compress(used, axis=1), HMMOperators(emissions, moves[used]))
    if counts.is_sparse:
        arcs = counts.operators.arcs()
    else:
        cells = np.nonzero(counts.operators.matrices > FAINT / 100)
        arcs = Arcs._make([*cells, counts.operators.matrices[cells]])
    arcs = arcs.take(arcs.values >= min(least, arcs.values.max() / 1000))
    is_end = ends & (arcs.symbols == counts.operators.n_symbols - 1)
    arcs = arcs._replace(targets=np.where(is_end, arcs.sources, arcs.targets))
    used = np.bincount(arcs.sources, minlength=counts.n_states) > 0
    # An arc into a state with no way on ends a recording; it is sent to the busiest state.
    busiest = arcs.sources[arcs.values.argmax()]
    arcs = arcs._replace(targets=np.where(used[arcs.targets], arcs.targets, busiest))
    return _renumbered(counts, arcs, np.where(used, np.cumsum(used) - 1, -1))


def tidied(course: Course, counts: Machine, merge: bool) -> Machine:
    """Starve the arcs, and merge the states, that the likelihood does not pay for."""
    ends = course.train.sample.ends
    counts = pruned(sharpen(course, counts, 1), ends)
    for _ in range(MOST_MERGE_ROUNDS * merge):
        merged = _merged(course, counts)
        if merged.n_states == counts.n_states:
            break
        counts = pruned(course.expect(sparser(merged)), ends)
    return pruned(sharpen(course, counts, 2), ends)


def _renumbered(counts: Machine, arcs: Arcs, numbers: Array) -> Machine:
    """Give each state a new number, or -1 to drop it. States that share a number merge."""
    n_states, kept = int(numbers.max()) + 1, numbers >= 0
    starts = [sum_by(numbers[kept], start[kept], n_states) for start in counts.starts]
    arcs = arcs._replace(sources=numbers[arcs.sources], targets=numbers[arcs.targets])
    operators = SparseOperators.from_arcs(arcs, counts.operators.n_symbols, n_states)
    return Machine(np.array(starts, np.float32), operators)


def _merged(course: Course, counts: Machine) -> Machine:
    """Merge disjoint pairs of states whose loss of likelihood is less than their arcs are worth."""
    arcs = counts.operators.arcs()
    n_arcs = sum_by(arcs.sources, arcs.values / (arcs.values + 1), counts.n_states)
    costs = _merge_losses(course, counts) / (np.minimum.outer(n_arcs, n_arcs) + 2)
    pairs = np.nonzero(np.triu(costs < NATS_PER_ARC, 1))
    into, free = np.arange(counts.n_states), np.ones(counts.n_states, bool)
    for first, second in np.transpose(pairs)[np.argsort(costs[pairs], kind="stable")].tolist():
        if free[first] and free[second]:
            free[first] = free[second] = False
            into[second] = first
    return _renumbered(counts, arcs, np.unique(into, return_inverse=True)[1])


def _merge_losses(course: Course, counts: Machine) -> Array:
    """Estimate each pair's loss by merging it at one position at a time (Petrov et al. 2006)."""
    weights, visits = counts.normalised(), counts.visits.astype(np.float32)
    losses, mass = np.zeros((counts.n_states,) * 2, np.float32), 0.0
    n_tokens = course.train.sample.n_tokens
    batches = course.train.minibatches(8000, 1, course.rng)
    for chunk in islice(chain.from_iterable(batches), MOST_MERGE_TOKENS // 8000):
        once = chunk._replace(weights=np.ones(chunk.batch.size))
        reached, slopes = run_chunk(weights, once, cutoff=-1.0, keep=True)
        rows = np.argsort(by_position(chunk.batch))
        inner = np.delete(np.arange(len(rows)), chunk.batch.offsets[1:] - 1)
        copies = np.repeat(chunk.weights, chunk.batch.lengths)[inner].astype(np.float32)
        _add_losses(
            reached.trellis, slopes.trellis, reached.norms,
            rows[inner], rows[inner + 1], copies, visits, losses,
        )  # fmt: skip
        mass += chunk.mass
    course.work += min(n_tokens, MOST_MERGE_TOKENS) * (counts.n_states + 40) * 700
    return (losses + losses.T) * (course.train.sample.mass / mass)


@kernel
def _add_losses(
    alphas: Array,
    betas: Array,
    norms: Array,
    before: Array,
    after: Array,
    copies: Array,
    visits: Array,
    losses: Array,
) -> None:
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
