"""A given automaton as a model of sequences."""

from typing import Any, cast

import numpy as np

from wfalearn.automata.wfa import WFA
from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import Sample
from wfalearn.predictors.filtering import Filter
from wfalearn.predictors.given import filter_of, is_endless
from wfalearn.runtime.errors import InputError, require
from wfalearn.tasks.sequences.estimator import (
    AutomatonEstimator,
    shared_attributes,
)

FLOOR, SIGNED_FLOOR = 1e-9, 1e-2


class GivenModel(AutomatonEstimator):
    """Made by `as_model`. It predicts like any model, and cannot be fitted."""

    def _learn(
        self, sample: Sample, encoding: Encoding, rng: np.random.Generator
    ) -> dict[str, Any]:
        raise InputError("This model was made from an automaton, and cannot be fitted.")

    def _filter(self) -> Filter:
        return cast(Filter, self.predictor_)

    def _describe(self) -> str:
        return f"Given automaton with {self.n_states_} states"


def as_model(wfa: WFA, ends: bool | None = None) -> GivenModel:
    """Return a model that predicts, scores and samples with an automaton.

    The weights are scaled to sum to one, and negative ones are clipped. `ends=False` reads them as
    those of prefixes of a process that never stops, which is recognised by default.
    """
    require(isinstance(wfa, WFA), f"Expected a WFA; got {type(wfa).__name__}.")
    ends = not is_endless(wfa) if ends is None else ends
    predictor = filter_of(wfa, ends, SIGNED_FLOOR if wfa.is_signed else FLOOR)
    encoding = Encoding(wfa.alphabet, np.arange(len(wfa.alphabet), dtype=np.int32), ends)
    fitted = shared_attributes(predictor, None)
    return GivenModel(None, ends, 0, -1)._adopt(encoding, fitted, {})
