"""Norms of an automaton's weights, of its function, and of its Hankel matrix."""

import math

import numpy as np

from wfalearn.automata import gramians
from wfalearn.automata.algebra import absolute
from wfalearn.automata.paths import heaviest_strings
from wfalearn.automata.wfa import WFA
from wfalearn.runtime.errors import DivergenceError, check_choice, require

CONJUGATES = {1: math.inf, 2: 2, math.inf: 1}


def weight_norm(wfa: WFA, p: float, q: float | None) -> float:
    require(
        p in CONJUGATES and q in (None, CONJUGATES[p]),
        f"(p, q) must be (1, inf), (2, 2) or (inf, 1); got ({p}, {q}).",
    )
    q = CONJUGATES[p]
    if not wfa.n_states:
        return 0.0
    largest = np.linalg.norm(wfa.transitions, q, axis=(1, 2)).max(initial=0)
    return float(max(np.linalg.norm(wfa.initial, p), np.linalg.norm(wfa.final, q), largest))


def language_norm(wfa: WFA, p: float) -> float:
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
        return gramians.norm(math.prod([wfa] * (int(p) // 2 - 1), start=wfa)) ** (2 / p)
    return float(math.prod([wfa] * (int(p) - 1), start=wfa).total() ** (1 / p))


def schatten_norm(wfa: WFA, p: float) -> float:
    require(p >= 1, f"p must be at least 1; got {p}.")
    return float(np.linalg.norm(np.append(wfa.singular_values(), 0), p))


def converges(wfa: WFA, kind: str) -> bool:
    tests = {"sum": wfa.total, "squares": wfa.norm, "absolute": lambda: absolute(wfa).total()}
    check_choice("kind", kind, tests)
    try:
        tests[kind]()
    except DivergenceError:
        return False
    return True
