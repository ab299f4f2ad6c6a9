"""The weights, or the expected counts, of a probabilistic automaton under training."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wfalearn.automata.filtering import Filter
from wfalearn.automata.operators import DenseOperators, HMMOperators, SparseOperators, weights_of
from wfalearn.data.sample import Sample
from wfalearn.runtime.arrays import Array, sum_by

# Keeps every sequence possible, and products of weights clear of slow subnormal numbers.
LEAST_WEIGHT = np.float32(1e-12)


class Machine(NamedTuple):
    """Single-precision tables in which END is a symbol like the others.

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
    def tables(self) -> tuple[Array, ...]:
        return (self.starts, *weights_of(self.operators).values())

    @property
    def size(self) -> int:
        return sum(table.size for table in self.tables[1:])

    @property
    def outgoing(self) -> Array:
        """Each state's total over its outcomes: for counts, how often it is visited."""
        if isinstance(self.operators, SparseOperators):
            return sum_by(self.operators.arc_sources(), self.operators.values, self.n_states)
        return self.totals()[1].ravel()

    def with_tables(self, starts: Array, *tables: Array) -> "Machine":
        fields = dict(zip(weights_of(self.operators), tables, strict=True))
        return Machine(starts, self.operators._replace(**fields))

    def map(self, function: Callable[..., Array], *others: "Machine") -> "Machine":
        """Apply a function to each table, and to the same table of other machines."""
        return self.with_tables(*map(function, self.tables, *(other.tables for other in others)))

    def totals(self) -> list[Array]:
        """For each table, the sum of each distribution in it, shaped to divide the table by."""
        if isinstance(self.operators, DenseOperators):
            sums = [self.operators.matrices.sum(axis=0).sum(axis=1)[:, None]]
        elif isinstance(self.operators, SparseOperators):
            sums = [self.outgoing.astype(self.starts.dtype)[self.operators.arc_sources()]]
        else:
            sums = [self.operators.emissions.sum(axis=0), self.operators.moves.sum(axis=1)[:, None]]
        return [self.starts.sum(axis=1)[:, None], *sums]

    def normalised(self, least: float = LEAST_WEIGHT) -> "Machine":
        """Return counts as distributions."""
        tables = [
            table * (1 / np.maximum(total, 1e-30))
            for table, total in zip(self.tables, self.totals(), strict=True)
        ]
        return self.with_tables(*(np.maximum(table, least, out=table) for table in tables))


def random_machine(sample: Sample, n_states: int, dense: bool, rng: np.random.Generator) -> Machine:
    """Return weights near the outcomes' frequencies, uneven enough to tell the states apart."""

    def noise(*shape: int) -> Array:
        return rng.standard_exponential(shape, np.float32) ** 2

    frequencies = (sample.counts / sample.mass).astype(np.float32)
    emissions = frequencies[:, None] * noise(sample.n_outcomes, n_states)
    if dense:
        matrices = noise(sample.n_outcomes, n_states, n_states)
        matrices *= emissions[:, :, None] * noise(sample.n_outcomes, 1, n_states)
        return ending_in_one_state(Machine(noise(2, n_states), DenseOperators(matrices)), sample)
    return Machine(
        noise(2, n_states), HMMOperators(emissions, noise(n_states, n_states))
    ).normalised()


def ending_in_one_state(counts: Machine, sample: Sample) -> Machine:
    """Normalise dense counts with each state's END as one weight: where it leads means nothing."""
    if sample.ends:
        stops = counts.operators[0][-1]
        stops[:, 0], stops[:, 1:] = stops.sum(axis=1), 0
    return counts.normalised()


def as_filter(counts: Machine, sample: Sample, floor: float, doubt: float) -> Filter:
    """Read expected counts as a predictor, in double precision."""
    counts = counts.map(lambda table: table.astype(np.float64))
    weights, visits = counts.normalised(least=0), counts.outgoing
    if isinstance(weights.operators, DenseOperators):
        restarts = visits @ weights.operators.matrices
    elif isinstance(counts.operators, SparseOperators):
        symbols, _, targets, values = counts.operators.arcs()
        restarts = np.zeros((sample.n_outcomes, counts.n_states))
        np.add.at(restarts, (symbols, targets), values)
    else:
        emissions, moves = weights.operators
        moves[moves.sum(axis=1) == 0] = 1 / counts.n_states
        restarts = (emissions * visits) @ moves
    average = visits / visits.sum()
    masses = restarts.sum(axis=1, keepdims=True)
    restarts = (restarts + 1e-3 * average) / (masses + 1e-3)
    readout = weights.operators.times(np.ones(counts.n_states))
    return Filter(
        initial=weights.starts[0] if sample.has_starts else average,
        operators=weights.operators.take(np.arange(sample.n_symbols)),
        readout=readout,
        restarts=restarts,
        frequencies=sample.frequencies,
        floor=floor,
        doubt=doubt,
        signed=False,
    )
