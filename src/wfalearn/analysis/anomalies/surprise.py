"""The scorer for a model that has no history: how much the model is surprised."""

from dataclasses import dataclass

import numpy as np

from wfalearn.analysis.anomalies.findings import Fault, no_findings
from wfalearn.analysis.anomalies.reference import Reference
from wfalearn.data.batch import Batch
from wfalearn.predictors import protocol
from wfalearn.predictors.protocol import Predictor, State
from wfalearn.runtime.arrays import Array, at, offsets_of, spans
from wfalearn.training.validation import Calibration

RUNNER_UP_SHARE = 0.5


@dataclass(frozen=True)
class Surprise:
    """Scores a case by its largest surprise, plus half the next largest.

    A total would find long cases odd, and a mean would let length hide one bad event.
    """

    predictor: Predictor
    unknown: int

    def judge(self, batch: Batch) -> Array:
        findings = no_findings(batch.size)
        bits = -np.log2(protocol.read(self.predictor, batch).probabilities)
        findings["score"], positions = _peaks(bits, batch.offsets)
        starts, is_filled = batch.offsets[:-1], batch.lengths > 0
        before = Batch(batch.tokens[spans(starts, positions)], offsets_of(positions))
        findings["expected"] = protocol.after_each(self.predictor, before, self.likeliest)
        findings["observed"] = at(batch.tokens, starts + positions)
        findings["position"], findings["fault"] = positions, Fault.UNLIKELY * is_filled
        return findings

    def likeliest(self, state: State) -> Array:
        chances = self.predictor.distribution(state)
        chances[:, self.unknown] = -1
        return chances.argmax(axis=1)

    def follower(self) -> _Follower:
        return _Follower(self)


def held_out_reference(calibration: Calibration | None) -> Reference:
    """Score each held-out case at the higher of before and after the model learned from it."""
    if calibration is None:
        return Reference.of(np.zeros(0), np.zeros(0))
    rows = calibration.bits.astype(np.float64)
    scores = np.max([_peaks(bits, calibration.offsets)[0] for bits in rows], axis=0)
    stretch = float(np.diff(calibration.offsets).mean()) if calibration.is_cut else np.inf
    return Reference.of(scores, calibration.weights, stretch)


def _peaks(bits: Array, offsets: Array) -> tuple[Array, Array]:
    """Return each sequence's score, and the first position of its largest surprise."""
    padded = Batch(np.fmax(bits, 0), offsets).followed_by(0)
    starts = padded.offsets[:-1]
    largest = np.maximum.reduceat(padded.tokens, starts)
    places = np.flatnonzero(padded.tokens == np.repeat(largest, padded.lengths))
    places = places[np.searchsorted(places, starts)]
    padded.tokens[places] = 0
    second = np.maximum.reduceat(padded.tokens, starts)
    return largest + RUNNER_UP_SHARE * second, places - starts


@dataclass
class _Case:
    state: State
    length: int = 0
    largest: float = 0.0
    second: float = 0.0
    worst: tuple[int, int, State] | None = None  # its position, its token and the state before


class _Follower:
    def __init__(self, scorer: Surprise) -> None:
        self._scorer, self._cases = scorer, dict[int, _Case]()

    def advance(self, slots: Array, is_first: Array, tokens: Array, least: float) -> Array:
        predictor, findings = self._scorer.predictor, no_findings(len(tokens), least)
        for place, (slot, token) in enumerate(zip(slots.tolist(), tokens.tolist(), strict=True)):
            if is_first[place]:
                self._cases[slot] = _Case(predictor.start(1))
            case = self._cases[slot]
            before = tuple(part.copy() for part in case.state)
            event = protocol.one_each(np.array([token]))
            bits = -float(np.log2(predictor.advance(case.state, event).probabilities[0]))
            if bits > case.largest:
                case.worst = case.length, token, before
            *_, case.second, case.largest = sorted([bits, case.second, case.largest])
            case.length += 1
            score = case.largest + RUNNER_UP_SHARE * case.second
            if case.worst and score > least:
                position, observed, state = case.worst
                expected = self._scorer.likeliest(state)[0]
                blame = position, case.largest, Fault.UNLIKELY, observed, expected, 0, 0
                findings[place] = score, *blame
        return findings
