"""Ending cases: at a closing activity, or after an idle time."""

import math
import time
from collections import OrderedDict
from collections.abc import Collection
from typing import Any

import numpy as np

from wfalearn.data.alphabet import END
from wfalearn.formats.live.dates import DAY
from wfalearn.formats.live.events import LATE, SOUND, Events
from wfalearn.runtime.arrays import Array

LONGEST_LONE_LEAP = 180 * DAY
# When a case was last seen on the stream's clock, and that event's own time, its spelling and line.
Sighting = tuple[float, float, str | None, int]


class Closer:
    """Inserts `END` events, each with the time and line of its case's last event."""

    def __init__(
        self, ends: Collection[str], markers: Collection[str], idle: float | None, max_cases: int
    ) -> None:
        """`markers` are those of `ends` that only say that a case is over, and are not events."""
        self._ends, self._markers, self._max_cases = set(ends), set(markers), max_cases
        self._idle = math.inf if idle is None else idle
        self._clock = StreamClock(self._idle)
        self._open: OrderedDict[Any, Sighting] = OrderedDict()  # the longest idle first

    def push(self, events: Events, clock: float, has_times: bool, next_time: float) -> Events:
        """Return a block in order of time with the ends that fall in it, or in a silence.

        `next_time` is that of the row which came after the block, or NaN.
        """
        times = events.times if has_times else np.full(len(events), np.nan)
        nows, own_times = self._clock.advance(times, events.lines, clock, next_time)
        if not len(events):
            return _ends_of(self._expire(self._clock.in_silence(clock)))
        open_cases, idle, closing = self._open, self._idle, self._ends
        places: list[int] = []
        ended: list[tuple[Any, Sighting]] = []
        is_kept = np.ones(len(events), bool)
        fields = nows.tolist(), own_times.tolist(), events.spelled_times, events.lines.tolist()
        sightings = zip(*fields, strict=True)
        rows = zip(events.cases, events.symbols, events.statuses.tolist(), sightings, strict=True)
        deadline = -math.inf
        for row, (case, symbol, status, sighting) in enumerate(rows):
            if sighting[0] > deadline:
                expired = self._expire(sighting[0])
                ended += expired
                places += [row] * len(expired)
                deadline = next(iter(open_cases.values()), sighting)[0] + idle
            was_open = open_cases.pop(case, None) is not None
            if symbol is END:  # of a piece of a log, which may have been closed already
                is_kept[row] = was_open
            elif status == LATE and not was_open:
                is_kept[row] = False  # it belongs to a case that is over, not to the id's next one
            elif symbol in closing:
                is_marker = symbol in self._markers
                is_kept[row] = status != SOUND or not is_marker
                if was_open or is_kept[row]:
                    ended.append((case, sighting))
                    places.append(row + 1)
            else:
                open_cases[case] = sighting
        while len(open_cases) > self._max_cases:
            open_cases.popitem(last=False)
        return _inserted(events, is_kept, _ends_of(ended), places)

    def _expire(self, now: float) -> list[tuple[Any, Sighting]]:
        expired = []
        while self._open and next(iter(self._open.values()))[0] + self._idle < now:
            case, sighting = self._open.popitem(last=False)
            if sighting[1] + self._idle >= now:  # its own time was ahead of the stream's
                self._open[case] = now, *sighting[1:]
            else:
                expired.append((case, sighting))
        return expired


class StreamClock:
    """How far a stream has come: by its events' times where they have them, else by the clock."""

    def __init__(self, idle: float) -> None:
        self._idle = idle
        self._now = self._heard_at = 0.0
        self._origin = math.nan  # the events' time when this clock read zero

    def in_silence(self, clock: float) -> float:
        return self._now + clock - self._heard_at

    def on_scale(self, seconds: float) -> float:
        """Return an event's time as this clock counts."""
        return seconds - self._origin

    def advance(
        self, times: Array, lines: Array, clock: float, next_time: float
    ) -> tuple[Array, Array]:
        """Return this clock's reading at each event, and each event's own time on its scale."""
        if not len(times):
            return times, times
        if np.isnan(times).all():
            self._now, self._heard_at = self.in_silence(clock), clock
            return np.full(len(times), self._now), times
        # A stream that began with a time far in the future must not stay there.
        future = time.time() + 2 * DAY
        is_back = self._origin + self._now > max(future, np.nanmax(times) + LONGEST_LONE_LEAP)
        if math.isnan(self._origin) or is_back:
            self._origin = np.nanmin(times) - self._now
        times = times - self._origin
        last_credible = self._last_credible(times, lines, next_time - self._origin)
        believed = np.where(times > last_credible, np.nan, times)
        nows = np.fmax(np.fmax.accumulate(believed), self._now)
        self._now, self._heard_at = float(nows[-1]), clock
        return nows, times

    def _last_credible(self, times: Array, lines: Array, next_time: float) -> float:
        """One row that is ahead of the lines around it must not end every open case."""
        arrived = times[np.argsort(lines, kind="stable")]
        arrived = arrived[~np.isnan(arrived)]
        before = np.append(self._now, arrived[:-1])
        after = np.append(
            arrived[1:], before[-1] + LONGEST_LONE_LEAP if math.isnan(next_time) else next_time
        )
        is_lone = arrived > np.maximum(before, after) + self._idle
        return arrived[~is_lone].max(initial=self._now) + self._idle


def _ends_of(ended: list[tuple[Any, Sighting]]) -> Events:
    return Events.of(
        [case for case, _ in ended],
        [END] * len(ended),
        [sighting[2] for _, sighting in ended],
        [sighting[3] for _, sighting in ended],
    )


def _inserted(events: Events, is_kept: Array, ends: Events, places: list[int]) -> Events:
    """Return the events that are kept, with each end before the row that is its place."""
    where = np.array(places, np.int64)
    fields = zip(vars(events).values(), vars(ends).values(), strict=True)
    merged = Events(*(np.insert(field, where, values) for field, values in fields))
    return merged if is_kept.all() else merged.take(np.insert(is_kept, where, True))
