"""Spelled times as seconds, a block at a time, by the SQL that reads the times of files."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from wfalearn.formats.layout import Layout
from wfalearn.formats.tables import spelling
from wfalearn.formats.tables.table import Database
from wfalearn.runtime.arrays import Array

DAY = 86_400.0
YEAR = 365 * DAY
PIECES_REMEMBERED = 200_000
# As seconds, such a number would lie beyond the year 5000, so it counts a finer unit.
LARGEST_EPOCH = 1e11


class Dates:
    """Reads times so that those of different blocks can be compared.

    Where neither the user nor the training file settled the order of day and month, the order is
    that under which the stream's times have moved least.
    """

    def __init__(self, database: Database, layout: Layout) -> None:
        order = layout.date_order or layout.like.get("date_order")
        self._database, self._orders = database, [order] if order else list(spelling.ORDERS)
        self._pieces: dict[str, Sequence[float]] = {}
        self._travel = np.zeros(len(self._orders))
        self._latest = np.full(len(self._orders), np.nan)
        self._order, self._shift, self._latest_clock = 0, 0.0, np.nan
        self._n_numbers = self._n_dates = 0

    def seconds(self, texts: Array) -> Array:
        """Return NaN for what cannot be read, or is not spelled like most of the stream's times."""
        is_number = f"""regexp_full_match(time, '{spelling.NUMBER}')
            AND NOT regexp_full_match(time, '{spelling.YEAR_LAST}|{spelling.YEAR_FIRST}')"""
        found = self._query(
            texts,
            f"""SELECT coalesce(iso / 1e6, 'nan') AS iso, coalesce(number, 'nan') AS number,
                spelled[:cut - 1] AS day, spelled[cut:] AS clock
            FROM (SELECT {spelling.iso_sql("time")} AS iso,
                if(iso IS NULL AND {is_number}, TRY_CAST(replace(time, ',', '.') AS DOUBLE), NULL)
                    AS number,
                if(iso IS NULL, {spelling.year_before_clock_sql("time")}, NULL) AS spelled,
                if(iso IS NULL, {spelling.cut_sql("spelled")}, NULL) AS cut FROM given)""",
        )
        dates, numbers = np.array(found["iso"]), np.array(found["number"])
        rows = np.flatnonzero(np.isnan(dates) & np.isnan(numbers))
        if len(rows):
            days, clocks = found["day"][rows].tolist(), found["clock"][rows].tolist()
            dates[rows] = self._in_one_order(self._readings(days, clocks))
        self._n_dates += int(np.isfinite(dates).sum())
        self._n_numbers += int(np.isfinite(numbers).sum())
        if self._n_numbers <= self._n_dates:
            return dates
        for _ in range(3):  # milliseconds, microseconds, nanoseconds
            numbers[numbers > LARGEST_EPOCH] /= 1000
        return np.where(np.isfinite(numbers), numbers, np.nan)

    def _query(self, texts: Array, query: str) -> dict[str, Array]:
        self._database.connection.register("texts", {"time": texts})
        return self._database.columns(
            f"WITH given AS (SELECT time::VARCHAR AS time FROM texts) {query}"
        )

    def _readings(self, days: list[str], clocks: list[str]) -> Array:
        """Return seconds with a column for each order. Days and clocks recur, so they are kept."""
        if len(self._pieces) > PIECES_REMEMBERED:
            self._pieces.clear()
        self._pieces[""] = [0.0] * len(self._orders)
        if new := [piece for piece in {*days, *clocks} if piece not in self._pieces]:
            # Beside its partner a zone has one meaning, whatever else is in the block.
            self._read_pieces([*new, *(f"0:00 {zone}" for zone in spelling.PARTNERS.values())])
            # A zone that is not known is read only where it is the only one.
            if unread := [piece for piece in new if np.isnan(self._pieces[piece][0])]:
                self._read_pieces(unread)
        readings = self._looked_up(days) + self._looked_up(clocks)
        readings[[not day for day in days]] = np.nan
        return readings

    def _looked_up(self, pieces: list[str]) -> Array:
        seconds = chain.from_iterable(map(self._pieces.__getitem__, pieces))
        return np.fromiter(seconds, float).reshape(len(pieces), -1)

    def _read_pieces(self, pieces: list[str]) -> None:
        seconds = ", ".join(f"coalesce({o} / 1e6, 'nan') AS {o}" for o in self._orders)
        read = spelling.pieces_sql(
            "SELECT time AS piece FROM given", self._orders, has_others=False
        )
        found = self._query(np.array(pieces, object), f"SELECT piece, {seconds} FROM ({read})")
        readings = zip(*(found[order].tolist() for order in self._orders), strict=True)
        self._pieces.update(zip(found["piece"].tolist(), readings, strict=True))

    def _in_one_order(self, readings: Array) -> Array:
        readable = readings[np.isfinite(readings).any(axis=1)]
        if not len(readable):
            return readings[:, 0]
        if np.all(np.abs(readable) < 2 * DAY) and not abs(self._latest[self._order]) > 2 * DAY:
            return self._past_midnight(readings[:, 0])
        steps = np.abs(np.diff(readable, axis=0, prepend=[self._latest]))
        self._travel += np.fmin(steps, YEAR).sum(axis=0) + YEAR * np.isnan(readable).sum(axis=0)
        order = int(self._travel.argmin())
        # What was read in another order cannot be taken back, so the new times join on to it.
        self._shift += np.nan_to_num(self._latest[self._order] - self._latest[order])
        self._order, self._latest = order, readable[-1]
        return readings[:, order] + self._shift

    def _past_midnight(self, clocks: Array) -> Array:
        """A clock without a date is on the day that puts it nearest to the one before it."""
        rows = np.flatnonzero(np.isfinite(clocks))
        before = clocks[rows[0]] if np.isnan(self._latest_clock) else self._latest_clock
        clocks[rows] = np.unwrap(np.append(before, clocks[rows]), period=DAY)[1:].round(6)
        self._latest_clock = clocks[rows[-1]]
        return clocks
