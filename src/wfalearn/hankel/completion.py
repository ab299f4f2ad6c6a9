"""Hankel matrix completion (Balle and Mohri 2012), without ever forming the block.

The block is kept as `left @ right.T`, whose nuclear norm is the least (‖left‖² + ‖right‖²) / 2.
The Hankel constraints H[pa, s] = H[p, as] say that a product of thin matrices is zero, for each
symbol a. They are held by an augmented Lagrangian with the quadratic penalty ρ, whose multipliers
are products of thin matrices too.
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


class CompletionSettings(NamedTuple):
    """The settings of the solver.

    All were set by hand. The benchmark suites `cvxpy` and `completion` measure the objective that
    they reach, and the time.

    Attributes:
        first_rank, spare_rank: The least width of the factors, and the idle components kept.
        idle_share: Of the largest singular value; a smaller component is idle.
        steps_per_round: Quasi-Newton steps between updates of the multipliers.
        multiplier_ranks: A multiplier's largest rank, as a multiple of the block's.
        least_progress, rho_growth: Unless a round cuts the constraints' residual to this share,
            their quadratic penalty ρ grows by this factor.
        bound_weight: The quadratic penalty on the norm's bound, as a multiple of ρ.
        first_smoothing, smoothing_decay: The width over which a loss's corner is rounded, and
            its factor each round.
    """

    first_rank: int = 8
    spare_rank: int = 3
    idle_share: float = 1e-3
    steps_per_round: int = 10
    multiplier_ranks: int = 4
    least_progress: float = 0.7
    rho_growth: float = 1.5
    bound_weight: float = 5.0
    first_smoothing: float = 0.1
    smoothing_decay: float = 0.7


SETTINGS = CompletionSettings()

Constraint = tuple[Array, ...]
"""For one symbol a: the rows of pa and of p, and the columns of s and of as."""


class Factors(NamedTuple):
    """Output c of the block's cell (p, s) is `left[p] @ right[s, c]`. Best components first."""

    left: Array
    right: Array

    @property
    def rank(self) -> int:
        return self.left.shape[1]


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
        self.cells, self.loss, self.p, self.rng = cells, loss, p, rng
        self.targets, self.n_outputs = targets[cells.strings], targets.shape[1]
        self.shape = cells.prefixes.size, cells.suffixes.size * self.n_outputs
        self.most_rank = min(most_rank, *self.shape)
        self.left, self.right = np.zeros((self.shape[0], 0)), np.zeros((self.shape[1], 0))
        self.columns = self._of_each_output(cells.columns)
        self.constraints, self.multipliers = [], []
        for symbol in np.intersect1d(cells.prefixes.symbols[1:], cells.suffixes.symbols[1:]):
            shorter, longer = cells.prefixes.extensions(symbol)
            columns = [self._of_each_output(c).ravel() for c in cells.suffixes.extensions(symbol)]
            self.constraints.append((longer, shorter.astype(np.int64), *columns))
            self.multipliers.append((np.zeros((len(longer), 1)), np.zeros((len(columns[0]), 1))))

    def _of_each_output(self, columns: Array) -> Array:
        return columns[:, None] * self.n_outputs + np.arange(self.n_outputs)

    def _sparse(self, values: Array) -> sparse.csr_array:
        rows = np.repeat(self.cells.rows, self.n_outputs)
        return sparse.csr_array((values.ravel(), (rows, self.columns.ravel())), self.shape)

    def _shares(self, weights: Array) -> Array:
        """A string's loss is spread over its cells, which the constraints make equal."""
        strings = self.cells.strings
        return weights[strings] / np.bincount(strings)[strings] / weights.sum()

    def largest_penalty(self, weights: Array) -> float:
        """Return a nuclear penalty at which the block would be zero."""
        gradients = self.loss(0 * self.targets, self.targets)[1] * self._shares(weights)[:, None]
        return float(truncated_svd([self._sparse(gradients)], 1, self.rng)[1].max(initial=0))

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
        self.smoothing, self.bound_multiplier = SETTINGS.first_smoothing, 0.0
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
        places = cells.rows.astype(np.int64) * self.shape[1] + cells.columns
        _, cell, n_cells = np.unique(places, return_inverse=True, return_counts=True)
        first = np.full(cells.strings.max(initial=0) + 1, len(n_cells))
        np.minimum.at(first, cells.strings, cell)
        _, string = np.unique(first[cells.strings], return_inverse=True)
        sizes = sum_by(string, 1 / n_cells[cell], 0)[:, None]

        def values_at(penalty: float) -> Array:
            def objective(flat: Array) -> tuple[float, Array]:
                values = flat.reshape(-1, self.n_outputs) / roots
                losses, gradients = self.loss(values[string], self.targets, 1e-4)
                total = 2 * penalty * sizes * values
                np.add.at(total, string, gradients * self.shares[:, None])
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
        self.rho = 2 / (self.shape[0] * self.cells.suffixes.size)
        last_cost = last_residual = np.inf
        for _ in range(most_rounds):
            stop_if_abandoned()
            self.bound_rho = SETTINGS.bound_weight * self.rho
            self._resize()
            cost = self._descend()
            residual = self._update_multipliers()
            if residual < tolerance and abs(cost - last_cost) < tolerance * cost:
                break
            if residual > max(tolerance, SETTINGS.least_progress * last_residual):
                self.rho *= SETTINGS.rho_growth
            self.smoothing = max(self.smoothing * SETTINGS.smoothing_decay, tolerance)
            last_cost, last_residual = cost, residual

    def _resize(self) -> None:
        """Keep a few idle components: a minimum that leaves some idle is the convex one."""
        wanted = self._rank(SETTINGS.idle_share) + SETTINGS.spare_rank
        rank = min(max(wanted, SETTINGS.first_rank), self.most_rank)
        n_kept = min(self._rank(1e-6), rank)
        size = np.sqrt((self.left**2).sum(axis=0).max(initial=0) * 1e-4) or 1.0

        def widened(factor: Array) -> Array:
            fresh = self.rng.normal(0, size / len(factor) ** 0.5, (len(factor), rank - n_kept))
            return np.hstack([factor[:, :n_kept], fresh])

        self.left, self.right = widened(self.left), widened(self.right)

    def _descend(self) -> float:
        """Take quasi-Newton steps, in coordinates scaled by the curvature. Return the cost."""
        n_rows = self.shape[0]
        weights = self._sparse(self.shares.repeat(self.n_outputs))
        left, right = self.left**2, self.right**2
        curvatures = np.vstack([2 * weights @ right, 2 * weights.T @ left])
        for longer, shorter, short_columns, long_columns in self.constraints:
            for rows, columns in ((longer, short_columns), (shorter, long_columns)):
                curvatures[rows] += self.rho * right[columns].sum(axis=0)
                curvatures[n_rows + columns] += self.rho * left[rows].sum(axis=0)
        floor = 1e-4 * curvatures.mean()
        scales = (curvatures + self.penalty + self.bound_multiplier + floor) ** -0.5

        def objective(flat: Array) -> tuple[float, Array]:
            cost, gradients = self._lagrangian(flat.reshape(scales.shape) * scales)
            return cost, (gradients * scales).ravel()

        start = np.vstack([self.left, self.right]) / scales
        found = _minimise(objective, start.ravel(), SETTINGS.steps_per_round)
        factors = found.reshape(scales.shape) * scales
        self.left, self.right = _balanced(factors[:n_rows], factors[n_rows:])
        return self._lagrangian(np.vstack([self.left, self.right]))[0]

    def _lagrangian(self, factors: Array) -> tuple[float, Array]:
        n_rows = self.shape[0]
        norm = float(np.vdot(factors, factors)) / 2
        cost = self.penalty * norm
        on_bound = self._next_multiplier(norm)
        if self.radius is not None:
            cost += (on_bound**2 - self.bound_multiplier**2) / (2 * self.bound_rho)
        gradients = (self.penalty + on_bound) * factors
        left, right = factors[:n_rows], factors[n_rows:]
        d_left, d_right = gradients[:n_rows], gradients[n_rows:]
        values = np.empty(self.targets.shape)
        _read_cells(left, right, self.cells.rows, self.columns, values)
        losses, d_values = self.loss(values, self.targets, self.smoothing)
        d_values *= self.shares[:, None]
        _add_gradients(left, right, self.cells.rows, self.columns, d_values, d_left, d_right)
        for constraint, multiplier in zip(self.constraints, self.multipliers, strict=True):
            cost += _add_penalty(left, right, constraint, *multiplier, self.rho, d_left, d_right)
        return float(cost + losses @ self.shares), gradients

    def _next_multiplier(self, norm: float) -> float:
        """Return the multiplier that the bound would have at this norm."""
        if self.radius is None:
            return 0.0
        return max(self.bound_multiplier + self.bound_rho * (norm - self.radius), 0.0)

    def _update_multipliers(self) -> float:
        """Return how far the constraints and the bound are from holding, relative to the block."""
        values, squares = (self.left**2).sum(axis=0), 0.0
        for i, constraint in enumerate(self.constraints):
            rows, columns = _residual_factors(self.left, self.right, constraint)
            squares += max(np.vdot(rows.T @ rows, columns.T @ columns), 0)
            tall, wide = self.multipliers[i]
            tall, wide = np.hstack([tall, self.rho * rows]), np.hstack([wide, columns])
            n_kept = SETTINGS.multiplier_ranks * max(len(values), 16)
            if tall.shape[1] > min(n_kept, len(tall) + 2 * len(values)):
                tall, wide = (np.ascontiguousarray(f[:, :n_kept]) for f in _balanced(tall, wide))
            self.multipliers[i] = tall, wide
        on_bound = self._next_multiplier(values.sum())
        squares += ((on_bound - self.bound_multiplier) / self.bound_rho) ** 2
        self.bound_multiplier = on_bound
        return float(np.sqrt(squares / max(float(values @ values), 1e-12)))


