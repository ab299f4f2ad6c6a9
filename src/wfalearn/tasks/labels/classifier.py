"""The estimator that gives a sequence a class."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from wfalearn.automata.algebra import from_arcs
from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Alphabet, Symbol
from wfalearn.data.corpus import Sequences
from wfalearn.data.encoding import checked_weights
from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.runtime.errors import (
    check_choice,
    check_positive,
    require,
)
from wfalearn.tasks.labels import dfa, losses
from wfalearn.tasks.labels import targets as labels
from wfalearn.tasks.labels.estimator import SupervisedEstimator
from wfalearn.tasks.labels.methods import Learned
from wfalearn.tasks.labels.stacking import stack
from wfalearn.tasks.lengths import refusing_lengths


class SequenceClassifier(ClassifierMixin, SupervisedEstimator):
    """Predicts a class for a sequence.

    Args:
        method: `"auto"`, `"gradient"`, `"completion"`, `"generative"` (a model of sequences for
            each class) or `"merging"` (a DFA).
        class_weight: `"balanced"`, or a weight for some classes.

    The other arguments are those of `SupervisedEstimator`.

    Attributes:
        classes_: The columns of `predict_proba`.
    """

    task = "classify"
    methods = ("auto", "gradient", "completion", "generative", "merging")
    loss_functions = losses.CLASS_LOSSES
    labels_: Alphabet
    sharpness_: float

    def __init__(
        self,
        method: str = "auto",
        *,
        class_weight: str | Mapping[Any, float] | None = None,
        effort: str = "normal",
        n_states: int | str = "auto",
        loss: str = "auto",
        norm: float = 1,
        radius: float | None = None,
        penalty: float | None = None,
        basis_size: int | None = None,
        init: str = "random",
        max_epochs: int | str = "auto",
        learning_rate: float | str = "auto",
        early_stopping: bool = True,
        alphabet: Iterable[Symbol] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.class_weight = class_weight
        super().__init__(
            method, effort=effort, n_states=n_states, loss=loss, norm=norm, radius=radius,
            penalty=penalty, basis_size=basis_size, init=init, max_epochs=max_epochs,
            learning_rate=learning_rate, early_stopping=early_stopping, alphabet=alphabet,
            random_state=random_state, n_jobs=n_jobs,
        )  # fmt: skip

    def _encode_labels(self, y: list[Any], weights: Array) -> tuple[Array, Array, Alphabet]:
        classes = labels.find_classes(y)
        numbers, given = classes.encode(y), self.class_weight
        totals = sum_by(numbers, weights, len(classes))
        factors = np.ones(len(classes))
        if isinstance(given, Mapping):
            for label, factor in given.items():
                require(label in classes, f"class_weight names {label!r}, which is not a label.")
                name = f"class_weight[{label!r}]"
                factors[classes.code(label)] = 0 if factor == 0 else check_positive(name, factor)
        elif given is not None:
            check_choice("class_weight", given, ["balanced"])
            factors = totals.mean() / np.where(totals > 0, totals, 1)
        require(np.count_nonzero(totals * factors) > 1, "Fewer than two classes have any weight.")
        return numbers, weights * factors[numbers], classes

    def _adopt(self, learned: Learned, classes: Alphabet) -> None:
        held, scores = learned.held, learned.held_scores
        self.labels_, self.held_out_score_, self.sharpness_ = classes, None, 1.0
        if held:
            self.held_out_score_ = float(held.mean(_by_class(scores).argmax(axis=1) == held.labels))
            if not dfa.is_dfa(learned.scorer):  # a margin is not a log-probability
                self.sharpness_ = float(stack([scores], held, losses.multiclass, False).weights[0])

    def _contrasts(self, scores: Array) -> Array:
        ranked, rows = np.argsort(-_by_class(scores), axis=1, kind="stable"), np.arange(len(scores))
        contrasts = np.zeros((len(scores), len(self.labels_)))
        contrasts[rows, ranked[:, 0]], contrasts[rows, ranked[:, 1]] = 1, -1
        return contrasts[:, -scores.shape[1] :]

    @property
    def classes_(self) -> Array:
        self._encoding()
        return labels.as_array(self.labels_)

    def decision_function(self, X: Sequences) -> Array:
        """Return a score for each class or, with two classes, one that favours the second."""
        scores = self._scores(X)
        return scores if scores.shape[1] > 1 else scores[:, 0]

    def predict_proba(self, X: Sequences) -> Array:
        return softmax(_by_class(self._scores(X)) * self.sharpness_, axis=1)

    def predict(self, X: Sequences) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    @refusing_lengths
    def score(self, X: Sequences, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy."""
        guesses = self.predict_proba(X).argmax(axis=1)
        truth = self.labels_.encode(self._labels(X, y, len(guesses)))
        weights = checked_weights(sample_weight, len(guesses))
        return float(np.average(guesses == truth, weights=weights))

    def automaton_for(self, label: Any) -> WFA:
        """Return the automaton for a class's score or, if a DFA was found, its acceptor."""
        n_symbols, n_outputs = len(self._encoding().codes), len(self.scorer_.bias)
        require(label in self.labels_, f"There is no class {label!r}.")
        chosen = self.labels_.code(label)
        if dfa.is_dfa(self.scorer_):
            parts = dfa.decided(self.scorer_, chosen, n_symbols)
            return self._named(from_arcs(*parts, range(n_symbols)).trim())
        contrast = np.eye(n_outputs)[chosen] if n_outputs > 1 else np.array([2.0 * chosen - 1])
        return self._as_automaton(contrast)

    @property
    def automaton_(self) -> WFA:
        """With two classes, the automaton for the second."""
        if len(self.classes_) > 2:
            raise AttributeError("Each class has its own automaton: use automaton_for(label).")
        return self.automaton_for(self.labels_[1])

    def summary(self) -> str:
        return self._summary("accuracy")


def _by_class(scores: Array) -> Array:
    return scores if scores.shape[1] > 1 else np.hstack([0 * scores, scores])
