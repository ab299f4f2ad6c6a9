"""The estimator of controlled systems."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import wraps
from typing import Any, Self

import numpy as np

from wfalearn.data.alphabet import Alphabet, in_natural_order
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Sequences, number_symbols, recode
from wfalearn.data.reading import reading_of
from wfalearn.data.vocabulary import DECLARE_CORPUS, check_vocabulary, has_declared_alphabet
from wfalearn.runtime.errors import count_or_auto, require
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.seeds import as_generator
from wfalearn.runtime.threads import threads
from wfalearn.tasks.control.episodes import check_steps, flat_rewards
from wfalearn.tasks.control.logs import Logs
from wfalearn.tasks.control.model import FittedPSR
from wfalearn.tasks.control.posterior import sample_ensemble
from wfalearn.tasks.control.search import fit_pomdp, system_tables
from wfalearn.tasks.control.system import System
from wfalearn.tasks.estimator import Estimator
from wfalearn.tasks.model import on_model


def _on_system(method: Callable[..., Any]) -> Callable[..., Any]:
    """Make an estimator's method of its system's."""
    return on_model(wraps(method)(lambda self, *args, **kw: method(self.system, *args, **kw)))


@dataclass(repr=False, eq=False)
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
        n_states_: The number of states.
        automaton_: The `IOWFA` for P(observations | actions).
        reward_automaton_: See `System.reward_automaton`.

    Examples:
        >>> model = wl.PSR().fit(["ab" * 50], ["xy" * 50])
        >>> model.forecast(["a"]).observations.round(1).tolist()
        [[[1.0, 0.0]]]
    """

    model_class = FittedPSR

    n_states: int | str = "auto"
    _: KW_ONLY
    random_state: Any = 0
    n_jobs: int | None = -1

    def fit(
        self, actions: Sequences, observations: Sequences, rewards: Sequences | None = None
    ) -> Self:
        """Learn from an agent's logs.

        Args:
            actions: A list for each episode.
            observations: What followed each of those actions.
            rewards: The number that each action earned. Without them it cannot plan.

        Returns:
            The estimator.

        Examples:
            >>> wl.PSR(2).fit(["abab"], ["xyxy"]).n_states_
            2
        """
        n_states = count_or_auto("n_states", self.n_states)
        done, action_names = _numbered(actions)
        seen, names = _numbered(observations)
        check_steps(done, seen.lengths, "observations")
        require(len(done.tokens), "There are no steps to learn from.")
        _check_vocabulary("actions", actions, done, action_names)
        _check_vocabulary("observations", observations, seen, names)
        paid = np.zeros(len(done.tokens)) if rewards is None else flat_rewards(done, rewards)
        n_pairs = len(action_names) * (len(names) + 1)
        job = f"{len(action_names):,} actions with {len(names):,} observations"
        check_memory(n_pairs * (2e4 + 200.0 * (n_states or 2) ** 2), job, "bin the numbers")
        logs = Logs.of(done, seen.tokens, paid)
        rng, has_rewards = as_generator(self.random_state), rewards is not None
        with threads(self.n_jobs):
            counts, spectral = fit_pomdp(logs, n_states, rng)
            ensemble = sample_ensemble(counts, n_states is None, rng) if has_rewards else None
        system = System(*system_tables(counts), action_names, names)
        tries = np.pad(counts.tries, ((0, 0), (0, system.n_states - counts.n_states)))
        reading = reading_of(actions)
        automaton = spectral.automaton(logs, system)
        self.model_ = FittedPSR(system, automaton, ensemble, tries, has_rewards, reading)
        return self

    score = on_model(FittedPSR.score)
    simulate = on_model(FittedPSR.simulate)
    plan = on_model(FittedPSR.plan)
    score_samples = _on_system(System.score_samples)
    filter = _on_system(System.filter)
    forecast = _on_system(System.forecast)


def _numbered(sequences: Sequences) -> tuple[Batch, Alphabet]:
    batch, symbols = number_symbols(sequences)
    alphabet = Alphabet(in_natural_order(symbols[code] for code in np.unique(batch.tokens)))
    return recode(batch, symbols, alphabet), alphabet


def _check_vocabulary(what: str, given: Sequences, batch: Batch, symbols: Alphabet) -> None:
    if not has_declared_alphabet(given):
        check_vocabulary(batch, symbols, np.ones(batch.size), what=what, override=DECLARE_CORPUS)
