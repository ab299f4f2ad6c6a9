"""Removing arcs that read nothing. Their symbol is -1."""

from collections.abc import Sequence

import scipy

from wfalearn.automata.operators import Arcs, operators_for
from wfalearn.automata.rational import merged
from wfalearn.automata.sums import BELOW_ONE, Sparse, spectral_radius
from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Symbol
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import DivergenceError


def closure(arcs: Arcs, n_states: int) -> Sparse:
    """Return I + E + E² + ... as (I + E)(I + E²)(I + E⁴)..., which stays sparse."""
    arcs = arcs.take(arcs.symbols < 0)
    power = scipy.sparse.csr_array((arcs.values, (arcs.sources, arcs.targets)), (n_states,) * 2)
    if spectral_radius(power) >= BELOW_ONE:
        raise DivergenceError("The sum over a cycle of epsilon arcs diverges.")
    total = scipy.sparse.eye_array(n_states, format="csr")
    while power.nnz:
        total, power = total + total @ power, power @ power
    return total


def without_epsilons(initial: Array, arcs: Arcs, final: Array, alphabet: Sequence[Symbol]) -> WFA:
    """Let the start, and each arc, go on to wherever epsilon arcs lead from there."""
    n_symbols, n_states = len(alphabet), len(initial)
    # How much signed weights cancel within the closure is not known.
    may_cancel = (arcs.symbols < 0).any() and min(arcs.values.min(), initial.min()) < 0
    reach, arcs = closure(arcs, n_states), arcs.take(arcs.symbols >= 0)
    onward = reach[arcs.targets].tocoo()
    arcs = arcs.take(onward.row)
    arcs = arcs._replace(targets=onward.col, values=arcs.values * onward.data)
    arcs, has_lost_digits = merged(arcs, n_symbols, n_states)
    operators = operators_for(arcs, n_symbols, n_states)
    return WFA(initial @ reach, operators, final, alphabet, not (may_cancel or has_lost_digits))
