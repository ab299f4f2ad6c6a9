"""The weights, or the expected counts, of a probabilistic automaton under training."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wfalearn.automata.operators import DenseOperators, SparseOperators, weights_of
from wfalearn.data.sample import Sample
from wfalearn.predictors.filtering import Filter
from wfalearn.runtime.arrays import Array, sum_by

# A weight this small can still grow back, and its products stay clear of slow subnormal numbers.
LEAST_WEIGHT = 1e-8


class Machine(NamedTuple):
    """Single-precision tables, with dense, sparse or HMM operators. END is a symbol like any other.

    `starts[0]` is for the start of a sequence, and `starts[1]` for a piece cut from its middle.
    """

    starts: Array
    operators: Any

    @property
    def n_states(self) -> int:
        return self.starts.shape[1]

    @property
    def is_dense(self) -> bool:
        return isinstance(self.operators, DenseOperators)

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.operators, SparseOperators)

    @property
    def tables(self) -> tuple[Array, ...]:
        return (self.starts, *weights_of(self.operators).values())

    @property
    def size(self) -> int:
        """The number of weights stored."""
        return sum(table.size for table in self.tables[1:])

    @property
    def visits(self) -> Array:
        """Each state's total over its outcomes."""
        if self.is_sparse:
            return sum_by(self.operators.arc_sources(), self.operators.values, self.n_states)
        by_state = self.operators[0].sum(axis=0)
        return by_state.sum(axis=1) if self.is_dense else by_state

    def with_tables(self, starts: Array, *tables: Array) -> "Machine":
        fields = dict(zip(weights_of(self.operators), tables, strict=True))
        return Machine(starts, self.operators._replace(**fields))

    def map(self, function: Callable[..., Array], *others: "Machine") -> "Machine":
        """Apply a function to each table, and to the same table of other machines."""
        return self.with_tables(*map(function, self.tables, *(other.tables for other in others)))

    def by_state(self) -> list[Array]:
        """Return views of dense or HMM tables in which each `[:, i, :]` is one distribution."""
        if self.is_dense:
            return [self.starts[None], self.operators.matrices]
        return [self.starts[None], self.operators.emissions[:, :, None], self.operators.moves[None]]

    def totals(self) -> list[Array]:
        """For each table, the sum of each distribution in it, shaped to divide the table by."""
        visits = self.visits.astype(self.starts.dtype)
        if self.is_sparse:
            sums = [visits[self.operators.arc_sources()]]
        elif self.is_dense:
            sums = [visits[:, None]]
        else:
            sums = [visits, self.operators.moves.sum(axis=1)[:, None]]
        return [self.starts.sum(axis=1)[:, None], *sums]

    def normalised(self, least: float = LEAST_WEIGHT) -> "Machine":
        """Return counts as distributions."""
        counts = self._replace(starts=self.starts + least)  # a start never used becomes uniform
        tables = [
            table * (1 / np.maximum(total, 1e-30))
            for table, total in zip(counts.tables, counts.totals(), strict=True)
        ]
        return self.with_tables(*(np.maximum(table, least, out=table) for table in tables))


def as_filter(counts: Machine, sample: Sample, floor: float) -> Filter:
    """Read the expected counts of a sparse machine or an HMM as a predictor."""
    counts = counts.map(lambda table: table.astype(np.float64))
    weights, visits = counts.normalised(least=0), counts.visits
    if counts.is_sparse:
        symbols, _, targets, values = counts.operators.arcs()
        restarts = np.zeros((sample.n_outcomes, counts.n_states))
        np.add.at(restarts, (symbols, targets), values)
    else:
        moves = weights.operators.moves
        moves[moves.sum(axis=1) == 0] = 1 / counts.n_states
        restarts = counts.operators.emissions @ moves
    average = visits / visits.sum()
    return Filter(
        initial=weights.starts[0] if sample.has_starts and weights.starts[0].any() else average,
        operators=weights.operators.take(np.arange(sample.n_symbols)),
        readout=weights.operators.times(np.ones(counts.n_states)),
        restarts=restarts + 1e-3 * average,
        frequencies=sample.frequencies,
        floor=floor,
        doubt=floor,
        signed=False,
    )
