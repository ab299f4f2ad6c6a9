"""Conversions between the automata for a function and for its sums over contexts.

Only the initial and final weights change, by a factor of I - Σ A[s] or its inverse.
"""

from wfalearn.automata.sums import Series, summed_transitions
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
    """Turn an automaton of one kind into the automaton of another. Costs O(states³) at most.

    For a function f, the kinds compute: `"string"`, f(x); `"prefix"`, the sum of f(xy) over all y;
    `"suffix"`, the sum of f(yx); `"substring"`, the sum of f(yxz), which for a distribution is
    the expected number of times that x occurs.
    """
    check_choice("source", source, KINDS)
    check_choice("target", target, KINDS)
    before, after = (has - had for had, has in zip(KINDS[source], KINDS[target], strict=True))
    initial, final = wfa.initial, wfa.final
    if 1 in (before, after):
        series = Series(wfa)
        wfa = series.wfa
        initial = series.before if before == 1 else wfa.initial
        final = series.after if after == 1 else wfa.final
    if before == -1:
        initial = initial - initial @ summed_transitions(wfa)
    if after == -1:
        final = final - summed_transitions(wfa) @ final
    return WFA(initial, wfa.operators, final, wfa.alphabet, wfa.has_paths)
