"""A controlled system: the automaton for P(observations | actions), with its rewards."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wfalearn.automata.iowfa import IOWFA
from wfalearn.automata.lockstep import by_position, map_chunks
from wfalearn.automata.operators import DenseOperators
from wfalearn.automata.recursions import forward
from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Alphabet, Symbol
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Sequences, number_symbols, recode
from wfalearn.predictors.protocol import gather
from wfalearn.runtime.arrays import Array, check_array
from wfalearn.runtime.errors import InputError, require
from wfalearn.runtime.tags import stored
from wfalearn.runtime.threads import threads
from wfalearn.tasks.control.episodes import Episodes, check_steps


class Forecast(NamedTuple):
    """For each step of a plan: the chance of each observation, and the expected reward."""

    observations: Array
    rewards: Array


@stored("System")
@dataclass(frozen=True, eq=False, repr=False)
class System:
    """What `read_pomdp` gives, and what `PSR` learns.

    Attributes:
        chances: `[action, observation, from, to]`. After the observations may come one more, which
            stands for any other.
        payoffs: The mean reward of each of those.
    """

    initial: Array
    chances: Array
    payoffs: Array
    actions: Alphabet
    observations: Alphabet
    discount: float = 0.95

    def __post_init__(self) -> None:
        check_array("initial", self.initial, np.float64, None)
        n = self.n_states
        check_array("chances", self.chances, np.float64, len(self.actions), None, n, n)
        check_array("payoffs", self.payoffs, np.float64, *self.chances.shape)
        sums = np.append(self.chances.sum(axis=(1, 3)), self.initial.sum())
        require(
            self.chances.shape[1] - len(self.observations) in (0, 1)
            and min(self.chances.min(), self.initial.min()) >= 0
            and np.allclose(sums, 1),
            "The start, and what follows each state and action, must be distributions.",
        )

    @property
    def n_states(self) -> int:
        return len(self.initial)

    def __repr__(self) -> str:
        sizes = f"{len(self.actions)} actions and {len(self.observations)} observations"
        return f"<System with {self.n_states} states, {sizes}>"

    @cached_property
    def operators(self) -> DenseOperators:
        """A matrix for each step, whose code is `action * width + observation`."""
        return DenseOperators(self.chances.reshape(-1, self.n_states, self.n_states))

    @cached_property
    def mean_rewards(self) -> Array:
        """The expected reward of each action in each state."""
        return np.einsum("aoij,aoij->ai", self.chances, self.payoffs)

    def _over_pairs(self, initial: Array, matrices: Array, final: Array) -> IOWFA:
        pairs = [(a, o) for a in self.actions for o in self.observations]
        matrices = matrices[:, : len(self.observations)].reshape(-1, len(final), len(final))
        return IOWFA.from_pairs(WFA(initial, matrices, final, pairs))

    @property
    def automaton(self) -> IOWFA:
        """The automaton for P(observations | actions)."""
        return self._over_pairs(self.initial, self.chances, np.ones(self.n_states))

    @property
    def reward_automaton(self) -> IOWFA:
        """The automaton for P(observations | actions) times the total reward expected with both.

        Its `.project("input")` is the `WFA` for the expected total reward of a list of actions.
        """
        plain, zeros = self.chances, np.zeros(self.n_states)
        matrices = np.block([[plain, plain * self.payoffs], [0 * plain, plain]])
        return self._over_pairs(
            np.append(self.initial, zeros), matrices, np.append(zeros, zeros + 1)
        )

    def encode_actions(self, actions: Sequences) -> Batch:
        batch, symbols = number_symbols(actions)
        coded = recode(batch, symbols, self.actions)
        if len(coded.tokens) and coded.tokens.max() == len(self.actions):
            action = symbols[batch.tokens[coded.tokens.argmax()]]
            raise InputError(
                f"Nothing is known of the action {action!r}, which was never tried. "
                f"The actions are {list(self.actions)!r:.300}."
            )
        return coded

    def encode_steps(self, actions: Sequences, observations: Sequences) -> Batch:
        done, (seen, symbols) = self.encode_actions(actions), number_symbols(observations)
        check_steps(done, seen.lengths, "observations")
        width = self.chances.shape[1]
        seen = recode(seen, symbols, self.observations, strict=width == len(self.observations))
        return Batch(done.tokens * width + seen.tokens, done.offsets)

    def _run(self, batch: Batch, function: Any, keep: bool = False) -> Any:
        def run(chunk: Batch) -> Array:
            return function(chunk, forward(self.operators, chunk, self.initial, keep))

        return map_chunks(run, batch)

    def score_samples(self, actions: Sequences, observations: Sequences) -> Array:
        """Return the natural log of P(observations | actions) for each episode."""
        batch = self.encode_steps(actions, observations)
        logs = self._run(batch, lambda _, r: np.where(r.states.any(axis=1), r.log_scales, -np.inf))
        with threads():
            return gather(logs, np.empty(batch.size))

    def filter(self, actions: Sequences, observations: Sequences) -> Array:
        """Return the chance of each state after each episode."""
        return self.filter_steps(self.encode_steps(actions, observations))

    def filter_steps(self, batch: Batch) -> Array:
        with threads():
            states = self._run(batch, lambda _, reached: reached.states)
            beliefs = gather(states, np.empty((batch.size, self.n_states)))
        is_possible = beliefs.any(axis=1)
        require(
            is_possible.all(),
            f"The episode at index {np.argmin(np.append(is_possible, 0))} is impossible.",
        )
        return beliefs

    def expected_rewards(self, actions: Sequences, observations: Sequences) -> list[Array]:
        """Return each step's expected reward, given its action and the steps before it."""
        batch = self.encode_steps(actions, observations)

        def expect(chunk: Batch, reached: Any) -> Array:
            places, out = by_position(chunk), np.empty(len(chunk.tokens))
            rewards = self.mean_rewards[chunk.tokens[places] // self.chances.shape[1]]
            out[places] = (reached.trellis * rewards).sum(axis=1)
            return out

        rewards = np.empty(len(batch.tokens))
        for rows, values in self._run(batch, expect, keep=True):
            rewards[batch.positions(rows)] = values
        return batch.split(rewards)

    def forecast(
        self, plan: Iterable[Symbol], actions: Sequences = ((),), observations: Sequences = ((),)
    ) -> Forecast:
        """Say what a list of actions would bring after each episode, or from the start.

        The arrays are `[episode, step, observation]` and `[episode, step]`.
        """
        plan = [plan] if isinstance(plan, str) and plan in self.actions else plan
        beliefs, steps = self.filter(actions, observations), self.encode_actions([plan]).tokens
        shape = len(beliefs), len(steps)
        out = Forecast(np.empty((*shape, len(self.observations))), np.empty(shape))
        sights, moves = (
            self.chances.sum(axis=3)[:, : len(self.observations)],
            self.chances.sum(axis=1),
        )
        for step, action in enumerate(steps):
            out.observations[:, step] = beliefs @ sights[action].T
            out.rewards[:, step] = beliefs @ self.mean_rewards[action]
            beliefs = beliefs @ moves[action]
        return out

    def simulate(
        self, n: int = 1, length: int = 100, policy: Any = None, random_state: Any = 0
    ) -> Episodes:
        """Run episodes. Each reward is the mean of those for its move.

        Args:
            policy: None for uniform actions; a `Policy` from `plan`, maybe another system's; or
                `{observation: {action: weight}}` to react to the last observation.
        """
        from wfalearn.tasks.control.simulation import simulate

        return simulate(self, n, length, policy, random_state)

    def plan(self, discount: float | None = None, random_state: Any = 0) -> Any:
        """Return a `Policy` with a high discounted return, by point-based value iteration."""
        rate = self.discount if discount is None else discount
        from wfalearn.tasks.control.planning import plan

        return plan(self, rate, random_state)


def absorb_endings(
    initial: Array, chances: Array, payoffs: Array, endings: Array
) -> tuple[Array, Array, Array]:
    """Send the steps that end an episode to one more state, which stays and pays nothing."""
    if not endings.any():
        return initial, chances, payoffs
    growth = (0, 0), (0, 0), (0, 1), (0, 1)
    chances, paid = np.pad(chances, growth), np.pad(chances * payoffs, growth)
    actions, observations = np.nonzero(endings)
    for table in (chances, paid):
        totals = table[actions, observations].sum(axis=2)
        table[actions, observations] = 0
        table[actions, observations, :, -1] = totals
    chances[:, :, -1, -1] = 1 / chances.shape[1]
    return np.append(initial, 0), chances, paid / np.maximum(chances, 1e-300)
