"""Watching only the cases that `where`, `since` and `until` choose."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import numpy as np

from wfalearn.data.alphabet import END
from wfalearn.formats.layout import Layout
from wfalearn.formats.live import ordering
from wfalearn.formats.live.conditions import Conditions
from wfalearn.formats.live.events import SKIPPED, Events, Row
from wfalearn.formats.live.problems import Problems
from wfalearn.formats.live.timing import Timer
from wfalearn.formats.tables.choosing import bounds_of
from wfalearn.runtime.arrays import Array


@dataclass(slots=True)
class _Case:
    matches: int = 0
    has_begun: bool = False
    is_watched: bool = False
    is_left_out: bool = False
    is_too_old: bool = False


class Chooser:
    """Holds a case's events until its rows have met every condition, and then passes them all on.

    Attributes:
        n_watched: How many cases have been passed on.
    """

    def __init__(
        self,
        layout: Layout,
        conditions: Conditions,
        timer: Timer,
        max_cases: int,
        problems: Problems,
    ) -> None:
        self._layout, self._timer, self._problems = layout, timer, problems
        self._needed, self._forbidden = conditions.needed, conditions.forbidden
        self._has_period = layout.since is not None or layout.until is not None
        self._max_cases = max(max_cases, ordering.MOST_HELD)
        self._cases: OrderedDict[Any, _Case] = OrderedDict()  # the longest idle first
        self._held: OrderedDict[Any, list[Row]] = OrderedDict()
        self.n_watched = self._n_held = 0

    def push(self, events: Events) -> Events:
        """Take in a block in order of time, and return the events of the cases that are chosen."""
        passed: list[Row] = []
        cases, verdicts = self._cases, self._in_period(events).tolist()
        for row, in_period in zip(events.rows(), verdicts, strict=True):
            if row.symbol is END:
                self._take(row.case)
                if cases.pop(row.case, _Case()).is_watched:
                    passed.append(row)
                continue
            case = cases[row.case] = cases.pop(row.case) if row.case in cases else _Case()
            if not case.is_left_out:
                self._admit(row, case, in_period, passed)
        self._keep_within_limits()
        return Events.of_rows(passed)

    def _admit(self, row: Row, case: _Case, in_period: float, passed: list[Row]) -> None:
        case.matches |= row.matches
        is_outside = not case.has_begun and in_period == 0
        case.has_begun |= in_period == 1
        if is_outside or case.matches & self._forbidden:
            case.is_left_out = True
            self._take(row.case)
            if case.is_watched:  # so that its end is not judged
                passed.append(row._replace(status=SKIPPED))
        elif case.is_watched:
            passed.append(row)
        elif not case.has_begun or case.matches != self._needed:
            if not case.is_too_old:
                self._held.setdefault(row.case, []).append(row)
                self._n_held += 1
        elif case.is_too_old:
            case.is_left_out = True
            kind = "not judged, as its case's first rows were no longer held when it was chosen"
            self._problems.note(row.line, kind, str(row.case))
        else:
            case.is_watched = True
            self.n_watched += 1
            passed += [*self._take(row.case), row]

    def _take(self, name: Any) -> list[Row]:
        rows = self._held.pop(name, [])
        self._n_held -= len(rows)
        return rows

    def _keep_within_limits(self) -> None:
        while len(self._cases) > self._max_cases:
            self._take(self._cases.popitem(last=False)[0])
        while self._n_held > ordering.MOST_HELD:
            name = next(iter(self._held))
            self._cases[name].is_too_old = True
            self._take(name)

    def _in_period(self, events: Events) -> Array:
        """Return 1 for an event within the period, 0 for one outside, and NaN without a time."""
        if not self._has_period:
            return np.ones(len(events))
        verdicts, rows = np.full(len(events), np.nan), np.flatnonzero(~np.isnan(events.times))
        if len(rows):
            values, first = self._timer.own_times(events.take(rows)).values, self._timer.first
            verdicts[rows] = 1
            if self._layout.since is not None:
                verdicts[rows] *= values >= bounds_of(self._layout.since, first, "--since")[0]
            if self._layout.until is not None:
                verdicts[rows] *= values <= bounds_of(self._layout.until, first, "--until")[1]
        return verdicts
