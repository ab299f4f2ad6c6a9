"""Cutting each id's events into cases, at silences or by the clock."""

import heapq
import math
from collections import OrderedDict
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np

from wfalearn.data.alphabet import END
from wfalearn.formats.layout import Layout
from wfalearn.formats.live.closing import StreamClock
from wfalearn.formats.live.events import LATE, SKIPPED, SOUND, Events, Row
from wfalearn.formats.live.problems import Problems
from wfalearn.formats.live.timing import Timer
from wfalearn.formats.tables.cases import Cases, in_ticks, part_names, ticks_a_second, windows_of
from wfalearn.formats.tables.events import PART_MARK
from wfalearn.formats.tables.instants import Times
from wfalearn.runtime.arrays import Array


@dataclass(slots=True)
class _Piece:
    """An id's latest case.

    Attributes:
        last: Its last row, or None if it has ended.
        time, window: That row's time and the start of its window, as the log counts them.
        deadline: When it ends, on the stream's clock.
        is_scheduled: Whether the queue of deadlines has an entry for it.
        loss: A skipped row without a time, which may have been the next case's first.
    """

    name: Any = None
    number: int = 0
    last: Row | None = None
    time: float = -math.inf
    window: float = math.nan
    deadline: float = math.inf
    is_scheduled: bool = False
    loss: Row | None = None


