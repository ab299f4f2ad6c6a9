"""A POMDP as a parameterisation for EM.

The likelihood is P(rewards, observations | actions), so the logging policy needs no correction.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wfalearn.automata.operators import DenseOperators
from wfalearn.runtime.arrays import Array
from wfalearn.tasks.control.logs import Logs
from wfalearn.tasks.control.settings import SEARCH
from wfalearn.training.em.families import DenseMachine
from wfalearn.training.em.parameterisation import Parameterisation, TrainingData
from wfalearn.training.em.pieces import Chunk

LEAST_COUNT = 1e-7


@dataclass(frozen=True, eq=False)
class POMDP(Parameterisation):
    """A[symbol] = transitions[its label] @ diag(emissions[its action, :, its observation]).

    Attributes:
        transitions: `[label, from, to]`; see `Logs`.
        emissions: `[action, to, observation]`, or with one action that stands for all.
    """

    transitions: Array
    emissions: Array
    logs: Logs

    @classmethod
    def tied(cls, logs: Logs, n_tables: int, starts: Array, counts: Array) -> Self:
        """Sum `counts[symbol, from, to]` into transitions and `n_tables` tables of emissions."""
        first = np.searchsorted(logs.labels, np.arange(len(logs.label_actions)))
        emissions = np.zeros((n_tables, logs.n_observations, starts.shape[1]))
        np.add.at(emissions, (logs.actions % n_tables, logs.observations), counts.sum(axis=1))
        return cls(starts, np.add.reduceat(counts, first), emissions.transpose(0, 2, 1), logs)

    @property
    def tables(self) -> tuple[Array, ...]:
        return self.starts, self.transitions, self.emissions

    def with_tables(self, *tables: Array) -> Self:
        return replace(self, starts=tables[0], transitions=tables[1], emissions=tables[2])

    @property
    def occupancy(self) -> Array:
        """The share of the steps that arrive in each state."""
        return self.emissions.sum(axis=(0, 2)) / self.emissions.sum()

    @property
    def n_weights(self) -> float:
        """The weights in use. A count under one is that part of a weight."""
        return float(sum(np.minimum(table, 1).sum() for table in self.tables[1:]))

    @property
    def tries(self) -> Array:
        """The count of each action in each state."""
        first = np.searchsorted(self.logs.label_actions, np.arange(self.logs.n_actions))
        return np.add.reduceat(self.transitions.sum(axis=2), first)

    def matrices(self) -> Array:
        emitted = self.emissions[self.logs.actions % len(self.emissions), :, self.logs.observations]
        return self.transitions[self.logs.labels] * emitted[:, None]

    def expect(self, data: TrainingData, chunks: list[Chunk]) -> tuple[Self, float]:
        matrices = np.maximum(self.matrices(), 1e-12)
        operators = DenseOperators(matrices.astype(np.float32))
        machine = DenseMachine(self.starts.astype(np.float32), operators)
        gradient = machine.map(np.zeros_like)
        log_likelihood, _ = machine.add_gradient(chunks, [gradient])
        n_steps = sum(len(chunk.batch.tokens) for chunk in chunks)
        data.work += n_steps * 8 * (self.n_states + 12) ** 2 + 300 * matrices.size + 2e7
        starts, counts = self.starts * gradient.starts, matrices * gradient.operators.matrices
        return self.tied(self.logs, len(self.emissions), starts, counts), log_likelihood

    def maximise(self, discount: float = 0.0) -> Self:
        counts = self.discounted(discount).map(lambda table: table + LEAST_COUNT)
        return self.with_tables(
            counts.starts / counts.starts.sum(axis=1, keepdims=True),
            counts.transitions / counts.tries[self.logs.label_actions][:, :, None],
            counts.emissions / counts.emissions.sum(axis=2, keepdims=True),
        )

    def smoothed(self, step_weight: float) -> Self:
        """Or an action that is seldom taken in some state would be fitted to its last use there."""
        pseudo_count = SEARCH.hedge * step_weight / self.n_states
        return replace(self, transitions=self.transitions + pseudo_count)

    def retied(self, n_tables: int) -> Self:
        """Return counts with one table of emissions, or with one for each action."""
        if n_tables == len(self.emissions):
            return self
        pooled = self.emissions.sum(axis=0, keepdims=True) / n_tables
        return replace(self, emissions=pooled.repeat(n_tables, axis=0))

    def blurred(self, blur: float, rng: np.random.Generator) -> Self:
        """Give every weight a chance: EM cannot grow one from nothing."""
        by_state = self.transitions.mean(axis=2, keepdims=True)
        scales = self.with_tables(
            self.starts.mean(axis=1, keepdims=True) + 0.1,
            by_state + 0.2 * by_state.mean(axis=1, keepdims=True),
            self.emissions.sum(axis=1, keepdims=True) * self.occupancy[:, None],
        )
        noise = self.map(lambda table: rng.standard_exponential(table.shape))
        return self.map(lambda count, scale, u: count + blur * (scale + 1e-3) * u, scales, noise)

    def split(self, n_states: int, data: TrainingData) -> Self:
        """Copy states, the busier the likelier, and shake the copies."""
        luck = np.sqrt(self.occupancy) * data.rng.standard_exponential(self.n_states)
        origin = np.resize(np.argsort(-luck), n_states)
        n_copies, generation = np.bincount(origin)[origin], np.arange(n_states) // self.n_states
        twins = self._shared(np.eye(self.n_states)[:, origin] / n_copies)
        # Twins keep to their own kind, or they could not carry a memory through several steps.
        leanings = np.where(generation[:, None] == generation, 1, -1) * SEARCH.stickiness
        twins.transitions[:] *= np.where(np.outer(n_copies > 1, n_copies > 1), 1 + leanings, 1)
        shaken = twins.map(lambda table: table * data.rng.lognormal(0, SEARCH.shake, table.shape))
        return shaken.blurred(SEARCH.split_blur, data.rng)

    def merge(self, data: TrainingData) -> Self:
        """Join the two states that are most alike, by a weighted Hellinger distance.

        It compares what a state emits, and what is seen one step and two steps after it.
        """
        logs, weights, tries, n = self.logs, self.maximise(), self.tries, self.n_states
        sooner = weights.matrices().sum(axis=2).T
        later = (weights.transitions @ sooner).transpose(1, 0, 2) / logs.n_actions
        emitted = weights.emissions.transpose(1, 0, 2)
        roots = np.sqrt(np.hstack([part.reshape(n, -1) for part in (emitted, sooner, later)]))
        n_emitted = self.emissions.sum(axis=2).repeat(logs.n_observations, axis=0)
        n_later = tries[logs.label_actions].repeat(len(logs.actions), axis=0)
        evidence = np.hstack([n_emitted.T, tries[logs.actions].T, n_later.T]) + 1e-9
        costs = np.full((n, n), np.inf)
        for i in range(1, n):
            shared = evidence[:i] * evidence[i] / (evidence[:i] + evidence[i])
            costs[i, :i] = (shared * (roots[:i] - roots[i]) ** 2).sum(axis=1)
        data.work += 60.0 * n * roots.size
        gone, kept = np.unravel_index(costs.argmin(), costs.shape)
        onto = np.eye(n)
        onto[gone] = onto[kept]
        return self._shared(np.delete(onto, gone, axis=1))

    def _shared(self, onto: Array) -> Self:
        """Share each state's counts among new states, by `onto[old, new]`."""
        transitions = onto.T @ self.transitions @ onto
        return self.with_tables(self.starts @ onto, transitions, onto.T @ self.emissions)
