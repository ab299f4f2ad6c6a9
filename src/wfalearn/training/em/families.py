"""The three ways in which EM holds a probabilistic automaton: dense, sparse, or as an HMM."""

import numpy as np

from wfalearn.automata.operators import Arcs, DenseOperators, SparseOperators
from wfalearn.data.sample import Sample
from wfalearn.predictors.filtering import Filter
from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.training.em.machine import Machine
from wfalearn.training.em.merging import merge_losses
from wfalearn.training.em.parameterisation import TrainingData
from wfalearn.training.em.settings import EM


class DenseMachine(Machine):
    """A matrix for each symbol."""

    most_batch_tokens = 4000
    early_cost = 0.5  # beliefs soon grow sparse

    @classmethod
    def of_counts(cls, starts: Array, matrices: Array, ends: bool) -> DenseMachine:
        """Return weights. `matrices` is overwritten."""
        if ends:  # where END leads means nothing, so each state has one weight for it
            matrices[-1, :, 0], matrices[-1, :, 1:] = matrices[-1].sum(axis=1), 0
        return cls(starts, DenseOperators(matrices)).normalised()

    @property
    def visits(self) -> Array:
        return self.operators.matrices.sum(axis=0).sum(axis=1)

    def totals(self) -> list[Array]:
        return [self.starts.sum(axis=1)[:, None], self.visits[:, None]]

    def by_state(self) -> list[Array]:
        """Return views of the tables in which each `[:, i, :]` is one distribution."""
        return [self.starts[None], self.operators.matrices]

    def token_work(self, n_active: float) -> float:
        return 6 * (self.n_states + 16) * (24 + 4 * n_active)

    def arcs(self) -> Arcs:
        cells = np.nonzero(self.operators.matrices > EM.faint / 100)
        return Arcs._make([*cells, self.operators.matrices[cells]])

    def pruned(self, ends: bool, least: float) -> SparseMachine:
        arcs = self.arcs()
        arcs = arcs.take(arcs.values >= min(least, arcs.values.max() / 1000))
        is_end = ends & (arcs.symbols == self.operators.n_symbols - 1)
        targets = np.where(is_end, arcs.sources, arcs.targets)
        used = np.bincount(arcs.sources, minlength=self.n_states) > 0
        # An arc into a state with no way on ends a recording; it is sent to the busiest state.
        busiest = arcs.sources[arcs.values.argmax()]
        arcs = arcs._replace(targets=np.where(used[targets], targets, busiest))
        return self._renumbered(arcs, np.where(used, np.cumsum(used) - 1, -1))

    def _renumbered(self, arcs: Arcs, numbers: Array) -> SparseMachine:
        """Give each state a new number, or -1 to drop it. States that share a number merge."""
        n_states, kept = int(numbers.max()) + 1, numbers >= 0
        starts = [sum_by(numbers[kept], start[kept], n_states) for start in self.starts]
        arcs = arcs._replace(sources=numbers[arcs.sources], targets=numbers[arcs.targets])
        operators = SparseOperators.from_arcs(arcs, self.operators.n_symbols, n_states)
        return SparseMachine(np.array(starts, np.float32), operators)

    def with_twins(self, origin: Array, shares: Array, rng: np.random.Generator) -> Machine:
        matrices = _twinned(self.operators.dense(), origin, shares, rng)
        return DenseMachine(self.starts.take(origin, axis=1) * shares, DenseOperators(matrices))

    def blurred(self, blur: float, sample: Sample, rng: np.random.Generator) -> Machine:
        starts, usual = _blurred_starts(self, blur, rng), _usual_emissions(self, sample)
        matrices = self.operators.dense()
        targets = matrices.sum(axis=1) + np.float32(1e-9)
        targets = (1 - blur) * targets / targets.sum(axis=1, keepdims=True) + blur / self.n_states
        added = _noise(matrices, blur, rng)
        added *= (matrices.sum(axis=2) + blur * usual)[:, :, None]
        added *= targets[:, None, :]
        return DenseMachine.of_counts(starts, np.add(added, matrices, out=added), sample.ends)


class SparseMachine(DenseMachine):
    """The same automaton after pruning, with only the arcs that are used."""

    @property
    def visits(self) -> Array:
        return sum_by(self.operators.arc_sources(), self.operators.values, self.n_states)

    def totals(self) -> list[Array]:
        visits = self.visits.astype(self.starts.dtype)
        return [self.starts.sum(axis=1)[:, None], visits[self.operators.arc_sources()]]

    def token_work(self, n_active: float) -> float:
        arcs_per_fan = self.size / len(self.operators.sources)
        return 300 * self.n_states + 400 * n_active * (arcs_per_fan + 4)

    def arcs(self) -> Arcs:
        return self.operators.arcs()

    def with_every_arc(self) -> Machine:
        return DenseMachine(self.starts, DenseOperators(self.operators.dense()))

    def merge(self, data: TrainingData) -> SparseMachine:
        """Merge disjoint pairs of states that lose less likelihood than their arcs are worth."""
        arcs = self.arcs()
        n_arcs = sum_by(arcs.sources, arcs.values / (arcs.values + 1), self.n_states)
        costs = merge_losses(self, data) / (np.minimum.outer(n_arcs, n_arcs) + 2)
        pairs = np.nonzero(np.triu(costs < EM.nats_per_arc, 1))
        into, free = np.arange(self.n_states), np.ones(self.n_states, bool)
        for first, second in np.transpose(pairs)[np.argsort(costs[pairs], kind="stable")].tolist():
            if free[first] and free[second]:
                free[first] = free[second] = False
                into[second] = first
        return self._renumbered(arcs, np.unique(into, return_inverse=True)[1])

    def arrivals(self, weights: Machine) -> Array:
        """Return the count of the states after each symbol."""
        arcs, counts = self.arcs(), np.zeros((self.operators.n_symbols, self.n_states))
        np.add.at(counts, (arcs.symbols, arcs.targets), arcs.values)
        return counts


