"""The window automaton as a fitted model, and as a member of the mixture."""

from dataclasses import dataclass

import numpy as np

from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import Split
from wfalearn.tasks.sequences.held_out import held_out
from wfalearn.tasks.sequences.kinds import FittedWindow
from wfalearn.tasks.sequences.member import Candidate, Effort, Member
from wfalearn.tasks.sequences.recounting import recount
from wfalearn.tasks.sequences.window.learner import SETTINGS, train_window
from wfalearn.training.trainer import NetworkFit


def window_model(fit: NetworkFit, encoding: Encoding) -> FittedWindow:
    validation = held_out(fit.predictor, fit.validation)
    return FittedWindow(encoding=encoding, predictor=fit.predictor, **validation)
