"""Rescaling an automaton's states, so that small weights can be told from rounding."""

import numpy as np
import scipy

from wfalearn.automata.core import Automaton
from wfalearn.automata.operators import weights_of
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import LimitError

MOST_STATES = 5000
ROUNDING_SHARE = 1e-13  # of the largest weight beside it
ACCURATE_SHARE = 1e-6  # of its terms: a smaller sum has fewer than ten correct digits
Parts = tuple[Array, Array, Array]


def check_size(wfa: Automaton) -> None:
    if wfa.n_states > MOST_STATES:
        raise LimitError(f"This takes at most {MOST_STATES:,} states; there are {wfa.n_states:,}.")


def balanced(wfa: Automaton) -> Parts:
    """Rescale the states by powers of two, so that none looks negligible only for its units."""
    check_size(wfa)
    transitions = wfa.transitions
    total = np.abs(transitions).sum(axis=0)
    loop = np.abs(np.block([[total, wfa.final[:, None]], [wfa.initial, 0]]))
    np.fill_diagonal(loop, 0)
    with np.errstate(invalid="ignore"):  # SciPy also casts the scales to integers, unused here
        scales = scipy.linalg.matrix_balance(loop, permute=False, separate=True)[1][0]
    scales = scales[:-1] / scales[-1]
    return wfa.initial * scales, transitions * scales / scales[:, None], wfa.final / scales


def symbol_sizes(transitions: Array) -> Array:
    """Return each symbol's largest weight, shaped to divide `transitions`."""
    sizes = np.abs(transitions).max(axis=(1, 2), keepdims=True, initial=0)
    return np.where(sizes > 0, sizes, 1e-300)


def log_links(transitions: Array) -> Array:
    """Return log₂ of the heaviest arc between each two states, beside its symbol's heaviest."""
    sizes = np.abs(transitions)
    with np.errstate(divide="ignore"):  # the ratios themselves may be too small for a float
        logs = np.log2(sizes, out=sizes)
    logs -= np.log2(symbol_sizes(transitions))
    return np.minimum(logs.max(axis=0, initial=-np.inf), 0)


def reach_exponents(start: Array, links: Array) -> Array:
    """Return log₂ of the heaviest path to each state (Dijkstra), or -inf where there is none.

    `links[from, to]` are logs, at most 0. The heaviest start counts as 1.
    """
    with np.errstate(divide="ignore"):
        reach = np.log2(np.abs(start)) - np.log2(np.abs(start).max(initial=0) or 1)
    is_open = np.ones(len(start), bool)
    for _ in range(len(start)):
        state = np.where(is_open, reach, -np.inf).argmax()
        is_open[state] = False
        reach = np.maximum(reach, reach[state] + links[state])
    return reach


def evenly_reached(start: Array, transitions: Array) -> Parts:
    """Rescale a trimmed automaton so that the heaviest path to each state weighs about 1.

    No arc then weighs much more. Also returns the power of two that each state was divided by,
    since the scales themselves may be too small for a float.
    """
    exponents = reach_exponents(start, log_links(transitions)).round().astype(np.int32)
    start_size, start_exponent = np.frexp(np.abs(start).max(initial=0) or 1)
    sizes, size_exponents = np.frexp(symbol_sizes(transitions))
    steps = np.ldexp(transitions, exponents[:, None] - exponents - size_exponents) / sizes
    return np.ldexp(start, -exponents - start_exponent) / start_size, steps, exponents


def without_residues(sums: Array, sizes: Array) -> tuple[Array, bool]:
    """Set to zero the sums that are only rounding, beside the total `sizes` of their terms.

    Also tell whether any other has lost so many digits that it is right only to that scale.
    """
    is_residue = np.abs(sums) <= ROUNDING_SHARE * sizes
    is_inaccurate = ~is_residue & (np.abs(sums) < ACCURATE_SHARE * sizes)
    return np.where(is_residue, 0.0, sums), bool(is_inaccurate.any())


def shows_rounding(wfa: Automaton) -> bool:
    """Tell whether the smallest weights may be the rounding errors of a change of basis.

    One that was made elsewhere shows in tiny weights of both signs.
    """
    if wfa.is_rounded:
        return True
    if not wfa.is_signed:
        return False
    parts = wfa.initial, wfa.final, *weights_of(wfa.operators).values()
    tiny = np.concatenate([w[np.abs(w) < ROUNDING_SHARE * np.abs(w).max(initial=0)] for w in parts])
    return bool((tiny < 0).any() and (tiny > 0).any())


def outside(vectors: Array, basis: Array) -> Array:
    """Project out an orthonormal basis. Once leaves too much rounding."""
    for _ in range(2):
        vectors = vectors - (vectors @ basis.T) @ basis
    return vectors
