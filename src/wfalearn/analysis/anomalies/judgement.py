"""Ranking whole cases by how odd they are."""

from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from wfalearn.analysis.anomalies.audit import audit
from wfalearn.analysis.anomalies.detector import Detector
from wfalearn.analysis.anomalies.findings import Fault, Scorer, explain
from wfalearn.analysis.anomalies.reference import Reference, is_odd
from wfalearn.analysis.anomalies.surprise import Surprise, held_out_reference
from wfalearn.data.alphabet import END, UNKNOWN, Alphabet
from wfalearn.data.corpus import Corpus, Sequences, number_symbols
from wfalearn.runtime.arrays import Array
from wfalearn.tasks.model import on_model
from wfalearn.tasks.sequences.history import History
from wfalearn.tasks.sequences.model import FittedSequences
from wfalearn.tasks.sequences.streams import whole

ORDINARY = 0.2  # a case with a higher p-value has nothing to explain


class _Columns(NamedTuple):
    id: Any
    score: float
    p_value: float
    position: int
    observed: Any
    expected: Any


class Anomaly(_Columns):
    """A case, and the event that is most to blame. It unpacks as its first six attributes.

    Attributes:
        id: The corpus's id, or the index in a list.
        score: The evidence of a fault, in bits.
        p_value: The share of ordinary cases that score as high. NaN if that is not known.
        position: From 0. The case's length stands for its end.
        observed: What was at that position.
        expected: What was likeliest there. None if that is what was there, or the case is ordinary.
        view: What saw the fault: "order", "rare", "count" or "absent". Empty for an ordinary case.
        reason: The fault in words. Empty for an ordinary case.

    Examples:
        >>> (found,) = wl.anomalies(wl.NGramModel().fit(["abc"] * 200), ["ac"])
        >>> found.position, found.observed, found.expected, found.reason
        (1, 'c', 'b', "'b' is missing before 'c'")
    """

    view = ""
    reason = ""

    def _explained(self, view: str, reason: str) -> Self:
        self.view, self.reason = view, reason
        return self

    def __repr__(self) -> str:
        names = "id", "score", "p_value", "view", "reason", "position", "observed", "expected"
        return f"Anomaly({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"


_audits: WeakKeyDictionary[History, tuple[Detector, Reference]] = WeakKeyDictionary()


class Judge:
    """A model's scorer, and the scores of ordinary cases under it.

    Attributes:
        faulty_share: The share of the history that was left out of those scores, as faults.
    """

    def __init__(
        self, model: FittedSequences, normal: Sequences | None = None, rate: float | None = None
    ) -> None:
        """A false-alarm `rate` is refused if there are too few ordinary cases to tell it."""
        self.model, self.rate, encoding = model, rate, model.encoding
        self.outcomes = [*encoding.coded, UNKNOWN, END]
        self.scorer: Scorer
        self.faulty_share = 0.0
        if model.history is None:
            self.scorer = Surprise(model.predictor, len(encoding.coded))
            self.reference = held_out_reference(model.calibration)
        else:
            if model.history not in _audits:
                _audits[model.history] = audit(model.history, encoding)
            detector, self.reference = _audits[model.history]
            self.scorer = detector
            if normal is None:
                self.faulty_share = 1 - self.reference.size / detector.profile.n_copies
        if normal is not None:
            judged = Judgement(self, as_corpus(model, normal), finished=True)
            self.reference = Reference.of(judged.findings["score"], np.bincount(judged.variants))
        if rate is not None:
            self.reference.check_rate(rate)

    def describe(self, key: Any, finding: Any, p_value: float, observed: Any) -> Anomaly:
        """Put a finding into the user's terms."""
        start = key, float(finding["score"]), p_value, int(finding["position"]), observed
        fault, expected = finding["fault"], self.outcomes[finding["expected"]]
        was_likeliest = finding["expected"] == finding["observed"]
        is_ordinary = p_value > max(ORDINARY, self.rate or 0)
        if is_ordinary or fault == Fault.NONE or (was_likeliest and fault == Fault.UNLIKELY):
            return Anomaly(*start, None)
        if fault == Fault.NEW and self.outcomes[finding["observed"]] is not UNKNOWN:
            fault = Fault.RARE  # a long history is sampled
        anomaly = Anomaly(*start, None if was_likeliest else expected)
        return anomaly._explained(*explain(fault, finding, observed, self.outcomes))


