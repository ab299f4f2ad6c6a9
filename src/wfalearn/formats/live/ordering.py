"""Holding events for a moment, so that each case's are passed on in order of time."""

from collections import deque
from itertools import compress, repeat
from typing import Any

import numpy as np

from wfalearn.formats.live.events import LATE, SOUND, Events
from wfalearn.formats.live.problems import Problems
from wfalearn.runtime.arrays import Array

MOST_HELD = 500_000


class Reorderer:
    """Releases each row after `wait` seconds, behind the held rows that precede it in its case.

    Only times within a case are compared, so a wrong clock in one case makes no other late.
    """

    def __init__(self, wait: float, max_cases: int, problems: Problems) -> None:
        self._wait, self._problems = wait, problems
        self._max_cases = max(max_cases, MOST_HELD)
        self._held: deque[tuple[float, Events]] = deque()
        self._n_held = 0
        self._released_until: dict[Any, float] = {}

    def push(self, events: Events, clock: float) -> Events:
        """Take in a block, and return the events whose wait is over."""
        if not self._held and np.isnan(events.times).all():
            return events
        if len(events):
            self._held.append((clock + self._wait, events))
            self._n_held += len(events)
        return self._release(clock)

    def finish(self) -> Events:
        return self._release(np.inf)

    def next_time(self) -> float:
        """Return the time of the first row that is still held, or NaN."""
        known = (block.times[~np.isnan(block.times)] for _, block in self._held)
        return next((float(times[0]) for times in known if len(times)), np.nan)

    def earliest_time(self) -> float:
        """Return the earliest time among the rows that are still held, or NaN."""
        earliest = [np.fmin.reduce(block.times, initial=np.nan) for _, block in self._held]
        return float(np.fmin.reduce(earliest, initial=np.nan))

    def _release(self, clock: float) -> Events:
        blocks = []
        while self._held and (self._held[0][0] <= clock or self._n_held > MOST_HELD):
            blocks.append(self._held.popleft()[1])
            self._n_held -= len(blocks[-1])
        due = Events.joined(blocks)
        if np.isnan(due.times).all():
            return due
        due = Events.joined([due, *self._take_earlier(due)])
        places = self._places(due)
        self._mark_late(due)
        if due.nanos.any():
            # A row without a time comes last in its microsecond.
            due = due.take(np.lexsort((np.where(np.isnan(due.times), 1000, due.nanos), places)))
        else:
            due = due.sorted_by(places)
        self._remember(due)
        return due

    def _take_earlier(self, due: Events) -> list[Events]:
        """Remove and return the held rows that belong before a row that is due."""
        newest, latest, taken = np.nanmax(due.times), None, []
        may_precede = np.less_equal if due.nanos.any() else np.less
        for number, (deadline, block) in enumerate(list(self._held)):
            rows = np.flatnonzero(may_precede(block.times, newest))
            if not len(rows):
                continue
            latest = latest or dict(_case_times(due.sorted_by(due.times)))
            rows = rows[may_precede(block.times[rows], _looked_up(latest, block.cases[rows]))]
            if len(rows):
                taken.append(block.take(rows))
                self._held[number] = deadline, block.take(np.delete(np.arange(len(block)), rows))
                self._n_held -= len(rows)
        return taken

    def _places(self, events: Events) -> Array:
        """Return keys to sort by. A row without a time follows the earlier lines of its case."""
        places = events.times.copy()
        untimed = set(events.cases[np.isnan(places)])
        if not untimed:
            return places
        latest = {case: self._released_until.get(case, -np.inf) for case in untimed}
        for row in compress(range(len(events)), map(untimed.__contains__, events.cases)):
            case = events.cases[row]
            if np.isnan(places[row]):
                places[row] = latest[case]
            latest[case] = max(latest[case], places[row])
        return places

    def _mark_late(self, events: Events) -> None:
        is_late = events.times < _looked_up(self._released_until, events.cases)
        for row in np.flatnonzero(is_late).tolist():
            if events.statuses[row] == SOUND:
                self._problems.late(int(events.lines[row]), events.cases[row])
            events.statuses[row], events.times[row] = LATE, np.nan

    def _remember(self, events: Events) -> None:
        until = self._released_until
        until.update(_case_times(events))
        if len(until) > 1.25 * self._max_cases:  # with slack, so that this is seldom done
            cases, times = list(until), np.fromiter(until.values(), float, len(until))
            for place in np.argsort(times, kind="stable")[: -self._max_cases].tolist():
                del until[cases[place]]


def _case_times(events: Events) -> zip[tuple[Any, float]]:
    is_timed = ~np.isnan(events.times)
    return zip(events.cases[is_timed].tolist(), events.times[is_timed].tolist(), strict=True)


def _looked_up(times: dict[Any, float], cases: Array) -> Array:
    return np.fromiter(map(times.get, cases.tolist(), repeat(-np.inf)), float, len(cases))
