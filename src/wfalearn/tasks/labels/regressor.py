"""The estimator that gives a sequence a value."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from wfalearn.automata.wfa import WFA
from wfalearn.data.corpus import Sequences
from wfalearn.data.encoding import checked_weights
from wfalearn.runtime.arrays import Array
from wfalearn.tasks.labels import losses
from wfalearn.tasks.labels import targets as labels
from wfalearn.tasks.labels.estimator import SupervisedEstimator
from wfalearn.tasks.labels.methods import Learned
from wfalearn.tasks.lengths import refusing_lengths


class SequenceRegressor(RegressorMixin, SupervisedEstimator):
    """Predicts a number for a sequence. `method` is `"auto"`, `"gradient"` or `"completion"`.

    The arguments are those of `SupervisedEstimator`.
    """

    task = "regress"
    methods = ("auto", "gradient", "completion")
    loss_functions = losses.VALUE_LOSSES

    def _encode_labels(self, y: list[Any], weights: Array) -> tuple[Array, Array, None]:
        return labels.as_values(y), weights, None

    def _adopt(self, learned: Learned, classes: None) -> None:
        held = learned.held
        self.held_out_score_ = (
            float(r2_score(held.labels, learned.held_scores[:, 0], sample_weight=held.weights))
            if held and held.size > 1
            else None
        )

    def _contrasts(self, scores: Array) -> Array:
        return np.ones_like(scores)

    def predict(self, X: Sequences) -> Array:
        return self._scores(X)[:, 0]

    @refusing_lengths
    def score(self, X: Sequences, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Return R²."""
        guesses = self.predict(X)
        values = labels.as_values(self._labels(X, y, len(guesses)))
        weights = checked_weights(sample_weight, len(guesses))
        return float(r2_score(values, guesses, sample_weight=weights))

    @property
    def automaton_(self) -> WFA:
        """The automaton whose weights are the predictions."""
        return self._as_automaton(np.ones(1))

    def summary(self) -> str:
        return self._summary("R²")
