"""Systems that could all have made the same logs, and what a policy is worth on each of them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wfalearn.automata.lockstep import longest_first
from wfalearn.automata.operators import DenseOperators
from wfalearn.automata.recursions import forward
from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array, check_array
from wfalearn.runtime.errors import require
from wfalearn.runtime.tags import stored
from wfalearn.tasks.control.dynamics import Dynamics, absorb_endings

UNKNOWN_PROBABILITY = 1e-6
INTERVAL_QUANTILES = 0.025, 0.975


class ValueInterval(NamedTuple):
    """An estimate and its 95% interval, each as `[episode, action]`."""

    value: Array
    low: Array
    high: Array


@stored("Ensemble")
@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    """Draws from the posterior over POMDPs.

    The members come in `n_chains` equal runs. A state means the same thing only within a run.

    Attributes:
        initial: `[member, state]`.
        transitions: `[member, action, from, to]`.
        emissions: `[member, action, observation, to]`.
        rewards: The mean reward, as `[member, action, from]`.
        endings: Whether a step ends its episode, as `[action, observation]`.
    """

    initial: Array
    transitions: Array
    emissions: Array
    rewards: Array
    endings: Array
    n_chains: int

    def __post_init__(self) -> None:
        check_array("initial", self.initial, np.float32, None, None)
        check_array("endings", self.endings, np.bool_, None, None)
        (size, n), (n_actions, n_observations) = self.initial.shape, self.endings.shape
        check_array("transitions", self.transitions, np.float32, size, n_actions, n, n)
        check_array("emissions", self.emissions, np.float32, size, n_actions, n_observations, n)
        check_array("rewards", self.rewards, np.float32, size, n_actions, n)
        require(
            0 < self.n_chains <= size and size % self.n_chains == 0,
            "An ensemble must have as many members from each chain.",
        )

    @property
    def size(self) -> int:
        return len(self.initial)

    def check_matches(self, system: Dynamics) -> None:
        require(
            self.endings.shape == (len(system.actions), len(system.observations))
            and system.chances.shape[1] == len(system.observations) + 1,
            "The ensemble is for a system with other actions or observations.",
        )

    def take(self, members: slice) -> Ensemble:
        """Return some members of one chain."""
        tables = self.initial, self.transitions, self.emissions, self.rewards
        initial, transitions, emissions, rewards = (table[members] for table in tables)
        return Ensemble(initial, transitions, emissions, rewards, self.endings, 1)

    def chains(self) -> list[Ensemble]:
        length = self.size // self.n_chains
        return [self.take(slice(start, start + length)) for start in range(0, self.size, length)]

    @property
    def continuing(self) -> Array:
        """The emissions, with zero for those that end the episode."""
        return self.emissions * ~self.endings[:, :, None]

    def mean_system(self, like: Dynamics, penalties: Array | float = 0.0) -> Dynamics:
        """Average the members of one chain, and take `penalties[action, from]` off the rewards."""
        unknown = np.full_like(self.emissions[0, :, :1], UNKNOWN_PROBABILITY)
        emissions = np.hstack([self.emissions.mean(axis=0), unknown]).astype(float)
        steps = self.transitions.mean(axis=0)[:, None] * emissions[:, :, None]
        steps /= steps.sum(axis=(1, 3), keepdims=True)
        rewards = self.rewards.mean(axis=0, dtype=float) - penalties
        paid = np.broadcast_to(rewards[:, None, :, None], steps.shape).copy()
        initial = self.initial.mean(axis=0, dtype=float)
        initial, steps, paid = absorb_endings(initial / initial.sum(), steps, paid, self.endings)
        return replace(like, initial=initial, chances=steps, payoffs=paid)

    def filter(self, steps: Batch) -> Array:
        """Return beliefs as `[member, episode, state]`, which are zero once an episode has ended.

        A step's code is `action * (n_observations + 1) + observation`, the last being unknown.
        """
        emissions = np.pad(self.continuing, ((0, 0), (0, 0), (0, 1), (0, 0)), constant_values=1)
        order = longest_first(steps)
        used, tokens = np.unique(steps.take(order).tokens, return_inverse=True)
        batch = Batch(tokens.astype(np.int32), steps.take(order).offsets)
        actions, observations = np.divmod(used, emissions.shape[2])
        beliefs = np.empty((self.size, steps.size, self.initial.shape[1]))
        for m, initial in enumerate(self.initial.astype(float)):
            matrices = self.transitions[m, actions] * emissions[m, actions, observations, None]
            operators = DenseOperators(matrices.astype(float))
            beliefs[m, order] = forward(operators, batch, initial).states
        return beliefs


@stored("Evaluation")
@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """A policy's discounted return on each member of an ensemble.

    Attributes:
        nodes: Some of the policy's beliefs, as `[node, state of its system]`. The start is first.
        returns: The return from each, as `[member, node, state of the member]`.
        optimism: By how many standard deviations of those returns the policy flatters itself,
            having been chosen on the logs that also value it.
    """

    ensemble: Ensemble
    nodes: Array
    returns: Array
    optimism: float = 0.0

    def __post_init__(self) -> None:
        size, n_states = self.ensemble.initial.shape
        check_array("nodes", self.nodes, np.float64, None, None)
        check_array("returns", self.returns, np.float32, size, len(self.nodes), n_states)

    @property
    def from_start(self) -> Array:
        """Each member's return for a new episode."""
        return (self.ensemble.initial * self.returns[:, 0]).sum(axis=1, dtype=float)

    def action_values(self, steps: Batch, next_nodes: Array, discount: float) -> Array:
        """Return `[member, episode, action]`, given `next_nodes[action, observation, episode]`."""
        ensemble = self.ensemble
        beliefs, emissions = ensemble.filter(steps), ensemble.continuing
        values = beliefs @ ensemble.rewards.transpose(0, 2, 1)
        for action, by_observation in enumerate(next_nodes):
            ahead = sum(
                emissions[:, action, observation, None] * self.returns[:, nodes]
                for observation, nodes in enumerate(by_observation)
            )
            moved = beliefs @ ensemble.transitions[:, action]
            values[:, :, action] += discount * (moved * ahead).sum(axis=2)
        return values

    def interval(self, member_values: Array, planned: Array) -> ValueInterval:
        """Sum up `action_values`, given the values `[episode, action]` that the planner found.

        The best action is promised the members' median, less the optimism. The others fall short of
        it by as much as they did for the planner, so the ranking is the hedged one. The correction
        is itself uncertain, so it lowers the interval's foot and leaves its head.
        """
        correction = self.optimism * member_values.std(axis=0)
        low, high = np.quantile(member_values, INTERVAL_QUANTILES, axis=0)
        # Where a few hopeful members make all the spread, the correction would overshoot the rest.
        promised = np.maximum(np.median(member_values, axis=0) - correction, low)
        best = planned.argmax(axis=1)[:, None]
        value = planned + np.take_along_axis(promised - planned, best, axis=1)
        return ValueInterval(value, np.minimum(low - correction, value), np.maximum(high, value))
