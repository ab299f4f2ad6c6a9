"""The estimator of deterministic probabilistic automata."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np

from wfalearn.data.alphabet import Symbol
from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import Sample, hold_out
from wfalearn.predictors.filtering import Filter
from wfalearn.runtime.errors import check_count, check_positive
from wfalearn.tasks.sequences.estimator import AutomatonEstimator, in_bits, shared_attributes
from wfalearn.tasks.sequences.merging.alergia import MOST_STATES, fit_merging


class MergingModel(AutomatonEstimator):
    """A deterministic automaton, in which a sequence has one path, learned by ALERGIA.

    Args:
        significance: The level of the test that keeps two states apart. Higher gives more states.
            `"auto"` chooses it on held-out data.
        max_states: Past this many, a state is merged where it fits best.

    The other arguments are those of `SequenceModel`.

    Attributes:
        significance_: The level used.
    """

    _n_passes = 1  # a sequence has one path, so a second pass would count the same

    def __init__(
        self,
        significance: float | str = "auto",
        max_states: int = MOST_STATES,
        *,
        alphabet: Iterable[Symbol] | None = None,
        ends: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.significance = significance
        self.max_states = max_states
        super().__init__(alphabet, ends, random_state, n_jobs)

    def _learn(
        self, sample: Sample, encoding: Encoding, rng: np.random.Generator
    ) -> dict[str, Any]:
        significance = check_positive("significance", self.significance, 1)
        most_states = check_count("max_states", self.max_states)
        fit = fit_merging(hold_out(sample, rng), significance, most_states)
        return {
            **shared_attributes(fit.predictor, fit.verdict, with_baselines=False),
            "baseline_losses_": list(map(in_bits, fit.baseline_losses)),
            "significance_": fit.significance,
        }

    def _filter(self) -> Filter:
        return cast(Filter, self.predictor_)

    def _describe(self) -> str:
        n_arcs = len(self.automaton_.arcs().values)
        return f"Deterministic automaton with {self.n_states_} states and {n_arcs:,} arcs"
