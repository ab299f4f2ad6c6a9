"""Keeping the cases that have an attribute's value, or that begin in a period."""

from typing import Any

import numpy as np

from wfalearn.formats.layout import Layout
from wfalearn.formats.numbers import as_numbers
from wfalearn.formats.selection import COMPARISONS, Condition, conditions_of, period_of
from wfalearn.formats.tables.attributes import typed_column
from wfalearn.formats.tables.cases import Cases, ticks_a_second
from wfalearn.formats.tables.cells import Cells
from wfalearn.formats.tables.columns import Finder
from wfalearn.formats.tables.instants import Times
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError, require

N_VALUES_SHOWN = 8


class NoCaseChosen(InputError):
    """No case is left. Among several files, that is a fault only if it holds of all."""


class Chooser:
    """Applies `where`, `since` and `until`. A case is kept or left out whole.

    Attributes:
        columns: Those that `where` names, which the cells must hold.
    """

    def __init__(self, finder: Finder) -> None:
        self._layout, self._name = finder.layout, finder.name
        self._conditions = conditions_of(finder.layout.where)
        self.columns = [finder.called(each.column, "where") for each in self._conditions]

    def matching(self, cells: Cells, cases: Cases) -> Cases:
        """Keep the cases in which some row meets each condition; for `!=`, none has the value."""
        for condition, column in zip(self._conditions, self.columns, strict=True):
            if condition.relation in COMPARISONS:
                is_met = _compared(cells, column, condition, self._layout)
            else:
                is_met = _equal(cells, column, condition)
            is_kept = cases.largest(is_met) != (condition.relation == "!=")
            met = " and ".join(map(str, self._conditions[: self._conditions.index(condition) + 1]))
            if not is_kept.any():
                raise NoCaseChosen(f"{self._name} has no case with {met}.")
            cases = cases.take(np.flatnonzero(is_kept))
        return cases

    def in_period(self, cases: Cases, times: Times) -> Cases:
        """Keep the cases that begin from `since` to `until`, both included."""
        since, until = self._layout.since, self._layout.until
        if since is None and until is None:
            return cases
        starts = times.values[cases.first_rows]
        is_kept = np.ones(len(starts), bool)
        if times.are_dates:
            starts = starts.astype("datetime64[us]")
        if since is not None:
            is_kept &= starts >= bounds_of(since, times, "--since")[0]
        if until is not None:
            is_kept &= starts <= bounds_of(until, times, "--until")[1]
        return cases.take(np.flatnonzero(is_kept))

    def none_in_period(self, times: Times) -> InputError:
        ends = np.array([np.nanmin(times.values), np.nanmax(times.values)])
        first, last = ends.astype("datetime64[s]") if times.are_dates else ends
        return NoCaseChosen(
            f"{self._name} has no case that begins in that period. Its times run from {first} to "
            f"{last}."
        )


def bounds_of(value: Any, times: Times, option: str) -> tuple[Any, Any]:
    """Return the first and the last time that an option stands for, as the log counts them."""
    if times.are_dates:
        return period_of(value, option)
    number, ticks = as_numbers([str(value)])[0], ticks_a_second(times)
    if np.isfinite(number) and not (ticks and number < 10_000):  # that would be a year
        return number, number
    require(ticks, f"The times are numbers, so {option} takes a number; got {value!r}.")
    first, last = (each.astype(np.int64) * 1e-6 * (ticks or 1) for each in period_of(value, option))
    return first, last


def _equal(cells: Cells, column: int, condition: Condition) -> Array:
    """Match as typed or else in any letter case, and a number however it is written."""
    coded = cells.coded(column)
    texts = [*coded.texts, ""]
    is_wanted = np.zeros(len(texts), bool)
    for value in condition.values:
        value = cells.table.composed(value.strip())
        found = np.array([text == value for text in texts])
        if not found.any():
            found = np.array([text.casefold() == value.casefold() for text in texts])
        if not found.any() and np.isfinite(number := as_numbers([value])[0]):
            found = as_numbers(texts) == number
        is_wanted |= found
    if not is_wanted.any() and condition.relation == "=":
        counts = np.bincount(coded.codes + 1)[1:]
        commonest = np.argsort(-counts, kind="stable")[:N_VALUES_SHOWN]
        shown = ", ".join(f"{texts[code]!r:.40}" for code in commonest.tolist())
        raise NoCaseChosen(
            f"{cells.table.name} has no case with {condition}. That column's commonest values "
            f"are {shown}."
        )
    return is_wanted.take(coded.codes)


def _compared(cells: Cells, column: int, condition: Condition, layout: Layout) -> Array:
    attribute, (value,) = typed_column(cells, column, layout), condition.values
    values, compare = attribute.values, COMPARISONS[condition.relation]
    if values.dtype.kind == "M":
        first, last = period_of(value, f"--where {condition.column}")
        bound = first if condition.relation in ("<", ">=") else last
        return compare(values.astype("datetime64[us]"), bound)
    if attribute.categories is not None:  # numbers that were taken for names
        values = as_numbers([*attribute.categories, None]).take(values)
    number = as_numbers([value])[0]
    require(
        np.isfinite(number) and not np.isnan(values).all(),
        f"--where {condition} compares numbers or dates, and these are not.",
    )
    return compare(values, number)
