"""Conversions between the automata for a function and for its sums over contexts.

Only the initial and final weights change, by a factor of I - Σ A[s] or its inverse.
"""

import numpy as np

from wfalearn.automata.wfa import WFA
from wfalearn.runtime.errors import check_choice

# Whether each kind sums over what comes before x, and over what comes after.
KINDS = {
    "string": (False, False),
    "prefix": (False, True),
    "suffix": (True, False),
    "substring": (True, True),
}


def convert(wfa: WFA, source: str, target: str) -> WFA:
    """Turn an automaton of one kind into the automaton of another. Costs O(states³).

    For a function f, the kinds compute: `"string"`, f(x); `"prefix"`, the sum of f(xy) over all y;
    `"suffix"`, the sum of f(yx); `"substring"`, the sum of f(yxz), which for a distribution is
    the expected number of times that x occurs.
    """
    check_choice("source", source, KINDS)
    check_choice("target", target, KINDS)
    identity = np.eye(wfa.n_states)
    before, after = (
        identity if had == has else wfa.star_matrix() if has else identity - wfa.operators.total()
        for had, has in zip(KINDS[source], KINDS[target], strict=True)
    )
    return WFA(wfa.initial @ before, wfa.operators, after @ wfa.final, wfa.alphabet)
