"""What every estimator of sequences does: check its input, learn, and keep the model."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from wfalearn.data.alphabet import Alphabet, Symbol
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus, Sequences, number_symbols
from wfalearn.data.encoding import Encoding, encode_sample
from wfalearn.data.reading import reading_of
from wfalearn.data.sample import Sample
from wfalearn.data.stream import Stream
from wfalearn.data.vocabulary import check_vocabulary, has_declared_alphabet
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError, require
from wfalearn.runtime.seeds import as_generator
from wfalearn.runtime.threads import threads
from wfalearn.tasks.estimator import ReadingEstimator
from wfalearn.tasks.lengths import refusing_lengths, warn_if_column
from wfalearn.tasks.model import on_model
from wfalearn.tasks.sequences import streams
from wfalearn.tasks.sequences.history import History
from wfalearn.tasks.sequences.model import FittedAutomaton, FittedSequences
from wfalearn.tasks.sequences.recounting import recount
from wfalearn.tasks.sequences.replay import replayed_history
from wfalearn.tasks.sequences.streams import as_stream
from wfalearn.training.shards import Shards


@dataclass(repr=False, eq=False)
class SequenceEstimator(ReadingEstimator):
    """The methods shared by the models of sequences.

    Attributes:
        symbols_: The columns of `predict_proba`: the alphabet, `UNKNOWN`, then `END`.
        held_out_loss_: Bits per symbol on the data held out during `fit`, or None if none was.
        baseline_losses_: The same for counting the last 0, 1 and 2 symbols, where it was measured.
        n_seen_: The number of symbols, ends included, that it learned from.
        history_: The sequences that it learned from, for updates and anomalies, or None.
        reading_: How the training file was read.
    """

    model_: FittedSequences = field(init=False)
    _n_passes = 2  # over a stream

    _: KW_ONLY
    alphabet: Iterable[Symbol] | None = None
    ends: bool = True
    random_state: Any = 0
    n_jobs: int | None = -1

    predict_proba = refusing_lengths(on_model(FittedSequences.predict_proba))
    rank = on_model(FittedSequences.rank)
    top_k = on_model(FittedSequences.top_k)
    predict = refusing_lengths(on_model(FittedSequences.predict))
    score_samples = refusing_lengths(on_model(FittedSequences.score_samples))
    score = refusing_lengths(on_model(FittedSequences.score))
    surprise = on_model(FittedSequences.surprise)
    start = on_model(FittedSequences.start)

    @refusing_lengths
    def fit(self, X: Sequences, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from sequences.

        Args:
            X: Lists of symbols, strings, a `Corpus`, a `Stream` or a Dask collection.
            y: Ignored.
            sample_weight: The number of copies of each sequence. By default a corpus's `weights`.

        Returns:
            The estimator.

        Examples:
            >>> wl.NGramModel().fit(["ab", "ac"], sample_weight=[1, 9]).predict(["a"])
            ['c']
        """
        require(isinstance(self.ends, bool | np.bool_), f"ends must be a bool; got {self.ends!r}.")
        warn_if_column(X, y)
        X = as_stream(X) or X
        with threads(self.n_jobs):
            if isinstance(X, Stream):
                require(sample_weight is None, "A stream's sequences cannot have weights.")
                if X.survey().n_tokens > streams.MOST_GATHERED and not X.is_weighted:
                    self.model_ = self._fit_stream(X)
                    return self
                X = X.gathered()
            encoding, sample = encode_sample(X, self.alphabet, bool(self.ends), sample_weight)
            self._check_symbols(X, sample.batch, encoding.coded, sample.weights)
            rng = as_generator(self.random_state)
            model = self._learn(sample, encoding, rng)
        history = History.of_sample(sample, encoding, 1.0, rng)
        reading = reading_of(X)
        self.model_ = replace(model, n_seen=sample.mass, history=history, reading=reading)
        return self

    @refusing_lengths
    def partial_fit(
        self, X: Sequences, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from more sequences without forgetting the old: they are all fitted afresh.

        Args:
            X: As for `fit`. They may have new symbols.
            y: Ignored.
            sample_weight: The number of copies of each sequence. By default a corpus's `weights`.

        Returns:
            The estimator.

        Examples:
            >>> wl.NGramModel().fit(["ab"] * 9).partial_fit(["xy"] * 9).predict(["a", "x"])
            ['b', 'y']
        """
        X = as_stream(X) or X
        rng = as_generator(self.random_state)
        old: FittedSequences | None = vars(self).get("model_")
        if old and not isinstance(X, Stream | Corpus):
            batch, symbols = number_symbols(X)
            old.encoding.check(symbols)
            X = Corpus.from_codes(batch, Alphabet(symbols))
        reading = reading_of(X)
        with threads(self.n_jobs):
            history = History.of(X, self.alphabet, sample_weight, rng)
            self._check_symbols(X, history.batch, history.alphabet, history.weights)
            if old:
                require(self.ends == old.ends, "ends cannot change in an update.")
                history = history.spelled_as(old.encoding.alphabet) if reading else history
                history = (old.history or replayed_history(old)).joined(history, rng)
                reading = old.reading or reading
            encoding, sample = history.encoded(bool(self.ends))
            model = self._learn(sample, encoding, as_generator(self.random_state))
        n_seen = sample.mass / history.share
        self.model_ = replace(model, n_seen=n_seen, history=history, reading=reading)
        return self

    def sample(
        self,
        n: int = 1,
        prefix: Iterable[Symbol] = (),
        max_length: int | None = None,
        random_state: Any = None,
    ) -> list[list[Any]]:
        """Draw sequences from the model.

        Args:
            n: How many.
            prefix: What each begins with.
            max_length: The most symbols in each, the prefix included. Needed if `ends` is False.
            random_state: The seed. By default the estimator's own.

        Returns:
            A list of symbols for each.

        Examples:
            >>> wl.NGramModel().fit(["abc"] * 200).sample(1, "a")
            [['a', 'b', 'c']]
        """
        seed = self.random_state if random_state is None else random_state
        with threads(self.n_jobs):
            return self.model_.sample(n, prefix, max_length, seed)

    def _learn(
        self, sample: Sample, encoding: Encoding, rng: np.random.Generator
    ) -> FittedSequences:
        """Check the parameters, and return the model of a sample. Each estimator has its own."""
        raise InputError("This model was not made by a learner of its own, and cannot be fitted.")

    def _learn_shards(
        self, shards: Shards, encoding: Encoding, rng: np.random.Generator
    ) -> FittedSequences:
        """Let the sample make every choice, and then let all the data be counted."""
        return recount(self._learn(shards.sample, encoding, rng), shards, self._n_passes)[0]

    def _fit_stream(self, stream: Stream) -> FittedSequences:
        rng, survey = as_generator(self.random_state), stream.survey()
        encoding, shards = streams.as_shards(stream, self.alphabet, bool(self.ends), rng)
        model = self._learn_shards(shards, encoding, rng)
        n_seen = float(survey.n_tokens + self.ends * survey.n_sequences)
        history = History.of_sample(shards.sample, encoding, shards.sample.mass / n_seen, rng)
        return replace(model, n_seen=n_seen, history=history, reading=stream.reading)

    def _check_symbols(self, X: Sequences, batch: Batch, symbols: Alphabet, weights: Array) -> None:
        if self.alphabet is None and not has_declared_alphabet(X):
            column = reading_of(X).symbol
            check_vocabulary(batch, symbols, weights, column=column)


class AutomatonEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SequenceEstimator):
    """A model of sequences that learns one weighted automaton.

    Attributes:
        automaton_: The `WFA`. Its weight estimates a sequence's probability or, for a process
            that never ends, the probability of beginning with it.
        n_states_: The number of states used.
    """

    model_: FittedAutomaton

    transform = on_model(FittedAutomaton.transform)

    @property
    def _n_features_out(self) -> int:
        return self.model_.n_states
