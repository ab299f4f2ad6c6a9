"""Building a `WFA` from a list of arcs. The operations on automata are its methods."""

from collections.abc import Sequence

from wfalearn.automata.operators import Arcs, operators_for
from wfalearn.automata.operators import joined as joined
from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Symbol
from wfalearn.runtime.arrays import Array


def from_arcs(initial: Array, arcs: Arcs, final: Array, alphabet: Sequence[Symbol]) -> WFA:
    """Return an automaton with whichever storage suits the number of arcs."""
    return WFA(initial, operators_for(arcs, len(alphabet), len(initial)), final, alphabet)
