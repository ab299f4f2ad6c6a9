"""Episodes as strings, in which a symbol is an action with its reward and observation."""

from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.sample import FEWEST_STARTS, Sample
from wfalearn.runtime.arrays import Array, sum_by

MOST_EXACT_REWARDS, N_REWARD_LEVELS = 12, 6


class Logs(NamedTuple):
    """A transition's *label* is an action with a level of reward. A symbol adds an observation.

    Rewards are learned as observations are, since they may be all that tells two states apart.

    Attributes:
        labels: The label of each symbol.
        observations: The observation of each symbol.
        label_actions: The action of each label, in rising order.
        label_rewards: The mean reward of each label.
    """

    sample: Sample
    labels: Array
    observations: Array
    label_actions: Array
    label_rewards: Array
    n_actions: int
    n_observations: int

    @classmethod
    def of(cls, actions: Batch, observations: Array, rewards: Array) -> Logs:
        """Every code of an action or an observation must occur."""
        n_actions, n_observations = actions.tokens.max() + 1, observations.max() + 1
        levels = np.empty(len(rewards), np.int64)
        order = np.argsort(actions.tokens, kind="stable")
        for steps in np.split(order, np.cumsum(np.bincount(actions.tokens))[:-1]):
            levels[steps] = _levels(rewards[steps])
        keys, label = np.unique(actions.tokens * MOST_EXACT_REWARDS + levels, return_inverse=True)
        symbols, tokens = np.unique(label * n_observations + observations, return_inverse=True)
        batch = Batch(tokens.astype(np.int32), actions.offsets)
        batch, copy = batch.take(np.flatnonzero(batch.lengths)).distinct()
        weights = np.bincount(copy).astype(float)
        sample = Sample(batch, weights, len(symbols), False, len(copy) >= FEWEST_STARTS)
        means = sum_by(label, rewards, 0) / np.bincount(label)
        parts = *np.divmod(symbols, n_observations), keys // MOST_EXACT_REWARDS, means
        return cls._make([sample, *parts, int(n_actions), int(n_observations)])

    @property
    def actions(self) -> Array:
        """The action of each symbol."""
        return self.label_actions[self.labels]

    def endings(self) -> Array:
        """Tell which pairs of an action and an observation always end their episode."""
        sample, size = self.sample, self.n_actions * self.n_observations
        pairs = (self.actions * self.n_observations + self.observations)[sample.batch.tokens]
        seen = sum_by(pairs, sample.token_weights, size)
        last = sum_by(pairs[sample.batch.offsets[1:] - 1], sample.weights, size)
        by_chance = (sample.weights.sum() / sample.mass) ** seen
        return ((seen == last) & (by_chance < 0.01 / size)).reshape(self.n_actions, -1)


def _levels(rewards: Array) -> Array:
    """Number the values or, where there are many, group them by k-means."""
    values, levels = np.unique(rewards, return_inverse=True)
    if len(values) <= MOST_EXACT_REWARDS:
        return levels
    centres = np.linspace(values[0], values[-1], N_REWARD_LEVELS // 2)
    centres = np.union1d(centres, np.quantile(rewards, [0.2, 0.5, 0.8]))
    for _ in range(20):
        levels = np.searchsorted((centres[1:] + centres[:-1]) / 2, rewards)
        sizes = np.bincount(levels)
        centres = sum_by(levels, rewards, 0)[sizes > 0] / sizes[sizes > 0]
    return levels
