"""The estimator of controlled systems."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from wfalearn.automata.iowfa import IOWFA
from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Alphabet, in_natural_order
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus, Sequences, number_symbols, recode
from wfalearn.data.vocabulary import DECLARE_CORPUS, check_vocabulary, has_declared_alphabet
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import count_or_auto, require
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.threads import threads
from wfalearn.tasks.control.ensemble import Ensemble
from wfalearn.tasks.control.episodes import Episodes, check_steps, flat_rewards
from wfalearn.tasks.control.hedging import plan_hedged
from wfalearn.tasks.control.logs import Logs
from wfalearn.tasks.control.posterior import sample_ensemble
from wfalearn.tasks.control.search import fit_system
from wfalearn.tasks.control.simulation import Policy
from wfalearn.tasks.control.spectral import SpectralPSR
from wfalearn.tasks.control.system import Forecast, System
from wfalearn.tasks.unsplit import Estimator

FEW_TRIES, MANY_VISITS = 3, 100


class PSR(Estimator):
    """Learns P(observations | actions), and the rewards, from an agent's logs.

    The logging policy may be uneven, and may react to anything in the logs. It need not be given.

    Args:
        n_states: The number of hidden states.
        random_state: The seed. It gives the same model at any `n_jobs`.
        n_jobs: The number of threads; -1 is every core.

    Attributes:
        system_: The `System` that was learned.
        ensemble_: Other systems that could have made the logs, for `plan`. None without rewards.
        spectral_automaton_: The signed spectral estimate, from which that was refined.
        tries_: How often each action was taken in each state.
    """

    task = "control"
    system_: System
    ensemble_: Ensemble | None
    tries_: Array

    def __init__(
        self, n_states: int | str = "auto", *, random_state: Any = 0, n_jobs: int | None = -1
    ) -> None:
        self.n_states = n_states
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self, actions: Sequences, observations: Sequences, rewards: Sequences | None = None
    ) -> Self:
        """Learn from a list for each episode. Observation and reward t follow action t."""
        n_states = count_or_auto("n_states", self.n_states)
        (done, action_names), (seen, names) = _numbered(actions), _numbered(observations)
        check_steps(done, seen.lengths, "observations")
        require(len(done.tokens), "There are no steps to learn from.")
        sides = {
            "actions": (actions, done, action_names),
            "observations": (observations, seen, names),
        }
        for what, (given, batch, symbols) in sides.items():
            if not has_declared_alphabet(given):
                ones = np.ones(batch.size)
                check_vocabulary(batch, symbols, ones, what=what, override=DECLARE_CORPUS)
        paid = np.zeros(len(done.tokens)) if rewards is None else flat_rewards(done, rewards)
        n_pairs = len(action_names) * (len(names) + 1)
        job = f"{len(action_names):,} actions with {len(names):,} observations"
        check_memory(n_pairs * (2e4 + 200.0 * (n_states or 2) ** 2), job, "bin the numbers")
        logs = Logs.of(done, seen.tokens, paid)
        rng, ensemble = self._generator(self.random_state), None
        with threads(self.n_jobs):
            learned = fit_system(logs, n_states, rng)
            if rewards is not None:
                ensemble = sample_ensemble(logs, learned.counts, n_states is None, rng)
        chances, payoffs = map(np.ascontiguousarray, (learned.chances, learned.payoffs))
        self.system_ = System(learned.initial, chances, payoffs, action_names, names)
        self.spectral_automaton_ = _without_rewards(learned.spectral, logs, self.system_)
        self.ensemble_ = ensemble
        self.tries_, self.has_rewards_ = learned.tries, rewards is not None
        self.reading_ = actions.reading if isinstance(actions, Corpus) else {}
        return self

    def _check_loaded(self) -> None:
        if self.ensemble_ is not None:
            self.ensemble_.check_matches(self.system_)

    def _system(self) -> System:
        check_is_fitted(self)
        return self.system_

    def _rewarded(self) -> System:
        system = self._system()
        require(self.has_rewards_, "This model was fitted without rewards.")
        return system

    @property
    def n_states_(self) -> int:
        return self._system().n_states

    @property
    def automaton_(self) -> IOWFA:
        """The automaton for P(observations | actions)."""
        return self._system().automaton

    @property
    def reward_automaton_(self) -> IOWFA:
        """See `System.reward_automaton`."""
        return self._rewarded().reward_automaton

    def score_samples(self, actions: Sequences, observations: Sequences) -> Array:
        """Return the natural log of P(observations | actions) for each episode."""
        return self._system().score_samples(actions, observations)

    def score(self, actions: Sequences, observations: Sequences) -> float:
        """Return the mean log-probability of an observation. Higher is better."""
        actions = actions if isinstance(actions, Corpus) else Corpus(actions)
        require(len(actions.batch.tokens), "There are no steps to score.")
        return float(self.score_samples(actions, observations).sum() / len(actions.batch.tokens))

    def filter(self, actions: Sequences, observations: Sequences) -> Array:
        """Return the chance of each state after each episode."""
        return self._system().filter(actions, observations)

    def forecast(
        self, plan: Any, actions: Sequences = ((),), observations: Sequences = ((),)
    ) -> Forecast:
        """Say what a list of actions would bring after each episode; see `System.forecast`."""
        return self._system().forecast(plan, actions, observations)

    def simulate(
        self, n: int = 1, length: int = 100, policy: Any = None, random_state: Any = 0
    ) -> Episodes:
        """Run episodes of the learned system; see `System.simulate`."""
        episodes = self._system().simulate(n, length, policy, random_state)
        return episodes if self.has_rewards_ else episodes._replace(rewards=None)

    def plan(self, discount: float = 0.95) -> Policy:
        """Find a policy with a high discounted return, hedged against what the logs leave open.

        Args:
            discount: The worth of a reward one step later, between 0 and 1.

        Returns:
            A `Policy`. Its `value_intervals` say what it should earn, and how sure that is.

        Examples:
            >>> actions = ["ab" * 20, "ba" * 20, "aabb" * 10] * 5
            >>> rewards = [[float(action == "b") for action in episode] for episode in actions]
            >>> PSR().fit(actions, ["x" * 40] * 15, rewards).plan().act()
            ['b']
        """
        system = self._rewarded()
        if self.ensemble_ is None:
            return system.plan(discount)
        return plan_hedged(system, self.ensemble_, discount, random_state=0)

    def summary(self) -> str:
        system = self._system()
        lines = [
            f"Controlled system with {system.n_states} states, {len(system.actions)} actions and "
            f"{len(system.observations)} observations"
        ]
        visits = self.tries_.sum(axis=0)
        untried = ((self.tries_ < FEW_TRIES) & (visits > MANY_VISITS)) @ visits / visits.sum()
        lines += [
            f"The action {action!r} was hardly tried in the states that make up {share:.0%} of "
            "the logs, so its effect there is unknown."
            for action, share in zip(system.actions, untried, strict=True)
            if share >= 0.005
        ][:20]
        return "\n".join(lines)


def _numbered(sequences: Sequences) -> tuple[Batch, Alphabet]:
    batch, symbols = number_symbols(sequences)
    alphabet = Alphabet(in_natural_order(symbols[code] for code in np.unique(batch.tokens)))
    return recode(batch, symbols, alphabet), alphabet


def _without_rewards(spectral: SpectralPSR, logs: Logs, system: System) -> IOWFA:
    """Keep the states that stand clear of the noise, and undo the uniform choice of action."""
    whole, rank = spectral.predictor, spectral.rank
    matrices = np.zeros((logs.n_actions, logs.n_observations, rank, rank))
    parts = logs.n_actions * whole.operators.leading(rank).dense()  # type: ignore[union-attr]
    np.add.at(matrices, (logs.actions, logs.observations), parts)
    pairs = [(a, o) for a in system.actions for o in system.observations]
    initial, final = whole.initial[:rank], whole.normaliser[:rank]
    initial = initial / (initial @ final or 1)
    operators = matrices.reshape(-1, rank, rank)
    return IOWFA.from_pairs(WFA(initial, operators, final, pairs, has_paths=False))
