"""The forward pass over the active states alone, in any semiring.

It costs the arcs that leave the states which a prefix reaches, and not all the states.
"""

from typing import Any

import numpy as np

from wfalearn.automata.lockstep import CHUNK_TOKENS
from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.threads import parallel_do

ADD, MAXIMUM, MINIMUM, LOG_ADD = range(4)  # a semiring's sum; with the last two, weights are costs
FANS_PER_SEARCH = 16  # as many can be passed over in the time of one binary search
MOST_SWEPT_STATES = 200  # up to here it is as quick to visit every state


def is_worthwhile(operators: Any) -> bool:
    """Tell whether few of many states are active: a state has under two arcs for a symbol."""
    is_large = operators.layout.is_sparse and operators.n_states > MOST_SWEPT_STATES
    return is_large and len(operators.values) < 2 * len(operators.sources)


def sparse_forward(
    parts: tuple, batch: Batch, plus: int = ADD, rescales: bool = False, backpointers: Any = None
) -> tuple[Array, Array]:
    """Return each sequence's value, and the log of what `rescales` divided it by.

    The parts are the initial weights, sparse operators and final weights, all in the semiring.
    `backpointers` gets each state's best predecessor, a row a token, and then in `[-1, 0]` the
    best final state.
    """
    initial, operators, final = parts
    starts = np.flatnonzero(initial != (np.inf if plus >= MINIMUM else 0))
    automaton = starts, np.array(initial), operators, np.array(final)
    values, log_scales = np.zeros((2, batch.size))
    pointers = np.empty((0, 0), np.int32) if backpointers is None else backpointers

    def run(rows: slice) -> None:
        results = values[rows], log_scales[rows], pointers
        _forward(automaton, plus, rescales, *batch.window(rows), results)

    parallel_do(run, batch.runs(CHUNK_TOKENS, CHUNK_TOKENS))
    return values, log_scales


@kernel
def _plus(kind: int, a: float, b: float) -> float:
    if kind == ADD:
        return a + b
    if kind == MAXIMUM:
        return max(a, b)
    if kind == MINIMUM or max(a, b) == np.inf:
        return min(a, b)
    return min(a, b) - np.log1p(np.exp(-abs(a - b)))


@kernel
def _fan_of(sources: Array, low: int, high: int, source: int) -> int:
    """Return where a source is among some in rising order, or -1."""
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if sources[middle] <= source else (low, middle)
    return low if low < high and sources[low] == source else -1


@kernel
def _forward(
    automaton: tuple, plus: int, rescales: bool, tokens: Array, offsets: Array, results: tuple
) -> None:
    """Only the active states are listed and visited. The others stay at the semiring's zero."""
    starts, initial, operators, final = automaton
    values, log_scales, backpointers = results
    fans, sources, arcs, targets, weights, n_states = operators
    is_cost = plus >= MINIMUM
    zero = np.inf if is_cost else 0.0
    state, stepped = np.full(n_states, zero), np.full(n_states, zero)
    active, reached = np.empty(n_states, np.int32), np.empty(n_states, np.int32)
    last_reached = np.full(n_states, -1)
    for i in range(len(values)):
        n_active = len(starts)
        for j, start in enumerate(starts):
            active[j], state[start] = start, initial[start]
        for place in range(offsets[i], offsets[i + 1]):
            low, high, n_reached = fans[tokens[place]], fans[tokens[place] + 1], 0
            are_few = FANS_PER_SEARCH * n_active < high - low
            for j in range(n_active if are_few else high - low):
                fan = _fan_of(sources, low, high, active[j]) if are_few else low + j
                if fan < 0 or state[sources[fan]] == zero:
                    continue
                here = state[sources[fan]]
                for arc in range(np.uint64(arcs[fan]), np.uint64(arcs[fan + 1])):
                    target = np.uint32(targets[arc])
                    if last_reached[target] != place:
                        last_reached[target], reached[n_reached] = place, target
                        n_reached += 1
                    path = here + weights[arc] if is_cost else here * weights[arc]
                    total = _plus(plus, stepped[target], path)
                    if len(backpointers) and total != stepped[target]:
                        backpointers[place, target] = sources[fan]
                    stepped[target] = total
            for j in range(n_active):
                state[active[j]] = zero
            state, stepped = stepped, state
            active, reached, n_active = reached, active, n_reached
            size = 0.0
            for j in range(n_active if rescales else 0):
                size += abs(state[active[j]])
            if size and not 1e-8 < size < 1e8:
                log_scales[i] += np.log(size)
                for j in range(n_active):
                    state[active[j]] /= size
        values[i] = zero
        for q in active[:n_active]:
            total = _plus(plus, values[i], state[q] + final[q] if is_cost else state[q] * final[q])
            if len(backpointers) and total != values[i]:
                backpointers[-1, 0] = q
            values[i], state[q] = total, zero