class HMMMachine(Machine):
    """A state emits a symbol, and then moves."""

    most_batch_tokens = 8000

    @property
    def visits(self) -> Array:
        return self.operators.emissions.sum(axis=0)

    def totals(self) -> list[Array]:
        return [self.starts.sum(axis=1)[:, None], self.visits, self.tables[2].sum(axis=1)[:, None]]

    def by_state(self) -> list[Array]:
        starts, emissions, transitions = self.tables
        return [starts[None], emissions[:, :, None], transitions[None]]

    def token_work(self, n_active: float) -> float:
        return 6 * (self.n_states + 16) * (24 + 1.4 * self.n_states)

    def pruned(self, ends: bool, least: float) -> Machine:
        used = self.visits >= min(least, self.visits.max())
        starts, emissions, transitions = (table.compress(used, axis=1) for table in self.tables)
        return self.with_tables(starts, emissions, transitions[used])

    def with_twins(self, origin: Array, shares: Array, rng: np.random.Generator) -> Machine:
        starts, emissions = (table.take(origin, axis=1) * shares for table in self.tables[:2])
        emissions = _shaken(emissions, EM.emission_shake, 0, rng)
        return self.with_tables(starts, emissions, _twinned(self.tables[2], origin, shares, rng))

    def blurred(self, blur: float, sample: Sample, rng: np.random.Generator) -> Machine:
        starts, (emissions, transitions) = _blurred_starts(self, blur, rng), self.operators
        even = (self.visits[:, None] + np.float32(1e-3)) / self.n_states
        transitions = transitions + even * _noise(transitions, blur, rng)
        emissions = emissions + _usual_emissions(self, sample) * _noise(emissions, blur, rng)
        return self.with_tables(starts, emissions, transitions).normalised()

    def arrivals(self, weights: Machine) -> Array:
        """Like `SparseMachine.arrivals`. A state that was never left gets even `weights`."""
        transitions = weights.tables[2]
        transitions[transitions.sum(axis=1) == 0] = 1 / self.n_states
        return self.operators.emissions @ transitions


def as_filter(counts: Machine, sample: Sample, floor: float) -> Filter:
    """Read the expected counts of a pruned machine as a predictor."""
    counts = counts.map(lambda table: table.astype(np.float64))
    assert isinstance(counts, SparseMachine | HMMMachine)
    weights, average = counts.normalised(least=0), counts.visits / counts.visits.sum()
    return Filter(
        restarts=counts.arrivals(weights) + 1e-3 * average,
        initial=weights.starts[0] if sample.has_starts and weights.starts[0].any() else average,
        operators=weights.operators.take(np.arange(sample.n_symbols)),
        readout=weights.operators.times(np.ones(counts.n_states)),
        frequencies=sample.frequencies,
        floor=floor,
        doubt=floor,
        signed=False,
    )


def _shaken(table: Array, spread: float, axis: int, rng: np.random.Generator) -> Array:
    """Multiply the entries by log-normal noise, keeping their sums along an axis."""
    shaken = table * np.exp(spread * rng.standard_normal(table.shape, np.float32))
    return shaken * (table.sum(axis, keepdims=True) / (shaken.sum(axis, keepdims=True) + 1e-30))


def _twinned(table: Array, origin: Array, shares: Array, rng: np.random.Generator) -> Array:
    """Share the counts `[..., from, to]` among twins."""
    copied = table.take(origin, axis=-2).take(origin, axis=-1) * np.outer(shares, shares)
    return _shaken(copied, EM.transition_shake, -1, rng)


def _noise(like: Array, mean: float, rng: np.random.Generator) -> Array:
    return np.float32(mean) * rng.standard_exponential(like.shape, np.float32)


def _blurred_starts(counts: Machine, blur: float, rng: np.random.Generator) -> Array:
    even = (counts.starts.sum(axis=1)[:, None] + 1) / counts.n_states
    return counts.starts + even * _noise(counts.starts, blur, rng)


def _usual_emissions(counts: Machine, sample: Sample) -> Array:
    """Return the counts `[symbol, state]` if every state emitted as the sample does."""
    frequencies = (sample.counts / sample.mass).astype(np.float32)
    return frequencies[:, None] * (counts.visits + np.float32(1e-3))
