"""One recursion over five semirings.

An automaton's weights are always real. Each semiring reads them its own way: the log and tropical
ones as costs, -ln(weight), as OpenFst does; the Boolean one as whether they are non-zero.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wfalearn.automata.operators import SparseOperators
from wfalearn.automata.wfa import WFA
from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.errors import check_choice, require

ADD, MAXIMUM, MINIMUM, LOG_ADD = range(4)


def _cost(weights: Array) -> Array:
    with np.errstate(divide="ignore"):
        return -np.log(weights)


class Semiring(NamedTuple):
    lift: Callable[[Array], Array]
    plus: int
    allows_signs: bool


SEMIRINGS = {
    "real": Semiring(np.array, ADD, True),
    "log": Semiring(_cost, LOG_ADD, False),
    "max-times": Semiring(np.array, MAXIMUM, False),
    "tropical": Semiring(_cost, MINIMUM, False),
    "boolean": Semiring(lambda weights: (weights != 0).astype(float), MAXIMUM, True),
}


def evaluate(wfa: WFA, batch: Batch, semiring: str, trail: Array | None = None) -> Array:
    """Return each sequence's value. A `trail` gets each state's best predecessor, a row a token.

    Its last row gets the best final state, in column 0.
    """
    check_choice("semiring", semiring, SEMIRINGS)
    lift, plus, allows_signs = SEMIRINGS[semiring]
    require(
        allows_signs or not wfa.is_signed,
        f"The {semiring} semiring cannot hold negative weights, and this automaton has some.",
    )
    operators = SparseOperators.from_arcs(wfa.arcs(), len(wfa.alphabet), wfa.n_states)
    lifted = operators._replace(values=lift(operators.values))
    values, trail = np.empty(batch.size), np.empty((0, 0), np.int32) if trail is None else trail
    _evaluate(lifted, lift(wfa.initial), lift(wfa.final), plus, *batch, values, trail)
    return values > 0 if semiring == "boolean" else values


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
def _evaluate(
    operators: Any,
    initial: Array,
    final: Array,
    plus: int,
    tokens: Array,
    offsets: Array,
    values: Array,
    trail: Array,
) -> None:
    fans, sources, arcs, targets, weights, n_states = operators
    is_cost = plus >= MINIMUM
    zero = np.inf if is_cost else 0.0
    state, stepped = np.empty(n_states), np.empty(n_states)
    for i in range(len(values)):
        for j in range(n_states):
            state[j] = initial[j]
        for place in range(offsets[i], offsets[i + 1]):
            for j in range(n_states):
                stepped[j] = zero
            for fan in range(fans[tokens[place]], fans[tokens[place] + 1]):
                here = state[sources[fan]]
                for arc in range(arcs[fan], arcs[fan + 1] if here != zero else 0):
                    path = here + weights[arc] if is_cost else here * weights[arc]
                    total = _plus(plus, stepped[targets[arc]], path)
                    if len(trail) and total != stepped[targets[arc]]:
                        trail[place, targets[arc]] = sources[fan]
                    stepped[targets[arc]] = total
            state, stepped = stepped, state
        values[i] = zero
        for j in range(n_states):
            total = _plus(plus, values[i], state[j] + final[j] if is_cost else state[j] * final[j])
            if len(trail) and total != values[i]:
                trail[-1, 0] = j
            values[i] = total
