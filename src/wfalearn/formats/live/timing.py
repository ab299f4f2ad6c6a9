"""Giving events their times, and skipping rows whose time cannot be right."""

import re
import time
from contextlib import ExitStack

import numpy as np

from wfalearn.formats.layout import Layout
from wfalearn.formats.live.dates import DAY, YEAR, Dates, in_micros
from wfalearn.formats.live.events import SKIPPED, SOUND, Events
from wfalearn.formats.live.problems import Problems
from wfalearn.formats.numbers import as_numbers
from wfalearn.formats.tables.instants import Times
from wfalearn.runtime.arrays import Array

LONGEST_TIME = 100
LONGEST_LEAP = 30 * DAY
N_RECENT = 9
MOST_SKIPPED_IN_A_ROW = 20
# The digits past the microsecond: of a fraction, or of nanoseconds since 1970.
NANOS = re.compile(r"(?:(?<=\d[.,:]\d{6})|(?<=^\d{16})(?=\d{3}$))\d+")


class Timer:
    """Fills in `times`.

    Bad times must not blind the monitor. So until a time has been read, and after many bad ones in
    a row, such rows are kept, in their order of arrival.

    Attributes:
        first: One of the first times, as the log counts them. It fixes their unit, which a bad time
            must not change later.
        scale: How many of that unit make one of `times`.
    """

    first: Times
    scale = 0.0

    def __init__(self, layout: Layout, problems: Problems, resources: ExitStack) -> None:
        self._problems, self._dates = problems, Dates(layout, resources)
        self._recent = np.empty(0)
        self._n_bad_in_a_row = 0

    def timed(self, events: Events) -> Events:
        rows = np.flatnonzero(np.not_equal(events.spelled_times, np.array(None)))
        if not len(rows):
            return events
        texts = events.spelled_times[rows]
        longest = max(texts, key=len)
        if len(longest) > LONGEST_TIME:
            texts = np.array([text[:LONGEST_TIME] for text in texts], object)
        if NANOS.search(longest) or len(longest) > LONGEST_TIME:
            texts, events.nanos[rows] = _without_nanos(texts)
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
        if not self.scale and np.isfinite(seconds).any():
            self._fix_unit(events)
        return events

    def own_times(self, events: Events) -> Times:
        """Return the times of events that have them: microseconds, or the log's own numbers."""
        if self.first.are_dates:
            micros = in_micros(events.times)
            return Times(micros.view("datetime64[us]"), micros)
        numbers = _numbers(events.spelled_times)
        return Times(numbers, numbers)

    def _fix_unit(self, events: Events) -> None:
        middle = np.nanquantile(events.times, 0.5, method="lower")
        if self._dates.are_dates:
            micros = in_micros(np.array([middle]))
            self.first, self.scale = Times(micros.view("datetime64[us]"), micros), 1e6
        else:
            number = _numbers(events.spelled_times[events.times == middle][:1])
            self.first = Times(number, number)
            self.scale = float(round(number[0] / middle)) if middle else 1.0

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


def _without_nanos(texts: Array) -> tuple[Array, list[int]]:
    """Return times with zeros past the microsecond, and the nanoseconds that stood there."""
    found = map(NANOS.search, texts)
    nanos = [int(match[0][:3].ljust(3, "0")) if match else 0 for match in found]
    return np.array([NANOS.sub("000", text) for text in texts], object), nanos


def _numbers(texts: Array) -> Array:
    """Whole numbers stay exact. A date among numbers counts as 0."""
    try:
        return texts.astype(np.int64)
    except ValueError, OverflowError:
        return np.nan_to_num(as_numbers([text.replace(",", ".") for text in texts]))


def _horizon(times: Array, present: float) -> float:
    """Return the last time before a leap that is ahead of both the stream and the calendar."""
    ahead = np.sort(np.append(times[times > present], present))
    is_leap = (np.diff(ahead) > LONGEST_LEAP) & (ahead[1:] > time.time() + 2 * DAY)
    return ahead[is_leap.argmax()] if is_leap.any() else np.inf
