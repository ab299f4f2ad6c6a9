"""One recursion over five semirings.

An automaton's weights are always real. Each semiring reads them its own way: the log and tropical
ones as costs, -ln(weight), as OpenFst does; the Boolean one as whether they are non-zero.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wfalearn.automata.core import Automaton
from wfalearn.automata.operators import SparseOperators, joined
from wfalearn.automata.rational import rebuilt, restart_arcs
from wfalearn.automata.scaling import shows_rounding
from wfalearn.automata.sparse_forward import ADD, LOG_ADD, MAXIMUM, MINIMUM, sparse_forward
from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import check_choice, require

ROW_SUM_ERROR = 2e-3  # an HMM's probabilities may have been typed to three places


@np.errstate(divide="ignore")
def _cost(weights: Array) -> Array:
    return -np.log(weights)


class Semiring(NamedTuple):
    """How to read a real weight, how to add two values, and whether a weight may be negative."""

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


def evaluate(wfa: Automaton, batch: Batch, semiring: str, backpointers: Any = None) -> Array:
    """Return each sequence's value, and fill `backpointers` as `sparse_forward` does.

    They need a column more than the states, for the one that `_with_last_move_summed` adds.
    """
    check_choice("semiring", semiring, SEMIRINGS)
    lift, plus, allows_signs = SEMIRINGS[semiring]
    require(
        plus in (ADD, LOG_ADD) or (wfa.has_paths and not shows_rounding(wfa)),
        f"The {semiring} semiring reads single paths, and this automaton's mean nothing: it comes "
        "from a change of basis, such as minimize, truncate or spectral learning. Ask the "
        "automaton from before that change, or use .weights(), which a change of basis keeps.",
    )
    require(
        allows_signs or not wfa.is_signed,
        f"The {semiring} semiring cannot hold negative weights, and this automaton has some.",
    )
    if plus in (MAXIMUM, MINIMUM) and _has_idle_last_move(wfa):
        wfa = _with_last_move_summed(wfa)
    operators: Any = wfa.operators
    if not operators.layout.is_sparse:
        operators = SparseOperators.from_arcs(wfa.arcs(), len(wfa.alphabet), wfa.n_states)
    lifted = operators._replace(values=lift(operators.values))
    parts = lift(wfa.initial), lifted, lift(wfa.final)
    values, _ = sparse_forward(parts, batch, plus, backpointers=backpointers)
    return values > 0 if semiring == "boolean" else values


def _has_idle_last_move(wfa: Automaton) -> bool:
    """Tell whether this is an HMM whose move after the last symbol bears on no weight.

    That is so if it never stops. If it does stop, the last state emits the end, and counts.
    """
    moves, final = wfa.operators.layout.moves, wfa.final
    return moves is not None and np.allclose(moves @ final, final, rtol=ROW_SUM_ERROR, atol=0)


def _with_last_move_summed(wfa: Automaton) -> Automaton:
    """Return an automaton for the same function in which the last symbol leads to a new state."""
    initial = np.append(wfa.initial, wfa.initial @ wfa.final)
    final = np.append(np.zeros(wfa.n_states), 1)
    arcs = joined(wfa.arcs(), restart_arcs(wfa.operators.times(wfa.final), final))
    return rebuilt(initial, arcs, final, wfa)
