"""Running a controlled system under a policy, many episodes at once."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from wfalearn.automata.recursions import forward
from wfalearn.data.alphabet import Alphabet
from wfalearn.predictors.protocol import one_each
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError, require
from wfalearn.tasks.control.dynamics import Dynamics
from wfalearn.tasks.control.policy import Policy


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


def _reactions(system: Dynamics, policy: Mapping[Any, Any]) -> Array:
    """Return the actions' weights after each observation, and then at the start."""
    table = np.ones((len(system.observations) + 1, len(system.actions)))
    for observation, weights in policy.items():
        known = observation is None or observation in system.observations
        require(known, f"The policy reacts to {observation!r}, which is not an observation.")
        weights = weights if isinstance(weights, Mapping) else {weights: 1}
        row = table[system.observations.code(observation)]
        row[:] = 0
        row[system.encode_actions([list(weights)]).tokens] = list(weights.values())
        require(row.min() >= 0 and 0 < row.sum() < np.inf, "A policy's weights must be positive.")
    return table


def steps(
    system: Dynamics, n: int, policy: Any, rng: np.random.Generator, exploring: float = 0.0
) -> Iterator[Step]:
    """Yield steps for ever. A `Policy` acts at random in a share `exploring` of them."""
    n_states, n_seen = system.n_states, len(system.observations)
    table = system.chances[:, :n_seen].transpose(0, 2, 1, 3).reshape(-1, n_seen * n_states)
    cumulative, seen = _cumulative(table), np.full(n, n_seen)
    states = _draw(_cumulative(system.initial[None]), np.zeros(n, int), rng)
    is_planned = isinstance(policy, Policy)
    require(is_planned or isinstance(policy, Mapping | None), "policy must be a Policy or a dict.")
    reactions = _cumulative(_reactions(system, {} if is_planned else policy or {}))
    model = policy.system if is_planned else system
    beliefs, width = np.tile(model.initial, (n, 1)), model.chances.shape[1]
    # The policy believes in its own model, which may number things differently.
    our_actions = _same_names(model.actions, system.actions)
    their_actions = _same_names(system.actions, model.actions)
    their_observations = _same_names(system.observations, model.observations)
    if our_actions.max() == len(system.actions) or their_observations.max() == width:
        raise InputError("The policy is for a system with other actions or observations.")
    while True:
        actions = _draw(reactions, seen, rng)
        if is_planned:
            chosen = our_actions[policy.choose(beliefs)]
            actions = np.where(rng.random(n) < exploring, actions, chosen)
        seen, reached = np.divmod(_draw(cumulative, actions * n_states + states, rng), n_states)
        yield Step(actions, seen, system.payoffs[actions, seen, states, reached], beliefs)
        states = reached
        if is_planned:
            codes = one_each(their_actions[actions] * width + their_observations[seen])
            beliefs = forward(model.operators, codes, beliefs).states
            beliefs[~beliefs.any(axis=1)] = 1 / model.n_states
