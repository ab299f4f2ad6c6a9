"""Following clocks past midnight, and dates without a year past New Year, from block to block."""

import numpy as np

from wfalearn.formats.tables import cycles
from wfalearn.formats.tables.instants import NO_YEAR_START
from wfalearn.runtime.arrays import Array

LEAP_DAY = 59  # of the year, from 0


class Cycle:
    """Puts each time in the period that brings it nearest to the one before it."""

    def __init__(self, period: int) -> None:
        self._period = period
        self._latest: int | None = None

    def turns(self, micros: Array) -> Array:
        """Return how many periods have passed before each time."""
        before = micros[0] if self._latest is None else self._latest
        steps = np.diff(micros, prepend=before)
        turns = -np.cumsum(np.rint(steps / self._period).astype(np.int64))
        if self._latest is None:
            turns -= turns.min()
        self._latest = int(micros[-1] + turns[-1] * self._period)
        return turns


class Years:
    """Gives dates the years from 1970, as in files, though a 29 February may come unannounced."""

    def __init__(self) -> None:
        self._cycle = Cycle(cycles.LEAP_YEAR)
        self._first_year: int | None = None
        self._lengthened: set[int] = set()

    def added(self, micros: Array) -> Array:
        turns, days = self._cycle.turns(micros), (micros - NO_YEAR_START) // cycles.DAY
        is_leap_day = days == LEAP_DAY
        if self._first_year is None:
            self._first_year = int((2 - turns[is_leap_day][0]) % 4) if is_leap_day.any() else 0
        years = turns + self._first_year
        self._lengthened.update(year for year in years[is_leap_day].tolist() if year % 4 != 2)
        # Read as the day after 28 February, so that `in_years` chooses no years of its own.
        leaps = cycles.DAY * is_leap_day
        dated = cycles.in_years(micros - leaps, years) + leaps
        for year in self._lengthened:
            dated += cycles.DAY * ((years > year) | ((years == year) & (days > LEAP_DAY)))
        return dated
