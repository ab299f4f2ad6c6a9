"""Testing a stream's cells against the conditions of `where`."""

from contextlib import ExitStack

import numpy as np

from wfalearn.formats.layout import Layout
from wfalearn.formats.live.dates import Dates
from wfalearn.formats.live.decoding import composed
from wfalearn.formats.numbers import as_numbers
from wfalearn.formats.selection import COMPARISONS, Condition, conditions_of, period_of
from wfalearn.formats.tables.spelling import looks_like_date
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import require

MOST_CONDITIONS = 62


class Conditions:
    """Each condition is a bit.

    Attributes:
        names: The column of each.
        needed: The bits that some row of a case must have.
        forbidden: Those that none may have, which come from `!=`.
    """

    def __init__(self, layout: Layout, resources: ExitStack) -> None:
        conditions = conditions_of(layout.where)
        require(len(conditions) <= MOST_CONDITIONS, f"Use at most {MOST_CONDITIONS} of --where.")
        self.names = [each.column for each in conditions]
        self.forbidden = sum(1 << i for i, each in enumerate(conditions) if each.relation == "!=")
        self.needed = (1 << len(conditions)) - 1 - self.forbidden
        self._tests = [
            _Comparison(each, Dates(layout, resources))
            if each.relation in COMPARISONS
            else _Equality(each, layout)
            for each in conditions
        ]

    def matches(self, columns: list[list[str]]) -> Array:
        """Return the bits of each row, given the cells of each condition's column."""
        bits = np.zeros(len(columns[0]), np.int64)
        for bit, (test, cells) in enumerate(zip(self._tests, columns, strict=True)):
            texts = list(dict.fromkeys(cells))
            is_met = dict(zip(texts, test.is_met(texts).tolist(), strict=True))
            bits |= np.fromiter(map(is_met.__getitem__, cells), np.int64, len(cells)) << bit
        return bits


class _Equality:
    """Matches in any letter case, and a number however it is written."""

    def __init__(self, condition: Condition, layout: Layout) -> None:
        self._values = {composed(value.strip(), layout).casefold() for value in condition.values}
        self._numbers = [as_numbers([value])[0] for value in self._values]

    def is_met(self, texts: list[str]) -> Array:
        is_equal = np.array([text.casefold() in self._values for text in texts])
        if np.isnan(self._numbers).all():
            return is_equal
        return is_equal | np.isin(as_numbers(texts), self._numbers)


class _Comparison:
    """Compares numbers or dates. A cell that is neither meets no condition."""

    def __init__(self, condition: Condition, dates: Dates) -> None:
        (value,) = condition.values
        self._compare, self._dates = COMPARISONS[condition.relation], dates
        self._number, self._seconds = as_numbers([value])[0], np.nan
        if np.isnan(self._number) or (len(value) == 4 and value.isdecimal()):  # maybe a year
            first, last = period_of(value, f"--where {condition.column} takes a number, or it")
            bound = first if condition.relation in ("<", ">=") else last
            self._seconds = bound.astype(np.int64) / 1e6

    def is_met(self, texts: list[str]) -> Array:
        numbers = as_numbers(texts)
        is_met = self._compare(numbers, self._number)
        if np.isnan(self._seconds):
            return is_met
        is_other = np.isnan(numbers) | np.isnan(self._number)
        rows = [row for row in np.flatnonzero(is_other).tolist() if texts[row]]
        if np.isnan(self._number) or any(looks_like_date(texts[row]) for row in rows[:9]):
            seconds = self._dates.seconds(np.array(texts, object)[rows]) if rows else np.empty(0)
            is_met[rows] = self._compare(seconds, self._seconds) & self._dates.are_dates
        return is_met
