"""An automaton from a Hankel block that has no shifted blocks, such as a completed one.

The block holds its own shifts. With `H = P @ S`, the rows of p and pa give `P[p] @ A[a] = P[pa]`,
and the columns of s and as give `A[a] @ S[:, s] = S[:, as]`.
"""

from typing import NamedTuple

import numpy as np

from wfalearn.data.alphabet import Symbol, in_natural_order
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import require

Strings = list[tuple[Symbol, ...]]
LEAST_CURVATURE = 1e-14  # of the largest; below it the block does not determine a weight


class Shift(NamedTuple):
    """One symbol's pairs of rows `(p, pa)` and pairs of columns `(s, as)`."""

    rows: Array
    columns: Array

    def operator(self, forward: Array, backward: Array) -> Array:
        """Solve both sets of equations by least squares, which is a Sylvester equation."""
        before, after = forward[self.rows[:, 0]], backward[:, self.columns[:, 0]]
        target = before.T @ forward[self.rows[:, 1]] + backward[:, self.columns[:, 1]] @ after.T
        row_values, left = np.linalg.eigh(before.T @ before)
        column_values, right = np.linalg.eigh(after @ after.T)
        curvatures = row_values[:, None] + column_values
        curvatures[curvatures <= LEAST_CURVATURE * curvatures.max(initial=0)] = np.inf
        return left @ (left.T @ target @ right / curvatures) @ right.T


def shifts_within(prefixes: Strings, suffixes: Strings) -> dict[Symbol, Shift]:
    """Return the shift of every symbol that occurs in the prefixes or suffixes."""
    symbols = in_natural_order(dict.fromkeys(s for x in (*prefixes, *suffixes) for s in x))
    rows, columns = _extensions(prefixes), _extensions([x[::-1] for x in suffixes])
    shifts = {}
    for symbol in symbols:
        require(
            symbol in rows or symbol in columns,
            f"The block does not show what {symbol!r} does: it extends no prefix or suffix to "
            "another. Add such strings, or give the block's `shifted`.",
        )
        pairs = (np.array(side.get(symbol, []), int).reshape(-1, 2) for side in (rows, columns))
        shifts[symbol] = Shift(*pairs)
    return shifts


def _extensions(strings: Strings) -> dict[Symbol, list[tuple[int, int]]]:
    places = {string: place for place, string in enumerate(strings)}
    pairs: dict[Symbol, list[tuple[int, int]]] = {}
    for string, place in places.items():
        if string and string[:-1] in places:
            pairs.setdefault(string[-1], []).append((places[string[:-1]], place))
    return pairs
