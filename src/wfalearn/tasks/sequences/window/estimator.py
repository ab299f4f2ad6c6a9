"""The estimator of window automata."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np

from wfalearn.data.alphabet import Symbol
from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import Sample, hold_out
from wfalearn.predictors.window import WindowAutomaton
from wfalearn.runtime.errors import check_choice
from wfalearn.tasks.sequences.estimator import SequenceEstimator, shared_attributes
from wfalearn.tasks.sequences.mixture.learner import EFFORTS
from wfalearn.tasks.sequences.window.learner import WindowFit, WindowTrainer


class WindowModel(SequenceEstimator):
    """A deterministic automaton over the last 8 to 20 symbols, with weights from a small network.

    It is meant as a member of `SequenceModel`, whose arguments it takes: alone, it is weak on
    rare contexts and on small samples.
    """

    def __init__(
        self,
        effort: str = "normal",
        *,
        alphabet: Iterable[Symbol] | None = None,
        ends: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.effort = effort
        super().__init__(alphabet, ends, random_state, n_jobs)

    def _learn(
        self, sample: Sample, encoding: Encoding, rng: np.random.Generator
    ) -> dict[str, Any]:
        check_choice("effort", self.effort, EFFORTS)
        trainer = WindowTrainer(hold_out(sample, rng), EFFORTS[self.effort].lane, rng)
        return self._attributes(trainer.finish())

    @staticmethod
    def _attributes(fit: WindowFit) -> dict[str, Any]:
        return shared_attributes(fit.predictor, fit.verdict, with_baselines=False)

    def _describe(self) -> str:
        automaton = cast(WindowAutomaton, self.predictor_)
        n_weights = sum(part.size for part in automaton.layers)
        return f"Window automaton over {automaton.width} symbols with {n_weights:,} weights"
