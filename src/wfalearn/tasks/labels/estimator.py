"""The estimators of labelled sequences: they check their input, and call a learner."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score

from wfalearn.data.alphabet import Alphabet, Symbol
from wfalearn.data.corpus import Corpus, Sequences, number_symbols, weights_for
from wfalearn.data.encoding import checked_weights, find_encoding
from wfalearn.data.reading import reading_of
from wfalearn.data.vocabulary import check_vocabulary, has_declared_alphabet
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import (
    check_choice,
    check_count,
    check_positive,
    count_or_auto,
    require,
)
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.seeds import as_generator
from wfalearn.runtime.threads import threads
from wfalearn.tasks.estimator import ReadingEstimator
from wfalearn.tasks.labels import completion, descent, dfa, ensemble, generative, losses, targets
from wfalearn.tasks.labels.model import FittedClassifier, FittedLabels, FittedRegressor
from wfalearn.tasks.labels.sample import Fold, Labelled, Learned, folds
from wfalearn.tasks.labels.stacking import stack
from wfalearn.tasks.lengths import refusing_lengths
from wfalearn.tasks.model import on_model

METHOD_OPTIONS = {
    "auto": "effort loss",
    "gradient": "n_states loss norm radius init max_epochs learning_rate early_stopping",
    "completion": "n_states loss norm radius penalty basis_size early_stopping",
    "generative": "",
    "merging": "n_states early_stopping",
}
"""The options that each method reads. Setting another is a mistake, and not a silent no-op."""


@dataclass(repr=False, eq=False)
class SupervisedEstimator(ReadingEstimator, ABC):
    """What the classifier and the regressor share.

    Args:
        method: How to learn. The default combines several kinds of automata on held-out data.
        effort: How hard the default works: `"quick"`, `"normal"` or `"thorough"`.
        n_states: The number of states; for `"merging"`, the most.
        loss: `"squared"` or `"absolute"`; for classes also `"multiclass"`, `"logistic"`, `"hinge"`.
        norm: p of the (p,q)-norm for `"gradient"`: 1, 2 or inf. For `"completion"`, of the
            Schatten norm: 1 (nuclear) or 2 (Frobenius).
        radius: The bound on that norm.
        penalty: The weight of the Schatten norm, to the power p, beside the mean loss.
        basis_size: The most rows, and columns, of the block that is completed.
        init: Where descent starts: `"random"`, or `"spectral"` for a completed block.
        max_epochs: The passes of descent over the data.
        learning_rate: Its first step size.
        early_stopping: Whether a fifth of the data is held out, to stop and to choose on.
        alphabet: The symbols, if some may be absent from the training data.
        random_state: The seed. It gives the same model at any `n_jobs`.
        n_jobs: The number of threads; -1 is every core.

    Attributes:
        held_out_score_: The accuracy or R² on data held out during `fit`, or None if none was.
    """

    methods: ClassVar[tuple[str, ...]]
    loss_functions: ClassVar[dict[str, losses.Loss]]

    method: str = "auto"
    _: KW_ONLY
    effort: str = "normal"
    n_states: int | str = "auto"
    loss: str = "auto"
    norm: float = 1
    radius: float | None = None
    penalty: float | None = None
    basis_size: int | None = None
    init: str = "random"
    max_epochs: int | str = "auto"
    learning_rate: float | str = "auto"
    early_stopping: bool = True
    alphabet: Iterable[Symbol] | None = None
    random_state: Any = 0
    n_jobs: int | None = -1

    explain = on_model(FittedLabels.explain)
    readable_automaton = on_model(FittedLabels.readable_automaton)

    @abstractmethod
    def _encode_labels(self, y: list[Any], weights: Array) -> tuple[Array, Array, Alphabet | None]:
        """Return the labels as numbers, the weights to use, and the classes if there are any."""

    @abstractmethod
    def _model(self, learned: Learned, classes: Any, **fields: Any) -> FittedLabels:
        """Return the fitted model, given the fields that do not depend on the task."""

    @refusing_lengths
    def fit(self, X: Sequences, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from sequences and their labels.

        Args:
            X: Lists of symbols, strings, or a `Corpus`.
            y: A label for each sequence. By default those of the corpus.
            sample_weight: The importance of each sequence.

        Returns:
            The estimator.

        Examples:
            >>> wl.SequenceClassifier().fit(["a", "b"], ["no", "yes"]).classes_.tolist()
            ['no', 'yes']
        """
        self._check_options()
        batch, symbols = number_symbols(X)
        require(batch.size, "There are no sequences to learn from.")
        given = _labels(X, y, batch.size)
        weights = checked_weights(weights_for(X, sample_weight), batch.size)
        reading = reading_of(X)
        if self.alphabet is None and not has_declared_alphabet(X):
            check_vocabulary(batch, symbols, weights, column=reading.symbol)
        labels, weights, classes = self._encode_labels(given, weights)
        encoding, batch = find_encoding(batch, symbols, self.alphabet, False, weights)
        data = Labelled.of(batch, labels, weights, len(encoding.codes), len(classes or ()))
        job = f"Scoring {data.size:,} sequences" + (
            f" for {len(classes):,} classes" if classes else ""
        )
        check_memory(200.0 * data.size * data.n_outputs, job, "use fewer of them")
        with threads(self.n_jobs):
            learned = self._learn(data, as_generator(self.random_state))
            fields = {"encoding": encoding, "scorer": learned.scorer, "shares": learned.shares}
            has_paths = self.method != "completion"
            model = self._model(learned, classes, reading=reading, has_paths=has_paths, **fields)
        self.model_ = model
        return self

    def _check_options(self) -> None:
        check_choice("method", self.method, self.methods)
        check_choice("effort", self.effort, ensemble.EFFORTS)
        check_choice("loss", self.loss, ("auto", *self.loss_functions))
        check_choice("init", self.init, ("random", "spectral"))
        for name in sorted(set(" ".join(METHOD_OPTIONS.values()).split())):
            users = [method for method in self.methods if name in METHOD_OPTIONS[method].split()]
            require(
                self.method in users or getattr(self, name) == getattr(SupervisedEstimator, name),
                f"{name} is for the method {' or '.join(users)}, not {self.method}.",
            )
        norms = (1, 2) if self.method == "completion" else (1, 2, np.inf)
        require(self.norm in norms, f"norm must be one of {norms}; got {self.norm!r}.")

    def _learn(self, data: Labelled, rng: np.random.Generator) -> Learned:
        loss = self.loss_functions.get(self.loss) or next(iter(self.loss_functions.values()))
        n_states = count_or_auto("n_states", self.n_states)
        radius = check_positive("radius", self.radius)
        if self.method == "auto":
            return ensemble.learn(data, loss, ensemble.EFFORTS[self.effort], rng)
        fold = folds(data, rng, 1)[0] if self.early_stopping else Fold(data, data)
        if self.method == "merging":
            return dfa.learn(data, fold, n_states)
        if self.method == "generative":
            return generative.learn(data, rng)
        if self.method == "completion":
            size = None if self.basis_size is None else check_count("basis_size", self.basis_size)
            penalty = check_positive("penalty", self.penalty)
            options = completion.Options(loss, n_states, int(self.norm), penalty, radius, size)
            return completion.learn(data, fold, options, rng)
        n_epochs = count_or_auto("max_epochs", self.max_epochs)
        rate = check_positive("learning_rate", self.learning_rate)
        run = descent.Run(loss, n_states or 0, 0, rate, p=self.norm, radius=radius)
        return descent.learn(data, fold, run, n_epochs, self.init, rng)


