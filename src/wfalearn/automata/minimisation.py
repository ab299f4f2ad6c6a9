"""Exact minimisation: keep the span of the forward vectors, and then of the backward ones.

An orthogonal basis of each span is the most accurate where all states are of one scale. It would
bury a small part in the rounding of a large one, so elsewhere redundant states are eliminated and
the others stay as they are.
"""

import numpy as np
import scipy

from wfalearn.automata import scaling
from wfalearn.automata.basis import trim
from wfalearn.automata.core import Automaton, derived
from wfalearn.automata.equivalence import counterexample, search_by_paths
from wfalearn.automata.graphs import components
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import require

TOLERANCE = 1e-10
LOOSER_TOLERANCES = (1e-8, 1e-6)
MOST_CHECKED_STATES = 100  # the check costs more than minimising does
CHECKED_TOLERANCE = 1e-11  # leaves a margin for later comparisons, at 1e-9


def minimize(wfa: Automaton, tolerance: float = TOLERANCE) -> Automaton:
    """Costs O(symbols × states³). Returns the automaton itself, trimmed, if it is minimal."""
    require(0 < tolerance < 1, f"The tolerance must lie between 0 and 1; got {tolerance!r}.")
    wfa = trim(wfa)
    scaling.check_size(wfa)
    links = scaling.log_links(wfa.transitions)
    is_faint = _faint_states(wfa, links, tolerance)
    if tolerance > TOLERANCE and is_faint.any():
        kept = ~is_faint
        transitions = wfa.transitions * np.outer(kept, kept)
        initial, final = wfa.initial * kept, wfa.final * kept
        rest = derived(wfa, initial=initial, transitions=transitions, final=final)
        if not scaling.shows_rounding(wfa) and counterexample(rest, wfa, tolerance) is None:
            return minimize(rest, tolerance)
    # Where weights cancel, exact zeros are lost anyway, and projection amplifies rounding less.
    has_exact_zeros = not (wfa.is_rounded or wfa.is_signed) and np.isinf(links).any()
    reduced = _eliminated if has_exact_zeros or is_faint.any() else _projected
    smallest, faintest = reduced(wfa, tolerance)
    # Rounding can grow past the tolerance and pass for a faint direction. A looser one may drop
    # that, but only a result that is still equivalent is kept.
    for looser in LOOSER_TOLERANCES:
        if faintest < looser:
            candidate, faintest = reduced(wfa, looser)
            is_smaller = candidate.n_states < smallest.n_states
            if is_smaller and counterexample(candidate, wfa, 10 * TOLERANCE) is None:
                smallest = candidate
    if smallest is wfa or (wfa.n_states > MOST_CHECKED_STATES and not is_faint.any()):
        return smallest
    # If every string has kept its own weight, the small weights are real, and must not later be
    # excused as rounding.
    if scaling.shows_rounding(wfa) or search_by_paths(smallest, wfa, CHECKED_TOLERANCE) is not None:
        return smallest
    parts = smallest.initial, smallest.operators, smallest.final
    return Automaton(*parts, wfa.alphabet, has_paths=False, is_rounded=False)


def _faint_states(wfa: Automaton, links: Array, tolerance: float) -> Array:
    """Mark the states whose heaviest path is below the tolerance, beside the heaviest of all."""
    reach = scaling.reach_exponents(wfa.initial, links)
    reach += scaling.reach_exponents(wfa.final, links.T)
    threshold = reach.max(initial=-np.inf) + np.log2(tolerance)
    if (reach < threshold).any() and (wfa.is_signed or not wfa.has_paths):
        # Rounding blurs the states of a strongly connected part, so they are judged together.
        # A light arc that was given as such does not make two parts one.
        joins = links > (-np.inf if scaling.shows_rounding(wfa) else np.log2(tolerance) / 2)
        parts = components(joins)
        heaviest = np.full(wfa.n_states, -np.inf)
        np.maximum.at(heaviest, parts, reach)
        reach = heaviest[parts]
    return reach < threshold


