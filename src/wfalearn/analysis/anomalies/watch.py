"""Judging live cases as their events arrive."""

from collections.abc import Sequence
from itertools import repeat
from operator import is_
from typing import Any, NamedTuple

import numpy as np

from wfalearn.analysis.anomalies.findings import Fault
from wfalearn.analysis.anomalies.judgement import Anomaly, Judge
from wfalearn.analysis.anomalies.open_cases import UNJUDGED, OpenCases
from wfalearn.analysis.anomalies.reference import is_odd
from wfalearn.data.alphabet import END, Symbol, is_missing
from wfalearn.data.corpus import Sequences
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import check_count, require
from wfalearn.tasks.model import on_model
from wfalearn.tasks.sequences.model import FittedSequences

WORSE_BITS = 1.0  # by which an event must pass the last one reported for its case


class _Report(NamedTuple):
    position: int
    bits: float
    score: float


@on_model
def _judge_of(model: FittedSequences, normal: Sequences | None, rate: float) -> Judge:
    return Judge(model, normal, rate)


class Watch:
    """Follows many live cases, and reports each as soon as it becomes odd.

    A case is reported again if a later event is worse. Its score is the highest that it reaches, as
    in `anomalies`, so looking at every step adds no false alarms.

    Args:
        model: A fitted model of sequences.
        false_alarm_rate: The share of ordinary cases that may raise an alarm.
        normal: Cases known to be ordinary, to calibrate on in place of the model's history.
        max_open_cases: Past this many, the longest idle are forgotten, and no longer judged.

    Examples:
        >>> import wfalearn as wl
        >>> watch = wl.Watch(wl.NGramModel().fit(wl.example_tickets()))
        >>> watch.step("T1", "open")
        >>> watch.step("T1", "lunch").reason
        "no training case has 'lunch'"
    """

    def __init__(
        self,
        model: FittedSequences,
        false_alarm_rate: float = 0.01,
        *,
        normal: Sequences | None = None,
        max_open_cases: int = 1_000_000,
    ) -> None:
        self._open = OpenCases(check_count("max_open_cases", max_open_cases))
        self._judge = _judge_of(model, normal, false_alarm_rate)
        self._follower, self._encoding = self._judge.scorer.follower(), self._judge.model.encoding
        self._least = self._judge.reference.highest_ordinary(false_alarm_rate)
        self._reported: dict[Any, _Report] = {}  # by slot
        self._strangers: dict[Any, Symbol] = {}  # by slot: the last symbol outside the alphabet

    @property
    def n_forgotten(self) -> int:
        """The number of cases that were dropped to keep within `max_open_cases`."""
        return self._open.n_forgotten

    def step(self, case: Any, symbol: Symbol) -> Anomaly | None:
        """Read the next event of a case. `END` closes the case, and judges where it ends.

        Args:
            case: Any hashable name.
            symbol: The event, or `END`.

        Returns:
            The alarm that the event raises, if any.

        Examples:
            >>> watch = wl.Watch(wl.NGramModel().fit(["abc"] * 200))
            >>> watch.step(1, "a"), watch.step(1, wl.END).reason
            (None, 'the case ends early')
        """
        alarms = self.step_many([case], [symbol])
        return alarms[0][1] if alarms else None

    def step_many(
        self, cases: Sequence[Any], symbols: Sequence[Symbol]
    ) -> list[tuple[int, Anomaly]]:
        """Read several events in their order, at a small part of the cost of as many steps.

        Args:
            cases: The case of each event.
            symbols: Its symbol, or `END`.

        Returns:
            The alarms, each after the index of the event that raised it.

        Examples:
            >>> watch = wl.Watch(wl.NGramModel().fit(["abc"] * 200))
            >>> [(row, alarm.id) for row, alarm in watch.step_many([1, 2, 1, 2], "aabc")]
            [(3, 2)]
        """
        require(len(cases) == len(symbols), "step_many needs one case for each symbol.")
        tokens, are_ends = self._encode(symbols)
        slots, is_first = self._open.assign(cases, are_ends)
        is_read = slots != UNJUDGED
        if not self._encoding.ends:
            is_read &= tokens <= len(self._encoding.coded)
        rows = np.flatnonzero(is_read)
        slots, is_first, tokens = slots[rows], is_first[rows], tokens[rows]
        findings = self._follower.advance(slots, is_first, tokens, self._least)

        is_stranger, is_found = tokens == len(self._encoding.coded), findings["fault"] != Fault.NONE
        alarms = []
        for place in np.flatnonzero(is_first | is_stranger | is_found).tolist():
            row, slot = rows[place], slots[place]
            if is_first[place]:
                self._reported.pop(slot, None)
            if is_stranger[place]:
                self._strangers[slot] = symbols[row]
            if is_found[place] and (alarm := self._alarm(cases[row], slot, findings[place])):
                alarms.append((int(row), alarm))
        self._open.keep_to_limit()
        return alarms

    def ignore(self, case: Any) -> None:
        """Stop judging a case until it is closed, as when one of its events was lost.

        Args:
            case: Its name.

        Examples:
            >>> watch = wl.Watch(wl.NGramModel().fit(["abc"] * 200))
            >>> watch.ignore(1)
            >>> watch.step_many([1, 1], "ca")
            []
        """
        self._open.abandon(case)

    def _encode(self, symbols: Sequence[Symbol]) -> tuple[Array, list[bool]]:
        alphabet, are_ends = self._encoding.coded, list(map(is_, symbols, repeat(END)))
        tokens = alphabet.encode(symbols) + np.array(are_ends, np.int32)
        for row in np.flatnonzero(tokens == len(alphabet)).tolist():
            symbol = symbols[row]
            require(not is_missing(symbol), f"{symbol!r} is a missing value, not a symbol.")
        return tokens, are_ends

    def _alarm(self, case: Any, slot: int, finding: Any) -> Anomaly | None:
        position, bits = int(finding["position"]), float(finding["bits"])
        reference = self._judge.reference
        if slot in self._reported:
            last_position, last_bits, last_score = self._reported[slot]
            # In an endless run, an old alarm must not hide every later one.
            is_recent = position - last_position < reference.stretch
            if position <= last_position or (is_recent and bits < last_bits + WORSE_BITS):
                return None
            if is_recent:
                finding["score"] = max(finding["score"], last_score)
        p_value = float(reference.p_values(np.array([finding["score"]]), np.array([position]))[0])
        if not is_odd(p_value, self._judge.rate or 0):
            return None
        if position == 0 and self._open.has_lost_track:  # it may be a forgotten case that goes on
            self._reported[slot] = _Report(np.iinfo(np.int64).max, np.inf, np.inf)
            return None
        self._reported[slot] = _Report(position, bits, float(finding["score"]))
        is_known = finding["observed"] != len(self._encoding.coded)
        observed = self._judge.outcomes[finding["observed"]] if is_known else self._strangers[slot]
        return self._judge.describe(case, finding, p_value, observed)
