"""The best path for a string, and the heaviest strings."""

import heapq
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from wfalearn.automata.basis import trim
from wfalearn.automata.core import Automaton
from wfalearn.automata.rational import absolute
from wfalearn.automata.recursions import after_each_symbol
from wfalearn.automata.semirings import evaluate
from wfalearn.data.alphabet import Symbol
from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import DivergenceError, LimitError
from wfalearn.runtime.limits import check_memory, memory_limit

MOST_PREFIXES = 500_000
QUEUE_SHARE = 1 / 8  # of the memory limit
MOST_BOUND_ROUNDS = 2000
VANISHING = 1e-280  # only underflow ends a search that gets this far
Weighted = list[tuple[list[Symbol], float]]


class Path(NamedTuple):
    """The state before each symbol and after the last; and the natural log of the path's weight."""

    states: list[int]
    log_weight: float


def best_path(wfa: Automaton, sequence: Batch) -> Path | None:
    shape = len(sequence.tokens) + 1, wfa.n_states + 1
    check_memory(4.0 * shape[0] * shape[1], "The best path", "cut the sequence")
    backpointers = np.zeros(shape, np.int32)
    (cost,) = evaluate(wfa, sequence, "tropical", backpointers)
    if cost == np.inf:
        return None
    states = [int(backpointers[-1, 0])]
    for row in backpointers[-2::-1]:
        states.append(int(row[states[-1]]))
    states.reverse()
    if states[-1] == wfa.n_states and (moves := wfa.operators.layout.moves) is not None:
        # The last move was summed over, so name the state that it most likely leads to.
        onward = moves[states[-2]] if len(states) > 1 else wfa.initial
        states[-1] = int(np.argmax(onward * wfa.final))
    return Path(states, -float(cost))


def heaviest_strings(wfa: Automaton, k: int, *, by_size: bool = True) -> Weighted:
    """Search prefixes best first, by a bound on the weight of any one string that extends them.

    Unless `by_size`, negative weights rank below all positive ones. Zeros are never listed.
    """
    wfa = trim(wfa)
    bounds, order = _suffix_bounds(wfa), count()
    limit = min(MOST_PREFIXES, QUEUE_SHARE * memory_limit() / (8 * wfa.n_states + 1))
    found: Weighted = []
    queue: list[tuple[float, int, tuple[int, ...], Any]] = [(0.0, next(order), (), wfa.initial)]
    while queue and len(found) < k:
        _, number, string, state = heapq.heappop(queue)
        if isinstance(state, float):
            if not by_size and -VANISHING < state < 0:
                raise DivergenceError(
                    f"Only {len(found)} strings have a positive weight, and the negative weights "
                    "approach zero without a largest. Ask for fewer, or negate the automaton."
                )
            found.append(([wfa.alphabet[code] for code in string], state))
            continue
        if weight := float(state @ wfa.final):
            priority = abs(weight) if by_size else weight
            heapq.heappush(queue, (-priority, next(order), string, weight))
        onward = after_each_symbol(wfa.operators, state)
        upper = np.abs(onward) @ bounds
        for code in np.flatnonzero(upper).tolist():
            entry = -upper[code], next(order), (*string, code), onward[code].copy()
            heapq.heappush(queue, entry)
        if max(number, len(queue)) > limit or len(string) > 10_000:
            cause = "the weight is spread too evenly to search"
            if not by_size and wfa.is_signed:
                cause += ", or no more of it is positive"
            raise LimitError(
                f"Only {len(found)} strings were settled after {number:,} prefixes: {cause}."
            )
    return found


def _suffix_bounds(wfa: Automaton) -> Array:
    """Return the least u with `u >= |final|` and `u >= |A[s]| @ u` for every symbol."""
    positive = absolute(wfa)
    bounds = positive.final
    for _ in range(MOST_BOUND_ROUNDS + wfa.n_states):
        raised = np.maximum(positive.final, positive.operators.times(bounds).max(axis=0, initial=0))
        if np.allclose(raised, bounds, rtol=1e-14, atol=0):
            return raised * (1 + 1e-9)
        if raised.max() > 1e200:
            break
        bounds = raised
    raise DivergenceError(
        "The search needs a bound on long strings, and the sizes of these weights give none."
    )
