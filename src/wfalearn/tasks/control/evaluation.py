"""The return of a policy on systems other than its own, as that of a finite-state controller."""

import numpy as np

from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.tasks.control.ensemble import Ensemble, Evaluation
from wfalearn.tasks.control.planning import more_beliefs
from wfalearn.tasks.control.policy import Policy, nearest_nodes
from wfalearn.tasks.control.settings import PLANNING

MOST_STEPS, NEGLIGIBLE_WEIGHT = 240, 0.02


def evaluate(policy: Policy, ensemble: Ensemble, rng: np.random.Generator) -> Evaluation:
    """Value a policy on each member. Costs O(members · nodes · states · (states + observations)).

    The controller's nodes are the beliefs that the policy meets most often. After an observation it
    goes to the node nearest the policy's new belief.
    """
    system = policy.system
    nodes = system.initial[None]
    for exploring in PLANNING.node_exploring:
        nodes = more_beliefs(policy, nodes, exploring, rng)
    actions, n_observations = policy.choose(nodes), len(system.observations)
    successors = np.array([
        nearest_nodes(policy, node @ system.chances[action, :n_observations], nodes, actions)
        for node, action in zip(nodes, actions, strict=True)
    ])  # fmt: skip
    return Evaluation(ensemble, nodes, _returns(ensemble, actions, successors, policy.discount))


def _returns(ensemble: Ensemble, actions: Array, successors: Array, discount: float) -> Array:
    """Sum the discounted expected rewards. The last steps' mean reward stands for the rest."""
    transitions, emissions, rewards = (
        np.ascontiguousarray(np.moveaxis(table, 0, -1))  # members last, for the vector units
        for table in (ensemble.transitions, ensemble.continuing, ensemble.rewards)
    )
    n_steps = int(np.clip(np.log(NEGLIGIBLE_WEIGHT) / np.log(discount), 4, MOST_STEPS))
    weights, n_last = discount ** np.arange(n_steps), n_steps // 4
    weights[-n_last:] += discount**n_steps / (1 - discount) / n_last
    expected = rewards[actions]
    total = np.zeros_like(expected)
    for weight in weights.astype(np.float32):
        total += weight * expected
        expected = _one_step_later(transitions, emissions, actions, successors, expected)
    return np.ascontiguousarray(np.moveaxis(total, -1, 0))


@kernel
def _one_step_later(
    transitions: Array, emissions: Array, actions: Array, successors: Array, expected: Array
) -> Array:
    """Turn the reward expected t steps after each `[node, state, member]` into that at t + 1."""
    n_nodes, n_states, n_members = expected.shape
    later, arrived = np.zeros_like(expected), np.empty_like(expected[0])
    for node in range(n_nodes):
        action = actions[node]
        arrived[:] = 0
        for seen, successor in enumerate(successors[node]):
            for j in range(n_states):
                for m in range(n_members):
                    arrived[j, m] += emissions[action, seen, j, m] * expected[successor, j, m]
        for i in range(n_states):
            for j in range(n_states):
                for m in range(n_members):
                    later[node, i, m] += transitions[action, i, j, m] * arrived[j, m]
            for m in range(n_members):
                if abs(later[node, i, m]) < 1e-20:  # subnormal numbers are very slow
                    later[node, i, m] = 0
    return later
