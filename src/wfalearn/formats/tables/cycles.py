"""Times that come round again: clocks without a date, and dates without a year."""

import numpy as np

from wfalearn.runtime.arrays import Array

DAY = 86_400_000_000  # in microseconds
LEAP_YEAR = 366 * DAY
SLACK_SHARE = 1440  # rows may be out of order by a minute in a day


class AmbiguousTurn(Exception):
    """The rows do not show whether a case ran past the end of the period. It holds such a row."""


def count_turns(times: Array, cases: Array, period: int) -> Array:
    """Return how many periods have passed before each row, going by the order of the rows.

    The whole file, or else each case, may run forward or backward in time. If neither does, the
    rows are taken to lie in one period.
    """
    by_case = np.argsort(cases, kind="stable")
    is_first = np.diff(cases[by_case], prepend=-1) != 0
    whole_file = np.arange(len(times)), np.arange(len(times)) == 0
    doubtful: int | None = None
    for direction in (1, -1):
        for order, begins in (whole_file, (by_case, is_first)):
            steps = np.where(begins, 0, direction * np.diff(times[order], prepend=0))
            slack = period // SLACK_SHARE
            turns = (steps < -period // 2).astype(np.int64) - (steps > period - slack)
            if (steps + period * turns).min() < -slack:
                continue
            shows_direction = np.any((steps > 0) & (steps <= period // 2))
            if not shows_direction and doubtful is not None and not turns.any():
                raise AmbiguousTurn(doubtful)
            is_long = (turns > 0) & (steps + period > period // 4)
            if not shows_direction and is_long.any():
                doubtful = int(order[is_long.argmax()])
                continue
            passed = np.cumsum(direction * turns)
            result = np.empty_like(passed)
            result[order] = passed - passed[np.flatnonzero(begins)][np.cumsum(begins) - 1]
            return result - result.min()
    in_order = np.lexsort((times, cases))
    leaps = np.flatnonzero(~is_first[1:] & (np.diff(times[in_order]) > 3 * period // 4))
    if len(leaps):
        raise AmbiguousTurn(int(in_order[leaps[0]]))
    return np.zeros(len(times), np.int64)


def in_years(times: Array, turns: Array) -> Array:
    """Move microseconds of a leap year into the years from 1970, or so that 29 February stays."""
    months = times.view("datetime64[us]").astype("datetime64[M]")
    within = times - months.astype("datetime64[us]").view(np.int64)
    month = months.view(np.int64) % 12
    leap_turns = turns[(month == 1) & (within >= 28 * DAY)]
    years = turns + ((2 - leap_turns[0]) % 4 if len(leap_turns) else 0)
    starts = (12 * years + month).view("datetime64[M]").astype("datetime64[us]")
    return starts.view(np.int64) + within
