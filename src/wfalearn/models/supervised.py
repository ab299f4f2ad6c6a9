"""The estimators that give a sequence a class or a value."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score

from wfalearn.automata.algebra import from_arcs
from wfalearn.automata.norms import CONJUGATES
from wfalearn.automata.scorers import OutputAutomaton, ScorerSum
from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Alphabet, Symbol
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus, Sequences, number_symbols
from wfalearn.data.labelled import Fold, Labelled, folds
from wfalearn.learning.ensemble import EFFORTS
from wfalearn.learning.supervised import dfa, losses, methods
from wfalearn.learning.supervised.combining import by_combining
from wfalearn.learning.supervised.completing import Completing
from wfalearn.learning.supervised.gradient import Descent
from wfalearn.learning.supervised.methods import Learned
from wfalearn.learning.supervised.stacking import stack
from wfalearn.models import labels
from wfalearn.models.encoding import checked_weights, find_encoding
from wfalearn.models.estimator import SequenceReader
from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.runtime.errors import (
    check_choice,
    check_count,
    check_memory,
    check_positive,
    count_or_auto,
    require,
)
from wfalearn.runtime.threads import threads

DESCENT_WORK = 100e9
# The options that each method reads. Setting another is a mistake, and not a silent no-op.
METHOD_OPTIONS = {
    "auto": "loss",
    "gradient": "n_states loss norm radius init max_epochs learning_rate early_stopping",
    "completion": "n_states loss norm radius penalty basis_size early_stopping",
    "generative": "",
    "merging": "n_states early_stopping",
}
OPTIONS = sorted({name for names in METHOD_OPTIONS.values() for name in names.split()})


class SupervisedEstimator(SequenceReader):
    """What the classifier and the regressor share.

    Args:
        method: How to learn. The default combines several kinds of automata on held-out data.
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
    scorer_: ScorerSum
    shares_: Array
    held_out_score_: float | None

    def __init__(
        self,
        method: str = "auto",
        *,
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
        self.method = method
        self.n_states = n_states
        self.loss = loss
        self.norm = norm
        self.radius = radius
        self.penalty = penalty
        self.basis_size = basis_size
        self.init = init
        self.max_epochs = max_epochs
        self.learning_rate = learning_rate
        self.early_stopping = early_stopping
        self.alphabet = alphabet
        self.random_state = random_state
        self.n_jobs = n_jobs

    @abstractmethod
    def _encode_labels(self, y: list[Any], weights: Array) -> tuple[Array, Array, Alphabet | None]:
        """Return the labels as numbers, the weights to use, and the classes if there are any."""

    @abstractmethod
    def _adopt(self, learned: Learned, classes: Any) -> None:
        """Set the fitted attributes that depend on the task."""

    @abstractmethod
    def _contrasts(self, scores: Array) -> Array:
        """Return for each row the combination of scores that its prediction rests on."""

    def fit(self, X: Sequences, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from sequences and their labels, which a `Corpus` may bring with it."""
        self._check_options()
        batch, symbols = number_symbols(X)
        require(batch.size, "There are no sequences to learn from.")
        given = self._labels(X, y, batch.size)
        numbers, weights, classes = self._encode_labels(
            given, checked_weights(sample_weight, batch.size)
        )
        encoding, batch = find_encoding(batch, symbols, self.alphabet, False, weights)
        rows = np.flatnonzero(weights)
        data = Labelled.of(
            batch.take(rows), numbers[rows], weights[rows], len(encoding.codes), len(classes or ())
        )
        job = f"Scoring {data.n_outputs:,} classes"
        check_memory(200.0 * data.size * data.n_outputs, 16e9, job, "use fewer classes or rows")
        with threads(self.n_jobs):
            learned = self._learn(data, self._generator(self.random_state))
        self.encoding_, self.scorer_, self.shares_ = encoding, learned.scorer, learned.shares
        self.reading_ = X.reading if isinstance(X, Corpus) else {}
        self._adopt(learned, classes)
        return self

    @staticmethod
    def _labels(X: Sequences, y: Any, n_sequences: int) -> list[Any]:
        return labels.listed(X.labels if y is None and isinstance(X, Corpus) else y, n_sequences)

    def _check_options(self) -> None:
        check_choice("method", self.method, self.methods)
        check_choice("loss", self.loss, ("auto", *self.loss_functions))
        check_choice("init", self.init, ("random", "spectral"))
        defaults = type(self)()
        for name in OPTIONS:
            users = [m for m in self.methods if name in METHOD_OPTIONS[m].split()]
            require(
                self.method in users or getattr(self, name) == getattr(defaults, name),
                f"{name} is for the method {' or '.join(users)}, not {self.method}.",
            )
        norms = (1, 2) if self.method == "completion" else tuple(CONJUGATES)
        require(self.norm in norms, f"norm must be one of {norms}; got {self.norm!r}.")

    def _learn(self, data: Labelled, rng: np.random.Generator) -> Learned:
        loss = self.loss_functions.get(self.loss) or next(iter(self.loss_functions.values()))
        n_states = count_or_auto("n_states", self.n_states)
        radius = check_positive("radius", self.radius)
        if self.method == "auto":
            return by_combining(data, folds(data, rng), loss, rng)
        fold = folds(data, rng, 1)[0] if self.early_stopping else Fold(data, data)
        if self.method == "merging":
            return methods.by_merging(data, fold, n_states)
        if self.method == "generative":
            return methods.by_generative(data, EFFORTS["quick"], rng)
        if self.method == "gradient":
            return self._descend(data, fold, loss, n_states, radius, rng)
        size = None if self.basis_size is None else check_count("basis_size", self.basis_size)
        penalty = check_positive("penalty", self.penalty)
        settings = Completing(loss, n_states, int(self.norm), penalty, radius, size)
        return methods.by_completion(data, fold, settings, rng)

    def _descend(
        self,
        data: Labelled,
        fold: Fold,
        loss: losses.Loss,
        n_states: int | None,
        radius: float | None,
        rng: np.random.Generator,
    ) -> Learned:
        start, size = None, n_states or methods.usual_states(data)
        if self.init == "spectral":
            start = methods.spectral_start(fold, Completing(loss, n_states), rng)
            size = n_states or max(size, start.n_states)
        settings = Descent(loss, size, methods.affordable_steps(fold.train, size, DESCENT_WORK))
        if n_epochs := count_or_auto("max_epochs", self.max_epochs):
            n_steps = n_epochs * math.ceil(fold.train.size / settings.batch_size)
            settings = settings._replace(n_steps=n_steps)
        rate = check_positive("learning_rate", self.learning_rate) or settings.rate
        settings = settings._replace(rate=rate, p=self.norm, radius=radius)
        choices = methods.variants(settings, fold.train, start is not None)
        return methods.by_gradient(data, fold, choices, start, n_states is None, rng)

    def _scores(self, X: Sequences) -> Array:
        return self._scores_of(self._encoding().prefixes(X))

    def _scores_of(self, batch: Batch) -> Array:
        distinct, inverse = batch.without_heavy_repeats()
        with threads(self.n_jobs):
            return self.scorer_.scores(distinct)[inverse]

    def explain(self, X: Sequences) -> list[Array]:
        """Return for each sequence how much each position adds to its prediction.

        That is to the value or, for a class, to its score less the runner-up's.
        """
        batch = self._encoding().prefixes(X)
        contrasts = self._contrasts(self._scores_of(batch))
        with threads(self.n_jobs):
            parts = [
                self.scorer_.influences(batch.window(rows), contrasts[rows])
                for rows in batch.runs(1 << 17, 1 << 17)
            ]
        return batch.split(np.concatenate([np.empty(0), *parts]))

    def _as_automaton(self, contrast: Array) -> WFA:
        return self._named(self.scorer_.automaton(contrast, len(self._encoding().codes)))

    def readable_automaton(self) -> WFA:
        """Return the automaton to draw, which must be the model's only one."""
        parts = self.scorer_.parts
        require(
            len(parts) == 1
            and isinstance(parts[0], OutputAutomaton)
            and len(self.scorer_.bias) == 1,
            "Only one small automaton can be drawn or exported. Fit one by merging, gradient or "
            "completion; with several classes, use automaton_for(label).",
        )
        return self.automaton_

    @property
    @abstractmethod
    def automaton_(self) -> WFA: ...

    def _named(self, coded: WFA) -> WFA:
        operators = coded.operators.take(self.encoding_.codes)
        return WFA(coded.initial, operators, coded.final, self.encoding_.alphabet)

    def _summary(self, measure: str) -> str:
        self._encoding()
        lines = [self.scorer_.describe()]
        if len(self.scorer_.parts) > 1:
            pairs = sorted(zip(self.shares_, self.scorer_.parts, strict=True), key=lambda p: -p[0])
            lines = ["weight  member", *(f"{s:6.1%}  {part.describe()}" for s, part in pairs)]
        if self.held_out_score_ is not None:
            lines.append(f"Held-out {measure}: {self.held_out_score_:.3f}")
        return "\n".join(lines)

    def _check_loaded(self) -> None:
        self._scores([self.encoding_.alphabet[:2]])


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
            method, n_states=n_states, loss=loss, norm=norm, radius=radius, penalty=penalty,
            basis_size=basis_size, init=init, max_epochs=max_epochs, learning_rate=learning_rate,
            early_stopping=early_stopping, alphabet=alphabet, random_state=random_state,
            n_jobs=n_jobs,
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
