"""Planning for a system that is known only through an ensemble.

A planner seeks out the errors of its model: it goes where luck made the logs look good, and then
values itself by that luck. The first fault is met by pessimism, the second by an estimate of the
optimism that remains.
"""

from dataclasses import replace

import numpy as np

from wfalearn.automata.ensemble import Ensemble, Evaluation
from wfalearn.automata.evaluation import evaluate
from wfalearn.automata.planning import WORK_A_ROUND, plan
from wfalearn.automata.simulation import Policy
from wfalearn.automata.system import System
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import check_positive
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import threads

PESSIMISM = 0.75  # standard deviations taken off each step
N_RIVALS, RIVAL_WORK = 6, 3e9
MOST_OPTIMISM = 1.5
N_BACKUPS = 200


def plan_hedged(system: System, ensemble: Ensemble, discount: float, random_state: int) -> Policy:
    """Return the policy that does best on the ensemble: a chain's cautious one, or the system's."""
    check_positive("discount", discount, 1)
    rng, chains = np.random.default_rng(random_state), ensemble.chains()
    models = [(system, WORK_A_ROUND)]
    for chain in chains:
        penalties = PESSIMISM * _backup_deviations(chain, discount)
        models.append((chain.mean_system(system, penalties), WORK_A_ROUND / len(chains)))
    n_candidates = len(models)
    # Rivals are what other logs might have led to. They serve only to measure the optimism.
    for member in np.linspace(0, ensemble.size - 1, N_RIVALS).astype(int):
        alone = ensemble.take(slice(member, member + 1))
        models.append((alone.mean_system(system, np.zeros(1)), RIVAL_WORK))
    policies: list[Policy] = []
    evaluations: list[Evaluation] = []
    with threads():
        for model, work in track(models, "Weighing plans", len(models)):
            policies.append(plan(model, discount, random_state, work))
            evaluations.append(evaluate(policies[-1], ensemble, rng))
    returns = np.array([evaluation.from_start for evaluation in evaluations])
    best = int(returns[:n_candidates].mean(axis=1).argmax())
    evaluation = replace(evaluations[best], optimism=_optimism(returns, best))
    return replace(policies[best], evaluation=evaluation)


def _backup_deviations(chain: Ensemble, discount: float) -> Array:
    """Return how much the members differ on reward + discount * next value, as `[action, state]`.

    The states' values are those of the mean system, were its states seen.
    """
    moves = chain.transitions * chain.continuing.sum(axis=2)[:, :, None]
    mean_moves, mean_rewards = moves.mean(axis=0), chain.rewards.mean(axis=0)
    values = np.zeros(moves.shape[-1])
    for _ in range(N_BACKUPS):
        values = (mean_rewards + discount * mean_moves @ values).max(axis=0)
    return (chain.rewards + discount * moves @ values).std(axis=0)


def _optimism(returns: Array, chosen: int) -> float:
    """Estimate the winner's curse from `returns[policy, member]`, in deviations of the chosen one.

    This is the bootstrap's estimate of optimism. A member differs from the ensemble as the ensemble
    does from the truth, so each member picks its best policy, and is compared with the ensemble.
    """
    excess = returns.max(axis=0) - returns.mean(axis=1)[returns.argmax(axis=0)]
    return float(np.clip(excess.mean() / (returns[chosen].std() + 1e-30), 0, MOST_OPTIMISM))