def _result(wfa: Automaton, parts: scaling.Parts) -> Automaton:
    is_minimal = len(parts[0]) == wfa.n_states
    return wfa if is_minimal else Automaton(*parts, wfa.alphabet, has_paths=False)


def _projected(wfa: Automaton, tolerance: float) -> tuple[Automaton, float]:
    """Project on orthogonal bases of the two spans. Also give the least size kept."""
    initial, transitions, final = scaling.balanced(wfa)
    # What counts as zero is set by the original weights: the first stage may leave only rounding.
    sizes = scaling.symbol_sizes(transitions)
    faintest = np.inf
    for size in [np.linalg.norm(initial), np.linalg.norm(final)]:
        basis, least = _reached_span(initial / (size or 1), transitions / sizes, tolerance)
        if len(basis) < len(initial):
            initial, final = basis @ initial, basis @ final
            transitions = basis @ transitions @ basis.T
        initial, transitions, final = final, transitions.transpose(0, 2, 1), initial
        faintest = min(faintest, least)
    return _result(wfa, (initial, transitions, final)), faintest


def _eliminated(wfa: Automaton, tolerance: float) -> tuple[Automaton, float]:
    """Remove the states that are combinations of others. Also give the least size kept."""
    initial, transitions, final = wfa.initial, wfa.transitions, wfa.final
    faintest = np.inf
    for _ in range(2):
        start, steps, exponents = scaling.evenly_reached(initial, transitions)
        basis, least = _reached_span(start, steps, tolerance)
        if len(basis) < len(initial):
            kept, spread = _echelon(basis)
            # Rounding must not join a small part to a large one.
            spread[np.abs(spread) < tolerance] = 0
            least = np.abs(spread[spread != 0]).min(initial=least)
            spread = np.ldexp(spread, exponents - exponents[kept, None])
            initial, final = initial[kept], _product(spread, final, tolerance)
            transitions = _product(spread, transitions.take(kept, axis=2), tolerance)
            useful = trim(Automaton(initial, transitions, final))
            initial, transitions, final = useful.initial, useful.transitions, useful.final
        initial, transitions, final = final, transitions.transpose(0, 2, 1), initial
        faintest = min(faintest, least)
    return _result(wfa, (initial, transitions, final)), faintest


def _echelon(basis: Array) -> tuple[Array, Array]:
    """Choose states that determine the rest: `state = state[kept] @ spread` within the span."""
    rank = len(basis)
    core, order = scipy.linalg.qr(basis, mode="r", pivoting=True)
    spread = np.zeros_like(basis)
    spread[:, order[:rank]] = np.eye(rank)
    spread[:, order[rank:]] = scipy.linalg.solve_triangular(core[:, :rank], core[:, rank:])
    return order[:rank], spread


def _product(left: Array, right: Array, tolerance: float) -> Array:
    """Multiply, with an exact zero where terms cancel, lest what is left pass for a small part."""
    product = left @ right
    if (left < 0).any() or (right < 0).any():
        product[np.abs(product) < tolerance * (np.abs(left) @ np.abs(right))] = 0
    return product


def _reached_span(start: Array, transitions: Array, tolerance: float) -> tuple[Array, float]:
    n_states, least = len(start), np.inf
    basis, pending = np.empty((0, n_states)), start[None]
    while len(pending) and len(basis) < n_states:
        block, pending = pending[: 2 * n_states], pending[2 * n_states :]
        residual = scaling.outside(block, basis)
        if np.linalg.norm(residual) > tolerance:
            _, values, directions = np.linalg.svd(residual, full_matrices=False)
            new = scaling.outside(directions[values > tolerance][: n_states - len(basis)], basis)
            basis, least = np.vstack([basis, new]), values[: len(new)].min(initial=least)
            if len(basis) < n_states:
                pending = np.vstack([pending, (new @ transitions).reshape(-1, n_states)])
    return basis, least
