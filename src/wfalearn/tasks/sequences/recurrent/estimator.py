"""The estimator of rational recurrences."""

from dataclasses import dataclass

import numpy as np

from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import Sample, hold_out
from wfalearn.runtime.errors import check_choice
from wfalearn.tasks.sequences.estimator import SequenceEstimator
from wfalearn.tasks.sequences.kinds import FittedRecurrent
from wfalearn.tasks.sequences.member import EFFORTS
from wfalearn.tasks.sequences.recurrent.learner import train_recurrent
from wfalearn.tasks.sequences.recurrent.member import recurrent_model


@dataclass(repr=False, eq=False)
class RecurrentModel(SequenceEstimator):
    """A rational recurrence: a recurrent network whose cells are two-state weighted automata.

    It suits language-like data of 100,000 symbols or more, where it is the main member of
    `SequenceModel`.

    Args:
        effort: `"quick"`, `"normal"` or `"thorough"`, which bounds the network and its training.
        alphabet: The symbols, if the data may not show them all.
        ends: Whether sequences end. False learns a process that never stops.
        random_state: The seed. It gives the same model at any `n_jobs`.
        n_jobs: The number of threads; -1 is every core.

    Examples:
        >>> wl.RecurrentModel("quick").fit(["axxxb", "cxxxd"] * 50).predict(["axxx", "cxxx"])
        ['b', 'd']
    """

    model_class = FittedRecurrent

    effort: str = "normal"

    def _learn(
        self, sample: Sample, encoding: Encoding, rng: np.random.Generator
    ) -> FittedRecurrent:
        check_choice("effort", self.effort, EFFORTS)
        run = train_recurrent(hold_out(sample, rng), 2 * EFFORTS[self.effort].per_round, rng)
        return recurrent_model(run.finish(), encoding)