class Cutter:
    """Names each event's case as the reader of files does, and inserts `END` where one is over."""

    def __init__(
        self, layout: Layout, timer: Timer, wait: float, max_cases: int, problems: Problems
    ) -> None:
        self._layout, self._timer, self._problems = layout, timer, problems
        self._gap, self._window = layout.duration("gap"), layout.duration("window")
        self._wait, self._max_cases = wait, max_cases
        self._clock: StreamClock | None = None
        self._pieces: OrderedDict[str, _Piece] = OrderedDict()  # the longest idle first
        self._queue: list[tuple[float, int, _Piece]] = []
        self._tickets, self._has_ids = count(), True
        self._gap_ticks = self._window_ticks = math.inf
        self._window_name = lru_cache(self._name_window)

    def push(
        self, events: Events, clock: float, has_ids: bool, next_time: float, first_held: float
    ) -> Events:
        """Return a block in order of time with the ends that fall in it, or in a silence.

        Of the rows that are still held, `next_time` is the first to have come and `first_held` the
        earliest, or they are NaN.
        """
        out: list[Row] = []
        self._has_ids = has_ids
        if self._clock is None and np.isnan(events.times).all():
            for row in events.rows():
                self._add_untimed(row, out)
            return Events.of_rows(out)
        stream_clock = self._clock = self._clock or self._start()
        if not len(events):
            # Only times in a known unit go on with the clock on the wall.
            if math.isnan(first_held) and ticks_a_second(self._timer.first):
                self._expire(stream_clock.in_silence(clock) - self._wait, out)
            return Events.of_rows(out)
        nows, own_times = stream_clock.advance(events.times, events.lines, clock, next_time)
        times, windows, seconds_left = self._measured(events)
        deadlines = np.fmax(nows, own_times) + seconds_left
        nows = np.fmin(nows, stream_clock.on_scale(first_held))  # a held row may go on with a case
        fields = nows.tolist(), times, windows, deadlines.tolist()
        queue = self._queue
        for row, now, time, window, deadline in zip(events.rows(), *fields, strict=True):
            if time is None:
                self._add_untimed(row, out)
            else:
                self._add(row, time, window, deadline, out)
            if queue and queue[0][0] < now:
                self._expire(now, out)
        self._keep_within_limit()
        return Events.of_rows(out)

    def _start(self) -> StreamClock:
        if self._gap:
            self._gap_ticks = in_ticks(self._gap, self._timer.first, "gap")
        if self._window:
            self._window_ticks = in_ticks(self._window, self._timer.first, "window")
        return StreamClock(min(self._gap_ticks, self._window_ticks) / self._timer.scale)

    def _measured(self, events: Events) -> tuple[list[Any], list[Any], Array]:
        """Return each event's time, its window's start, and the seconds that its case has left."""
        rows = np.flatnonzero(~np.isnan(events.times))
        times, windows = np.full(len(events), None), np.full(len(events), 0, object)
        ticks_left = np.full(len(events), float(self._gap_ticks))
        if len(rows):
            times[rows] = ticks = self._timer.own_times(events.take(rows)).keys
            if self._window:
                windows[rows] = starts = windows_of(ticks, self._window, self._timer.first)[1]
                ticks_left[rows] = np.fmin(starts - ticks + self._window_ticks, self._gap_ticks)
        # A window excludes its last instant, and a gap includes it, whatever the rounding.
        margin = np.where(ticks_left < self._gap_ticks, -5e-7, 5e-7)
        return times.tolist(), windows.tolist(), ticks_left / self._timer.scale + margin

    def _add(self, row: Row, time: float, window: float, deadline: float, out: list[Row]) -> None:
        piece = self._piece_of(row.case)
        if time - piece.time > self._gap_ticks or window != piece.window:
            self._end(piece, out)
            piece.number += 1
            piece.name = self._name(row.case, piece.number, window)
            if piece.loss:
                out.append(piece.loss._replace(case=piece.name))
        elif piece.last is None:
            if row.status == SOUND:
                self._problems.late(row.line, str(piece.name))
            piece.time = time
            return
        piece.last = Row(piece.name, *row[1:])
        piece.time, piece.window, piece.deadline, piece.loss = time, window, deadline, None
        out.append(piece.last)
        if not piece.is_scheduled:
            self._schedule(piece)

    def _add_untimed(self, row: Row, out: list[Row]) -> None:
        piece = self._piece_of(row.case)
        if piece.last is None and row.status == SOUND:
            self._problems.skip(row.line, "it has no time by which to find its case")
            row = row._replace(status=SKIPPED)
        if piece.last is not None:
            out.append(row._replace(case=piece.name))
        if row.status not in (SOUND, LATE):
            piece.loss = row

    def _piece_of(self, owner: str) -> _Piece:
        pieces = self._pieces
        piece = pieces[owner] = pieces.pop(owner) if owner in pieces else _Piece()
        return piece

    def _name(self, owner: str, number: int, window: Any) -> Any:
        part: Any = number if self._gap else window
        if not self._gap and self._timer.first.are_dates:
            part = self._window_name(window)
        return f"{owner}{PART_MARK}{part}" if self._has_ids else part

    def _name_window(self, start: int) -> str:
        starts, only = np.array([start]), np.zeros(1, np.int64)
        times = Times(starts.view("datetime64[us]"), starts)
        return part_names(Cases(only, np.arange(2), only), times, self._layout)[0]

    def _schedule(self, piece: _Piece) -> None:
        heapq.heappush(self._queue, (piece.deadline, next(self._tickets), piece))
        piece.is_scheduled = True

    def _expire(self, now: float, out: list[Row]) -> None:
        """An entry is renewed only when it comes up, so most events cost the queue nothing."""
        while self._queue and self._queue[0][0] < now:
            piece = heapq.heappop(self._queue)[2]
            piece.is_scheduled = False
            if piece.deadline < now:
                self._end(piece, out)
            elif piece.last:
                self._schedule(piece)

    def _end(self, piece: _Piece, out: list[Row]) -> None:
        if piece.last:
            out.append(Row(piece.name, END, piece.last.spelled_time, piece.last.line))
            piece.last = None

    def _keep_within_limit(self) -> None:
        while len(self._pieces) > self._max_cases:
            self._pieces.popitem(last=False)[1].last = None
        if len(self._queue) > 2 * self._max_cases:
            for _, _, piece in self._queue:
                piece.is_scheduled = piece.last is not None
            self._queue = [entry for entry in self._queue if entry[2].is_scheduled]
            heapq.heapify(self._queue)
