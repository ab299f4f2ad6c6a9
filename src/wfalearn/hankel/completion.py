"""Hankel matrix completion (Balle and Mohri 2012), without ever forming the block.

The block is kept as `left @ right.T`, whose nuclear norm is the least (‖left‖² + ‖right‖²) / 2.
The ties H[pa, s] = H[p, as] say that a product of thin matrices is zero, for each symbol a. They
are held by an augmented Lagrangian, whose multipliers are products of thin matrices too.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from wfalearn.hankel.cells import Cells
from wfalearn.hankel.factorisation import truncated_svd
from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.threads import stop_if_abandoned

FIRST_RANK, SPARE_RANK = 8, 3
IDLE_SHARE = 1e-3  # of the largest singular value
STEPS_A_ROUND = 10
MULTIPLIER_RANKS = 4


class Factors(NamedTuple):
    """Output c of the block's cell (p, s) is `left[p] @ right[s, c]`. Best components first."""

    left: Array
    right: Array

    @property
    def rank(self) -> int:
        return self.left.shape[1]

    @property
    def singular_values(self) -> Array:
        return (self.left**2).sum(axis=0)


class Completion:
    """Minimises the mean loss plus `penalty` ‖H‖ᵖ, or under the bound ‖H‖ ≤ `radius`.

    Each `solve` starts from the last. An evaluation costs O(cells × rank + (rows + columns) rank²).
    """

    def __init__(
        self,
        cells: Cells,
        targets: Array,
        loss: Callable[..., tuple[Array, Array]],
        p: int,
        most_rank: int,
        rng: np.random.Generator,
    ) -> None:
        self.cells, self.targets, self.loss, self.p = cells, targets[cells.strings], loss, p
        self.rng, self.n_outputs = rng, targets.shape[1]
        self.shape = cells.prefixes.size, cells.suffixes.size * self.n_outputs
        self.most_rank = min(most_rank, *self.shape)
        self.left, self.right = np.zeros((self.shape[0], 0)), np.zeros((self.shape[1], 0))
        self.columns = self._of_each_output(cells.columns)
        self.ties = []
        for symbol in np.intersect1d(cells.prefixes.symbols[1:], cells.suffixes.symbols[1:]):
            shorter, longer = cells.prefixes.extensions(symbol)
            columns = (self._of_each_output(c).ravel() for c in cells.suffixes.extensions(symbol))
            self.ties.append((longer, shorter.astype(np.int64), *columns))
        self.multipliers = [(np.zeros((len(t[0]), 1)), np.zeros((len(t[2]), 1))) for t in self.ties]

    def _of_each_output(self, columns: Array) -> Array:
        return columns[:, None] * self.n_outputs + np.arange(self.n_outputs)

    def _sparse(self, values: Array) -> sparse.csr_array:
        rows = np.repeat(self.cells.rows, self.n_outputs)
        return sparse.csr_array((values.ravel(), (rows, self.columns.ravel())), self.shape)

    def _shares(self, weights: Array) -> Array:
        """A string's loss is spread over its cells, which the ties make equal."""
        strings = self.cells.strings
        return weights[strings] / np.bincount(strings)[strings] / weights.sum()

    def largest_penalty(self, weights: Array) -> float:
        """Return a nuclear penalty at which the block would be zero."""
        slopes = self.loss(0 * self.targets, self.targets)[1] * self._shares(weights)[:, None]
        return float(truncated_svd([self._sparse(slopes)], 1, self.rng)[1].max(initial=0))

    def solve(
        self,
        weights: Array,
        penalty: float = 0.0,
        radius: float | None = None,
        most_rounds: int = 80,
        tolerance: float = 1e-4,
    ) -> Factors:
        """Complete the block, given a weight for each string."""
        self.shares, self.penalty, self.radius = self._shares(weights), penalty, radius
        self.rounding, self.price = 0.1, 0.0
        if self.p == 2:
            self._solve_frobenius()
        else:
            self._solve_nuclear(tolerance, most_rounds)
        n_kept = self._rank(1e-9)
        right = self.right[:, :n_kept].reshape(self.cells.suffixes.size, self.n_outputs, n_kept)
        return Factors(self.left[:, :n_kept], right)

    def _rank(self, tolerance: float) -> int:
        values = (self.left**2).sum(axis=0)
        return int((values > tolerance * values.max(initial=0)).sum())

    def _solve_frobenius(self) -> None:
        """Unobserved cells are zero, and each string's value is a small problem of its own."""
        cells = self.cells
        _, cell, n_cells = np.unique(
            cells.rows.astype(np.int64) * self.shape[1] + cells.columns, False, True, True
        )
        first = np.full(cells.strings.max(initial=0) + 1, len(n_cells))
        np.minimum.at(first, cells.strings, cell)
        _, string = np.unique(first[cells.strings], return_inverse=True)
        sizes = sum_by(string, 1 / n_cells[cell], 0)[:, None]

        def values_at(penalty: float) -> Array:
            def objective(flat: Array) -> tuple[float, Array]:
                values = flat.reshape(-1, self.n_outputs) / roots
                losses, slopes = self.loss(values[string], self.targets, 1e-4)
                total = 2 * penalty * sizes * values
                np.add.at(total, string, slopes * self.shares[:, None])
                cost = losses @ self.shares + penalty * (sizes * values**2).sum()
                return cost, (total / roots).ravel()

            roots = np.sqrt(sum_by(string, self.shares, 0)[:, None] + penalty * sizes + 1e-300)
            found = _minimise(objective, np.zeros(len(sizes) * self.n_outputs), 300)
            return found.reshape(-1, self.n_outputs) / roots

        def excess(log_penalty: float) -> float:
            return np.sqrt((sizes * values_at(np.exp(log_penalty)) ** 2).sum()) - self.radius

        penalty = self.penalty
        if self.radius is not None and excess(np.log(penalty + 1e-12)) > 0:
            penalty = np.exp(optimize.brentq(excess, np.log(penalty + 1e-12), 40, xtol=1e-6))
        block = self._sparse(values_at(penalty)[string] / n_cells[cell, None])
        left, values, right = truncated_svd([block], self.most_rank, self.rng)
        self.left, self.right = left * np.sqrt(values), right * np.sqrt(values)

    def _solve_nuclear(self, tolerance: float, most_rounds: int) -> None:
        self.stiffness = 2 / (self.shape[0] * self.cells.suffixes.size)
        before = np.inf, np.inf
        for _ in range(most_rounds):
            stop_if_abandoned()
            self._resize()
            cost = self._descend()
            gap = self._update_multipliers()
            if gap < tolerance and abs(cost - before[0]) < tolerance * cost:
                break
            if gap > max(tolerance, 0.7 * before[1]):
                self.stiffness *= 1.5
            self.rounding, before = max(self.rounding * 0.7, tolerance), (cost, gap)

    def _resize(self) -> None:
        """Keep a few idle components: a minimum that leaves some idle is the convex one."""
        rank = min(max(self._rank(IDLE_SHARE) + SPARE_RANK, FIRST_RANK), self.most_rank)
        n_kept = min(self._rank(1e-6), rank)
        size = np.sqrt((self.left**2).sum(axis=0).max(initial=0) * 1e-4) or 1.0

        def widened(factor: Array) -> Array:
            fresh = self.rng.normal(0, size / len(factor) ** 0.5, (len(factor), rank - n_kept))
            return np.hstack([factor[:, :n_kept], fresh])

        self.left, self.right = widened(self.left), widened(self.right)

    def _descend(self) -> float:
        """Take quasi-Newton steps, in coordinates scaled by the curvature. Return the cost."""
        n_rows, weights = self.shape[0], self._sparse(self.shares.repeat(self.n_outputs))
        left, right = self.left**2, self.right**2
        curvatures = np.vstack([2 * weights @ right, 2 * weights.T @ left])
        for longer, shorter, short_columns, long_columns in self.ties:
            for rows, columns in ((longer, short_columns), (shorter, long_columns)):
                curvatures[rows] += self.stiffness * right[columns].sum(axis=0)
                curvatures[n_rows + columns] += self.stiffness * left[rows].sum(axis=0)
        scales = (curvatures + self.penalty + self.price + 1e-4 * curvatures.mean()) ** -0.5

        def objective(flat: Array) -> tuple[float, Array]:
            cost, slopes = self._lagrangian(flat.reshape(scales.shape) * scales)
            return cost, (slopes * scales).ravel()

        start = np.vstack([self.left, self.right]) / scales
        factors = _minimise(objective, start.ravel(), STEPS_A_ROUND).reshape(scales.shape) * scales
        self.left, self.right = _balanced(factors[:n_rows], factors[n_rows:])
        return self._lagrangian(np.vstack([self.left, self.right]))[0]

    def _lagrangian(self, factors: Array) -> tuple[float, Array]:
        n_rows = self.shape[0]
        norm = float(np.vdot(factors, factors)) / 2
        cost, price = self.penalty * norm, self._price(norm)
        if self.radius is not None:
            cost += (price**2 - self.price**2) / (2 * self._firmness)
        slopes = (self.penalty + price) * factors
        left, right = factors[:n_rows], factors[n_rows:]
        by_left, by_right = slopes[:n_rows], slopes[n_rows:]
        values = np.empty(self.targets.shape)
        _read_cells(left, right, self.cells.rows, self.columns, values)
        losses, by_value = self.loss(values, self.targets, self.rounding)
        by_value *= self.shares[:, None]
        _spread(left, right, self.cells.rows, self.columns, by_value, by_left, by_right)
        for tie, multiplier in zip(self.ties, self.multipliers, strict=True):
            cost += _pull_ties(left, right, tie, *multiplier, self.stiffness, by_left, by_right)
        return float(cost + losses @ self.shares), slopes

    @property
    def _firmness(self) -> float:
        return 5 * self.stiffness

    def _price(self, norm: float) -> float:
        """Return the multiplier that the bound would have at this norm."""
        if self.radius is None:
            return 0.0
        return max(self.price + self._firmness * (norm - self.radius), 0.0)

    def _update_multipliers(self) -> float:
        """Return how far the ties and the bound are from holding, relative to the block."""
        values, squares = (self.left**2).sum(axis=0), 0.0
        for i, tie in enumerate(self.ties):
            rows, columns = _tie_factors(self.left, self.right, tie)
            squares += max(np.vdot(rows.T @ rows, columns.T @ columns), 0)
            tall, wide = self.multipliers[i]
            tall, wide = np.hstack([tall, self.stiffness * rows]), np.hstack([wide, columns])
            n_kept = MULTIPLIER_RANKS * max(len(values), 16)
            if tall.shape[1] > min(n_kept, len(tall) + 2 * len(values)):
                tall, wide = (np.ascontiguousarray(f[:, :n_kept]) for f in _balanced(tall, wide))
            self.multipliers[i] = tall, wide
        price = self._price(values.sum())
        squares += ((price - self.price) / self._firmness) ** 2
        self.price = price
        return float(np.sqrt(squares / max(values @ values, 1e-12)))