class Judgement:
    """The score of every case of a corpus. Each distinct one is read once.

    Attributes:
        variants: For each case, its number among the distinct ones.
        findings: One for each of those.
    """

    def __init__(self, judge: Judge, corpus: Corpus, finished: bool) -> None:
        self._judge, self._corpus, encoding = judge, corpus, judge.model.encoding
        self._distinct, self.variants = corpus.batch.distinct()
        batch = encoding.prefixes(Corpus.from_codes(self._distinct, corpus.alphabet))
        batch = encoding.closed(batch) if finished else batch
        self.findings = judge.scorer.judge(batch)
        self._p_values = judge.reference.p_values(self.findings["score"], batch.lengths)

    def oddest(self, rate: float | None = None) -> Array:
        """Return the rows, oddest first: all, or those that are odd at a false-alarm rate."""
        rows = np.argsort(-self.findings["score"][self.variants], kind="stable")
        return rows if rate is None else rows[is_odd(self._p_values, rate)[self.variants[rows]]]

    def anomalies(self, rows: Array) -> list[Anomaly]:
        """Describe some of the cases."""
        used, places = np.unique(self.variants[rows], return_inverse=True)
        findings, alphabet = self.findings[used], self._corpus.alphabet
        closed = self._distinct.followed_by(len(alphabet) + 1)
        observed = alphabet.decode(closed.tokens[closed.offsets[used] + findings["position"]])
        facts = zip(findings, self._p_values[used].tolist(), observed, strict=True)
        described = [self._judge.describe(None, *each) for each in facts]
        ids = self._corpus.ids
        return [
            _renamed(described[place], ids[row])
            for row, place in zip(rows.tolist(), places.tolist(), strict=True)
        ]


def _renamed(anomaly: Anomaly, key: Any) -> Anomaly:
    twin = Anomaly(key, *anomaly[1:])
    return twin._explained(anomaly.view, anomaly.reason) if anomaly.view else twin


@on_model
def anomalies(
    model: FittedSequences,
    X: Sequences,
    false_alarm_rate: float | None = None,
    *,
    normal: Sequences | None = None,
    finished: bool = True,
) -> list[Anomaly]:
    """Rank cases, oddest first. One that the model learned from is judged as a new one would be.

    Args:
        model: A fitted model of sequences. Up to a tenth of its training cases may be faulty.
        X: The cases.
        false_alarm_rate: Keep only those so odd that this share of ordinary ones would be kept.
        normal: Cases known to be ordinary, to calibrate on in place of the model's history.
        finished: False for cases still in progress, whose end is not judged.

    Returns:
        An `Anomaly` for each case that is kept.

    Examples:
        >>> import wfalearn as wl
        >>> log = [*wl.example_tickets(500), ["open", "fix", "routine", "close"]]
        >>> oddest = wl.anomalies(wl.NGramModel().fit(log), log)[0]
        >>> oddest.id, oddest.reason
        (500, "'fix' and 'routine' are swapped")
    """
    judged = Judgement(Judge(model, normal, false_alarm_rate), as_corpus(model, X), finished)
    return judged.anomalies(judged.oddest(false_alarm_rate))


def as_corpus(model: FittedSequences, sequences: Sequences) -> Corpus:
    """Number plain sequences from 0, as Python does."""
    sequences = whole(sequences)
    if isinstance(sequences, Corpus):
        return sequences
    batch, symbols = number_symbols(sequences)
    model.encoding.check(symbols)
    return Corpus.from_codes(batch, Alphabet(symbols), range(batch.size))
