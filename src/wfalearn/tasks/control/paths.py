"""Drawing the hidden states of logs by forward filtering and backward sampling.

The weights are integrated out: each block of steps is drawn under the counts of all the others,
plus the prior. Drawing weights and states in turn would stick, because a sparse prior draws weights
near zero. A block's own steps are not counted against each other, which is close to exact since
blocks are short.
"""

from typing import NamedTuple

import numpy as np

from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel

BLOCK_LENGTH = 16


class Steps(NamedTuple):
    """Codes for every step. Episode e has the states from `offsets[e] + e`, one more than steps."""

    offsets: Array
    actions: Array
    rewards: Array
    observations: Array

    @property
    def places(self) -> Array:
        """Where the state before each step is."""
        lengths = np.diff(self.offsets)
        return np.arange(len(self.actions)) + np.repeat(np.arange(len(lengths)), lengths)


class Tables(NamedTuple):
    """Counts or pseudo-counts.

    Attributes:
        starts: `[state]`.
        transitions: `[action, from, to]`.
        rewards: `[action, reward, from, to]`.
        emissions: `[action, observation, to]`.
    """

    starts: Array
    transitions: Array
    rewards: Array
    emissions: Array

    @property
    def sizes(self) -> tuple[int, int, int, int]:
        """The numbers of actions, rewards, states and observations."""
        n_actions, n_rewards, n_states, _ = self.rewards.shape
        return n_actions, n_rewards, n_states, self.emissions.shape[1]


def count_paths(
    steps: Steps, states: Array, n_actions: int, n_rewards: int, n_states: int, n_observations: int
) -> Tables:
    """Count what happens along the paths."""
    starts, places = np.zeros(n_states), steps.places
    rewards = np.zeros((n_actions, n_rewards, n_states, n_states))
    emissions = np.zeros((n_actions, n_observations, n_states))
    before, after = states[places], states[places + 1]
    np.add.at(starts, before[steps.offsets[:-1]], 1)
    np.add.at(rewards, (steps.actions, steps.rewards, before, after), 1)
    np.add.at(emissions, (steps.actions, steps.observations, after), 1)
    return Tables(starts, rewards.sum(axis=1), rewards, emissions)


def redraw_paths(
    steps: Steps,
    states: Array,
    counts: Tables,
    prior: Tables,
    rng: np.random.Generator,
    block_length: int = BLOCK_LENGTH,
) -> None:
    """Redraw `states` in place, and keep `counts` up to date. Costs O(steps · states²)."""
    outcome_axes = 0, 2, 1, 1
    totals = Tables._make(
        (count + shapes).sum(axis=axis)
        for count, shapes, axis in zip(counts, prior, outcome_axes, strict=True)
    )
    first_length = int(rng.integers(block_length)) + 1  # so that blocks end at new places
    uniforms = rng.random(len(states))
    _redraw(steps, states, (counts, prior, totals), (first_length, block_length), uniforms)


@kernel
def _redraw(
    steps: Steps, states: Array, tables: tuple, lengths: tuple[int, int], uniforms: Array
) -> None:
    """`tables` are the counts, the prior and the sums of both over their outcomes."""
    counts, prior, totals = tables
    first_length, block_length = lengths
    n = len(counts.starts)
    beliefs, matrices = np.empty((block_length + 1, n)), np.empty((block_length + 1, n, n))
    weights = np.empty(n)
    for episode in range(len(steps.offsets) - 1):
        start, end = steps.offsets[episode], steps.offsets[episode + 1]
        path, draws = states[episode:], uniforms[episode:]
        low, high = start, min(start + first_length, end + 1)
        while low <= end:
            # The states low..high-1 are drawn. The steps first..last-1 touch them.
            first, last = max(low - 1, start), min(high, end)
            _tally(steps, path, first, last, counts, totals, -1.0)
            if low == start:
                counts.starts[path[start]] -= 1
            for i in range(n):
                is_known = 1.0 if i == path[first] else 0.0
                beliefs[0, i] = counts.starts[i] + prior.starts[i] if low == start else is_known
            for t in range(first, last):
                _step_matrix(steps, t, counts, prior, totals, weights, matrices[t - first])
                if t + 1 < high:
                    _advance(beliefs[t - first], matrices[t - first], beliefs[t + 1 - first])
            for t in range(high - 1, low - 1, -1):
                for i in range(n):
                    ahead = matrices[t - first, i, path[t + 1]] if t < end else 1.0
                    weights[i] = beliefs[t - first, i] * ahead
                path[t] = _choose(weights, draws[t])
            _tally(steps, path, first, last, counts, totals, 1.0)
            if low == start:
                counts.starts[path[start]] += 1
            low, high = high, min(high + block_length, end + 1)


@kernel
def _tally(
    steps: Steps, path: Array, first: int, last: int, counts: Tables, totals: Tables, change: float
) -> None:
    for t in range(first, last):
        action, i, j = steps.actions[t], path[t], path[t + 1]
        counts.transitions[action, i, j] += change
        totals.transitions[action, i] += change
        counts.rewards[action, steps.rewards[t], i, j] += change
        totals.rewards[action, i, j] += change
        counts.emissions[action, steps.observations[t], j] += change
        totals.emissions[action, j] += change


@kernel
def _step_matrix(
    steps: Steps, t: int, counts: Tables, prior: Tables, totals: Tables, emitted: Array, out: Array
) -> None:
    """Fill `out[from, to]` with the predictive probability of step t."""
    a, r, o, n = steps.actions[t], steps.rewards[t], steps.observations[t], len(out)
    for j in range(n):
        emitted[j] = (counts.emissions[a, o, j] + prior.emissions[a, o, j]) / totals.emissions[a, j]
    for i in range(n):
        scale = 1 / totals.transitions[a, i]
        for j in range(n):
            moved = (counts.transitions[a, i, j] + prior.transitions[a, i, j]) * scale
            paid = counts.rewards[a, r, i, j] + prior.rewards[a, r, i, j]
            out[i, j] = moved * (paid / totals.rewards[a, i, j]) * emitted[j]


@kernel
def _advance(belief: Array, matrix: Array, out: Array) -> None:
    out[:] = 0
    scale = 1 / belief.sum()
    for i in range(len(belief)):
        for j in range(len(belief)):
            out[j] += belief[i] * scale * matrix[i, j]


@kernel
def _choose(weights: Array, uniform: float) -> int:
    left = uniform * weights.sum()
    for i in range(len(weights) - 1):
        left -= weights[i]
        if left < 0:
            return i
    return len(weights) - 1
