"""Putting rows into cases: in order of time, and cut at silences or by the clock."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.keys import keys_of
from wfalearn.formats.durations import Duration
from wfalearn.formats.layout import Layout
from wfalearn.formats.tables.cells import Cells
from wfalearn.formats.tables.instants import Times
from wfalearn.runtime.arrays import Array, offsets_of
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.errors import InputError

ROWS_INSPECTED, FEWEST_FALLS = 50_000, 2
LONGEST_INSERTION = 64
# Numbers between these, or a thousand, million or billion times them, count from 1970.
EPOCH_SECONDS = 1e8, 1e10


class Cases(NamedTuple):
    """Case i has the rows `rows[offsets[i]:offsets[i + 1]]`, which share the id `owners[i]`.

    Attributes:
        parts: Where time cuts an id's rows, each case's number among those of its id, from 1.
    """

    rows: Array
    offsets: Array
    owners: Array
    parts: Array | None = None

    @property
    def first_rows(self) -> Array:
        return self.rows[self.offsets[:-1]]

    def take(self, chosen: Array) -> Cases:
        parts = None if self.parts is None else self.parts[chosen]
        return Cases(*Batch(self.rows, self.offsets).take(chosen), self.owners[chosen], parts)

    def largest(self, values: Array) -> Array:
        """Return each case's largest value, given one for each row."""
        return np.maximum.reduceat(values[self.rows], self.offsets[:-1])

    def equals(self, other: Cases) -> bool:
        return np.array_equal(self.rows, other.rows) and np.array_equal(self.offsets, other.offsets)


def grouped(owners: Array, keys: Array | None) -> Cases:
    """Group rows by their ids' codes, and sort each group by its keys. Ties keep their order."""
    offsets = offsets_of(np.bincount(owners))
    keys = np.zeros(0, np.int64) if keys is None else keys
    rows, moved_keys = np.empty(len(owners), np.int32), np.empty_like(keys)
    _group(owners, keys, offsets, offsets[:-1].copy(), rows, moved_keys)
    for case in np.flatnonzero(np.diff(offsets) > LONGEST_INSERTION) if len(keys) else ():
        own = slice(offsets[case], offsets[case + 1])
        rows[own] = rows[own][np.argsort(moved_keys[own], kind="stable")]
    return Cases(rows, offsets, np.arange(len(offsets) - 1))


@kernel
def _group(
    owners: Array, keys: Array, offsets: Array, ends: Array, rows: Array, moved_keys: Array
) -> None:
    """A counting sort by owner, and then an insertion sort of each short case."""
    for row, owner in enumerate(owners):
        rows[ends[owner]] = row
        ends[owner] += 1
    for place in range(len(keys)):  # in a loop of its own, where cache misses overlap
        moved_keys[place] = keys[rows[place]]
    for case in range(len(ends) if len(keys) else 0):
        start, stop = offsets[case], offsets[case + 1]
        for place in range(start + 1, stop if stop - start <= LONGEST_INSERTION else 0):
            row, key = rows[place], moved_keys[place]
            while place > start and moved_keys[place - 1] > key:
                rows[place], moved_keys[place] = rows[place - 1], moved_keys[place - 1]
                place -= 1
            rows[place], moved_keys[place] = row, key


def ticks_a_second(times: Times) -> int | None:
    """Return the unit of times that count from 1970, or None for a log's own numbers."""
    if times.are_dates:
        return 10**9 if times.values.dtype == "datetime64[ns]" else 10**6
    least, most = times.values.min(), times.values.max()
    fits = (n for n in (1, 10**3, 10**6, 10**9) if n * EPOCH_SECONDS[0] <= least)
    return next((n for n in fits if most < n * EPOCH_SECONDS[1]), None)


def in_ticks(duration: Duration, times: Times, name: str) -> int | float:
    if not (duration.unit or times.are_dates):
        amount = duration.amount
    elif ticks := ticks_a_second(times):
        amount = duration.seconds * ticks
    else:
        raise InputError(
            f"The times are numbers of an unknown unit, so --{name} {duration} cannot be applied. "
            "Give it as a number in the times' own unit."
        )
    is_whole = times.values.dtype.kind != "f" and amount >= 1 and abs(amount - round(amount)) < 1e-3
    return min(round(amount), 1 << 62) if is_whole else amount


