"""How near a learned system is to the true one, in what it predicts and in what it earns."""

from itertools import islice

import numpy as np

from wfalearn.data.corpus import Corpus
from wfalearn.tasks.control.model import FittedPSR
from wfalearn.tasks.control.policy import Policy, value_columns
from wfalearn.tasks.control.simulation import steps
from wfalearn.tasks.control.system import System
from wfalearn.tasks.model import on_model

N_SCORED, LENGTH = 2000, 100


def mean_return(system: System, policy: Policy, n: int) -> float:
    """Return the mean discounted return of a policy over 100 steps, always with the same luck."""
    taken = islice(steps(system, n, policy, np.random.default_rng(0)), LENGTH)
    return float(sum(policy.discount**t * step.rewards.mean() for t, step in enumerate(taken)))


@on_model
def compare_systems(model: FittedPSR, truth: System, n_episodes: int = 50_000) -> dict[str, float]:
    """Measure a model against the system that made its logs.

    Args:
        model: A fitted `PSR`.
        truth: The true system.
        n_episodes: How many episodes each return is the mean of.

    Returns:
        `excess_nats` a step under uniform actions. With rewards, also the `return` of the model's
        policy on the true system, the `return_knowing_truth` of a policy planned on that, and what
        the model's policy `promised`, with its interval from `promised_low` to `promised_high`.

    Examples:
        >>> truth = wl.PSR(1).fit(["abba"] * 30, ["xyyx"] * 30).system_
        >>> model = wl.PSR(1).fit(*truth.simulate(30, 10)[:2])
        >>> wl.compare_systems(model, truth)["excess_nats"] < 0.1
        True
    """
    actions, observations, _ = truth.simulate(N_SCORED, LENGTH, random_state=12345)
    best = truth.score_samples(actions, observations).sum() / (N_SCORED * LENGTH)
    named = Corpus(actions).spelled_as(model.system.actions)
    ours = model.score(named, Corpus(observations).spelled_as(model.system.observations))
    measures = {"excess_nats": float(best - ours)}
    if model.has_rewards:
        discount = truth.discount if truth.discount < 1 else 0.95
        policy = model.plan(discount)
        measures["return"] = mean_return(truth, policy, n_episodes)
        measures["return_knowing_truth"] = mean_return(truth, truth.plan(discount), n_episodes)
        promise = value_columns(policy, [[]], [[]])
        first = promise["value"].argmax()
        for name, values in promise.items():
            measures[name.replace("value", "promised")] = float(values[0, first])
    return measures
