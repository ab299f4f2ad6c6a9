"""What the estimators of labelled sequences share."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from wfalearn.automata.norms import CONJUGATES
from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Alphabet, Symbol
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus, Sequences, number_symbols
from wfalearn.data.encoding import checked_weights, find_encoding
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
from wfalearn.runtime.threads import threads
from wfalearn.tasks.labels import combining, losses, methods
from wfalearn.tasks.labels import targets as labels
from wfalearn.tasks.labels.completing import Completing
from wfalearn.tasks.labels.gradient import Descent
from wfalearn.tasks.labels.methods import Learned
from wfalearn.tasks.labels.sample import Fold, Labelled, folds
from wfalearn.tasks.labels.scorers import OutputAutomaton, ScorerSum
from wfalearn.tasks.lengths import refusing_lengths
from wfalearn.tasks.sequences.member import EFFORTS
from wfalearn.tasks.unsplit import SequenceReader

DESCENT_WORK = 100e9
# The options that each method reads. Setting another is a mistake, and not a silent no-op.
METHOD_OPTIONS = {
    "auto": "effort loss",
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
    scorer_: ScorerSum
    shares_: Array
    held_out_score_: float | None

    def __init__(
        self,
        method: str = "auto",
        *,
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
        self.method = method
        self.effort = effort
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

    @refusing_lengths
    def fit(self, X: Sequences, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from sequences and their labels, which a `Corpus` may bring with it."""
        self._check_options()
        batch, symbols = number_symbols(X)
        require(batch.size, "There are no sequences to learn from.")
        given = self._labels(X, y, batch.size)
        copies = checked_weights(sample_weight, batch.size)
        reading = X.reading if isinstance(X, Corpus) else {}
        if self.alphabet is None and not has_declared_alphabet(X):
            check_vocabulary(batch, symbols, copies, column=reading.get("symbol"))
        numbers, weights, classes = self._encode_labels(given, copies)
        encoding, batch = find_encoding(batch, symbols, self.alphabet, False, weights)
        rows = np.flatnonzero(weights)
        data = Labelled.of(
            batch.take(rows), numbers[rows], weights[rows], len(encoding.codes), len(classes or ())
        )
        job = f"Scoring {data.n_outputs:,} classes"
        check_memory(200.0 * data.size * data.n_outputs, job, "use fewer classes or rows")
        with threads(self.n_jobs):
            learned = self._learn(data, self._generator(self.random_state))
        self.encoding_, self.scorer_, self.shares_ = encoding, learned.scorer, learned.shares
        self.reading_ = reading
        self._adopt(learned, classes)
        return self

    @staticmethod
    def _labels(X: Sequences, y: Any, n_sequences: int) -> list[Any]:
        return labels.listed(X.labels if y is None and isinstance(X, Corpus) else y, n_sequences)

    def _check_options(self) -> None:
        check_choice("method", self.method, self.methods)
        check_choice("effort", self.effort, combining.EFFORTS)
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
            return combining.by_combining(data, loss, combining.EFFORTS[self.effort], rng)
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
        whole = self._encoding().prefixes(X)
        batch, inverse = whole.without_heavy_repeats()
        contrasts = self._contrasts(self._scores_of(batch))
        with threads(self.n_jobs):
            parts = [
                self.scorer_.influences(batch.window(rows), contrasts[rows])
                for rows in batch.runs(1 << 17, 1 << 17)
            ]
        return whole.split(np.concatenate([np.empty(0), *parts])[batch.positions(inverse)])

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
