"""Running a controlled system under a policy, many episodes at once."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from wfalearn.automata.recursions import forward
from wfalearn.data.alphabet import Alphabet
from wfalearn.data.corpus import Sequences
from wfalearn.predictors.protocol import one_each
from wfalearn.runtime.arrays import Array, check_array, check_indices
from wfalearn.runtime.errors import InputError, check_count, require
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.seeds import as_generator
from wfalearn.runtime.tags import stored
from wfalearn.runtime.threads import slices
from wfalearn.tasks.control.ensemble import Evaluation, ValueInterval
from wfalearn.tasks.control.episodes import Episodes
from wfalearn.tasks.control.system import System

EPISODES_AT_ONCE = 500


@stored("Policy")
@dataclass(frozen=True, eq=False, repr=False)
class Policy:
    """Takes the action of whichever of its `vectors` values the system's belief most.

    Attributes:
        system: What it was planned on. From `PSR.plan` this is the policy's own model: its states
            need not be those of `PSR.system_`, and its rewards may be lowered where in doubt.
        evaluation: Its returns on the systems that the logs allow. None takes `system` as true.
    """

    system: System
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
        return self.choices[(beliefs @ self.vectors.T).argmax(axis=1)]

    def act(self, actions: Sequences = ((),), observations: Sequences = ((),)) -> list[Any]:
        """Return the next action after each episode, or the first."""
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
            >>> import wfalearn as wl
            >>> model = wl.PSR().fit(["ab" * 50] * 9, ["xx" * 50] * 9, [[1, 0] * 50] * 9)
            >>> model.plan(0.5).values().shape
            (1, 2)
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
            >>> import wfalearn as wl
            >>> model = wl.PSR().fit(["ab" * 50] * 9, ["xx" * 50] * 9, [[1, 0] * 50] * 9)
            >>> value, low, high = model.plan(0.5).value_intervals()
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
        node_actions, n_observations = self.choose(evaluation.nodes), len(system.observations)
        for rows in slices(len(beliefs), EPISODES_AT_ONCE):
            next_nodes = np.array([
                [self.nearest(beliefs[rows] @ m, evaluation.nodes, node_actions) for m in matrices]
                for matrices in system.chances[:, :n_observations]
            ])  # fmt: skip
            chunk = episodes.take(np.arange(rows.start, rows.stop))
            by_member = evaluation.action_values(chunk, next_nodes, self.discount)
            out[:, rows] = evaluation.interval(by_member, self._look_ahead(beliefs[rows]))
        return ValueInterval(*out)

    def nearest(self, weights: Array, nodes: Array, node_actions: Array) -> Array:
        # For each row of `weights`, a belief up to scale, find the node that stands in for it.
        beliefs = weights / (weights.sum(axis=1, keepdims=True) + 1e-300)
        distances = (nodes**2).sum(axis=1) - 2 * beliefs @ nodes.T  # squared, less a constant
        # A node that acts as the policy would comes before any that does not.
        return (distances + 4 * (self.choose(beliefs)[:, None] != node_actions)).argmin(axis=1)

    def _look_ahead(self, beliefs: Array) -> Array:
        """Return the value of each action on the policy's own system."""
        values = beliefs @ self.system.mean_rewards.T
        for action, matrices in enumerate(self.system.chances):
            ahead = sum((beliefs @ matrix @ self.vectors.T).max(axis=1) for matrix in matrices)
            values[:, action] += self.discount * ahead
        return values


class Step(NamedTuple):
    """Codes and rewards for every episode, and the policy's beliefs before it acted."""

    actions: Array
    observations: Array
    rewards: Array
    beliefs: Array


def _draw(cumulative: Array, rows: Array, rng: np.random.Generator) -> Array:
    """Draw from some rows of a table from `_cumulative`."""
    spots = np.searchsorted(cumulative.ravel(), rows + rng.random(len(rows)), "right")
    return np.minimum(spots - rows * cumulative.shape[1], cumulative.shape[1] - 1)


def _cumulative(weights: Array) -> Array:
    """Row i rises from i to i + 1, so that one search serves every row."""
    sums = weights.cumsum(axis=1)
    return sums / sums[:, -1:] + np.arange(len(weights))[:, None]


def _same_names(symbols: Alphabet, alphabet: Alphabet) -> Array:
    """A file cannot tell the number 7 from the word "7"."""
    by_name = {str(symbol): code for code, symbol in enumerate(alphabet)}
    return np.array([by_name.get(str(symbol), len(alphabet)) for symbol in symbols])


def _reactions(system: System, policy: Mapping[Any, Any]) -> Array:
    """Return the actions' weights after each observation, and then at the start."""
    table = np.ones((len(system.observations) + 1, len(system.actions)))
    for observation, weights in policy.items():
        known = observation is None or observation in system.observations
        require(known, f"The policy reacts to {observation!r}, which is not an observation.")
        weights = weights if isinstance(weights, Mapping) else {weights: 1}
        row = table[system.observations.code(observation)]
        row[:] = 0
        row[system.encode_actions([list(weights)]).tokens] = list(weights.values())
        require(row.min() >= 0 < row.sum() < np.inf, "A policy's weights must be positive.")
    return table


def steps(
    system: System, n: int, policy: Any, rng: np.random.Generator, exploring: float = 0.0
) -> Iterator[Step]:
    """Yield steps for ever. A `Policy` acts at random in a share `exploring` of them."""
    n_states, n_seen = system.n_states, len(system.observations)
    table = system.chances[:, :n_seen].transpose(0, 2, 1, 3).reshape(-1, n_seen * n_states)
    moves, seen = _cumulative(table), np.full(n, n_seen)
    states = _draw(_cumulative(system.initial[None]), np.zeros(n, int), rng)
    is_planned = isinstance(policy, Policy)
    require(is_planned or isinstance(policy, Mapping | None), "policy must be a Policy or a dict.")
    reactions = _cumulative(_reactions(system, {} if is_planned else policy or {}))
    mind = policy.system if is_planned else system
    beliefs, width = np.tile(mind.initial, (n, 1)), mind.chances.shape[1]
    ours, theirs = (
        _same_names(mind.actions, system.actions),
        _same_names(system.actions, mind.actions),
    )
    sights = _same_names(system.observations, mind.observations)
    if ours.max() == len(system.actions) or sights.max() == width:
        raise InputError("The policy is for a system with other actions or observations.")
    while True:
        actions = _draw(reactions, seen, rng)
        if is_planned:
            actions = np.where(rng.random(n) < exploring, actions, ours[policy.choose(beliefs)])
        seen, reached = np.divmod(_draw(moves, actions * n_states + states, rng), n_states)
        yield Step(actions, seen, system.payoffs[actions, seen, states, reached], beliefs)
        states = reached
        if is_planned:
            codes = one_each(theirs[actions] * width + sights[seen])
            beliefs = forward(mind.operators, codes, beliefs).states
            beliefs[~beliefs.any(axis=1)] = 1 / mind.n_states


def simulate(system: System, n: int, length: int, policy: Any, random_state: Any) -> Episodes:
    n, length = check_count("n", n), check_count("length", length)
    check_memory(100.0 * n * length, "The simulation", "ask for fewer steps")
    taken = islice(steps(system, n, policy, as_generator(random_state)), length)
    actions, seen, rewards = (
        np.transpose(part) for part in zip(*(s[:3] for s in taken), strict=True)
    )
    return Episodes(
        system.actions.decode(actions), system.observations.decode(seen), rewards.tolist()
    )
