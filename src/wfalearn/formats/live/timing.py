"""Giving events their times, and skipping rows whose time cannot be right."""

import time
from contextlib import ExitStack

import numpy as np

from wfalearn.formats.layout import Layout
from wfalearn.formats.live.dates import DAY, YEAR, Dates
from wfalearn.formats.live.events import SKIPPED, SOUND, Events
from wfalearn.formats.live.problems import Problems
from wfalearn.formats.tables.table import open_database
from wfalearn.runtime.arrays import Array

LONGEST_TIME = 100
LONGEST_LEAP = 30 * DAY
N_RECENT = 9
MOST_SKIPPED_IN_A_ROW = 20


class Timer:
    """Fills in `times`.

    Bad times must not blind the monitor. So until a time has been read, and after many bad ones in
    a row, such rows are kept, in their order of arrival.
    """

    def __init__(self, layout: Layout, problems: Problems, resources: ExitStack) -> None:
        self._layout, self._problems, self._resources = layout, problems, resources
        self._dates: Dates | None = None
        self._recent = np.empty(0)
        self._n_bad_in_a_row = 0

    def timed(self, events: Events) -> Events:
        rows = np.flatnonzero(np.not_equal(events.spelled_times, np.array(None)))
        if not len(rows):
            return events
        texts = events.spelled_times[rows]
        if max(map(len, texts)) > LONGEST_TIME:
            texts = np.array([text[:LONGEST_TIME] for text in texts], object)
        if self._dates is None:
            database = self._resources.enter_context(open_database())
            database.rows("SET threads = 1")  # blocks are too small to share out
            self._dates = Dates(database, self._layout)
        seconds = self._dates.seconds(texts)
        is_future = np.zeros(len(rows), bool)
        if len(known := seconds[np.isfinite(seconds)]):
            # A median, so that a few wrong times do not move it.
            present = np.quantile(self._recent if len(self._recent) else known, 0.5, method="lower")
            is_future = seconds > _horizon(known, present)
            # Programs write 1970-01-01 or 0001-01-01 for a time that is not set.
            is_unset = seconds < min(2 * DAY, present - 30 * YEAR)
            seconds[is_future | is_unset] = np.nan
            self._recent = np.append(self._recent, seconds[np.isfinite(seconds)])[-N_RECENT:]
        events.times[rows] = seconds
        self._skip_bad(events, rows, is_future)
        return events

    def _skip_bad(self, events: Events, rows: Array, is_future: Array) -> None:
        bad, previous = np.flatnonzero(np.isnan(events.times[rows])).tolist(), -1
        for place in bad:
            self._n_bad_in_a_row = self._n_bad_in_a_row + 1 if place == previous + 1 else 1
            row, previous = rows[place], place
            if events.statuses[row] != SOUND:
                continue
            line, text = int(events.lines[row]), events.spelled_times[row]
            fault = "is far in the future" if is_future[place] else "cannot be read"
            problem = f"its time {fault}"
            if not len(self._recent) or self._n_bad_in_a_row > MOST_SKIPPED_IN_A_ROW:
                self._problems.note(line, f"taken in order of arrival, as {problem}", text)
            else:
                self._problems.skip(line, problem, text)
                events.statuses[row] = SKIPPED
        if previous != len(rows) - 1:
            self._n_bad_in_a_row = 0


def _horizon(times: Array, present: float) -> float:
    """Return the last time before a leap that is ahead of both the stream and the calendar."""
    ahead = np.sort(np.append(times[times > present], present))
    is_leap = (np.diff(ahead) > LONGEST_LEAP) & (ahead[1:] > time.time() + 2 * DAY)
    return ahead[is_leap.argmax()] if is_leap.any() else np.inf
