"""A Hankel block of prefixes by suffixes that grows by queries."""

from itertools import product

import numpy as np
from scipy import linalg

from wfalearn.automata.wfa import WFA
from wfalearn.hankel.exact import equilibration
from wfalearn.hankel.queries.oracle import Oracle
from wfalearn.hankel.queries.settings import SETTINGS
from wfalearn.hankel.queries.spectrum import Spectrum, ranks_to_try, spectrum_of
from wfalearn.runtime.arrays import Array

String = tuple[int, ...]

INDEPENDENCE = 1e-9


class StringTable:
    """`values[i, j] = f(prefixes[i] + suffixes[j])`, and `shifted[s]` has s between the two.

    Both lists begin with the empty string, and neither grows past `most`.
    """

    def __init__(self, oracle: Oracle[String], n_symbols: int, most: int) -> None:
        self.oracle, self.n_symbols, self.most = oracle, n_symbols, most
        self.prefixes: list[String] = []
        self.suffixes: list[String] = []
        self.values, self.shifted = np.empty((0, 0)), np.empty((n_symbols, 0, 0))
        self._add([()], [()], reserve=0)

    def hypothesis(self) -> WFA:
        return self._automaton(self.spectrum, self.spectrum.rank)

    def approximations(self, n_states: int | None) -> list[WFA]:
        found = []
        for power in SETTINGS.string_powers:
            spectrum = Spectrum.of(self.values, *equilibration(self.values, self.shifted, power))
            ranks = [n_states] if n_states else ranks_to_try(spectrum, spectrum.rank)
            found += [self._automaton(spectrum, min(rank, spectrum.rank)) for rank in ranks]
        return found

    def _automaton(self, spectrum: Spectrum, rank: int) -> WFA:
        roots = np.sqrt(spectrum.singular_values[:rank])
        left = (spectrum.left[:, :rank] / roots).T * spectrum.row_scales
        right = spectrum.right[:, :rank] / roots * spectrum.column_scales[:, None]
        parts = self.values[0] @ right, left @ self.shifted @ right, left @ self.values[:, 0]
        return WFA(*parts, has_paths=False)

    def extend(self, reserve: int) -> bool:
        """Add the one-symbol extensions that say most, if they can raise the rank."""
        codes, before = range(self.n_symbols), self.spectrum
        # The more rows there already are beyond the rank, the fewer are added on speculation.
        n_idle = 0 if before.noise else min(self.values.shape) - before.rank
        n_new = max(2, int(SETTINGS.growth * len(self.prefixes)) - n_idle)
        longer_prefixes = [(*prefix, code) for code in codes for prefix in self.prefixes]
        longer_suffixes = [(code, *suffix) for code in codes for suffix in self.suffixes]
        rows, has_new_row = _most_informative(
            self.values, np.concatenate(self.shifted), longer_prefixes, self.prefixes, n_new
        )
        transposed = np.concatenate(self.shifted.transpose(0, 2, 1))
        columns, has_new_column = _most_informative(
            self.values.T, transposed, longer_suffixes, self.suffixes, n_new
        )
        # Noise puts every row outside the span, or none. More rows average it out either way.
        if before.noise:
            return self._add(rows, columns, reserve) and self.spectrum.rank > before.rank
        # Nothing lies outside a block of full rank. If it is dense, heavy rows will raise the rank,
        # and serve an approximation better than the parts of a counterexample would.
        is_dense = (self.values != 0).mean() > SETTINGS.dense_share
        is_full = is_dense and before.rank == min(self.values.shape)
        return (has_new_row or has_new_column or is_full) and self._add(rows, columns, reserve)

    def add_counterexample(self, witness: String, reserve: int) -> bool:
        """Add the prefixes and suffixes of a string that raise the rank, or else all of them."""
        cuts = range(len(witness) + 1)
        rows = _without([witness[:i] for i in cuts], self.prefixes)
        columns = _without([witness[i:] for i in reversed(cuts)], self.suffixes)
        n_rows, n_columns = self.values.shape
        all_rows, all_columns = self.prefixes + rows, self.suffixes + columns
        cost = len(all_rows) * len(all_columns) - self.values.size
        # A row in the basis costs a query for each symbol and column. Trying it costs far fewer.
        if not self.spectrum.noise and cost <= self.oracle.n_left - reserve:
            wider = self._ask(all_rows, [()], all_columns)[0]
            new_rows = _outside_span(wider[:n_rows], wider[n_rows:])
            new_columns = _outside_span(wider.T[:n_columns], wider.T[n_columns:])
            if new_rows or new_columns:
                rows, columns = [rows[i] for i in new_rows], [columns[j] for j in new_columns]
        return self._add(rows, columns, reserve)

    def _add(self, rows: list[String], columns: list[String], reserve: int) -> bool:
        """Add as many of the rows and columns as the budget allows. Tell whether that was any."""
        n_rows, n_columns = len(self.prefixes), len(self.suffixes)
        rows, columns = rows[: self.most - n_rows], columns[: self.most - n_columns]
        most_cells = n_rows * n_columns + (self.oracle.n_left - reserve) // (self.n_symbols + 1)
        while (rows or columns) and (n_rows + len(rows)) * (n_columns + len(columns)) > most_cells:
            (rows if len(rows) > len(columns) else columns).pop()
        if not (rows or columns):
            return False
        middles = [(), *((code,) for code in range(self.n_symbols))]
        below = self._ask(rows, middles, self.suffixes)
        self.prefixes += rows
        beside = self._ask(self.prefixes, middles, columns)
        self.suffixes += columns
        known = np.concatenate([self.values[None], self.shifted])
        blocks = np.concatenate([np.concatenate([known, below], axis=1), beside], axis=2)
        self.values, self.shifted = blocks[0], blocks[1:]
        self.spectrum = spectrum_of(self.values, self.shifted)
        return True

    def _ask(self, rows: list[String], middles: list[String], columns: list[String]) -> Array:
        strings = [row + middle + column for middle, row, column in product(middles, rows, columns)]
        return self.oracle.ask(strings).reshape(len(middles), len(rows), len(columns))


