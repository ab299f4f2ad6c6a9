"""Point-based value iteration (Pineau, Gordon and Thrun 2003)."""

from itertools import islice
from typing import Any

import numpy as np

from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import check_positive
from wfalearn.runtime.progress import track
from wfalearn.runtime.seeds import as_generator
from wfalearn.runtime.threads import parallel_map, threads
from wfalearn.tasks.control.dynamics import Dynamics
from wfalearn.tasks.control.policy import Policy
from wfalearn.tasks.control.settings import PLANNING
from wfalearn.tasks.control.simulation import steps

BELIEFS_A_ROUND, N_WALKS, WALK_LENGTH = 200, 50, 50
MOST_BACKUPS, TOLERANCE = 500, 1e-3
WORK_A_ROUND = 1e11


def plan(
    system: Dynamics, discount: float, random_state: Any, most_work: float = WORK_A_ROUND
) -> Policy:
    """Improve a lower bound at the beliefs that are met, first at random and then under itself."""
    check_positive("discount", discount, 1)
    rng, identity = as_generator(random_state), np.eye(system.n_states)
    forever = identity - discount * system.chances.sum(axis=1)  # each action, repeated
    vectors = np.linalg.solve(forever, system.mean_rewards[:, :, None])[:, :, 0]
    policy = Policy(system, vectors, np.arange(len(vectors), dtype=np.int32), discount)
    beliefs, slack = system.initial[None], TOLERANCE * (1 - discount) * np.ptp(system.mean_rewards)
    with threads():
        for exploring in track(PLANNING.exploring, "Planning", len(PLANNING.exploring)):
            beliefs = more_beliefs(policy, beliefs, exploring, rng)
            work = 0.0
            for _ in range(MOST_BACKUPS):
                work += 2.0 * system.chances[:, :, 0].size * len(beliefs) * len(policy.vectors)
                policy, gain = _backed_up(policy, beliefs)
                if gain <= slack or work > most_work:
                    break
    return policy


def more_beliefs(policy: Policy, kept: Array, exploring: float, rng: np.random.Generator) -> Array:
    """Add the beliefs that the policy meets most often, as they stand to two decimals."""
    walks = islice(steps(policy.system, N_WALKS, policy, rng, exploring), WALK_LENGTH)
    met = np.vstack([step.beliefs for step in walks])
    rounded = np.vstack([kept, met]).round(2)
    _, first, counts = np.unique(rounded, return_index=True, return_counts=True, axis=0)
    fresh = first[np.lexsort((first, -counts))] - len(kept)
    return np.vstack([kept, met[fresh[fresh >= 0][:BELIEFS_A_ROUND]]])


def _backed_up(policy: Policy, beliefs: Array) -> tuple[Policy, float]:
    """Look one step further ahead from each belief. Also return the most that any gained."""
    system, old = policy.system, policy.vectors

    def after(action: int) -> Array:
        matrices = system.chances[action]
        ahead = sum(old[(beliefs @ m @ old.T).argmax(axis=1)] @ m.T for m in matrices)
        return system.mean_rewards[action] + policy.discount * ahead

    is_large = system.chances[0, :, 0].size * len(beliefs) * len(old) > 1e7
    options = np.array(list((parallel_map if is_large else map)(after, range(len(system.actions)))))
    rows, before = np.arange(len(beliefs)), beliefs @ old.T
    values = np.einsum("abi,bi->ab", options, beliefs)
    gains, best = values.max(axis=0) - before.max(axis=1), values.argmax(axis=0)
    vectors = np.where(gains[:, None] >= 0, options[best, rows], old[before.argmax(axis=1)])
    choices = np.where(gains >= 0, best, policy.choose(beliefs)).astype(np.int32)
    used = np.unique((beliefs @ vectors.T).argmax(axis=1))
    # What every belief gained will be gained again at each further step (MacQueen 1966).
    vectors = vectors[used] + max(gains.min(), 0) * policy.discount / (1 - policy.discount)
    return Policy(system, vectors, choices[used], policy.discount), float(gains.max())
