"""Exact minimisation and equivalence, by orthogonal bases of the states that strings reach."""

import numpy as np
from scipy import linalg

from wfalearn.automata.algebra import aligned, trim
from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Symbol
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import LimitError, require

MOST_STATES = 5000
LOOSER_TOLERANCES = (1e-8, 1e-6)
NOISE_SHARE = 1e-3
Parts = tuple[Array, Array, Array]


def minimize(wfa: WFA, tolerance: float = 1e-10) -> WFA:
    """Costs O(symbols × states³). Returns the automaton itself, trimmed, if it is minimal."""
    require(0 < tolerance < 1, f"The tolerance must lie between 0 and 1; got {tolerance!r}.")
    wfa = trim(wfa)
    smallest, faintest = _reduced(wfa, tolerance)
    # Rounding can grow past the tolerance and pass for a faint direction. A looser one may drop
    # that, but only a result that is still equivalent is kept.
    for looser in LOOSER_TOLERANCES:
        if faintest < looser:
            candidate, faintest = _reduced(wfa, looser)
            if candidate.n_states < smallest.n_states and counterexample(candidate, wfa) is None:
                smallest = candidate
    return smallest


def _reduced(wfa: WFA, tolerance: float) -> tuple[WFA, float]:
    """Keep the span of the forward vectors, then of the backward; also give the least size kept."""
    initial, transitions, final = balanced(wfa)
    # What counts as zero is set by the original weights: the first stage may leave only rounding.
    sizes, ends = _sizes(transitions), (np.linalg.norm(initial), np.linalg.norm(final))
    faintest = np.inf
    for size in ends:
        basis, least = _reached_span(initial / (size or 1), transitions / sizes, tolerance)
        if len(basis) < len(initial):
            initial, transitions, final = (
                basis @ initial,
                basis @ transitions @ basis.T,
                basis @ final,
            )
        initial, transitions, final = final, transitions.transpose(0, 2, 1), initial
        faintest = min(faintest, least)
    is_minimal = len(initial) == wfa.n_states
    return wfa if is_minimal else WFA(initial, transitions, final, wfa.alphabet), faintest


def counterexample(first: WFA, second: WFA, tolerance: float = 1e-9) -> list[Symbol] | None:
    """Try strings in order of length, going on only from those that reach a new direction.

    A state that has shrunk carries that much more rounding, so each has its own level of noise.
    """
    one, other = balanced(trim(first)), balanced(trim(aligned(first, second)))
    cut, final = len(one[0]), np.append(one[2], -other[2])
    sizes = np.maximum(_sizes(one[1]), _sizes(other[1]))
    strings: list[list[int]] = [[]]
    states, basis = np.append(one[0], other[0])[None], np.empty((0, len(final)))
    noise = np.zeros(1)
    while len(alive := np.flatnonzero((norms := np.linalg.norm(states, axis=1)) > noise)):
        states, noise = (
            states[alive] / norms[alive, None],
            noise[alive] / np.minimum(norms[alive], 1),
        )
        doubt = np.maximum(noise, tolerance)
        differs = np.abs(states @ final) > doubt * np.linalg.norm(final)
        if differs.any():
            return [first.alphabet[code] for code in strings[alive[differs.argmax()]]]
        outside = _outside(states, basis) / doubt[:, None]
        directions, core, order = linalg.qr(outside.T, mode="economic", pivoting=True)
        kept = order[: min(int((np.abs(core.diagonal()) > 1).sum()), len(final) - len(basis))]
        basis, states = np.vstack([basis, directions.T[: len(kept)]]), states[kept]
        strings = [[*strings[row], code] for code in range(len(sizes)) for row in alive[kept]]
        stepped = np.concatenate([states[:, :cut] @ one[1], states[:, cut:] @ other[1]], axis=2)
        states = (stepped / sizes).reshape(-1, len(final))
        noise = np.tile(np.maximum(noise[kept], tolerance * NOISE_SHARE), len(sizes))
    return None


def balanced(wfa: WFA) -> Parts:
    """Rescale the states by powers of two, so that none looks negligible only for its units."""
    if wfa.n_states > MOST_STATES:
        raise LimitError(f"This takes at most {MOST_STATES:,} states; there are {wfa.n_states:,}.")
    transitions = wfa.transitions
    loop = np.block(
        [[np.abs(transitions).sum(axis=0), np.abs(wfa.final)[:, None]], [np.abs(wfa.initial), 0]]
    )
    np.fill_diagonal(loop, 0)
    scales = linalg.matrix_balance(loop, permute=False, separate=True)[1][0]
    scales = scales[:-1] / scales[-1]
    return wfa.initial * scales, transitions * scales / scales[:, None], wfa.final / scales


def _sizes(transitions: Array) -> Array:
    sizes = np.abs(transitions).max(axis=(1, 2), keepdims=True, initial=0)
    return np.where(sizes > 0, sizes, 1e-300)


def _outside(vectors: Array, basis: Array) -> Array:
    """Project out an orthonormal basis. Once leaves too much rounding."""
    for _ in range(2):
        vectors = vectors - (vectors @ basis.T) @ basis
    return vectors


def _reached_span(start: Array, transitions: Array, tolerance: float) -> tuple[Array, float]:
    n_states, least = len(start), np.inf
    basis, pending = np.empty((0, n_states)), start[None]
    while len(pending) and len(basis) < n_states:
        block, pending = pending[: 2 * n_states], pending[2 * n_states :]
        residual = _outside(block, basis)
        if np.linalg.norm(residual) > tolerance:
            _, values, directions = np.linalg.svd(residual, full_matrices=False)
            new = _outside(directions[values > tolerance][: n_states - len(basis)], basis)
            basis, least = np.vstack([basis, new]), values[: len(new)].min(initial=least)
            if len(basis) < n_states:
                pending = np.vstack([pending, (new @ transitions).reshape(-1, n_states)])
    return basis, least