@kernel
def _tie_factors(left: Array, right: Array, tie: tuple[Array, ...]) -> tuple[Array, Array]:
    """Return two matrices whose product is H[pa, s] - H[p, as]."""
    longer, shorter, short_columns, long_columns = tie
    rank = left.shape[1]
    rows, columns = np.empty((len(longer), 2 * rank)), np.empty((len(long_columns), 2 * rank))
    for i in range(len(rows)):
        for j in range(rank):
            rows[i, j], rows[i, rank + j] = left[longer[i], j], -left[shorter[i], j]
    for i in range(len(columns)):
        for j in range(rank):
            columns[i, j] = right[short_columns[i], j]
            columns[i, rank + j] = right[long_columns[i], j]
    return rows, columns


@kernel
def _pull_ties(
    left: Array,
    right: Array,
    tie: tuple[Array, ...],
    tall: Array,
    wide: Array,
    stiffness: float,
    by_left: Array,
    by_right: Array,
) -> float:
    """Return <tall @ wide.T, R> + stiffness ‖R‖² / 2 for one symbol's gaps R; add its slopes."""
    rows, columns = _tie_factors(left, right, tie)
    rank, cost = left.shape[1], 0.0
    plain, stiff = tall @ (wide.T @ columns), rows @ (columns.T @ columns)
    for i in range(len(rows)):
        for j in range(rank):
            by_left[tie[0][i], j] += plain[i, j] + stiffness * stiff[i, j]
            by_left[tie[1][i], j] -= plain[i, rank + j] + stiffness * stiff[i, rank + j]
        for j in range(2 * rank):
            cost += rows[i, j] * (plain[i, j] + stiffness * stiff[i, j] / 2)
    plain, stiff = wide @ (tall.T @ rows), columns @ (rows.T @ rows)
    for i in range(len(columns)):
        for j in range(rank):
            by_right[tie[2][i], j] += plain[i, j] + stiffness * stiff[i, j]
            by_right[tie[3][i], j] += plain[i, rank + j] + stiffness * stiff[i, rank + j]
    return cost


