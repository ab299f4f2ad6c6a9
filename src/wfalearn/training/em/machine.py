"""The parameterisation whose tables are an automaton's own, and so the one E-step.

An expected count is a weight times the log-likelihood's derivative by it.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from wfalearn.automata.operators import weights_of
from wfalearn.automata.recursions import Backward, Forward, backward, forward
from wfalearn.data.sample import Sample
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.threads import parallel_do, parallel_map, slices, stop_if_abandoned
from wfalearn.training.em.parameterisation import Parameterisation, TrainingData
from wfalearn.training.em.pieces import Chunk
from wfalearn.training.em.settings import EM

# A weight this small can still grow back, and its products stay clear of slow subnormal numbers.
LEAST_WEIGHT = 1e-8
CALL_WORK, ADDED_AT_ONCE = 2e7, 1 << 15
MOST_LANE_WEIGHTS = 2_400_000
# The tokens that each number of lanes needs. Eight would need larger minibatches, and with half
# the updates known machines were learned up to twice as badly.
LANE_TOKENS = {4: 600_000, 2: 300_000}


@dataclass(frozen=True, eq=False)
class Machine(Parameterisation):
    """A probabilistic automaton in single precision. END is a symbol like any other."""

    operators: Any
    most_batch_tokens: ClassVar[int]

    @property
    @abstractmethod
    def visits(self) -> Array:
        """Each state's total over its outcomes."""

    @abstractmethod
    def totals(self) -> list[Array]:
        """For each table, the sum of each distribution in it, shaped to divide the table by."""

    @abstractmethod
    def token_work(self, n_active: float) -> float:
        """The cost of a token, as the flops that a matrix product does in the same time."""

    @abstractmethod
    def pruned(self, ends: bool, least: float) -> Machine:
        """Drop unused states, and arcs used less than `least` times."""

    @abstractmethod
    def with_twins(self, origin: Array, shares: Array, rng: np.random.Generator) -> Machine:
        """Give new state i about `shares[i]` of the counts of `origin[i]`."""

    @abstractmethod
    def blurred(self, blur: float, sample: Sample, rng: np.random.Generator) -> Machine:
        """From counts, return weights that give every arc some: EM cannot grow one from nothing."""

    def with_every_arc(self) -> Machine:
        return self

    @property
    def tables(self) -> tuple[Array, ...]:
        return (self.starts, *weights_of(self.operators).values())

    @property
    def size(self) -> int:
        """The number of weights stored."""
        return sum(table.size for table in self.tables[1:])

    def with_tables(self, *tables: Array) -> Self:
        fields = dict(zip(weights_of(self.operators), tables[1:], strict=True))
        return type(self)(tables[0], self.operators._replace(**fields))

    def maximise(self, discount: float = 0.0) -> Self:
        return self.discounted(discount).normalised()

    def normalised(self, least: float = LEAST_WEIGHT) -> Self:
        """Return counts as distributions."""
        # A start that was never used becomes uniform.
        counts = type(self)(self.starts + least, self.operators)
        pairs = zip(counts.tables, counts.totals(), strict=True)
        tables = (table * (1 / np.maximum(total, 1e-30)) for table, total in pairs)
        return self.with_tables(*(np.maximum(table, least, out=table) for table in tables))

    def split(self, n_states: int, data: TrainingData) -> Machine:
        """Copy the busiest states, and share the arcs unevenly among twins."""
        origin = np.resize(np.argsort(-self.visits, kind="stable"), n_states)
        shares = 1 / np.bincount(origin).astype(np.float32)[origin]
        twins = self.with_twins(origin, shares, data.rng)
        return twins.blurred(EM.split_blur, data.train.sample, data.rng)

    def expect(self, data: TrainingData, chunks: list[Chunk]) -> tuple[Self, float]:
        lanes = [self.map(np.zeros_like) for _ in range(self.n_lanes(data))]
        log_likelihood, work = self.add_gradient(chunks, lanes)
        data.work += work
        return lanes[0].map(lambda a, b: np.multiply(a, b, out=a), self), log_likelihood

    def n_lanes(self, data: TrainingData) -> int:
        """How many threads can share a pass. Each needs tables of its own, which are then added."""
        n_tokens = data.train.sample.n_tokens
        allowed = (n for n, fewest in LANE_TOKENS.items() if n_tokens > fewest)
        n_lanes = next((n for n in allowed if n * self.size < MOST_LANE_WEIGHTS), 1)
        return max(n_lanes, 2 if data.is_alone else 1)

    def add_gradient(self, chunks: list[Chunk], lanes: list[Self]) -> tuple[float, float]:
        """Add the log-likelihood's gradient to `lanes[0]`. Return the log-likelihood and the work.

        Each lane takes its share of the chunks on one thread. The others are left at zero again.
        """

        def run_lane(lane: int) -> Array:
            sums, gradient = np.zeros(2), lanes[lane]
            for chunk in chunks[lane :: len(lanes)]:
                stop_if_abandoned()
                reached, back = self.forward_backward(chunk, into=gradient.operators)
                gradient.starts[:] += np.eye(2, dtype=np.float32)[:, chunk.resumed] @ back.initial
                glimpse = reached.trellis[::16]
                n_active = np.count_nonzero(glimpse > EM.cutoff) / len(glimpse)
                work = len(reached.trellis) * self.token_work(n_active) + CALL_WORK / len(lanes)
                sums += np.array([reached.log_scales @ chunk.weights, work])
            return sums

        log_likelihood, work = np.sum(list(parallel_map(run_lane, range(len(lanes)))), axis=0)
        if len(lanes) > 1:
            _add_lanes([[table.reshape(-1, copy=False) for table in lane.tables] for lane in lanes])
        return float(log_likelihood), float(work) + 70 * self.size

    def forward_backward(
        self, chunk: Chunk, cutoff: float = EM.cutoff, keep: bool = False, into: Any = None
    ) -> tuple[Forward, Backward]:
        """Run forward and back, for the derivatives of the weighted log-likelihood."""
        reached = self._forward(chunk, keep=True)
        # The final weights are ones, and states are rescaled to sum to one, so each mantissa is 1.
        finals = np.broadcast_to(chunk.weights[:, None], reached.states.shape)
        return reached, backward(self.operators, chunk.batch, reached, finals, keep, cutoff, into)

    def log_likelihood(self, data: TrainingData, chunks: list[Chunk]) -> float:
        parts = parallel_map(lambda chunk: chunk.weights @ self._forward(chunk).log_scales, chunks)
        return sum(map(float, parts))

    def _forward(self, chunk: Chunk, keep: bool = False) -> Forward:
        return forward(self.operators, chunk.batch, self.starts[chunk.resumed], keep, EM.cutoff)


def _add_lanes(lanes: list[list[Array]]) -> None:
    """Move every lane's tables into the first's, in a fixed order."""

    def add(job: tuple[int, slice]) -> None:
        total, *others = (lane[job[0]][job[1]] for lane in lanes)
        for other in others:
            total += other
            other.fill(0)

    parts = (slices(len(table), ADDED_AT_ONCE) for table in lanes[0])
    parallel_do(add, [(number, part) for number, each in enumerate(parts) for part in each])
