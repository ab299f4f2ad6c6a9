"""What every fitted model of sequences does, written once over the predictor protocol."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Symbol
from wfalearn.data.corpus import Corpus, Sequences, weights_for
from wfalearn.data.encoding import checked_weights
from wfalearn.predictors import protocol
from wfalearn.predictors.cursor import Cursor
from wfalearn.predictors.filtering import Filter
from wfalearn.predictors.protocol import Predictor, State
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import check_count, require
from wfalearn.runtime.seeds import as_generator
from wfalearn.runtime.threads import threads
from wfalearn.tasks.model import SequenceReader
from wfalearn.tasks.sequences.history import History
from wfalearn.tasks.sequences.streams import as_stream, whole
from wfalearn.training.validation import Calibration


class Ranking(NamedTuple):
    """For each prefix, its likeliest next symbols and their probabilities."""

    symbols: list[list[Any]]
    probabilities: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedSequences(SequenceReader):
    """A model of sequences. `SequenceEstimator` describes its attributes."""

    task = "model"
    refusal = "This needs a fitted model of sequences; got {}. For a WFA, use wl.as_model(wfa)."
    predictor: Predictor
    held_out_loss: float | None = None
    baseline_losses: list[float] = field(default_factory=list)
    calibration: Calibration | None = None
    n_seen: float = 0.0
    history: History | None = None

    def __post_init__(self) -> None:
        fits = self.predictor.n_outcomes == len(self.encoding.outcomes)
        require(fits, "The alphabet does not fit.")
        require(isinstance(self.history, History | None), "The history is of another kind.")

    @abstractmethod
    def describe(self) -> str:
        """Say in a line or two what was learned."""

    @property
    def ends(self) -> bool:
        return self.encoding.ends

    @property
    def symbols(self) -> list[Any]:
        return list(self.encoding.outcomes)

    def summary(self) -> str:
        if self.held_out_loss is None:
            return self.describe()
        loss = f"{self.held_out_loss:.3f} bits a symbol (perplexity {2**self.held_out_loss:.2f})"
        return f"{self.describe()}\nHeld-out loss: {loss}"

    def predict_proba(self, prefixes: Sequences) -> Array:
        """Give the distribution of what follows each prefix.

        Args:
            prefixes: The sequences so far.

        Returns:
            A row for each prefix, with the columns `symbols_`.

        Examples:
            >>> model = wl.NGramModel().fit(["ab", "ac"] * 100)
            >>> model.symbols_, model.predict_proba(["a"]).round(1).tolist()
            (['a', 'b', 'c', <unknown>, <end>], [[0.0, 0.5, 0.5, 0.0, 0.0]])
        """
        return self._after_each(prefixes, self._distribution, len(self.encoding.outcomes))

    def rank(self, prefixes: Sequences, k: int = 5) -> Ranking:
        """Give the likeliest next symbols of each prefix, with their probabilities.

        Args:
            prefixes: The sequences so far.
            k: How many symbols to give.

        Returns:
            `symbols`, a list for each prefix, and `probabilities`, a row for each.

        Examples:
            >>> symbols, chances = wl.NGramModel().fit(["ab", "ab", "ac"] * 100).rank(["a"], 2)
            >>> symbols, chances.round(1).tolist()
            ([['b', 'c']], [[0.7, 0.3]])
        """
        k = min(check_count("k", k), len(self.encoding.outcomes) - 1)

        def best(state: State) -> Array:
            candidates = self.encoding.without_unknown(self._distribution(state))
            columns = protocol.likeliest(candidates, k)
            return np.hstack([columns, np.take_along_axis(candidates, columns, axis=1)])

        found = self._after_each(prefixes, best, 2 * k)
        return Ranking(self.encoding.alphabet.decode(found[:, :k].astype(int)), found[:, k:])

    def top_k(self, prefixes: Sequences, k: int = 5) -> list[list[Any]]:
        """Give the likeliest next symbols of each prefix: maybe `END`, never `UNKNOWN`.

        Args:
            prefixes: The sequences so far.
            k: How many symbols to give.

        Returns:
            A list for each prefix, likeliest first.

        Examples:
            >>> wl.NGramModel().fit(["ab", "ab", "a"] * 100).top_k(["a"], 2)
            [['b', <end>]]
        """
        return self.rank(prefixes, k).symbols

    def predict(self, prefixes: Sequences) -> list[Any]:
        """Give the likeliest next symbol of each prefix.

        Args:
            prefixes: The sequences so far.

        Returns:
            A symbol, or `END`, for each prefix.

        Examples:
            >>> wl.NGramModel().fit(["abc"] * 20).predict(["a", "abc"])
            ['b', <end>]
        """
        return [symbols[0] for symbols in self.top_k(prefixes, 1)]

    def score_samples(self, X: Sequences) -> Array:
        """Say how likely each sequence is, its end included.

        Args:
            X: Whole sequences.

        Returns:
            The natural log of each one's probability.

        Examples:
            >>> wl.NGramModel().fit(["ab", "ac"] * 100).score_samples(["ab"]).round(1).tolist()
            [-0.7]
        """
        return self._score(X)[0]

    def score(
        self, X: Sequences, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Say how well the model predicts some sequences. Higher is better.

        Args:
            X: Whole sequences.
            y: Ignored.
            sample_weight: The number of copies of each sequence.

        Returns:
            The mean natural log of the probability of a symbol or an end.

        Examples:
            >>> round(wl.NGramModel().fit(["ab", "ac"] * 100).score(["ab"]), 1)
            -0.2
        """
        logs, lengths = self._score(X)
        weights = checked_weights(weights_for(X, sample_weight), len(logs))
        require(weights @ lengths > 0, "There are no symbols to score.")
        return float(weights @ logs / (weights @ lengths))

    def surprise(self, X: Sequences) -> list[Array]:
        """Say how surprising each position of each sequence is.

        Args:
            X: Whole sequences.

        Returns:
            For each sequence, the bits of each symbol and then of its end.

        Examples:
            >>> wl.NGramModel().fit(["ab", "ac"] * 100).surprise(["ab"])[0].round().tolist()
            [0.0, 1.0, 0.0]
        """
        batch = self.encoding.closed(self.encoding.prefixes(whole(X)))
        distinct, inverse = batch.without_heavy_repeats()
        bits = -np.log2(protocol.read(self.predictor, distinct).probabilities)
        return batch.split(bits[distinct.positions(inverse)])

    def sample(
        self, n: int, prefix: Iterable[Symbol], max_length: int | None, random_state: Any
    ) -> list[list[Any]]:
        """Draw sequences, as `SequenceEstimator.sample` describes."""
        encoding = self.encoding
        prefix = prefix if isinstance(prefix, str) else list(prefix)
        require(
            encoding.ends or max_length is not None,
            "This model's sequences never end (ends=False), so sampling needs a maximum length.",
        )
        steps = None
        if max_length is not None:
            steps = check_count("max_length", max_length, len(prefix)) - len(prefix)
        n = check_count("n", n, 0)
        start, rng = encoding.prefixes([prefix]), as_generator(random_state)
        drawn = protocol.draw_sequences(self.predictor, start, n, len(encoding.coded), steps, rng)
        return [[*prefix, *rest] for rest in drawn.split(encoding.coded.decode(drawn.tokens))]

    def start(self) -> Cursor:
        """Begin a sequence that will be read as its symbols arrive.

        Returns:
            A cursor at the start.

        Examples:
            >>> cursor = wl.NGramModel().fit(["abc"] * 20).start()
            >>> bits = cursor.step("a")
            >>> cursor.top_k(1)
            ['b']
        """
        return Cursor(self.predictor, self.encoding)

    def _distribution(self, state: State) -> Array:
        return self.predictor.distribution(state).take(self.encoding.columns, axis=1)

    def _after_each(
        self, prefixes: Sequences, function: Callable[[State], Array], width: int
    ) -> Array:
        """Return `width` values of the state after each prefix. Repeats are read once."""
        if stream := as_stream(prefixes):
            parts = [(x.ids, self._after_each(x, function, width)) for x in stream.corpora()]
            return stream.in_order(*zip(*parts, strict=True))
        distinct, inverse = self.encoding.prefixes(prefixes).without_heavy_repeats()
        values = protocol.after_each(self.predictor, distinct, function, width)
        return values if distinct.size == len(inverse) else values[inverse]

    def _score(self, sequences: Sequences) -> tuple[Array, Array]:
        """Return each sequence's log-probability, and the number of its symbols and its end."""
        if stream := as_stream(sequences):
            light = replace(self, history=None)  # it is sent to every worker
            parts = stream.each(partial(_score_part, light), "Scoring")
            ids, scores, sizes = zip(*parts, strict=True)
            stream.check_sizes(list(map(len, ids)))
            return stream.in_order(ids, scores), stream.in_order(ids, sizes)
        distinct, inverse = self.encoding.prefixes(sequences).without_heavy_repeats()
        batch = self.encoding.closed(distinct)
        return protocol.log_probabilities(self.predictor, batch)[inverse], batch.lengths[inverse]


