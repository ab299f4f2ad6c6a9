"""Hierarchical Dirichlet priors, sampled by their table counts (Teh et al. 2006).

Thin logs say little about most pairs of an action and a state. These priors let such a pair borrow
from the other actions in its state, and from its action in other states. How much it borrows is
itself sampled, so a system whose pairs are all unlike is not smoothed.
"""

import numpy as np
from scipy.special import gammaln

from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.tasks.control.paths import Tables
from wfalearn.tasks.control.settings import PLANNING

CONCENTRATIONS = np.geomspace(*PLANNING.concentrations)  # equally likely, before the data
TRANSITION_CONCENTRATIONS = np.geomspace(*PLANNING.transition_concentrations)
JEFFREYS = 0.5
LEAST_PROBABILITY = 1e-12


def draw_dirichlet(shapes: Array, rng: np.random.Generator) -> Array:
    """Draw a distribution along the last axis, with no probability exactly zero."""
    # Gamma(a) is Gamma(a + 1) U^(1/a), whose logarithm does not underflow for a small shape.
    logs = np.log(rng.standard_gamma(shapes + 1)) - rng.standard_exponential(shapes.shape) / shapes
    weights = np.exp(logs - logs.max(axis=-1, keepdims=True)) + LEAST_PROBABILITY
    return weights / weights.sum(axis=-1, keepdims=True)


def draw_concentrations(
    counts: Array, base: Array, choices: Array, rng: np.random.Generator
) -> Array:
    """Draw c for each group of `counts[group, ..., outcome]`, whose rows are Dirichlet(c base)."""
    grid, totals = choices[:, None], counts.sum(axis=-1)
    cells, rows = np.nonzero(counts), np.nonzero(totals)
    shapes = grid * np.broadcast_to(base, counts.shape)[cells]
    scores = rng.gumbel(size=(len(counts), len(grid)))
    np.add.at(scores, cells[0], (gammaln(shapes + counts[cells]) - gammaln(shapes)).T)
    np.add.at(scores, rows[0], (gammaln(grid) - gammaln(grid + totals[rows])).T)
    return choices[scores.argmax(axis=1)]


def draw_tables(counts: Array, shapes: Array, rng: np.random.Generator) -> Array:
    """Draw how many of each count came from the prior: the tables of a Chinese restaurant."""
    cells, tables = np.nonzero(counts), np.zeros(counts.shape, np.int64)
    sizes = counts[cells].astype(np.int64)
    shapes = np.broadcast_to(shapes, counts.shape)[cells]
    tables[cells] = _seat(sizes, shapes, rng.random(sizes.sum()))
    return tables


@kernel
def _seat(sizes: Array, shapes: Array, uniforms: Array) -> Array:
    tables, used = np.zeros(len(sizes), np.int64), 0
    for cell in range(len(sizes)):
        for seated in range(sizes[cell]):
            tables[cell] += uniforms[used + seated] * (shapes[cell] + seated) <= shapes[cell]
        used += sizes[cell]
    return tables


class SharedPrior:
    """P(outcome | action, state) is Dirichlet(concentration[action] * base[action, state]).

    The base mixes a distribution for the state with one for the action. Both are drawn around one
    overall distribution. The concentrations are drawn among `choices`.
    """

    def __init__(self, n_actions: int, n_states: int, n_outcomes: int, choices: Array) -> None:
        self.choices = choices
        self.overall = np.full(n_outcomes, 1 / n_outcomes)
        self.by_state = np.tile(self.overall, (n_states, 1))
        self.by_action = np.tile(self.overall, (n_actions, 1))
        self.state_shares = np.full((n_actions, 1, 1), 0.5)
        self.concentrations = np.ones((n_actions, 1, 1))

    @property
    def base(self) -> Array:
        return self.state_shares * self.by_state + (1 - self.state_shares) * self.by_action[:, None]

    @property
    def shapes(self) -> Array:
        """The pseudo-counts, as `[action, state, outcome]`."""
        return self.concentrations * self.base

    def resample(self, counts: Array, rng: np.random.Generator) -> None:
        """Take one Gibbs step, given `counts[action, state, outcome]`."""
        base = self.base
        self.concentrations = draw_concentrations(counts, base, self.choices, rng)[:, None, None]
        tables = draw_tables(counts, self.concentrations * base, rng)
        of_state = rng.binomial(tables, np.minimum(self.state_shares * self.by_state / base, 1))
        of_action = tables - of_state
        a, b = (JEFFREYS + part.sum(axis=(1, 2), keepdims=True) for part in (of_state, of_action))
        self.state_shares = rng.beta(a, b, a.shape)

        parents, overall = (of_state.sum(axis=0), of_action.sum(axis=1)), self.overall
        strengths = [draw_concentrations(n[None], overall, CONCENTRATIONS, rng)[0] for n in parents]
        pairs = list(zip(parents, strengths, strict=True))
        inherited = sum(draw_tables(n, c * overall, rng).sum(axis=0) for n, c in pairs)
        self.overall = overall = draw_dirichlet(np.add(inherited, JEFFREYS), rng)
        self.by_state, self.by_action = (draw_dirichlet(n + c * overall, rng) for n, c in pairs)


class SystemPrior:
    """The priors on a POMDP's transitions, emissions and rewards.

    A reward may depend on the state arrived in, so the rewards of each transition are drawn
    around those of its action and the state that it left.
    """

    def __init__(self, n_actions: int, n_rewards: int, n_states: int, n_observations: int) -> None:
        self.transitions = SharedPrior(n_actions, n_states, n_states, TRANSITION_CONCENTRATIONS)
        self.emissions = SharedPrior(n_actions, n_states, n_observations, CONCENTRATIONS)
        self.rewards = SharedPrior(n_actions, n_states, n_rewards, CONCENTRATIONS)
        self.reward_base = np.full((n_actions, n_states, 1, n_rewards), 1 / n_rewards)

    def resample(self, counts: Tables, rng: np.random.Generator) -> Tables:
        """Take one Gibbs step, and return the new pseudo-counts."""
        self.transitions.resample(counts.transitions, rng)
        self.emissions.resample(counts.emissions.transpose(0, 2, 1), rng)
        paid = counts.rewards.transpose(0, 2, 3, 1)
        concentration = draw_concentrations(paid[None], self.reward_base, CONCENTRATIONS, rng)[0]
        tables = draw_tables(paid, concentration * self.reward_base, rng).sum(axis=2)
        self.rewards.resample(tables, rng)
        self.reward_base = draw_dirichlet(tables + self.rewards.shapes, rng)[:, :, None]
        rewards = np.broadcast_to(concentration * self.reward_base, paid.shape)
        return Tables(
            self.transitions.overall,
            self.transitions.shapes,
            rewards.transpose(0, 3, 1, 2).copy(),
            self.emissions.shapes.transpose(0, 2, 1).copy(),
        )
