"""Putting each case's events in order, from the tables `events` and `cases` that a reader made."""

import warnings
from dataclasses import dataclass

import numpy as np

from wfalearn.formats.layout import Layout
from wfalearn.formats.tables import times
from wfalearn.formats.tables.table import Database, Table
from wfalearn.runtime.arrays import Array

ROWS_INSPECTED, FEWEST_FALLS = 50_000, 2
Ordered = tuple[list[Array], dict[str, str]]


@dataclass(frozen=True)
class Sorter:
    """Gives the codes of each kind of symbol in order, and the options that it settled."""

    table: Table
    database: Database
    layout: Layout
    symbols: list[str]

    def by_position(self, column: int) -> Ordered:
        """A column that repeats a number within a case names a stage, and gives no order."""
        number, name = times.number_sql("day"), self.table.columns[column]
        ((n_rows, n_numbers, n_distinct),) = self.database.rows(
            f"""SELECT count(*), count({number}),
                count(DISTINCT (name, {number})) FILTER ({number} IS NOT NULL) FROM events"""
        )
        if n_distinct < n_numbers or 2 * n_numbers <= n_rows:
            return self._sorted(""), {}
        if found := self.database.first(f"{number} IS NULL"):
            raise self.table.error(
                found[0],
                f'the row has no number in the column "{name}", which orders the events. To keep '
                "the file's order, use --time none.",
            )
        return self._sorted(f"{number}, "), {"time": name}

    def by_time(self) -> Ordered:
        n_rows, n_iso, n_spelled, n_numbers = self.database.rows(
            f"""SELECT count(*), count(iso), count(day),
                count(*) FILTER (regexp_full_match(day, '{times.NUMBER}'))
            FROM events"""
        )[0]
        if not n_iso + n_spelled:
            return self._sorted(""), {}
        if n_iso + n_spelled < n_rows and (
            found := self.database.first("iso IS NULL AND spelled IS NULL")
        ):
            raise self.table.error(
                found[0], "the row has no time. To keep the file's order, use --time none."
            )
        if n_iso == n_rows:
            return self._by("iso"), {}
        is_no_date = f"NOT regexp_full_match(day, '{times.YEAR_LAST}')"
        if n_numbers == n_rows and self.database.first(is_no_date):
            return self._by(times.number_sql("day")), {}
        return self._in_spelled_order(n_iso > 0)

    def _in_spelled_order(self, has_iso: bool) -> Ordered:
        """Try each order of day and month. Several may fit, if they sort every case alike."""
        orders = [self.layout.date_order] if self.layout.date_order else list(times.ORDERS)
        sums = ", ".join(f"days.{o} + if(clock = '', 0, clocks.{o}) AS {o}" for o in orders)
        pieces = "SELECT day AS piece FROM events UNION SELECT clock FROM events"
        self.database.rows(
            f"""CREATE TABLE pieces AS {times.pieces_sql(pieces, orders, has_iso)};
            CREATE VIEW dated AS SELECT events.*, {sums} FROM events
                LEFT JOIN pieces AS days ON day = days.piece
                LEFT JOIN pieces AS clocks ON clock = clocks.piece"""
        )
        failures = {
            o: self.database.first(f"coalesce(iso, {o}) IS NULL", "spelled", "dated")
            for o in orders
        }
        fitting = [order for order in orders if not failures[order]]
        if not fitting:
            row, spelled = max(filter(None, failures.values()))
            raise self.table.error(
                row,
                f"cannot read the time {spelled!r:.60} as the others are read. Name another "
                "column with --time, or keep the file's order with --time none.",
            )
        if self.layout.like.get("date_order") in fitting:
            fitting = [self.layout.like["date_order"]]
        differ = f"{fitting[0]} <> {fitting[-1]} OR {fitting[0]} <> {fitting[len(fitting) // 2]}"
        example = self.database.first(differ, "spelled", "dated") if len(fitting) > 1 else None
        result = self._by(f"coalesce(iso, {fitting[0]})", "dated")
        others = (self._sorted(f"coalesce(iso, {o}), ", "dated") for o in fitting[1:])
        if example and not all(np.array_equal(result, other) for other in others):
            options = " or ".join(f"--date-order {o} ({times.ORDERS[o]})" for o in fitting)
            raise self.table.error(
                example[0],
                f"the date {example[1]!r} is ambiguous, and the order of events depends on it. "
                f"Use {options}.",
            )
        return result, {"date_order": fitting[0]} if len(fitting) == 1 else {}

    def _sorted(self, key: str, rows: str = "events") -> list[Array]:
        """Return each kind's codes by case, then time, then row: DuckDB's sort is not stable."""
        joins = " ".join(f"JOIN {s}_codes USING ({s})" for s in self.symbols)
        query = f"""SELECT {", ".join(f"{s}_code" for s in self.symbols)}
            FROM {rows} JOIN cases USING (name) {joins} ORDER BY start, {key}n"""
        return [np.asarray(codes, np.int32) for codes in self.database.columns(query).values()]

    def _by(self, time: str, rows: str = "events") -> list[Array]:
        self._warn_if_newest_first(time, rows)
        if len(self.table.starts) > 1:
            self._warn_if_files_overlap(time, rows)
        return self._sorted(f"{time}, ", rows)

    def _warn_if_newest_first(self, time: str, rows: str) -> None:
        """A spreadsheet's descending sort leaves ties in their order; a reversed list does not."""
        ((n_falls, n_rises, tie),) = self.database.rows(
            f"""SELECT count(*) FILTER (time < previous), count(*) FILTER (time > previous),
                min(n) FILTER (time = previous AND is_other)
            FROM (SELECT n, {time} AS time, lag({time}) OVER cases AS previous,
                    s0 <> lag(s0) OVER cases AS is_other
                FROM {rows} WHERE n < {ROWS_INSPECTED}
                WINDOW cases AS (PARTITION BY name ORDER BY n))"""
        )
        if n_falls >= FEWEST_FALLS and not n_rises and tie is not None:
            warnings.warn(
                f"{self.table.locate(tie)}: the log lists the newest events first, and some have "
                "equal times. Those keep the file's order. If they too are listed newest first, "
                "export the log oldest first.",
                stacklevel=2,
            )

    def _warn_if_files_overlap(self, time: str, rows: str) -> None:
        copies = self.database.columns(
            f"""SELECT min(n) AS one, max(n) AS other FROM {rows}
            GROUP BY hash(name, s0, {time}) HAVING count(*) > 1 ORDER BY one"""
        )
        pairs = np.array([copies["one"], copies["other"]])
        files = np.searchsorted(self.table.starts, pairs, "right")
        if (spanning := pairs.T[files[0] != files[1]]).size:
            one, other = map(self.table.locate, spanning[0].tolist())
            warnings.warn(
                f"Events that are in more than one file, with the same case and time: "
                f"{len(spanning):,}, such as {one} and {other}. Every copy is read. If the "
                "exports overlap, remove the copies.",
                stacklevel=2,
            )
