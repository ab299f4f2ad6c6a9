"""A policy: value vectors over the beliefs of a system."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wfalearn.data.corpus import Sequences
from wfalearn.runtime.arrays import Array, check_array, check_indices
from wfalearn.runtime.errors import InputError
from wfalearn.runtime.tags import stored
from wfalearn.runtime.threads import parallel_do, slices
from wfalearn.tasks.control.dynamics import Dynamics
from wfalearn.tasks.control.ensemble import Evaluation, ValueInterval

EPISODES_AT_ONCE = 500


@stored("Policy")
@dataclass(frozen=True, eq=False, repr=False)
class Policy:
    """Takes the action of whichever of its `vectors` values the system's belief most.

    Attributes:
        system: What it was planned on. From `PSR.plan` this is the policy's own model: its states
            need not be those of `PSR.system_`, and its rewards may be lowered where in doubt.
        evaluation: Its returns on the systems that the logs allow. None takes `system` as true.

    Examples:
        >>> policy = wl.PSR(1).fit(["ab" * 20], ["x" * 40], [[0, 1] * 20]).plan(0.5)
        >>> policy.act(["a", "ab"], ["x", "xx"])
        ['b', 'b']
    """

    system: Dynamics
    vectors: Array
    choices: Array
    discount: float
    evaluation: Evaluation | None = None

    def __post_init__(self) -> None:
        check_array("vectors", self.vectors, np.float64, None, self.system.n_states)
        check_indices("choices", self.choices, len(self.vectors), len(self.system.actions))
        if self.evaluation is not None:
            check_array("nodes", self.evaluation.nodes, np.float64, None, self.system.n_states)
            self.evaluation.ensemble.check_matches(self.system)

    def choose(self, beliefs: Array) -> Array:
        """Choose an action for each belief.

        Args:
            beliefs: The probability of each state of `system`, as `[belief, state]`.

        Returns:
            Places in `system.actions`.

        Examples:
            >>> steps = np.ones((2, 1, 1, 1)), np.reshape([0.0, 1.0], (2, 1, 1, 1))
            >>> policy = wl.System(np.ones(1), *steps, *map(wl.Alphabet, ["ab", "x"])).plan(0.5)
            >>> policy.choose(np.ones((1, 1))).tolist()
            [1]
        """
        return self.choices[(beliefs @ self.vectors.T).argmax(axis=1)]

    def act(self, actions: Sequences = ((),), observations: Sequences = ((),)) -> list[Any]:
        """Choose the next action after each episode, or the first.

        Args:
            actions: A list for each episode so far. The default is one episode that has not begun.
            observations: What followed each of those actions.

        Returns:
            An action for each episode.

        Examples:
            >>> steps = np.ones((2, 1, 1, 1)), np.reshape([0.0, 1.0], (2, 1, 1, 1))
            >>> policy = wl.System(np.ones(1), *steps, *map(wl.Alphabet, ["ab", "x"])).plan(0.5)
            >>> policy.act()
            ['b']
        """
        return self.system.actions.decode(self.choose(self.system.filter(actions, observations)))

    def values(self, actions: Sequences = ((),), observations: Sequences = ((),)) -> Array:
        """Estimate the discounted return of taking each action, and then following the policy.

        A policy from `PSR.plan` allows for the errors of its model; see `value_intervals`.

        Args:
            actions: A list for each episode so far. The default is one episode that has not begun.
            observations: What followed each of those actions.

        Returns:
            An array `[episode, action]`, with actions in the order of `system.actions`.

        Examples:
            >>> steps = np.ones((2, 1, 1, 1)), np.reshape([0.0, 1.0], (2, 1, 1, 1))
            >>> policy = wl.System(np.ones(1), *steps, *map(wl.Alphabet, ["ab", "x"])).plan(0.5)
            >>> policy.values().round(1)
            array([[1., 2.]])
        """
        if self.evaluation is None:
            return self._look_ahead(self.system.filter(actions, observations))
        return self.value_intervals(actions, observations).value

    def value_intervals(
        self, actions: Sequences = ((),), observations: Sequences = ((),)
    ) -> ValueInterval:
        """Give `values` with 95% intervals, over the systems that could have made the logs.

        An interval is for the mean return of many episodes, not for the luck of one.

        Args:
            actions: A list for each episode so far. The default is one episode that has not begun.
            observations: What followed each of those actions.

        Returns:
            The arrays `value`, `low` and `high`, each `[episode, action]`.

        Raises:
            InputError: If the policy was planned on one system, which it takes as true.

        Examples:
            >>> policy = wl.PSR(1).fit(["ab" * 20], ["x" * 40], [[0, 1] * 20]).plan(0.5)
            >>> value, low, high = policy.value_intervals()
            >>> bool((low <= value).all() and (value <= high).all())
            True
        """
        evaluation, system = self.evaluation, self.system
        if evaluation is None:
            raise InputError(
                "This policy takes its system as true, so its values have no interval. "
                "Fit a PSR to logs, and use its plan()."
            )
        episodes = system.encode_steps(actions, observations)
        beliefs = system.filter_steps(episodes)
        out = np.empty((3, len(beliefs), len(system.actions)))
        controller = evaluation.nodes, self.choose(evaluation.nodes)

        def fill(rows: slice) -> None:
            next_nodes = np.array([
                [nearest_nodes(self, beliefs[rows] @ m, *controller) for m in matrices]
                for matrices in system.chances[:, : len(system.observations)]
            ])  # fmt: skip
            chunk = episodes.take(np.arange(rows.start, rows.stop))
            by_member = evaluation.action_values(chunk, next_nodes, self.discount)
            out[:, rows] = evaluation.interval(by_member, self._look_ahead(beliefs[rows]))

        parallel_do(fill, slices(len(beliefs), EPISODES_AT_ONCE))
        return ValueInterval(*out)

    def _look_ahead(self, beliefs: Array) -> Array:
        """Return the value of each action on the policy's own system."""
        values = beliefs @ self.system.mean_rewards.T
        for action, matrices in enumerate(self.system.chances):
            ahead = sum((beliefs @ matrix @ self.vectors.T).max(axis=1) for matrix in matrices)
            values[:, action] += self.discount * ahead
        return values


def nearest_nodes(policy: Policy, weights: Array, nodes: Array, node_actions: Array) -> Array:
    """For each row of `weights`, a belief up to scale, find the node that stands in for it."""
    beliefs = weights / (weights.sum(axis=1, keepdims=True) + 1e-300)
    distances = (nodes**2).sum(axis=1) - 2 * beliefs @ nodes.T  # squared, less a constant
    # A node that acts as the policy would comes before any that does not.
    acts_otherwise = policy.choose(beliefs)[:, None] != node_actions
    return np.where(acts_otherwise, distances + 4, distances).argmin(axis=1)


def value_columns(policy: Policy, actions: Sequences, observations: Sequences) -> dict[str, Array]:
    """Name a policy's values, and the ends of their intervals if it has any."""
    if policy.evaluation is None:
        return {"value": policy.values(actions, observations)}
    value, low, high = policy.value_intervals(actions, observations)
    return {"value": value, "value_low": low, "value_high": high}
