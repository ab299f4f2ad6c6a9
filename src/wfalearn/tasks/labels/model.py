"""The fitted classifier and regressor: a sum of automata, and what its scores mean."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Alphabet
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Sequences
from wfalearn.runtime.arrays import Array, check_array
from wfalearn.runtime.errors import require
from wfalearn.runtime.tags import stored
from wfalearn.tasks.labels import ngrams, targets
from wfalearn.tasks.labels.scorers import ScorerSum, by_class
from wfalearn.tasks.model import SequenceReader


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedLabels(SequenceReader):
    """What the fitted classifier and regressor share.

    Attributes:
        scorer: Gives each sequence a row of scores.
        shares: How much of the scores' spread each part of the scorer accounts for.
        held_out_score: The `measure` on data held out during `fit`, or None if none was.
        has_paths: False if the states are only coordinates in a basis of a Hankel block.
    """

    measure: ClassVar[str]
    scorer: ScorerSum
    shares: Array
    held_out_score: float | None
    has_paths: bool = True

    def __post_init__(self) -> None:
        """Each part has checked its own arrays. Scoring a sequence shows that the parts agree."""
        check_array("shares", self.shares, np.float64, len(self.scorer.parts))
        require(self._scores([self.encoding.alphabet[:2]]).size, "The model gives no score.")

    @property
    @abstractmethod
    def automaton(self) -> WFA:
        """The automaton whose weights are the scores."""

    def explain(self, X: Sequences) -> list[Array]:
        """Say how much each position adds to the value, or to the class's lead over the runner-up.

        Args:
            X: Sequences.

        Returns:
            For each sequence, a number for each of its symbols.

        Examples:
            >>> model = wl.SequenceRegressor().fit(["a", "b", "ab", "aa", "bb"], [1, 0, 1, 2, 0])
            >>> int(model.explain(["bab"])[0].argmax())
            1
        """
        whole = self.encoding.prefixes(X)
        batch, inverse = whole.without_heavy_repeats()
        contrasts = self._contrasts(batch)
        runs = batch.runs(ngrams.TOKENS_AT_ONCE // 2, ngrams.TOKENS_AT_ONCE // 2)
        parts = [self.scorer.influences(batch.window(rows), contrasts[rows]) for rows in runs]
        return whole.split(np.concatenate([np.empty(0), *parts])[batch.positions(inverse)])

    def readable_automaton(self) -> WFA:
        """Give the automaton to draw or export, which must be the model's only one.

        Returns:
            `automaton_`.

        Raises:
            InputError: If the model is a sum of automata, or has over two classes.

        Examples:
            >>> model = wl.SequenceClassifier("merging").fit(["", "a", "aa", "aaa"], [0, 1, 0, 1])
            >>> model.readable_automaton().n_states
            2
        """
        require(
            self.scorer.machine and len(self.scorer.bias) == 1,
            "Only one small automaton can be drawn or exported. Fit one by merging, gradient or "
            "completion; with several classes, use automaton_for(label).",
        )
        return self.automaton

    def summary(self) -> str:
        lines = [self.scorer.describe()]
        if len(self.scorer.parts) > 1:
            pairs = sorted(zip(self.shares, self.scorer.parts, strict=True), key=lambda p: -p[0])
            lines = ["weight  member", *(f"{s:6.1%}  {part.describe()}" for s, part in pairs)]
        if self.held_out_score is not None:
            lines.append(f"Held-out {self.measure}: {self.held_out_score:.3f}")
        return "\n".join(lines)

    def _scores(self, X: Sequences) -> Array:
        distinct, inverse = self.encoding.prefixes(X).without_heavy_repeats()
        return self.scorer.scores(distinct)[inverse]

    def _contrasts(self, batch: Batch) -> Array:
        """Return for each sequence the combination of scores that its prediction rests on."""
        return np.ones((batch.size, 1))

    def _over_symbols(self, coded: WFA) -> WFA:
        operators = coded.operators.take(self.encoding.codes)
        return WFA(coded.initial, operators, coded.final, self.encoding.alphabet, self.has_paths)


@stored("FittedSequenceRegressor")
@dataclass(frozen=True, eq=False, kw_only=True)
class FittedRegressor(FittedLabels):
    """A model whose one score is the prediction."""

    task = "regress"
    measure = "R²"

    def predict(self, X: Sequences) -> Array:
        """Give each sequence a value.

        Args:
            X: Sequences.

        Returns:
            A number for each.

        Examples:
            >>> wl.SequenceRegressor().fit(["a", "b"], [1, 5]).predict(["b"]).round().tolist()
            [5.0]
        """
        return self._scores(X)[:, 0]

    @property
    def automaton(self) -> WFA:
        return self._over_symbols(self.scorer.automaton(np.ones(1), len(self.encoding.codes)))


@stored("FittedSequenceClassifier", inverse_temperature="sharpness")
@dataclass(frozen=True, eq=False, kw_only=True)
class FittedClassifier(FittedLabels):
    """A model with a score for each class or, with two classes, one that favours the second.

    Attributes:
        labels: The classes.
        inverse_temperature: Scales the scores before the softmax. It is fitted on held-out data.
    """

    task = "classify"
    measure = "accuracy"
    labels: Alphabet
    inverse_temperature: float

    @property
    def classes(self) -> Array:
        return targets.as_array(self.labels)

    def decision_function(self, X: Sequences) -> Array:
        """Give the scores that the predictions rest on.

        Args:
            X: Sequences.

        Returns:
            A column for each class or, with two classes, a vector that favours the second.

        Examples:
            >>> model = wl.SequenceClassifier().fit(["a", "b"], ["no", "yes"])
            >>> np.sign(model.decision_function(["a", "b"])).tolist()
            [-1.0, 1.0]
        """
        scores = self._scores(X)
        return scores if scores.shape[1] > 1 else scores[:, 0]

    def predict_proba(self, X: Sequences) -> Array:
        """Give the probability of each class: a softmax of the scores.

        Args:
            X: Sequences.

        Returns:
            A row for each sequence, with the columns `classes_`.

        Examples:
            >>> model = wl.SequenceClassifier().fit(["a", "b"], ["no", "yes"])
            >>> model.predict_proba(["b"]).round().tolist()
            [[0.0, 1.0]]
        """
        logits = by_class(self._scores(X)) * self.inverse_temperature
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def predict(self, X: Sequences) -> Array:
        """Give each sequence its likeliest class.

        Args:
            X: Sequences.

        Returns:
            A label for each, of the type that it had in `fit`.

        Examples:
            >>> wl.SequenceClassifier().fit(["a", "b"], ["no", "yes"]).predict(["bb"]).tolist()
            ['yes']
        """
        return self.classes[self.predict_proba(X).argmax(axis=1)]

    def automaton_for(self, label: Any) -> WFA:
        """Give the automaton of one class.

        Args:
            label: The class.

        Returns:
            The automaton whose weights are its scores or, if a DFA was found, its acceptor.

        Examples:
            >>> model = wl.SequenceClassifier("merging").fit(["", "a", "aa", "aaa"], [0, 1, 0, 1])
            >>> model.automaton_for(1)("aaaaa")
            1.0
        """
        require(label in self.labels, f"There is no class {label!r}.")
        chosen, n_symbols = self.labels.code(label), len(self.encoding.codes)
        if self.scorer.is_dfa:
            return self._over_symbols(self.scorer.acceptor(chosen, n_symbols))
        contrasts = np.eye(len(self.labels)) if len(self.labels) > 2 else np.array([[-1.0], [1.0]])
        return self._over_symbols(self.scorer.automaton(contrasts[chosen], n_symbols))

    @property
    def automaton(self) -> WFA:
        if len(self.labels) > 2:
            raise AttributeError("Each class has its own automaton: use automaton_for(label).")
        return self.automaton_for(self.labels[1])

    def _contrasts(self, batch: Batch) -> Array:
        ranked = np.argsort(-by_class(self.scorer.scores(batch)), axis=1, kind="stable")
        one_hot = np.eye(len(self.labels))[:, -len(self.scorer.bias) :]
        return one_hot[ranked[:, 0]] - one_hot[ranked[:, 1]]
