"""Which sequences are odd, where, and how sure one can be."""

import math
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from wfalearn.data.alphabet import END, Alphabet, Symbol
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus, Sequences, number_symbols
from wfalearn.learning.judging import Calibration
from wfalearn.models.base import SequenceEstimator
from wfalearn.models.streams import whole
from wfalearn.runtime.arrays import Array, offsets_of, spans
from wfalearn.runtime.errors import InputError, require

RUNNER_UP_SHARE = 0.5
MOST_OPEN_CASES = 100_000


class Anomaly(NamedTuple):
    """A sequence, and its most surprising position.

    Attributes:
        score: In bits: the largest surprise, plus half the next largest.
        p_value: The share of ordinary sequences that score as high. NaN if that is not known.
        position: From 0. The sequence's length stands for its end.
        observed, expected: What was at that position, and what the model thought likeliest.
    """

    id: Any
    score: float
    p_value: float
    position: int
    observed: Any
    expected: Any


def _peaks(bits: Array, offsets: Array) -> tuple[Array, Array]:
    """Return each sequence's score, and the first position of its largest surprise.

    A total would find long sequences odd, and a mean would let length hide one bad event.
    """
    padded = Batch(bits, offsets).followed_by(0)
    starts = padded.offsets[:-1]
    largest = np.maximum.reduceat(padded.tokens, starts)
    places = np.flatnonzero(padded.tokens == np.repeat(largest, padded.lengths))
    places = places[np.searchsorted(places, starts)]
    padded.tokens[places] = 0
    second = np.maximum.reduceat(padded.tokens, starts)
    return largest + RUNNER_UP_SHARE * second, places - starts


class Reference:
    """The scores of ordinary sequences, which turn a score into a p-value."""

    def __init__(
        self, model: SequenceEstimator, normal: Sequences | None = None, rate: float | None = None
    ) -> None:
        """A false-alarm `rate` is refused if there are too few sequences to tell it."""
        check_is_fitted(model)
        calibration = model.calibration_
        if normal is not None:
            bits, offsets = _surprises(model, as_corpus(model, normal))
            calibration = Calibration(
                np.array([bits, bits], np.float32), offsets, np.ones(len(offsets) - 1), False
            )
        self.size, self._stretch = 0.0, math.inf
        if calibration is not None:
            rows = calibration.bits.astype(np.float64)
            scores = np.max([_peaks(bits, calibration.offsets)[0] for bits in rows], axis=0)
            order = np.argsort(scores)
            self._scores, self.size = scores[order], float(calibration.weights.sum())
            self._at_least = np.append(np.cumsum(calibration.weights[order][::-1])[::-1], 0)
            if calibration.is_cut:
                self._stretch = float(np.diff(calibration.offsets).mean())
        if rate is not None:
            self._check_rate(rate)

    def p_values(self, scores: Array, lengths: Array) -> Array:
        if not self.size:
            return np.full(len(scores), np.nan)
        at_least = self._at_least[np.searchsorted(self._scores, scores - 1e-5)]
        # A sequence as long as several of the reference's stretches has as many chances to be odd.
        chances = np.maximum(lengths / self._stretch, 1)
        return 1 - (1 - (at_least + 1) / (self.size + 1)) ** chances

    def _check_rate(self, rate: float) -> None:
        require(0 < rate < 1, f"The false-alarm rate must lie between 0 and 1; got {rate!r}.")
        if rate * (self.size + 1) < 1:
            raise InputError(
                f"A false-alarm rate of {rate:g} needs {math.ceil(1 / rate) - 1:,} ordinary "
                f"sequences to calibrate on, and there are {self.size:,.0f}. Ask for a higher "
                "rate, or give more that the model did not learn from with --normal."
            )


def anomalies(
    model: SequenceEstimator,
    X: Sequences,
    false_alarm_rate: float | None = None,
    *,
    normal: Sequences | None = None,
    finished: bool = True,
) -> list[Anomaly]:
    """Rank sequences, oddest first.

    Args:
        false_alarm_rate: Keep only those so odd that this share of ordinary ones would be kept.
        normal: Ordinary sequences that the model did not learn from, to calibrate on. By default
            those that were held out during `fit`.
        finished: False for sequences still in progress, whose end is not judged.
    """
    reference = Reference(model, normal, false_alarm_rate)
    judged = Judgement(model, as_corpus(model, X), reference, finished)
    return list(map(Anomaly, *judged.columns(judged.oddest(false_alarm_rate))))


