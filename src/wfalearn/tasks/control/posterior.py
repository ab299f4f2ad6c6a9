"""Drawing the POMDPs that could have made the logs.

On thin logs the fitted system has merged states that it could not afford to tell apart, and is sure
of weights that rest on a few steps. Gibbs sampling with spare states shows both doubts. On long
logs it would cost more than the fit, so weights are drawn around the expected counts of EM instead.
"""

from typing import NamedTuple

import numpy as np

from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.runtime.threads import parallel_map, stop_if_abandoned
from wfalearn.tasks.control.ensemble import Ensemble
from wfalearn.tasks.control.logs import Logs
from wfalearn.tasks.control.paths import Steps, Tables, count_paths, redraw_paths
from wfalearn.tasks.control.priors import SystemPrior, draw_dirichlet
from wfalearn.tasks.control.refinement import POMDP
from wfalearn.tasks.control.settings import PLANNING

N_CHAINS, MOST_MEMBERS, FEWEST_MEMBERS, MOST_CELLS = 4, 96, 16, 2e6
MOST_SWEEPS, FEWEST_SWEEPS, WORK_A_CHAIN, MOST_SAMPLED_STEPS = 180, 24, 4e8, 50_000
MOST_SPLITS, N_EMPTY_STATES = 8, 2
MOST_REWARD_VALUES = 32
N_PRIOR_SWEEPS = 12
CERTAINTY = 1e12  # pseudo-counts that no logs outweigh


class _Rewards(NamedTuple):
    """Rewards numbered alike for all actions: each label's code, and `values[action, code]`."""

    codes: Array
    values: Array

    @classmethod
    def of(cls, logs: Logs, label_counts: Array) -> _Rewards:
        rewards = logs.label_rewards
        distinct, codes = np.unique(rewards, return_inverse=True)
        if len(distinct) > MOST_REWARD_VALUES:
            edges = np.linspace(distinct[0], distinct[-1], MOST_REWARD_VALUES + 1)[1:-1]
            _, codes = np.unique(np.searchsorted(edges, rewards), return_inverse=True)
        totals, sizes = np.zeros((2, logs.n_actions, codes.max() + 1))
        np.add.at(totals, (logs.label_actions, codes), rewards * label_counts)
        np.add.at(sizes, (logs.label_actions, codes), label_counts)
        pooled = totals.sum(axis=0) / sizes.sum(axis=0)
        return cls(codes, np.where(sizes > 0, totals / np.maximum(sizes, 1e-30), pooled))


