"""The estimator of window automata."""

from dataclasses import dataclass

import numpy as np

from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import Sample, hold_out
from wfalearn.runtime.errors import check_choice
from wfalearn.tasks.sequences.estimator import SequenceEstimator
from wfalearn.tasks.sequences.held_out import held_out
from wfalearn.tasks.sequences.kinds import FittedWindow
from wfalearn.tasks.sequences.member import EFFORTS
from wfalearn.tasks.sequences.window.learner import train_window


@dataclass(repr=False, eq=False)
class WindowModel(SequenceEstimator):
    """A deterministic automaton over the last 8 to 20 symbols, with weights from a small network.

    It is weak on rare contexts and on small samples. `RecurrentModel` usually predicts better.

    Args:
        effort: `"quick"`, `"normal"` or `"thorough"`, which bounds the network and its training.
        alphabet: The symbols, if the data may not show them all.
        ends: Whether sequences end. False learns a process that never stops.
        random_state: The seed. It gives the same model at any `n_jobs`.
        n_jobs: The number of threads; -1 is every core.

    Examples:
        >>> wl.WindowModel("quick").fit(["abc", "cba"] * 50).predict(["ab", "cb"])
        ['c', 'a']
    """

    model_class = FittedWindow

    effort: str = "normal"

    def _learn(self, sample: Sample, encoding: Encoding, rng: np.random.Generator) -> FittedWindow:
        check_choice("effort", self.effort, EFFORTS)
        run = train_window(hold_out(sample, rng), EFFORTS[self.effort].per_round, rng)
        predictor, validation = run.finish()
        return FittedWindow(
            encoding=encoding, predictor=predictor, **held_out(predictor, validation)
        )