def cut(cases: Cases, times: Times, layout: Layout) -> Cases:
    """Start a new case after each silence, and with each window. They come in order of time."""
    values = (times.keys if times.are_dates else times.values)[cases.rows]
    begins = np.zeros(len(values), bool)
    if gap := layout.duration("gap"):
        begins[1:] |= np.diff(values) > in_ticks(gap, times, "gap")
    if window := layout.duration("window"):
        begins[1:] |= np.diff(windows_of(values, window, times)[0]) != 0
    begins[cases.offsets[:-1]] = True
    starts = np.flatnonzero(begins)
    owners = np.searchsorted(cases.offsets, starts, "right") - 1
    parts = np.arange(len(starts)) - np.searchsorted(owners, owners) + 1
    pieces = Cases(cases.rows, np.append(starts, len(values)), owners, parts)
    return pieces.take(np.lexsort((pieces.first_rows, values[starts])))


def windows_of(values: Array, window: Duration, times: Times) -> tuple[Array, Array]:
    """Return the number and the start of each time's window. Weeks begin on a Monday."""
    width = in_ticks(window, times, "window")
    monday = 4 * 86_400 * (ticks_a_second(times) or 0) if window.seconds % 604_800 == 0 else 0
    numbers = (values - monday) // width
    return numbers, numbers * width + monday


def part_names(cases: Cases, times: Times, layout: Layout) -> list:
    """Name each case among those of its id: by the start of its window, or by its number."""
    window = layout.duration("window")
    if not window or layout.duration("gap"):
        return np.asarray(cases.parts).tolist()
    firsts = (times.keys if times.are_dates else times.values)[cases.first_rows]
    starts = windows_of(firsts, window, times)[1]
    if not times.are_dates:
        return starts.tolist()
    unit: Any = "s" if window.seconds % 1 == 0 else "us"
    return np.datetime_as_string(starts.astype(times.values.dtype), unit).tolist()


def warn_if_newest_first(cells: Cells, owners: Array, keys: Array, symbols: Array) -> None:
    """A spreadsheet's descending sort leaves ties in their order; a reversed list does not."""
    rows = np.argsort(owners[:ROWS_INSPECTED], kind="stable")
    is_within, later, earlier = np.diff(owners[rows]) == 0, keys[rows[1:]], keys[rows[:-1]]
    ties = rows[1:][is_within & (later == earlier) & (np.diff(symbols[rows]) != 0)]
    n_falls, n_rises = np.sum(is_within & (later < earlier)), np.sum(is_within & (later > earlier))
    if n_falls >= FEWEST_FALLS and not n_rises and len(ties):
        warnings.warn(
            f"{cells.locate(ties.min())}: the log lists the newest events first, and some have "
            "equal times. Those keep the file's order. If they too are listed newest first, "
            "export the log oldest first.",
            stacklevel=2,
        )


def warn_if_files_overlap(cells: Cells, cases: Cases, keys: Array, symbols: Array) -> None:
    is_tie = np.append(False, np.diff(keys[cases.rows]) == 0)
    is_tie[cases.offsets[:-1]] = False
    tied = np.flatnonzero(is_tie | np.roll(is_tie, -1))
    rows, moments = cases.rows[tied], np.cumsum(~is_tie[tied])
    events, first, copy = np.unique(
        keys_of(0, moments, symbols[rows]), return_index=True, return_inverse=True
    )
    last = np.zeros(len(events), rows.dtype)
    np.maximum.at(last, copy, rows)
    pairs = np.array([rows[first], last])
    files = np.searchsorted(cells.table.starts, cells.table_rows(pairs), "right")
    if spanning := sorted(pairs.T[files[0] != files[1]].tolist()):
        one, other = map(cells.locate, spanning[0])
        warnings.warn(
            f"Events that are in more than one file, with the same case and time: "
            f"{len(spanning):,}, such as {one} and {other}. Every copy is read. If the "
            "exports overlap, remove the copies.",
            stacklevel=2,
        )