@dataclass(repr=False, eq=False, kw_only=True)
class SequenceClassifier(ClassifierMixin, SupervisedEstimator):
    """Predicts a class for a sequence.

    Args:
        method: `"auto"`, `"gradient"`, `"completion"`, `"generative"` (a model of sequences for
            each class) or `"merging"` (a DFA).
        class_weight: `"balanced"`, or a weight for some classes.

    The other arguments are those of `SupervisedEstimator`.

    Attributes:
        classes_: The columns of `predict_proba`.
        automaton_: With two classes, `automaton_for` the second.

    Examples:
        >>> words = ["a" * n for n in range(8)]
        >>> model = wl.SequenceClassifier("merging").fit(words, ["even", "odd"] * 4)
        >>> model.predict(["a" * 101]).tolist()
        ['odd']
    """

    model_class = FittedClassifier
    methods = tuple(METHOD_OPTIONS)
    loss_functions = losses.CLASS_LOSSES

    class_weight: str | Mapping[Any, float] | None = None

    decision_function = on_model(FittedClassifier.decision_function)
    predict_proba = on_model(FittedClassifier.predict_proba)
    predict = on_model(FittedClassifier.predict)
    automaton_for = on_model(FittedClassifier.automaton_for)

    @refusing_lengths
    def score(self, X: Sequences, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Say how often the predicted class is right.

        Args:
            X: Sequences.
            y: The true labels. By default those of the corpus.
            sample_weight: The importance of each sequence.

        Returns:
            The accuracy, from 0 to 1.

        Examples:
            >>> wl.SequenceClassifier().fit(["a", "b"], [0, 1]).score(["a", "b"], [0, 0])
            0.5
        """
        guesses = self.predict_proba(X).argmax(axis=1)
        truth = self.model_.labels.encode(_labels(X, y, len(guesses)))
        weights = checked_weights(weights_for(X, sample_weight), len(guesses))
        return float(np.average(guesses == truth, weights=weights))

    def _encode_labels(self, y: list[Any], weights: Array) -> tuple[Array, Array, Alphabet]:
        classes = targets.find_classes(y)
        codes = classes.encode(y)
        return codes, targets.reweighted(codes, weights, classes, self.class_weight), classes

    def _model(self, learned: Learned, classes: Alphabet, **fields: Any) -> FittedClassifier:
        """A margin is no log-probability, so it is scaled. A DFA's scores are log-frequencies."""
        held, scores = learned.held, learned.held_scores
        fields["inverse_temperature"] = 1.0
        if held and not learned.scorer.is_dfa:
            calibrated = stack([scores], held, losses.multiclass, has_bias=False)
            fields["inverse_temperature"] = float(calibrated.weights[0])
        accuracy = held.accuracy(scores) if held else None
        return FittedClassifier(labels=classes, held_out_score=accuracy, **fields)


class SequenceRegressor(RegressorMixin, SupervisedEstimator):
    """Predicts a number for a sequence. `method` is `"auto"`, `"gradient"` or `"completion"`.

    The arguments are those of `SupervisedEstimator`.

    Attributes:
        automaton_: The `WFA` whose weights are the predictions.

    Examples:
        >>> model = wl.SequenceRegressor("completion").fit(["", "a", "aa", "aaa"], [8, 4, 2, 1])
        >>> model.predict(["aaaa"]).round(1).tolist()
        [0.5]
    """

    model_class = FittedRegressor
    methods = ("auto", "gradient", "completion")
    loss_functions = losses.VALUE_LOSSES

    predict = on_model(FittedRegressor.predict)

    @refusing_lengths
    def score(self, X: Sequences, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Say how much of the values' variance the predictions explain.

        Args:
            X: Sequences.
            y: The true values. By default those of the corpus.
            sample_weight: The importance of each sequence.

        Returns:
            R², which is 1 at best.

        Examples:
            >>> round(wl.SequenceRegressor().fit(["a", "b"], [1, 5]).score(["a", "b"], [1, 5]), 1)
            1.0
        """
        guesses = self.predict(X)
        values = targets.as_values(_labels(X, y, len(guesses)))
        weights = checked_weights(weights_for(X, sample_weight), len(guesses))
        return float(r2_score(values, guesses, sample_weight=weights))

    def _encode_labels(self, y: list[Any], weights: Array) -> tuple[Array, Array, None]:
        return targets.as_values(y), weights, None

    def _model(self, learned: Learned, classes: None, **fields: Any) -> FittedRegressor:
        held, r2 = learned.held, None
        if held and held.size > 1:
            r2 = float(r2_score(held.labels, learned.held_scores[:, 0], sample_weight=held.weights))
        return FittedRegressor(held_out_score=r2, **fields)


def _labels(X: Sequences, y: Any, n_sequences: int) -> list[Any]:
    return targets.listed(X.labels if y is None and isinstance(X, Corpus) else y, n_sequences)
