"""Conversions between the automata for a function and for its sums over contexts.

Only the initial and final weights change, by a factor of I - Σ A[s] or its inverse.
"""

import numpy as np

from wfalearn.automata.core import Automaton, derived
from wfalearn.automata.scaling import without_residues
from wfalearn.automata.sums import Series, summed_transitions
from wfalearn.automata.wfa import WFA, as_wfa
from wfalearn.runtime.arrays import Array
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

    Args:
        wfa: An automaton of the source kind.
        source: Its kind.
        target: The kind wanted.

    Returns:
        An automaton with the same transitions. Weights that cancel come out as exact zeros.

    Raises:
        DivergenceError: If a sum that is needed diverges.

    Examples:
        >>> coin = wl.WFA([1], [[[0.3]], [[0.2]]], [0.5], "ht")
        >>> round(convert(coin, "string", "prefix")("h"), 6)
        0.3
    """
    check_choice("source", source, KINDS)
    check_choice("target", target, KINDS)
    before, after = (has - had for had, has in zip(KINDS[source], KINDS[target], strict=True))
    result: Automaton = wfa
    if 1 in (before, after):
        series = Series(wfa)
        initial = series.before if before == 1 else series.wfa.initial
        final = series.after if after == 1 else series.wfa.final
        # How much the terms of a signed series cancelled is not known.
        result = derived(series.wfa, initial=initial, final=final, is_rounded=wfa.is_signed)
    if before == -1:
        initial, is_rounded = _unsummed(result.initial, summed_transitions(result).T)
        result = derived(result, initial=initial, is_rounded=is_rounded)
    if after == -1:
        final, is_rounded = _unsummed(result.final, summed_transitions(result))
        result = derived(result, final=final, is_rounded=is_rounded)
    return as_wfa(result)


def _unsummed(vector: Array, total: Array) -> tuple[Array, bool]:
    """Return `(I - total) @ vector`, and whether the subtraction left it inaccurate."""
    return without_residues(vector - total @ vector, np.abs(vector) + abs(total) @ np.abs(vector))
