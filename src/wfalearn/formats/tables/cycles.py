"""Times that come round again: clocks without a date, and dates without a year."""

from itertools import product

import numpy as np

from wfalearn.runtime.arrays import Array

DAY = 86_400_000_000  # in microseconds
LEAP_YEAR = 366 * DAY
STEPS_FOR_A_LONG_WAIT = 3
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
    slack, doubtful = period // SLACK_SHARE, None
    for direction, (order, begins) in product((1, -1), (whole_file, (by_case, is_first))):
        steps = np.where(begins, 0, direction * np.diff(times[order], prepend=0))
        turns = (steps < -period // 2).astype(np.int64) - (steps > period - slack)
        waits = steps + period * turns
        if waits.min() < -slack or (turns.any() and waits.max() > 3 * period // 4):
            continue
        # A long wait over midnight may as well be two rows out of order, unless few rows are.
        is_long = (turns > 0) & (waits > period // 4)
        n_in_order = np.count_nonzero((steps > 0) & (steps <= period // 2))
        if n_in_order < STEPS_FOR_A_LONG_WAIT * is_long.sum():
            doubtful = doubtful or (int(order[is_long.argmax()]) if direction > 0 else None)
        elif n_in_order or doubtful is None:
            passed = np.cumsum(direction * turns)
            result = np.empty_like(passed)
            result[order] = passed - passed[np.flatnonzero(begins)][np.cumsum(begins) - 1]
            return result - result.min()
    if (row := doubtful or _sign_of_turns(times, cases, by_case, is_first, period)) is not None:
        raise AmbiguousTurn(row)
    return np.zeros(len(times), np.int64)


def _sign_of_turns(
    times: Array, cases: Array, by_case: Array, is_first: Array, period: int
) -> int | None:
    """Find a case that lies close around midnight, or a rare long fall among times that rise."""
    in_order = np.lexsort((times, cases))
    leaps = np.flatnonzero(~is_first[1:] & (np.diff(times[in_order]) > 3 * period // 4))
    if len(leaps):
        return int(in_order[leaps[0]])
    steps = np.where(is_first[1:], 0, np.diff(times[by_case]))
    falls = np.flatnonzero(steps < -period // 8)
    is_rare = len(falls) and 10 * np.count_nonzero(steps < 0) <= np.count_nonzero(steps > 0)
    return int(by_case[falls[0] + 1]) if is_rare else None


def in_years(times: Array, turns: Array) -> Array:
    """Move microseconds of a leap year into the years from 1970, or so that 29 February stays."""
    months = times.view("datetime64[us]").astype("datetime64[M]")
    within = times - months.astype("datetime64[us]").view(np.int64)
    month = months.view(np.int64) % 12
    leap_turns = turns[(month == 1) & (within >= 28 * DAY)]
    years = turns + ((2 - leap_turns[0]) % 4 if len(leap_turns) else 0)
    starts = (12 * years + month).view("datetime64[M]").astype("datetime64[us]")
    return starts.view(np.int64) + within
