"""What a controlled system predicts: P(observations | actions), and the rewards."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wfalearn.automata.iowfa import IOWFA
from wfalearn.automata.lockstep import by_position, per_sequence, per_token
from wfalearn.automata.operators import DenseOperators
from wfalearn.automata.recursions import forward
from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Alphabet, Symbol
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Sequences, number_symbols, recode
from wfalearn.runtime.arrays import Array, check_array
from wfalearn.runtime.errors import InputError, require
from wfalearn.runtime.threads import threads
from wfalearn.tasks.control.episodes import check_steps


class Forecast(NamedTuple):
    """For each step of a plan: the chance of each observation, and the expected reward."""

    observations: Array
    rewards: Array


@dataclass(frozen=True, eq=False, repr=False)
class Dynamics:
    """A `System`, as far as policies and the planner know it. `System` itself calls them."""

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

    @property
    def automaton(self) -> IOWFA:
        """The automaton for P(observations | actions)."""
        return over_pairs(self, self.initial, self.chances, np.ones(self.n_states))

    @property
    def reward_automaton(self) -> IOWFA:
        """The automaton for P(observations | actions) times the total reward expected with both.

        Its `.project("input")` is the `WFA` for the expected total reward of a list of actions.
        """
        plain, ones = self.chances, np.ones(self.n_states)
        matrices = np.block([[plain, plain * self.payoffs], [0 * plain, plain]])
        return over_pairs(self, np.kron([1, 0], self.initial), matrices, np.kron([0, 1], ones))

    def encode_actions(self, actions: Sequences) -> Batch:
        """Number actions by their places in `self.actions`.

        Args:
            actions: A list for each episode. An unknown action is an error.

        Returns:
            The codes, flat, with the offsets of the episodes.

        Examples:
            >>> steps = np.eye(2).reshape(2, 2, 1, 1)  # a shows x, b shows y, and each pays 1
            >>> system = wl.System(np.ones(1), steps, steps, *map(wl.Alphabet, ["ab", "xy"]))
            >>> system.encode_actions(["ba"]).tokens.tolist()
            [1, 0]
        """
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
        """Number steps as `action * width + observation`, the width being `chances.shape[1]`.

        Args:
            actions: A list for each episode.
            observations: What followed each of those actions.

        Returns:
            The codes, flat, with the offsets of the episodes.

        Examples:
            >>> steps = np.eye(2).reshape(2, 2, 1, 1)  # a shows x, b shows y, and each pays 1
            >>> system = wl.System(np.ones(1), steps, steps, *map(wl.Alphabet, ["ab", "xy"]))
            >>> system.encode_steps(["ab"], ["xy"]).tokens.tolist()
            [0, 3]
        """
        done = self.encode_actions(actions)
        seen, symbols = number_symbols(observations)
        check_steps(done, seen.lengths, "observations")
        width = self.chances.shape[1]
        seen = recode(seen, symbols, self.observations, strict=width == len(self.observations))
        return Batch(done.tokens * width + seen.tokens, done.offsets)

    def score_samples(self, actions: Sequences, observations: Sequences) -> Array:
        """Score each episode. A step costs O(states²).

        Args:
            actions: A list for each episode.
            observations: What followed each of those actions.

        Returns:
            The natural log of P(observations | actions) for each episode.

        Examples:
            >>> steps = np.eye(2).reshape(2, 2, 1, 1)  # a shows x, b shows y, and each pays 1
            >>> system = wl.System(np.ones(1), steps, steps, *map(wl.Alphabet, ["ab", "xy"]))
            >>> np.exp(system.score_samples(["ab", "ab"], ["xy", "yx"])).round(1)
            array([1., 0.])
        """
        return self.score_steps(self.encode_steps(actions, observations))

    def score_steps(self, steps: Batch) -> Array:
        """Like `score_samples`, for episodes that are encoded already.

        Args:
            steps: Episodes from `encode_steps`.

        Returns:
            A natural log for each episode.

        Examples:
            >>> steps = np.eye(2).reshape(2, 2, 1, 1)  # a shows x, b shows y, and each pays 1
            >>> system = wl.System(np.ones(1), steps, steps, *map(wl.Alphabet, ["ab", "xy"]))
            >>> system.score_steps(system.encode_steps([""], [""]))
            array([0.])
        """

        def score(chunk: Batch) -> Array:
            reached = forward(self.operators, chunk, self.initial)
            return np.where(reached.states.any(axis=1), reached.log_scales, -np.inf)

        with threads():
            return per_sequence(score, steps)

    def filter(self, actions: Sequences, observations: Sequences) -> Array:
        """Find the belief after each episode. An impossible episode is an error.

        Args:
            actions: A list for each episode.
            observations: What followed each of those actions.

        Returns:
            The probability of each state, as `[episode, state]`.

        Examples:
            >>> steps = np.eye(2).reshape(2, 2, 1, 1)  # a shows x, b shows y, and each pays 1
            >>> system = wl.System(np.ones(1), steps, steps, *map(wl.Alphabet, ["ab", "xy"]))
            >>> system.filter(["ab"], ["xy"])
            array([[1.]])
        """
        return self.filter_steps(self.encode_steps(actions, observations))

    def filter_steps(self, steps: Batch) -> Array:
        """Like `filter`, for episodes that are encoded already.

        Args:
            steps: Episodes from `encode_steps`.

        Returns:
            The probability of each state, as `[episode, state]`.

        Examples:
            >>> steps = np.eye(2).reshape(2, 2, 1, 1)  # a shows x, b shows y, and each pays 1
            >>> system = wl.System(np.ones(1), steps, steps, *map(wl.Alphabet, ["ab", "xy"]))
            >>> system.filter_steps(system.encode_steps(["ab"], ["xy"]))
            array([[1.]])
        """

        def reached(chunk: Batch) -> Array:
            return forward(self.operators, chunk, self.initial).states

        with threads():
            beliefs = per_sequence(reached, steps, self.n_states)
        if len(impossible := np.flatnonzero(~beliefs.any(axis=1))):
            raise InputError(f"The episode at index {impossible[0]} is impossible.")
        return beliefs

    def expected_rewards(self, actions: Sequences, observations: Sequences) -> list[Array]:
        """Predict each step's reward, given its action and the steps before it.

        Args:
            actions: A list for each episode.
            observations: What followed each of those actions.

        Returns:
            An array for each episode.

        Examples:
            >>> steps = np.eye(2).reshape(2, 2, 1, 1)  # a shows x, b shows y, and each pays 1
            >>> system = wl.System(np.ones(1), steps, steps, *map(wl.Alphabet, ["ab", "xy"]))
            >>> system.expected_rewards(["ab"], ["xy"])
            [array([1., 1.])]
        """
        batch = self.encode_steps(actions, observations)

        def expect(chunk: Batch) -> Array:
            places, out = by_position(chunk), np.empty(len(chunk.tokens))
            beliefs = forward(self.operators, chunk, self.initial, keep=True).trellis
            taken = chunk.tokens[places] // self.chances.shape[1]
            out[places] = (beliefs * self.mean_rewards[taken]).sum(axis=1)
            return out

        return batch.split(per_token(expect, batch))

    def forecast(
        self, plan: Iterable[Symbol], actions: Sequences = ((),), observations: Sequences = ((),)
    ) -> Forecast:
        """Say what a list of actions would bring after each episode, or from the start.

        Args:
            plan: The actions to come.
            actions: A list for each episode so far. The default is one that has not begun.
            observations: What followed each of those actions.

        Returns:
            `observations`, their probabilities as `[episode, step, observation]`, and the expected
            `rewards` as `[episode, step]`.

        Examples:
            >>> steps = np.eye(2).reshape(2, 2, 1, 1)  # a shows x, b shows y, and each pays 1
            >>> system = wl.System(np.ones(1), steps, steps, *map(wl.Alphabet, ["ab", "xy"]))
            >>> system.forecast(["b", "a"]).observations.round(1).tolist()
            [[[0.0, 1.0], [1.0, 0.0]]]
        """
        plan = [plan] if isinstance(plan, str) and plan in self.actions else plan
        beliefs, steps = self.filter(actions, observations), self.encode_actions([plan]).tokens
        shape = len(beliefs), len(steps)
        out = Forecast(np.empty((*shape, len(self.observations))), np.empty(shape))
        emissions = self.chances.sum(axis=3)[:, : len(self.observations)]
        transitions = self.chances.sum(axis=1)
        for step, action in enumerate(steps):
            out.observations[:, step] = beliefs @ emissions[action].T
            out.rewards[:, step] = beliefs @ self.mean_rewards[action]
            beliefs = beliefs @ transitions[action]
        return out


def over_pairs(
    system: Dynamics, initial: Array, matrices: Array, final: Array, has_paths: bool = True
) -> IOWFA:
    """Label `matrices[action, observation]` with a system's known actions and observations."""
    pairs = [(a, o) for a in system.actions for o in system.observations]
    matrices = matrices[:, : len(system.observations)].reshape(-1, len(final), len(final))
    return IOWFA.from_pairs(WFA(initial, matrices, final, pairs, has_paths))


def absorb_endings(
    initial: Array, probabilities: Array, rewards: Array, endings: Array
) -> tuple[Array, Array, Array]:
    """Send the steps that end an episode to one more state, which stays and pays nothing."""
    if not endings.any():
        return initial, np.ascontiguousarray(probabilities), np.ascontiguousarray(rewards)
    growth = (0, 0), (0, 0), (0, 1), (0, 1)
    probabilities, paid = np.pad(probabilities, growth), np.pad(probabilities * rewards, growth)
    actions, observations = np.nonzero(endings)
    for table in (probabilities, paid):
        table[actions, observations, :, -1] = table[actions, observations].sum(axis=2)
        table[actions, observations, :, :-1] = 0
    probabilities[:, :, -1, -1] = 1 / probabilities.shape[1]
    return np.append(initial, 0), probabilities, paid / np.maximum(probabilities, 1e-300)