def _score_part(model: FittedSequences, _: int, corpus: Corpus) -> tuple[list[Any], Array, Array]:
    with threads(1):
        return corpus.ids, *model._score(corpus)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedAutomaton(FittedSequences):
    """A model of sequences that is one weighted automaton."""

    @property
    def filter(self) -> Filter:
        """The automaton as a predictor. Its state comes first in the model's."""
        assert isinstance(self.predictor, Filter)
        return self.predictor

    @property
    def n_states(self) -> int:
        return self.filter.n_states

    @property
    def automaton(self) -> WFA:
        fitted, encoding = self.filter, self.encoding
        operators = fitted.operators.take(encoding.codes)
        return WFA(fitted.initial, operators, self._final(), encoding.alphabet, not fitted.signed)

    def transform(self, X: Sequences) -> Array:
        """Describe each sequence by the state that it reaches.

        Args:
            X: Sequences.

        Returns:
            A row of `n_states_` features for each.

        Examples:
            >>> wl.SpectralModel(2).fit(["ab", "ac"] * 20).transform(["a", "ab", ""]).shape
            (3, 2)
        """
        return self._after_each(X, lambda state: state[0], self.n_states)

    def _final(self) -> Array:
        return self.filter.readout[-1] if self.ends else self.filter.normaliser
