"""Finding a string that two automata weigh differently.

If they agree on strings whose states span all that strings reach, they are equivalent (Tzeng
1992). In floating point, agreement has two measures: against the size of the state, which allows
for cancellation, and against the string's own paths, which holds for the smallest weights.
"""

import numpy as np
import scipy

from wfalearn.automata.basis import trim
from wfalearn.automata.core import Automaton
from wfalearn.automata.probes import differing_probe
from wfalearn.automata.rational import aligned
from wfalearn.automata.scaling import balanced, check_size, outside, shows_rounding, symbol_sizes
from wfalearn.data.alphabet import Symbol
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import require

NOISE_SHARE = 1e-3  # of the tolerance: the rounding that a step is taken to add
LEAST_TOLERANCE = 1e-14
LEAST_WEIGHT = 1e-290  # below this a float loses digits
Codes = list[int]


def counterexample(first: Automaton, second: Automaton, tolerance: float) -> list[Symbol] | None:
    """Return the shortest string that any of the searches finds. Costs O(symbols × states³)."""
    require(0 <= tolerance < np.inf, f"The tolerance must not be negative; got {tolerance!r}.")
    first, second = trim(first), trim(aligned(first, second))
    check_size(first)
    check_size(second)
    tolerance = max(tolerance, LEAST_TOLERANCE)
    is_exact = not (shows_rounding(first) or shows_rounding(second))
    found = [search_by_paths(first, second, tolerance)] if is_exact else []
    if not is_exact or first.is_signed or second.is_signed:
        found.append(_search_by_norm(first, second, tolerance))
    shortest = min((codes for codes in found if codes is not None), key=len, default=None)
    if shortest is None:
        shortest = differing_probe(first, second, tolerance)
    return None if shortest is None else [first.alphabet[code] for code in shortest]


def _new_directions(states: Array, basis: Array, margin: Array) -> tuple[Array, Array]:
    """Return the rows that leave the basis by more than their margin, and the grown basis."""
    residual = outside(states, basis) / margin[:, None]
    directions, core, order = scipy.linalg.qr(residual.T, mode="economic", pivoting=True)
    kept = order[: min(int((np.abs(core.diagonal()) > 1).sum()), states.shape[1] - len(basis))]
    return kept, np.vstack([basis, directions.T[: len(kept)]])


def _stepped(states: Array, ours: Array, theirs: Array) -> Array:
    """Advance joint states by each symbol: `[symbol, row, state]`."""
    cut = ours.shape[1]
    return np.concatenate([states[:, :cut] @ ours, states[:, cut:] @ theirs], axis=2)


def _string_of(parents: list[Codes], row: int) -> Codes:
    """Return the string of a row of `_stepped`, flattened. Before any step there is one row."""
    return [*parents[row % len(parents)], int(row // len(parents))] if parents else []


def _search_by_norm(first: Automaton, second: Automaton, tolerance: float) -> Codes | None:
    """Try strings in order of length, going on only from those that reach a new direction.

    A state that has shrunk carries that much more rounding, so each has its own level of noise.
    """
    initial, ours, final = balanced(first)
    their_initial, theirs, their_final = balanced(second)
    final = np.append(final, -their_final)
    sizes = np.maximum(symbol_sizes(ours), symbol_sizes(theirs))
    parents: list[Codes] = []
    states, basis = np.append(initial, their_initial)[None], np.empty((0, len(final)))
    noise = np.zeros(1)
    while len(alive := np.flatnonzero((norms := np.linalg.norm(states, axis=1)) > noise)):
        states = states[alive] / norms[alive, None]
        noise = noise[alive] / np.minimum(norms[alive], 1)
        margin = np.maximum(noise, tolerance)
        differs = np.abs(states @ final) > margin * np.linalg.norm(final)
        if differs.any():
            return _string_of(parents, alive[differs.argmax()])
        kept, basis = _new_directions(states, basis, margin)
        parents = [_string_of(parents, row) for row in alive[kept]]
        states = (_stepped(states[kept], ours, theirs) / sizes).reshape(-1, len(final))
        noise = np.tile(np.maximum(noise[kept], tolerance * NOISE_SHARE), len(sizes))
    return None


def search_by_paths(first: Automaton, second: Automaton, tolerance: float) -> Codes | None:
    """Search likewise, but judge a string against the sum of the sizes of its own paths.

    Each state is measured in units of the weight with which it is first reached, so a new state is
    a new direction however small that weight is.
    """
    ours, theirs = first.transitions, second.transitions
    is_signed = first.is_signed or second.is_signed
    unsigned = (np.abs(ours), np.abs(theirs)) if is_signed else None
    final = np.append(first.final, -second.final)
    states = np.append(first.initial, second.initial)[None]
    sizes, units, basis = np.abs(states), np.zeros(len(final)), np.empty((0, len(final)))
    parents: list[Codes] = []
    while len(alive := np.flatnonzero((largest := sizes.max(axis=1, initial=0)) > LEAST_WEIGHT)):
        states, sizes = states[alive] / largest[alive, None], sizes[alive] / largest[alive, None]
        n_factors = len(_string_of(parents, 0)) + 2
        allowed = tolerance * n_factors * (sizes @ np.abs(final)) / 2
        differs = np.abs(states @ final) > allowed + LEAST_WEIGHT / np.minimum(largest[alive], 1)
        if differs.any():
            return _string_of(parents, alive[differs.argmax()])
        units = np.where(units > LEAST_WEIGHT, units, np.maximum(sizes.max(axis=0), LEAST_WEIGHT))
        scaled = states / units / (sizes / units).max(axis=1, keepdims=True)
        # A loose tolerance excuses a difference in weight, but not from looking for one.
        margin = np.full(len(alive), min(tolerance, 1e-9))
        kept, basis = _new_directions(scaled, basis, margin)
        parents = [_string_of(parents, row) for row in alive[kept]]
        states = _stepped(states[kept], ours, theirs).reshape(-1, len(final))
        sizes = _stepped(sizes[kept], *unsigned).reshape(states.shape) if unsigned else states
    return None