@kernel
def _residual_factors(left: Array, right: Array, constraint: Constraint) -> tuple[Array, Array]:
    """Return two matrices whose product is H[pa, s] - H[p, as]."""
    longer, shorter, short_columns, long_columns = constraint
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
def _add_penalty(
    left: Array,
    right: Array,
    constraint: Constraint,
    tall: Array,
    wide: Array,
    rho: float,
    d_left: Array,
    d_right: Array,
) -> float:
    """Return <tall @ wide.T, R> + ρ ‖R‖² / 2 for one symbol's residuals R; add its gradient."""
    rows, columns = _residual_factors(left, right, constraint)
    longer, shorter, short_columns, long_columns = constraint
    rank, cost = left.shape[1], 0.0
    linear, quadratic = tall @ (wide.T @ columns), rows @ (columns.T @ columns)
    for i in range(len(rows)):
        for j in range(rank):
            d_left[longer[i], j] += linear[i, j] + rho * quadratic[i, j]
            d_left[shorter[i], j] -= linear[i, rank + j] + rho * quadratic[i, rank + j]
        for j in range(2 * rank):
            cost += rows[i, j] * (linear[i, j] + rho * quadratic[i, j] / 2)
    linear, quadratic = wide @ (tall.T @ rows), columns @ (rows.T @ rows)
    for i in range(len(columns)):
        for j in range(rank):
            d_right[short_columns[i], j] += linear[i, j] + rho * quadratic[i, j]
            d_right[long_columns[i], j] += linear[i, rank + j] + rho * quadratic[i, rank + j]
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
def _add_gradients(
    left: Array,
    right: Array,
    rows: Array,
    columns: Array,
    gradients: Array,
    d_left: Array,
    d_right: Array,
) -> None:
    for i in range(len(rows)):
        for c in range(columns.shape[1]):
            row, column, d_value = np.uint32(rows[i]), np.uint32(columns[i, c]), gradients[i, c]
            for j in range(left.shape[1]):
                d_left[row, j] += d_value * right[column, j]
            for j in range(left.shape[1]):
                d_right[column, j] += d_value * left[row, j]
