"""Norms of an automaton's weights, and of its function."""

import math
from functools import reduce

import numpy as np

from wfalearn.automata import gramians
from wfalearn.automata.core import Automaton
from wfalearn.automata.paths import heaviest_strings
from wfalearn.automata.rational import product
from wfalearn.automata.sums import Series
from wfalearn.runtime.errors import require

CONJUGATES = {1: math.inf, 2: 2, math.inf: 1}


def weight_norm(wfa: Automaton, p: float, q: float | None) -> float:
    require(
        p in CONJUGATES and q in (None, CONJUGATES[p]),
        f"(p, q) must be (1, inf), (2, 2) or (inf, 1); got ({p}, {q}).",
    )
    q = CONJUGATES[p]
    if not wfa.n_states:
        return 0.0
    largest = np.linalg.norm(wfa.transitions, q, axis=(1, 2)).max(initial=0)
    return float(max(np.linalg.norm(wfa.initial, p), np.linalg.norm(wfa.final, q), largest))


def language_norm(wfa: Automaton, p: float) -> float:
    if p == 2:
        return gramians.norm(wfa)
    if p == math.inf:
        return max((abs(weight) for _, weight in heaviest_strings(wfa, 1)), default=0.0)
    require(
        p >= 1 and p == int(p) and (p % 2 == 0 or not wfa.is_signed),
        f"The {p}-norm has no closed form here: p must be inf, even, or a whole number if no "
        "weight is negative.",
    )
    if p % 2 == 0:
        return gramians.norm(reduce(product, [wfa] * (int(p) // 2))) ** (2 / p)
    return float(Series(reduce(product, [wfa] * int(p))).total ** (1 / p))
