"""Spelled times as seconds, a block at a time, by the SQL that reads the times of files."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import chain

import numpy as np

from wfalearn.formats.layout import Layout
from wfalearn.formats.live.cycles import Cycle, Years
from wfalearn.formats.tables import cycles, spelling
from wfalearn.formats.tables.instants import has_no_year, has_whole_date, utc_offsets
from wfalearn.formats.tables.table import Database, open_database
from wfalearn.runtime.arrays import Array

DAY = 86_400.0
YEAR = 365 * DAY
PIECES_REMEMBERED = 200_000
# As seconds, such a number would lie beyond the year 5000, so it counts a finer unit.
LARGEST_EPOCH = 1e11


def in_micros(seconds: Array) -> Array:
    whole = np.floor(seconds)
    return whole.astype(np.int64) * 10**6 + np.rint((seconds - whole) * 1e6).astype(np.int64)


class Dates:
    """Reads times so that those of different blocks can be compared.

    Where neither the user nor the training file settled the order of day and month, the order is
    that under which the stream's times have moved least.
    """

    def __init__(self, layout: Layout, resources: ExitStack) -> None:
        order = layout.chosen("date_order")
        self._resources, self._orders = resources, [order] if order else list(spelling.ORDERS)
        self._pieces: dict[str, Sequence[float]] = {}
        self._regions: dict[str, str] = {}
        self._travel = np.zeros(len(self._orders))
        self._latest = np.full(len(self._orders), np.nan)
        self._order, self._shift = 0, 0.0
        self._days, self._years = Cycle(cycles.DAY), Years()
        self._n_numbers = self._n_dates = 0

    @property
    def are_dates(self) -> bool:
        """Whether most of the times so far were dates or clocks, and not numbers."""
        return self._n_numbers <= self._n_dates

    @cached_property
    def _database(self) -> Database:
        database = self._resources.enter_context(open_database())
        database.rows("SET threads = 1")  # blocks are too small to share out
        return database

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
            dates[rows] = self._in_one_order(*self._readings(days, clocks))
        self._n_dates += int(np.isfinite(dates).sum())
        self._n_numbers += int(np.isfinite(numbers).sum())
        if self.are_dates:
            return dates
        for _ in range(3):  # milliseconds, microseconds, nanoseconds
            numbers[numbers > LARGEST_EPOCH] /= 1000
        return np.where(np.isfinite(numbers), numbers, np.nan)

    def _query(self, texts: Array, query: str) -> dict[str, Array]:
        self._database.connection.register("texts", {"time": texts})
        return self._database.columns(
            f"WITH given AS (SELECT time::VARCHAR AS time FROM texts) {query}"
        )

    def _readings(self, days: list[str], clocks: list[str]) -> tuple[Array, Array]:
        """Return the seconds of both, with a column for each order. They recur, so are kept."""
        if not self._pieces and len(self._orders) > 1 and re.match(r"\d{6}\b", days[0]):
            self._orders = ["ymd", "dmy", "mdy"]  # six digits most often begin with the year
        if len(self._pieces) > PIECES_REMEMBERED:
            self._pieces.clear()
            self._regions.clear()
        self._pieces[""] = [0.0] * len(self._orders)
        if new := [piece for piece in {*days, *clocks} if piece not in self._pieces]:
            # Beside its partner a zone has one meaning, whatever else is in the block.
            self._read_pieces([*new, *(f"0:00 {zone}" for zone in spelling.PARTNERS.values())])
            # A zone that is not known is read only where it is the only one.
            if unread := [piece for piece in new if np.isnan(self._pieces[piece][0])]:
                self._read_pieces(unread)
        midnights = self._looked_up(days)
        midnights[[not day for day in days]] = np.nan
        seconds = self._looked_up(clocks)
        if self._regions:
            pairs = zip(days, clocks, strict=True)
            regions = [
                self._regions.get(day) or self._regions.get(clock, "") for day, clock in pairs
            ]
            seconds -= self._offsets(midnights + seconds, np.array(regions))
        return midnights, seconds

    def _offsets(self, local: Array, regions: Array) -> Array:
        """Return the seconds by which each reading is ahead of UTC, where its date tells."""
        micros, offsets = in_micros(np.nan_to_num(local)), np.zeros(local.shape)
        for region in set(regions.tolist()) - {""}:
            chosen = (regions == region)[:, None] & has_whole_date(micros)
            offsets[chosen] = utc_offsets(self._database, micros[chosen], region) / 1e6
        return offsets

    def _looked_up(self, pieces: list[str]) -> Array:
        seconds = chain.from_iterable(map(self._pieces.__getitem__, pieces))
        return np.fromiter(seconds, float).reshape(len(pieces), -1)

    def _read_pieces(self, pieces: list[str]) -> None:
        seconds = ", ".join(f"coalesce({o} / 1e6, 'nan') AS {o}" for o in self._orders)
        read = spelling.pieces_sql(
            "SELECT time AS piece FROM given",
            self._orders,
            has_others=False,
            has_regions=spelling.may_name_regions(pieces),
        )
        found = self._query(
            np.array(pieces, object), f"SELECT piece, region, {seconds} FROM ({read})"
        )
        readings = zip(*(found[order].tolist() for order in self._orders), strict=True)
        self._pieces.update(zip(found["piece"].tolist(), readings, strict=True))
        zoned = found["region"] != ""
        self._regions.update(zip(found["piece"][zoned], found["region"][zoned], strict=True))

    def _in_one_order(self, days: Array, clocks: Array) -> Array:
        readings = days + clocks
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
        seconds = readings[:, order]
        rows = np.flatnonzero(has_no_year(seconds * 1e6))
        if 2 * len(rows) <= len(readable):
            return seconds + self._shift
        dated = np.full(len(seconds), np.nan)
        # So far from 1970, a float could not hold the microseconds of their sum.
        micros = in_micros(days[rows, order]) + in_micros(clocks[rows, order])
        dated[rows] = self._years.added(micros) / 1e6
        return dated

    def _past_midnight(self, clocks: Array) -> Array:
        """A clock without a date is on the day that puts it nearest to the one before it."""
        rows = np.flatnonzero(np.isfinite(clocks))
        micros = in_micros(clocks[rows])
        clocks[rows] = (micros + self._days.turns(micros) * cycles.DAY) / 1e6
        return clocks
