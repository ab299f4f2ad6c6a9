"""Exact minimisation and equivalence, by orthogonal bases of the states that strings reach."""

import numpy as np
from scipy import linalg

from wfalearn.automata.algebra import aligned, trim
from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Symbol
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import LimitError

MOST_STATES = 5000
Parts = tuple[Array, Array, Array]


def minimize(wfa: WFA, tolerance: float = 1e-10) -> WFA:
    """Keep the span of the forward vectors, then of the backward ones. Costs O(k states³)."""
    wfa = trim(wfa)
    initial, transitions, final = _balanced(wfa)
    # What counts as zero is set by the original weights: the first stage may leave only rounding.
    sizes, ends = _sizes(transitions), (np.linalg.norm(initial), np.linalg.norm(final))
    for size in ends:
        basis = _reached_span(initial / (size or 1), transitions / sizes, tolerance)
        if len(basis) < len(initial):
            initial, transitions, final = (
                basis @ initial,
                basis @ transitions @ basis.T,
                basis @ final,
            )
        initial, transitions, final = final, transitions.transpose(0, 2, 1), initial
    return wfa if len(initial) == wfa.n_states else WFA(initial, transitions, final, wfa.alphabet)


def counterexample(first: WFA, second: WFA, tolerance: float = 1e-9) -> list[Symbol] | None:
    """Try strings in order of length, going on only from those that reach a new direction."""
    one, other = _balanced(trim(first)), _balanced(trim(aligned(first, second)))
    cut, final = len(one[0]), np.append(one[2], -other[2])
    sizes = np.maximum(_sizes(one[1]), _sizes(other[1]))
    strings: list[list[int]] = [[]]
    states, basis = np.append(one[0], other[0])[None], np.empty((0, len(final)))
    smallest = 0.0
    while len(states):
        norms = np.linalg.norm(states, axis=1)
        alive = np.flatnonzero(norms > smallest)
        if not len(alive):
            break
        states = states[alive] / norms[alive, None]
        differs = np.abs(states @ final) * np.minimum(
            norms[alive] * 1e4, 1
        ) > tolerance * np.linalg.norm(final)
        if differs.any():
            return [first.alphabet[code] for code in strings[alive[differs.argmax()]]]
        directions, core, order = linalg.qr(
            _outside(states, basis).T, mode="economic", pivoting=True
        )
        n_new = min(int((np.abs(core.diagonal()) > tolerance).sum()), len(final) - len(basis))
        basis, states = np.vstack([basis, directions.T[:n_new]]), states[order[:n_new]]
        strings = [
            [*strings[row], code] for code in range(len(sizes)) for row in alive[order[:n_new]]
        ]
        stepped = np.concatenate([states[:, :cut] @ one[1], states[:, cut:] @ other[1]], axis=2)
        states, smallest = (stepped / sizes).reshape(-1, len(final)), 1e-13
    return None


def _balanced(wfa: WFA) -> Parts:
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


def _reached_span(start: Array, transitions: Array, tolerance: float) -> Array:
    n_states = len(start)
    basis, pending = np.empty((0, n_states)), start[None]
    while len(pending) and len(basis) < n_states:
        block, pending = pending[: 2 * n_states], pending[2 * n_states :]
        residual = _outside(block, basis)
        if np.linalg.norm(residual) > tolerance:
            _, values, directions = np.linalg.svd(residual, full_matrices=False)
            new = _outside(directions[values > tolerance][: n_states - len(basis)], basis)
            basis = np.vstack([basis, new])
            if len(basis) < n_states:
                pending = np.vstack([pending, (new @ transitions).reshape(-1, n_states)])
    return basis
