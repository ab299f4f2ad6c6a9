"""What follows from sums of squares: inner products, Hankel singular values, and truncation.

A large automaton's Gramian is solved for. Where that would leave the answer mostly rounding, and
for every small automaton, its square root is summed instead.
"""

from contextlib import suppress

import numpy as np

from wfalearn.automata.basis import projected, trim
from wfalearn.automata.core import Automaton
from wfalearn.automata.lyapunov import solve, solved_root, summed_root
from wfalearn.automata.minimisation import minimize
from wfalearn.automata.rational import add, aligned, product, subtract
from wfalearn.automata.scaling import balanced
from wfalearn.automata.sums import Series
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import DivergenceError

MOST_SMALL_STATES = 64
# A solved answer is trusted if it is at least this share of the terms that it was made from.
TRUSTED_SHARE = 1e-6
LEAST_SINGULAR_SHARE = 1e-14


def _balanced(wfa: Automaton) -> Automaton:
    return Automaton(*balanced(trim(wfa)), wfa.alphabet, wfa.has_paths, wfa.is_rounded)


def _solved_square(wfa: Automaton) -> tuple[float, float]:
    """Return the squared norm, and the scale of its error."""
    root = solved_root(wfa.initial, wfa.transitions)
    largest = (root**2).sum(axis=1).max(initial=0)
    return float(((root @ wfa.final) ** 2).sum()), float(largest * (wfa.final @ wfa.final))


def _solved_products(first: Automaton, second: Automaton) -> tuple[float, float, float] | None:
    """Return the sum of the squared norms, the inner product, and the scale of their error."""
    if first.n_states + second.n_states > MOST_SMALL_STATES:
        with suppress(DivergenceError):
            first, second = _balanced(first), _balanced(second)
            squares, scale = np.add(_solved_square(first), _solved_square(second)).tolist()
            start = np.outer(first.initial, second.initial)
            gramian = solve(first.transitions, second.transitions, start)
            return squares, float(first.final @ gramian @ second.final), scale
    return None


def _summed_norm(wfa: Automaton) -> float:
    return float(np.linalg.norm(summed_root(wfa.initial, wfa.transitions) @ wfa.final))


def norm(wfa: Automaton) -> float:
    wfa = _balanced(wfa)
    with suppress(DivergenceError):  # states that cancel may diverge where the function does not
        if wfa.n_states <= MOST_SMALL_STATES:
            return _summed_norm(wfa)
        square, scale = _solved_square(wfa)
        if square > TRUSTED_SHARE * scale:
            return square**0.5
    return _summed_norm(_balanced(minimize(wfa)))


def inner(first: Automaton, second: Automaton) -> float:
    second = aligned(first, second)
    products = _solved_products(first, second)
    if products and abs(products[1]) > TRUSTED_SHARE * products[2]:
        return products[1]
    first, second = trim(first), trim(second)
    both = add(first, second)
    try:
        root = summed_root(both.initial, both.transitions)
    except DivergenceError:  # the product may converge where one factor does not
        return Series(product(first, second)).total
    one, other = np.split(root, [first.n_states], axis=1)
    return float((one @ first.final) @ (other @ second.final))


def distance(first: Automaton, second: Automaton) -> float:
    second = aligned(first, second)
    if products := _solved_products(first, second):
        squares, cross, scale = products
        if squares - 2 * cross > TRUSTED_SHARE * scale:
            return (squares - 2 * cross) ** 0.5
        return norm(minimize(subtract(first, second)))
    return norm(subtract(first, second))


def singular_value_form(wfa: Automaton) -> tuple[Automaton, Array]:
    """Balance the forward and backward Gramians (Balle, Panangaden and Precup 2015)."""
    wfa = _balanced(minimize(wfa))
    ends = wfa.initial, wfa.final
    directions = wfa.transitions, np.ascontiguousarray(wfa.transitions.transpose(0, 2, 1))
    is_trusted = False
    if wfa.n_states > MOST_SMALL_STATES:
        with suppress(DivergenceError):
            forward, backward = map(solved_root, ends, directions, strict=True)
            # The last row of a solved root is its largest.
            scale = (forward[-1] @ forward[-1]) * (backward[-1] @ backward[-1])
            is_trusted = ((forward @ backward.T) ** 2).sum() > TRUSTED_SHARE * scale
    if not is_trusted:
        forward, backward = map(summed_root, ends, directions, strict=True)
    left, values, right = np.linalg.svd(forward @ backward.T, full_matrices=False)
    rank = int((values > LEAST_SINGULAR_SHARE * values.max(initial=0)).sum())
    roots = np.sqrt(values[:rank])
    into, back = backward.T @ right[:rank].T / roots, (forward.T @ left[:, :rank] / roots).T
    return projected(wfa, into, back), values[:rank]
