"""The fitted model of a controlled system. Its estimator, `PSR`, describes the attributes."""

from dataclasses import dataclass
from typing import Any

from wfalearn.automata.iowfa import IOWFA
from wfalearn.data.corpus import Sequences
from wfalearn.data.reading import Reading
from wfalearn.runtime.arrays import Array, check_array
from wfalearn.runtime.errors import require
from wfalearn.runtime.tags import stored
from wfalearn.tasks.control.ensemble import Ensemble
from wfalearn.tasks.control.episodes import Episodes
from wfalearn.tasks.control.hedging import plan_hedged
from wfalearn.tasks.control.policy import Policy
from wfalearn.tasks.control.system import System
from wfalearn.tasks.model import Model

FEW_TRIES, MANY_VISITS = 3, 100


@stored("FittedPSR")
@dataclass(frozen=True, eq=False)
class FittedPSR(Model):
    task = "control"
    refusal = "This needs a fitted PSR; got {}."
    system: System
    spectral_automaton: IOWFA
    ensemble: Ensemble | None
    tries: Array
    has_rewards: bool
    reading: Reading

    def __post_init__(self) -> None:
        check_array("tries", self.tries, float, len(self.system.actions), self.n_states)
        if self.ensemble is not None:
            self.ensemble.check_matches(self.system)

    @property
    def n_states(self) -> int:
        return self.system.n_states

    @property
    def automaton(self) -> IOWFA:
        return self.system.automaton

    @property
    def reward_automaton(self) -> IOWFA:
        require(self.has_rewards, "This model was fitted without rewards.")
        return self.system.reward_automaton

    def score(self, actions: Sequences, observations: Sequences) -> float:
        """Measure how well the observations are predicted.

        Args:
            actions: A list for each episode.
            observations: What followed each of those actions.

        Returns:
            The mean natural log of an observation's probability. Higher is better.

        Examples:
            >>> wl.PSR(1).fit(["ab" * 50], ["xy" * 50]).score(["ba"], ["yx"]) > -0.1
            True
        """
        steps = self.system.encode_steps(actions, observations)
        require(len(steps.tokens), "There are no steps to score.")
        return float(self.system.score_steps(steps).sum() / len(steps.tokens))

    def simulate(
        self, n: int = 1, length: int = 100, policy: Any = None, random_state: Any = 0
    ) -> Episodes:
        """Run episodes of the learned system.

        Args:
            n: The number of episodes.
            length: The steps in each.
            policy: None for uniform actions; a `Policy`; or `{observation: {action: weight}}`.
            random_state: The seed.

        Returns:
            `actions`, `observations` and `rewards`, which are None if it was fitted without them.

        Examples:
            >>> wl.PSR(1).fit(["aa"], ["xx"]).simulate(1, 2)
            Episodes(actions=[['a', 'a']], observations=[['x', 'x']], rewards=None)
        """
        episodes = self.system.simulate(n, length, policy, random_state)
        return episodes if self.has_rewards else episodes._replace(rewards=None)

    def plan(self, discount: float = 0.95) -> Policy:
        """Find a policy with a high discounted return, hedged against what the logs leave open.

        Args:
            discount: The worth of a reward one step later, between 0 and 1.

        Returns:
            A `Policy`. Its `value_intervals` say what it should earn, and how sure that is.

        Examples:
            >>> wl.PSR(1).fit(["ab" * 20], ["x" * 40], [[0, 1] * 20]).plan(0.5).act()
            ['b']
        """
        require(self.has_rewards, "This model was fitted without rewards.")
        if self.ensemble is None:  # the first file format had none
            return self.system.plan(discount)
        return plan_hedged(self.system, self.ensemble, discount, random_state=0)

    def summary(self) -> str:
        sizes = f"{len(self.system.actions)} actions and {len(self.system.observations)}"
        lines = [f"Controlled system with {self.n_states} states, {sizes} observations"]
        visits = self.tries.sum(axis=0)
        untried = ((self.tries < FEW_TRIES) & (visits > MANY_VISITS)) @ visits / visits.sum()
        lines += [
            f"The action {action!r} was hardly tried in the states that make up {share:.0%} of "
            "the logs, so its effect there is unknown."
            for action, share in zip(self.system.actions, untried, strict=True)
            if share >= 0.005
        ][:20]
        return "\n".join(lines)
