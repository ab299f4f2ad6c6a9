"""The window automaton as a fitted model, and as a member of the mixture."""

from wfalearn.data.encoding import Encoding
from wfalearn.tasks.sequences.held_out import held_out
from wfalearn.tasks.sequences.kinds import FittedWindow
from wfalearn.training.trainer import NetworkFit


def window_model(fit: NetworkFit, encoding: Encoding) -> FittedWindow:
    validation = held_out(fit.predictor, fit.validation)
    return FittedWindow(encoding=encoding, predictor=fit.predictor, **validation)