def sample_ensemble(fit: POMDP, may_grow: bool, rng: np.random.Generator) -> Ensemble:
    """Draw systems from the posterior, starting at the expected counts of a fit."""
    logs, sample = fit.logs, fit.logs.sample
    rewards = _Rewards.of(logs, sum_by(logs.labels, sample.counts[: sample.n_symbols], 0))
    expected = _as_tables(logs, fit, rewards)
    n_states = fit.n_states + (_n_splits(expected) + N_EMPTY_STATES if may_grow else 0)
    cells = logs.n_actions * n_states * (n_states + logs.n_observations)
    size = int(np.clip(MOST_CELLS / cells, FEWEST_MEMBERS, MOST_MEMBERS))
    sweep_work = sample.mass * (n_states**2 + 100) + 20 * cells * rewards.values.shape[1]
    n_sweeps = int(min(WORK_A_CHAIN / sweep_work, MOST_SWEEPS))

    def run_chain(rng: np.random.Generator) -> list[tuple[Array, ...]]:
        """Alternate between the prior and the paths. Draw members evenly after the first third."""
        states = _draw_states(steps, expected, rng)
        if may_grow:
            states = _split_by_reward(steps, states, expected, rng)
        sizes = logs.n_actions, rewards.values.shape[1], n_states, logs.n_observations
        counts, prior = count_paths(steps, states, *sizes), SystemPrior(*sizes)
        sweeps = np.linspace(n_sweeps // 3, n_sweeps - 1, size // N_CHAINS).astype(int)
        members = []
        for n_due in np.bincount(sweeps):
            stop_if_abandoned()
            shapes = prior.resample(counts, rng)
            members += [_draw_member(counts, shapes, rewards, rng) for _ in range(n_due)]
            redraw_paths(steps, states, counts, shapes, rng)
        return members

    if n_sweeps >= FEWEST_SWEEPS and sample.mass <= MOST_SAMPLED_STEPS:
        steps = _steps(logs, rewards)
        chains = list(parallel_map(run_chain, rng.spawn(N_CHAINS)))
    else:
        counts, shapes = _widened(expected, rng)
        chains = [[_draw_member(counts, shapes, rewards, rng) for _ in range(size)]]
    members = (member for chain in chains for member in chain)
    tables = (np.array(part, np.float32) for part in zip(*members, strict=True))
    initial, transitions, emissions, means = tables
    return Ensemble(initial, transitions, emissions, means, logs.endings(), len(chains))


def _as_tables(logs: Logs, fit: POMDP, rewards: _Rewards) -> Tables:
    n = fit.n_states
    paid = np.zeros((*rewards.values.shape, n, n))
    np.add.at(paid, (logs.label_actions, rewards.codes), fit.transitions)
    transitions = paid.sum(axis=1)
    shown = fit.emissions / (fit.emissions.sum(axis=2, keepdims=True) + 1e-30)
    emissions = shown.transpose(0, 2, 1) * transitions.sum(axis=1)[:, None]
    starts = fit.starts[0] + fit.occupancy
    return Tables(starts, transitions, paid, np.ascontiguousarray(emissions))


def _steps(logs: Logs, rewards: _Rewards) -> Steps:
    sample = logs.sample
    batch = sample.batch.take(np.repeat(np.arange(sample.batch.size), sample.weights.astype(int)))
    columns = logs.actions, rewards.codes[logs.labels], logs.observations
    return Steps(batch.offsets, *(column[batch.tokens].astype(np.int64) for column in columns))


def _draw_states(steps: Steps, expected: Tables, rng: np.random.Generator) -> Array:
    """Draw paths under the fitted weights. Later passes mend where the blocks of the first met."""
    fixed = Tables._make(CERTAINTY * (table + 1e-9) for table in expected)
    states = np.zeros(len(steps.actions) + len(steps.offsets) - 1, np.int64)
    counts = count_paths(steps, states, *expected.sizes)
    for _ in range(3):
        redraw_paths(steps, states, counts, fixed, rng, block_length=256)
    return states


def _unusual_rewards(expected: Tables) -> Array:
    """Count the rewards that are not the commonest for their action, as `[state, reward]`."""
    counts = expected.rewards.sum(axis=3)
    np.put_along_axis(counts, counts.argmax(axis=1)[:, None], 0, axis=1)
    return counts.sum(axis=0).T


def _n_splits(expected: Tables) -> int:
    return min(int((_unusual_rewards(expected) >= 2).sum()), MOST_SPLITS)


def _split_by_reward(
    steps: Steps, states: Array, expected: Tables, rng: np.random.Generator
) -> Array:
    """Give some of a state's unusual rewards a new state each.

    A state that pays in several ways may be several that the fit merged. The sampler soon empties a
    state that is not needed, but is slow to find one that is.
    """
    unusual = _unusual_rewards(expected)
    n_states, n_rewards = unusual.shape
    chosen = np.argsort(-unusual * rng.standard_exponential(unusual.shape), axis=None)
    chosen = chosen[: _n_splits(expected)]
    renamed = np.repeat(np.arange(n_states), n_rewards)
    renamed[chosen] = n_states + np.arange(len(chosen))
    places, split = steps.places, states.copy()
    usual = expected.rewards.sum(axis=3).argmax(axis=1)[steps.actions, states[places]]
    moved = steps.rewards != usual
    split[places[moved]] = renamed[states[places] * n_rewards + steps.rewards][moved]
    return split


def _widened(expected: Tables, rng: np.random.Generator) -> list[Tables]:
    """Return EM's counts and a prior for them, both weaker than if its states had been seen."""
    counts = Tables._make(table.round() for table in expected)
    prior = SystemPrior(*counts.sizes)
    for _ in range(N_PRIOR_SWEEPS):
        shapes = prior.resample(counts, rng)
    return [Tables._make(PLANNING.information * t for t in part) for part in (counts, shapes)]


def _draw_member(
    counts: Tables, shapes: Tables, rewards: _Rewards, rng: np.random.Generator
) -> tuple[Array, ...]:
    """Draw the weights of one system, in the order of `Ensemble`."""
    posterior = Tables._make(count + shape for count, shape in zip(counts, shapes, strict=True))
    transitions = draw_dirichlet(posterior.transitions, rng)
    emissions = draw_dirichlet(posterior.emissions.transpose(0, 2, 1), rng).transpose(0, 2, 1)
    paid = draw_dirichlet(posterior.rewards.transpose(0, 2, 3, 1), rng)
    means = np.einsum("aij,aijr,ar->ai", transitions, paid, rewards.values)
    return draw_dirichlet(posterior.starts, rng), transitions, emissions, means