def _without(strings: list[String], taken: list[String]) -> list[String]:
    known = set(taken)
    return [string for string in strings if string not in known]


def _most_informative(
    known: Array, candidates: Array, names: list[String], taken: list[String], n: int
) -> tuple[list[String], bool]:
    """Pick rows outside the span of those known, then the heaviest. Say if any was outside."""
    used = set(taken)
    free = [i for i, name in enumerate(names) if name not in used]
    outside = _outside_span(known, candidates[free])
    sizes = _equilibrated(known, candidates[free])[1][len(known) :]
    heaviest = [i for i in np.argsort(-sizes, kind="stable").tolist() if sizes[i] > 0]
    chosen = list(dict.fromkeys([*outside, *heaviest]))[:n]
    return [names[free[i]] for i in chosen], bool(outside)


def _equilibrated(known: Array, candidates: Array) -> tuple[Array, Array]:
    """Return all the rows at unit length once the columns are, and the length that each had."""
    both = np.vstack([known, candidates])
    both = both / (np.abs(both).max() or 1)
    both = both / np.maximum(np.linalg.norm(both, axis=0), 1e-13)
    sizes = np.linalg.norm(both, axis=1)
    return both / np.maximum(sizes, 1e-13 * sizes.max() + 1e-300)[:, None], sizes


def _outside_span(known: Array, candidates: Array) -> list[int]:
    """Return candidate rows that each raise the rank of those known, the most informative first."""
    if not len(candidates):
        return []
    units, sizes = _equilibrated(known, candidates)
    span, units = linalg.orth(units[: len(known)].T, INDEPENDENCE / 10), units[len(known) :]
    residuals = units - units @ span @ span.T
    is_outside = np.linalg.norm(residuals, axis=1) > INDEPENDENCE
    residuals *= (is_outside * np.sqrt(sizes[len(known) :]))[:, None]
    core, order = linalg.qr(residuals.T, mode="r", pivoting=True)
    n_outside = int((np.abs(core.diagonal()) > INDEPENDENCE * np.abs(core[0, 0])).sum())
    return list(order[:n_outside].tolist())
