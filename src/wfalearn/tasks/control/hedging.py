"""Planning for a system that is known only through an ensemble.

A planner seeks out the errors of its model: it goes where luck made the logs look good, and then
values itself by that luck. The first fault is met by pessimism, the second by an estimate of the
optimism that remains.
"""

from dataclasses import replace

import numpy as np

from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import check_positive
from wfalearn.runtime.seeds import as_generator
from wfalearn.runtime.threads import slices, threads
from wfalearn.tasks.control.dynamics import Dynamics
from wfalearn.tasks.control.ensemble import Ensemble, Evaluation
from wfalearn.tasks.control.evaluation import evaluate
from wfalearn.tasks.control.planning import WORK_A_ROUND, plan
from wfalearn.tasks.control.policy import Policy
from wfalearn.tasks.control.settings import PLANNING

N_RIVALS, RIVAL_WORK, CAUTIOUS_WORK = 6, 2e9, 1e10
MOST_CELLS, N_BACKUPS = 4e6, 200


def plan_hedged(system: Dynamics, ensemble: Ensemble, discount: float, random_state: int) -> Policy:
    """Plan cautiously for all the chains at once, and value that policy on every member.

    The plain plan for the fitted `system` is the alternative. It is the one to beat where the
    ensemble was only drawn around that system, as it is on long logs.
    """
    check_positive("discount", discount, 1)
    rng = as_generator(random_state)

    def evaluated(model: Dynamics, most_work: float) -> tuple[Policy, Evaluation]:
        policy = plan(model, discount, random_state, most_work)
        return policy, evaluate(policy, ensemble, rng)

    with threads():
        chain_means = [
            chain.mean_system(system, PLANNING.pessimism * _backup_deviations(chain, discount))
            for chain in ensemble.chains()
        ]
        cautious = evaluated(_mixture(chain_means), CAUTIOUS_WORK)
        plain = evaluated(system, WORK_A_ROUND)
        returns = [cautious[1].from_start, plain[1].from_start]
        # Rivals are what other logs might have led to. They serve only to measure the optimism.
        for member in np.linspace(0, ensemble.size - 1, N_RIVALS).astype(int):
            alone = ensemble.take(slice(member, member + 1)).mean_system(system)
            returns.append(evaluated(alone, RIVAL_WORK)[1].from_start)
    needed = PLANNING.clear_majority if ensemble.n_chains > 1 else 1 - PLANNING.clear_majority
    policy, evaluation = plain if np.mean(returns[1] >= returns[0]) > needed else cautious
    optimism = _optimism(np.array(returns), evaluation.from_start)
    return replace(policy, evaluation=replace(evaluation, optimism=optimism))


def _mixture(systems: list[Dynamics]) -> Dynamics:
    """Return a system that is one of these, chosen at the start. It takes as many as fit."""
    first = systems[0]
    count = int(np.clip((MOST_CELLS / first.chances.size) ** 0.5, 1, len(systems)))
    n = first.n_states
    chances, payoffs = np.zeros((2, *first.chances.shape[:2], count * n, count * n))
    for system, block in zip(systems, slices(count * n, n), strict=False):
        chances[:, :, block, block], payoffs[:, :, block, block] = system.chances, system.payoffs
    initial = np.concatenate([system.initial for system in systems[:count]]) / count
    return replace(first, initial=initial, chances=chances, payoffs=payoffs)


def _backup_deviations(chain: Ensemble, discount: float) -> Array:
    """Return how much the members differ on reward + discount * next value, as `[action, state]`.

    The states' values are those of the mean system, were its states seen.
    """
    transitions = chain.transitions * chain.continuing.sum(axis=2)[:, :, None]
    mean_transitions, mean_rewards = transitions.mean(axis=0), chain.rewards.mean(axis=0)
    values = np.zeros(transitions.shape[-1])
    for _ in range(N_BACKUPS):
        values = (mean_rewards + discount * mean_transitions @ values).max(axis=0)
    return (chain.rewards + discount * transitions @ values).std(axis=0)


def _optimism(returns: Array, chosen: Array) -> float:
    """Estimate the winner's curse from `returns[policy, member]`, in deviations of `chosen`.

    This is the bootstrap's estimate of optimism. A member differs from the ensemble as the ensemble
    does from the truth, so each member picks its best policy, and is compared with the ensemble.
    """
    excess = returns.max(axis=0) - returns.mean(axis=1)[returns.argmax(axis=0)]
    return float(np.clip(excess.mean() / (chosen.std() + 1e-30), 0, PLANNING.most_optimism))
