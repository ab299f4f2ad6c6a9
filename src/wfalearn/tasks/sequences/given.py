"""A given automaton as a model of sequences."""

from wfalearn.automata.wfa import WFA
from wfalearn.runtime.errors import require
from wfalearn.tasks.sequences.estimator import AutomatonEstimator
from wfalearn.tasks.sequences.kinds import FittedGiven


class GivenModel(AutomatonEstimator):
    """Made by `as_model`. It predicts like any model, and cannot be fitted."""

    model_class = FittedGiven


def as_model(wfa: WFA, ends: bool | None = None) -> GivenModel:
    """Make a model that predicts, scores and samples with an automaton.

    Args:
        wfa: Its weights are scaled to sum to one, and negative ones are clipped.
        ends: False reads them as those of prefixes of a process that never stops. That is
            recognised by default.

    Returns:
        A fitted model of sequences.

    Examples:
        >>> wl.as_model(wl.WFA([1], [[[0.75]]], [0.25], "a")).predict(["aa"])
        ['a']
    """
    require(isinstance(wfa, WFA), f"Expected a WFA; got {type(wfa).__name__}.")
    model = FittedGiven.of(wfa, ends)
    estimator = GivenModel(ends=model.ends)
    estimator.model_ = model
    return estimator
