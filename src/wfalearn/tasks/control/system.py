"""A controlled system, with the calls that run it and plan on it."""

from itertools import islice
from typing import Any

import numpy as np

from wfalearn.runtime.errors import check_count
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.seeds import as_generator
from wfalearn.runtime.tags import stored
from wfalearn.tasks.control import planning, simulation
from wfalearn.tasks.control.dynamics import Dynamics
from wfalearn.tasks.control.episodes import Episodes
from wfalearn.tasks.control.policy import Policy


@stored("System")
class System(Dynamics):
    """A POMDP: what `read_pomdp` gives, and what `PSR` learns.

    Attributes:
        initial: The probability of each state at the start.
        chances: The probability of each step, as `[action, observation, from, to]`. After the
            observations may come one more, which stands for any other.
        payoffs: The mean reward of each of those steps.
        actions: The `Alphabet` of actions.
        observations: That of observations.
        discount: What `plan` uses if it is given none.

    Examples:
        >>> always = np.ones((1, 1, 1, 1))
        >>> wl.System(np.ones(1), always, always, wl.Alphabet("a"), wl.Alphabet("x"))
        <System with 1 states, 1 actions and 1 observations>
    """

    def simulate(
        self, n: int = 1, length: int = 100, policy: Any = None, random_state: Any = 0
    ) -> Episodes:
        """Run episodes. Each reward is the mean of those for its step.

        Args:
            n: The number of episodes.
            length: The steps in each.
            policy: None for uniform actions; a `Policy` from `plan`, maybe another system's; or
                `{observation: {action: weight}}` to react to the last observation.
            random_state: The seed.

        Returns:
            `actions`, `observations` and `rewards`, each with a list for every episode.

        Examples:
            >>> wl.PSR(1).fit(["aa"], ["xx"]).system_.simulate(1, 2).observations
            [['x', 'x']]
        """
        n, length = check_count("n", n), check_count("length", length)
        check_memory(100.0 * n * length, "The simulation", "ask for fewer steps")
        taken = islice(simulation.steps(self, n, policy, as_generator(random_state)), length)
        actions, seen, paid = map(np.transpose, zip(*(step[:3] for step in taken), strict=True))
        return Episodes(self.actions.decode(actions), self.observations.decode(seen), paid.tolist())

    def plan(self, discount: float | None = None, random_state: Any = 0) -> Policy:
        """Find a policy with a high discounted return, by point-based value iteration.

        Args:
            discount: The worth of a reward one step later. The default is the system's own.
            random_state: The seed for the beliefs that it plans at.

        Returns:
            A `Policy`, which takes this system as true.

        Examples:
            >>> _ = Path("a.pomdp").write_text(
            ...     "states: 1 actions: a b observations: 1 T: * uniform O: * uniform R: b 1"
            ... )
            >>> wl.read_pomdp("a.pomdp").plan().act()
            ['b']
        """
        return planning.plan(self, self.discount if discount is None else discount, random_state)