def _balanced(left: Array, right: Array) -> tuple[Array, Array]:
    """Return the factors U √s and V √s of `left @ right.T`."""
    (left, left_core), (right, right_core) = np.linalg.qr(left), np.linalg.qr(right)
    u, values, v = np.linalg.svd(left_core @ right_core.T, full_matrices=False)
    return left @ (u * np.sqrt(values)), right @ (v.T * np.sqrt(values))


def _minimise(objective: Callable[[Array], tuple[float, Array]], start: Array, steps: int) -> Array:
    options = {"maxiter": steps, "maxcor": 5, "ftol": 1e-13, "gtol": 1e-12}
    return optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x


@kernel
def _read_cells(left: Array, right: Array, rows: Array, columns: Array, out: Array) -> None:
    for i in range(len(rows)):
        for c in range(columns.shape[1]):
            row, column, total = np.uint32(rows[i]), np.uint32(columns[i, c]), 0.0
            for j in range(left.shape[1]):
                total += left[row, j] * right[column, j]
            out[i, c] = total


@kernel
def _spread(
    left: Array,
    right: Array,
    rows: Array,
    columns: Array,
    slopes: Array,
    by_left: Array,
    by_right: Array,
) -> None:
    for i in range(len(rows)):
        for c in range(columns.shape[1]):
            row, column, slope = np.uint32(rows[i]), np.uint32(columns[i, c]), slopes[i, c]
            for j in range(left.shape[1]):
                by_left[row, j] += slope * right[column, j]
            for j in range(left.shape[1]):
                by_right[column, j] += slope * left[row, j]