class Judgement:
    """The score of every sequence. Each distinct one is read once, and explained only if asked.

    Attributes:
        variants: For each sequence, its number among the distinct ones.
    """

    def __init__(
        self, model: SequenceEstimator, corpus: Corpus, reference: Reference, finished: bool
    ) -> None:
        self._model, self._corpus = model, corpus
        self._distinct, self.variants = corpus.batch.distinct()
        bits, offsets = _surprises(model, Corpus.from_codes(self._distinct, corpus.alphabet))
        if model.ends and not finished:
            bits[offsets[1:] - 1] = 0
        self._scores, self._positions = _peaks(bits, offsets)
        self._p_values = reference.p_values(self._scores, np.diff(offsets))

    def oddest(self, rate: float | None = None) -> Array:
        """Return the rows, oddest first: all, or those that are odd at a false-alarm rate."""
        rows = np.argsort(-self._scores[self.variants], kind="stable")
        return rows if rate is None else rows[_is_odd(self._p_values, rate)[self.variants[rows]]]

    def columns(self, rows: Array) -> list[list[Any]]:
        """Return a list for each field of `Anomaly`."""
        batch, alphabet, variants = self._distinct, self._corpus.alphabet, self.variants[rows]
        used, places = np.unique(variants, return_inverse=True)
        lengths, positions = self._positions[used], self._positions[variants]
        before = Batch(batch.tokens[spans(batch.offsets[used], lengths)], offsets_of(lengths))
        expected = self._model.predict(Corpus.from_codes(before, alphabet))
        closed = batch.followed_by(len(alphabet) + 1)
        return [
            list(map(self._corpus.ids.__getitem__, rows.tolist())),
            self._scores[variants].tolist(),
            self._p_values[variants].tolist(),
            positions.tolist(),
            alphabet.decode(closed.tokens[closed.offsets[variants] + positions]),
            list(map(expected.__getitem__, places.tolist())),
        ]


def _is_odd(p_values: Any, rate: float) -> Any:
    return p_values <= rate * (1 + 1e-9)


class Watch:
    """Follows many live sequences, and reports each once, as soon as it becomes odd.

    A score only rises as a sequence grows, so looking at every step adds no false alarms.
    """

    def __init__(
        self,
        model: SequenceEstimator,
        false_alarm_rate: float = 0.01,
        *,
        normal: Sequences | None = None,
    ) -> None:
        self._model, self._rate = model, false_alarm_rate
        self._reference = Reference(model, normal, false_alarm_rate)
        self._cases: dict[Any, _Case] = {}

    def step(self, case: Any, symbol: Symbol) -> Anomaly | None:
        """Read the next symbol of a case. `END` closes the case and frees its memory."""
        state = self._cases.pop(case, None) or _Case(self._model)
        if symbol is not END:
            self._cases[case] = state
            if len(self._cases) > MOST_OPEN_CASES:
                del self._cases[next(iter(self._cases))]  # the one idle for longest
        if state.is_reported or (symbol is END and not self._model.ends):
            return None
        before = state.cursor.copy()
        bits = state.cursor.step(symbol)
        if bits > state.largest:
            state.worst = state.length, symbol, before
        *_, state.second, state.largest = sorted([bits, state.second, state.largest])
        state.length += 1
        score = state.largest + RUNNER_UP_SHARE * state.second
        p_value = float(self._reference.p_values(np.array([score]), np.array([state.length]))[0])
        if not _is_odd(p_value, self._rate):
            return None
        state.is_reported = True
        position, observed, cursor = state.worst
        return Anomaly(case, score, p_value, position, observed, cursor.top_k(1)[0])


class _Case:
    def __init__(self, model: SequenceEstimator) -> None:
        self.cursor = model.start()
        self.largest, self.second, self.length, self.is_reported = 0.0, 0.0, 0, False
        self.worst: tuple[int, Symbol, Any] = (0, END, self.cursor)


def as_corpus(model: SequenceEstimator, sequences: Sequences) -> Corpus:
    """Number plain sequences from 0, as Python does."""
    sequences = whole(sequences)
    if isinstance(sequences, Corpus):
        return sequences
    batch, symbols = number_symbols(sequences)
    model.encoding_.check(symbols)
    return Corpus.from_codes(batch, Alphabet(symbols), range(batch.size))


def _surprises(model: SequenceEstimator, corpus: Corpus) -> tuple[Array, Array]:
    lengths = corpus.batch.lengths + bool(model.ends)
    return np.concatenate([np.empty(0), *model.surprise(corpus)]), offsets_of(lengths)
