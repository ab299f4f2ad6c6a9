"""The best path for a string, and the heaviest strings."""

import heapq
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from wfalearn.automata.algebra import absolute, trim
from wfalearn.automata.operators import SparseOperators
from wfalearn.automata.recursions import after_each_symbol
from wfalearn.automata.semirings import evaluate
from wfalearn.automata.wfa import MOST_DENSE_BYTES, WFA
from wfalearn.data.alphabet import Symbol
from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import DivergenceError, LimitError, check_memory

MOST_PREFIXES, MOST_PREFIX_BYTES = 500_000, 1e9
MOST_BOUND_ROUNDS = 2000


class Path(NamedTuple):
    """The state before each symbol and after the last; and the natural log of the path's weight."""

    states: list[int]
    log_weight: float


def best_path(wfa: WFA, sequence: Batch) -> Path | None:
    shape = len(sequence.tokens) + 1, max(wfa.n_states, 1)
    check_memory(4.0 * shape[0] * shape[1], MOST_DENSE_BYTES, "The best path", "cut the sequence")
    trail = np.zeros(shape, np.int32)
    (cost,) = evaluate(wfa, sequence, "tropical", trail)
    states = [int(trail[-1, 0])]
    for row in trail[-2::-1]:
        states.append(int(row[states[-1]]))
    return Path(states[::-1], -float(cost)) if cost < np.inf else None


def heaviest_strings(wfa: WFA, k: int) -> list[tuple[list[Symbol], float]]:
    """Search prefixes best first, by a bound on the weight of any one string that extends them."""
    wfa = trim(wfa)
    bounds, order = _suffix_bounds(wfa), count()
    limit = min(MOST_PREFIXES, MOST_PREFIX_BYTES / (8 * wfa.n_states + 1))
    found: list[tuple[list[Symbol], float]] = []
    queue: list[tuple[float, int, tuple[int, ...], Any]] = [(0.0, next(order), (), wfa.initial)]
    while queue and len(found) < k:
        _, number, string, state = heapq.heappop(queue)
        if isinstance(state, float):
            found.append(([wfa.alphabet[code] for code in string], state))
            continue
        if weight := float(state @ wfa.final):
            heapq.heappush(queue, (-abs(weight), next(order), string, weight))
        onward = after_each_symbol(wfa.operators, state)
        promise = np.abs(onward) @ bounds
        for code in np.flatnonzero(promise).tolist():
            heapq.heappush(
                queue, (-promise[code], next(order), (*string, code), onward[code].copy())
            )
        if max(number, len(queue)) > limit or len(string) > 10_000:
            raise LimitError(
                f"Only {len(found)} strings were settled after {number:,} prefixes: the weight is "
                "spread too evenly to search."
            )
    return found


def _suffix_bounds(wfa: WFA) -> Array:
    """Return the least u with `u >= |final|` and `u >= |A[s]| @ u` for every symbol."""
    positive = absolute(wfa)
    bounds = positive.final
    for _ in range(MOST_BOUND_ROUNDS + wfa.n_states * isinstance(wfa.operators, SparseOperators)):
        raised = np.maximum(positive.final, positive.operators.times(bounds).max(axis=0, initial=0))
        if np.allclose(raised, bounds, rtol=1e-14, atol=0):
            return raised * (1 + 1e-9)
        if raised.max() > 1e200:
            break
        bounds = raised
    raise DivergenceError(
        "The search needs a bound on long strings, and the sizes of these weights give none."
    )
