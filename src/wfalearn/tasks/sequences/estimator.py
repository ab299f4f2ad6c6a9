"""What every model of sequences does, written once over the predictor protocol."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Alphabet, Symbol
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus, Sequences, number_symbols
from wfalearn.data.encoding import Encoding, checked_weights, encode_sample
from wfalearn.data.sample import Sample, Split
from wfalearn.data.stream import Stream
from wfalearn.data.vocabulary import check_vocabulary, has_declared_alphabet
from wfalearn.predictors import protocol
from wfalearn.predictors.cursor import Cursor
from wfalearn.predictors.filtering import Filter
from wfalearn.predictors.protocol import Predictor, Reading, State
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import check_count, require
from wfalearn.runtime.threads import threads
from wfalearn.tasks.estimator import SequenceReader
from wfalearn.tasks.lengths import refusing_lengths, warn_if_column
from wfalearn.tasks.sequences import streams
from wfalearn.tasks.sequences.baselines import baseline_losses
from wfalearn.tasks.sequences.history import History
from wfalearn.tasks.sequences.recounting import recounted
from wfalearn.tasks.sequences.streams import as_stream, whole
from wfalearn.training.shards import Shards
from wfalearn.training.validation import Calibration, Verdict


class Ranking(NamedTuple):
    """For each prefix, its likeliest next symbols and their probabilities."""

    symbols: list[list[Any]]
    probabilities: Array


class SequenceEstimator(SequenceReader):
    """The methods shared by the models of sequences.

    Attributes:
        symbols_: The columns of `predict_proba`: the alphabet, `UNKNOWN`, then `END`.
        held_out_loss_: Bits per symbol on the data held out during `fit`, or None if none was.
        baseline_losses_: The same for counting the last 0, 1 and 2 symbols, where it was measured.
        n_seen_: The number of symbols, ends included, that it learned from.
        history_: The sequences that it learned from, for updates and anomalies, or None.
        reading_: How the training file was read.
    """

    task = "model"
    _n_passes = 2
    n_seen_: float
    history_: History | None
    predictor_: Predictor
    held_out_loss_: float | None
    baseline_losses_: list[float]
    calibration_: Calibration | None

    def __init__(
        self, alphabet: Iterable[Symbol] | None, ends: bool, random_state: Any, n_jobs: int | None
    ) -> None:
        self.alphabet = alphabet
        self.ends = ends
        self.random_state = random_state
        self.n_jobs = n_jobs

    @abstractmethod
    def _learn(
        self, sample: Sample, encoding: Encoding, rng: np.random.Generator
    ) -> dict[str, Any]:
        """Return the fitted attributes, with `shared_attributes` among them."""

    @abstractmethod
    def _describe(self) -> str:
        """Say in a line or two what was learned."""

    @refusing_lengths
    def fit(self, X: Sequences, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from sequences. A weight of 2 is the same as two copies. `y` is ignored."""
        require(isinstance(self.ends, bool | np.bool_), f"ends must be a bool; got {self.ends!r}.")
        warn_if_column(X, y)
        X = as_stream(X) or X
        if isinstance(X, Stream):
            require(sample_weight is None, "A stream's sequences cannot have weights.")
            return self._fit_stream(X)
        encoding, sample = encode_sample(X, self.alphabet, bool(self.ends), sample_weight)
        reading = X.reading if isinstance(X, Corpus) else {}
        self._check_symbols(X, sample.batch, encoding.coded, sample.weights)
        return self._fit_sample(encoding, sample, reading)

    def _check_symbols(self, X: Sequences, batch: Batch, symbols: Alphabet, weights: Array) -> None:
        if self.alphabet is None and not has_declared_alphabet(X):
            column = getattr(X, "reading", {}).get("symbol")
            check_vocabulary(batch, symbols, weights, column=column)

    def _fit_sample(self, encoding: Encoding, sample: Sample, reading: dict[str, Any]) -> Self:
        rng = self._generator(self.random_state)
        with threads(self.n_jobs):
            learned = self._learn(sample, encoding, rng)
        seen = {"n_seen_": sample.mass, "history_": History.of_sample(sample, encoding, 1.0, rng)}
        return self._adopt(encoding, learned | seen, reading)

    def _fit_stream(self, stream: Stream) -> Self:
        rng = self._generator(self.random_state)
        with threads(self.n_jobs):
            survey = stream.survey()
            if survey.n_tokens <= streams.MOST_GATHERED:
                return self.fit(stream.gathered())
            encoding, shards = streams.as_shards(stream, self.alphabet, bool(self.ends), rng)
            learned = self._learn_shards(shards, encoding, rng)
        n_seen = float(survey.n_tokens + self.ends * survey.n_sequences)
        history = History.of_sample(shards.sample, encoding, shards.sample.mass / n_seen, rng)
        seen = {"n_seen_": n_seen, "history_": history}
        return self._adopt(encoding, learned | seen, stream.reading)

    def _learn_shards(
        self, shards: Shards, encoding: Encoding, rng: np.random.Generator
    ) -> dict[str, Any]:
        """Let the sample make every choice, and then let all the data be counted."""
        learned = self._learn(shards.sample, encoding, rng)
        return learned | self._recount(learned, shards, self._n_passes, rng)[0]

    def _recount(
        self, learned: dict[str, Any], shards: Shards, n_passes: int, rng: np.random.Generator
    ) -> tuple[dict[str, Any], Reading]:
        """Return the attributes that full passes change, and how they read the held-out part."""
        predictor = learned["predictor_"]
        if isinstance(predictor, Filter):
            predictor = recounted(predictor, shards, n_passes)
        reading = protocol.read(predictor, shards.held.batch)
        return shards_attributes(predictor, shards, reading.probabilities), reading

    @refusing_lengths
    def partial_fit(
        self, X: Sequences, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from more sequences, which may have new symbols, without forgetting the old.

        The sequences join the model's history, and each call fits that afresh.
        """
        X, rng = as_stream(X) or X, self._generator(self.random_state)
        if hasattr(self, "encoding_") and not isinstance(X, Stream | Corpus):
            batch, symbols = number_symbols(X)
            self.encoding_.check(symbols)
            X = Corpus.from_codes(batch, Alphabet(symbols))
        with threads(self.n_jobs):
            history = History.of(X, self.alphabet, sample_weight, rng)
            self._check_symbols(X, history.batch, history.alphabet, history.weights)
            if hasattr(self, "encoding_"):
                require(self.ends == self.encoding_.ends, "ends cannot change in an update.")
                if getattr(X, "reading", None):
                    history = history.spelled_as(self.encoding_.alphabet)
                history = (self.history_ or History.replayed(self)).joined(history, rng)
        reading = getattr(self, "reading_", None) or getattr(X, "reading", {})
        self._fit_sample(*history.encoded(bool(self.ends)), reading)
        self.history_, self.n_seen_ = history, self.n_seen_ / history.share
        return self

    def _adopt(self, encoding: Encoding, learned: dict[str, Any], reading: dict[str, Any]) -> Self:
        self.history_ = None
        self.__dict__.update(learned, encoding_=encoding, reading_=reading)
        return self

    @property
    def symbols_(self) -> list[Any]:
        return list(self._encoding().outcomes)

    def summary(self) -> str:
        """Return a short account of what was learned."""
        check_is_fitted(self)
        if self.held_out_loss_ is None:
            return self._describe()
        loss = f"{self.held_out_loss_:.3f} bits a symbol (perplexity {2**self.held_out_loss_:.2f})"
        return f"{self._describe()}\nHeld-out loss: {loss}"

    @refusing_lengths
    def predict_proba(self, prefixes: Sequences) -> Array:
        """Return the distribution of what follows each prefix, with the columns `symbols_`."""
        return self._after_each(prefixes, self._distribution, len(self._encoding().outcomes))

    def rank(self, prefixes: Sequences, k: int = 5) -> Ranking:
        """Return the k likeliest next symbols of each prefix, with their probabilities."""
        k = min(check_count("k", k), len(self._encoding().outcomes) - 1)

        def best(state: State) -> Array:
            candidates = self.encoding_.without_unknown(self._distribution(state))
            columns = protocol.likeliest(candidates, k)
            return np.hstack([columns, np.take_along_axis(candidates, columns, axis=1)])

        found = self._after_each(prefixes, best, 2 * k)
        return Ranking(self.encoding_.alphabet.decode(found[:, :k].astype(int)), found[:, k:])

    def top_k(self, prefixes: Sequences, k: int = 5) -> list[list[Any]]:
        """Return the k likeliest next symbols of each prefix: maybe `END`, never `UNKNOWN`."""
        return self.rank(prefixes, k).symbols

    @refusing_lengths
    def predict(self, prefixes: Sequences) -> list[Any]:
        """Return the likeliest next symbol of each prefix."""
        return [symbols[0] for symbols in self.top_k(prefixes, 1)]

    @refusing_lengths
    def score_samples(self, X: Sequences) -> Array:
        """Return the natural log of each sequence's probability, its end included."""
        return self._score(X)[0]

    @refusing_lengths
    def score(
        self, X: Sequences, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the mean log-probability per predicted symbol. Higher is better."""
        logs, lengths = self._score(X)
        weights = checked_weights(sample_weight, len(logs))
        require(weights @ lengths > 0, "There are no symbols to score.")
        return float(weights @ logs / (weights @ lengths))

    def surprise(self, X: Sequences) -> list[Array]:
        """Return for each sequence the bits of surprise at each position, and then at its end."""
        batch = self._encoding().closed(self.encoding_.prefixes(whole(X)))
        distinct, inverse = batch.without_heavy_repeats()
        with threads(self.n_jobs):
            bits = -np.log2(protocol.read(self.predictor_, distinct).probabilities)
        return batch.split(bits[distinct.positions(inverse)])

    def sample(
        self,
        n: int = 1,
        prefix: Iterable[Symbol] = (),
        max_length: int | None = None,
        random_state: Any = None,
    ) -> list[list[Any]]:
        """Draw n sequences that begin with `prefix` and have at most `max_length` symbols in all.

        The draw is seeded by `random_state`, or else by the model's own.
        """
        encoding, prefix = self._encoding(), prefix if isinstance(prefix, str) else list(prefix)
        require(
            encoding.ends or max_length is not None,
            "This model's sequences never end (ends=False), so sampling needs a maximum length.",
        )
        steps = None
        if max_length is not None:
            steps = check_count("max_length", max_length, len(prefix)) - len(prefix)
        rng = self._generator(self.random_state if random_state is None else random_state)
        start, n = encoding.prefixes([prefix]), check_count("n", n, 0)
        with threads(self.n_jobs):
            drawn = protocol.draw_sequences(
                self.predictor_, start, n, len(encoding.coded), steps, rng
            )
        return [[*prefix, *rest] for rest in drawn.split(encoding.coded.decode(drawn.tokens))]

    def start(self) -> Cursor:
        """Return a cursor at the start of a sequence, to be stepped as symbols arrive."""
        encoding = self._encoding()
        return Cursor(self.predictor_, encoding)

    def _distribution(self, state: State) -> Array:
        return self.predictor_.distribution(state).take(self.encoding_.columns, axis=1)

    def _after_each(
        self, prefixes: Sequences, function: Callable[[State], Array], width: int
    ) -> Array:
        if stream := as_stream(prefixes):
            parts = [(c.ids, self._after_each(c, function, width)) for c in stream.corpora()]
            return stream.in_order(*zip(*parts, strict=True))
        distinct, inverse = self.encoding_.prefixes(prefixes).without_heavy_repeats()
        with threads(self.n_jobs):
            chunks = protocol.after_each(self.predictor_, distinct, function)
            values = protocol.gather(chunks, np.empty((distinct.size, width)))
        return values if distinct.size == len(inverse) else values[inverse]

    def _score(self, sequences: Sequences) -> tuple[Array, Array]:
        if stream := as_stream(sequences):
            with threads(self.n_jobs):
                parts = stream.each(
                    partial(_score_part, copy.copy(self).set_params(n_jobs=1)), "Scoring"
                )
            ids, scores, sizes = zip(*parts, strict=True)
            stream.check_sizes(list(map(len, ids)))
            return stream.in_order(ids, scores), stream.in_order(ids, sizes)
        distinct, inverse = self._encoding().prefixes(sequences).without_heavy_repeats()
        batch = self.encoding_.closed(distinct)
        with threads(self.n_jobs):
            logs = protocol.log_probabilities(self.predictor_, batch)
        return logs[inverse], batch.lengths[inverse]

    def _check_loaded(self) -> None:
        fits = self.predictor_.n_outcomes == len(self.encoding_.outcomes)
        require(fits, "The alphabet does not fit.")
        require(isinstance(self.history_, History | None), "The history is of another kind.")


class AutomatonEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SequenceEstimator):
    """A model of sequences that learns one weighted automaton.

    Attributes:
        automaton_: The `WFA`. Its weight estimates a sequence's probability or, for a process
            that never ends, the probability of beginning with it.
        n_states_: The number of states used.
    """

    @abstractmethod
    def _filter(self) -> Filter:
        """Return the fitted automaton as a predictor. Its state comes first in the model's."""

    def _final_weights(self) -> Array:
        return self._filter().readout[-1] if self.encoding_.ends else self._filter().normaliser

    @property
    def _n_features_out(self) -> int:
        return self.n_states_

    @property
    def n_states_(self) -> int:
        check_is_fitted(self)
        return self._filter().n_states

    @property
    def automaton_(self) -> WFA:
        encoding, fitted = self._encoding(), self._filter()
        operators = fitted.operators.take(encoding.codes)
        final = self._final_weights()
        return WFA(fitted.initial, operators, final, encoding.alphabet, not fitted.signed)

    def transform(self, X: Sequences) -> Array:
        """Return the state that each sequence reaches, as a row of features."""
        return self._after_each(X, lambda state: state[0], self.n_states_)


def _score_part(model: SequenceEstimator, _: int, corpus: Corpus) -> tuple[list[Any], Array, Array]:
    return corpus.ids, *model._score(corpus)


def shards_attributes(predictor: Predictor, shards: Shards, probabilities: Array) -> dict[str, Any]:
    """Like `shared_attributes`. The baselines stay those of the sample."""
    judged = Verdict(
        Split(shards.held, shards.held, shards.held.weights), shards.held, probabilities
    )
    attributes = shared_attributes(predictor, judged, with_baselines=False)
    del attributes["baseline_losses_"]
    attributes["calibration_"] = replace(attributes["calibration_"], is_cut=shards.is_cut)
    return attributes


def in_bits(nats: float) -> float:
    return nats / float(np.log(2))


def shared_attributes(
    predictor: Predictor, verdict: Verdict | None, with_baselines: bool = True
) -> dict[str, Any]:
    """Return the attributes that every fitted model has. Baselines would double a quick fit."""
    losses = (
        baseline_losses(verdict.split.train, verdict.held) if verdict and with_baselines else []
    )
    return {
        "predictor_": predictor,
        "held_out_loss_": in_bits(verdict.loss) if verdict else None,
        "baseline_losses_": list(map(in_bits, losses)),
        "calibration_": Calibration.of(verdict, predictor) if verdict else None,
    }
