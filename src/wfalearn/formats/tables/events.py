"""From the rows of a table to a corpus."""

import ast
import json
from collections.abc import Sequence
from typing import Any

import duckdb
import numpy as np

from wfalearn.data.alphabet import Alphabet, in_natural_order
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus, recode
from wfalearn.formats import text
from wfalearn.formats.layout import NONE, Layout
from wfalearn.formats.tables import times
from wfalearn.formats.tables.columns import Roles, choose_roles
from wfalearn.formats.tables.table import Database, Table, quoted
from wfalearn.runtime.arrays import Array, offsets_of
from wfalearn.runtime.errors import InputError, require

JOINER = "+"


def read_table(table: Table, database: Database, layout: Layout) -> Corpus:
    require(table.preview, f"{table.name} has no rows below its header.")
    roles = choose_roles(table.name, table.columns, table.preview, layout)
    corpus = read_roles(table, database, layout, roles)
    declined = {role: NONE for role in ("case", "time") if layout.declines(role)}
    corpus.reading = {**declined, **roles.named(table.columns), **corpus.reading}
    return corpus


def read_roles(table: Table, database: Database, layout: Layout, roles: Roles) -> Corpus:
    reader = _Reader(table, database, layout, roles)
    try:
        return reader.events() if roles.sequence is None else reader.sequences(roles.sequence)
    except (duckdb.InvalidInputException, duckdb.IOException, duckdb.ConversionException) as error:
        raise InputError(table.explain(error)) from None


def _cell(column: int | None) -> str:
    """SQL for a cell without the space around it, or NULL. Few cells pay for the trimming."""
    if column is None:
        return "NULL::VARCHAR"
    name = f"c{column}"
    is_padded = " OR ".join(f"{end}({name}, '{s}')" for end in ("prefix", "suffix") for s in " \t")
    cleaned = f"trim(replace({name}, '\u00a0', ' '), ' \t')"
    return f"nullif(if({is_padded} OR contains({name}, '\u00a0'), {cleaned}, {name}), '')"


class _Reader:
    def __init__(self, table: Table, database: Database, layout: Layout, roles: Roles) -> None:
        self.table, self.database, self.layout, self.roles = table, database, layout, roles
        wanted = {roles.case, *roles.symbol, *roles.time, roles.label, roles.sequence}
        self.relation = table.relation(database, sorted(i for i in wanted if i is not None))
        key = roles.symbol[0] if roles.symbol else roles.sequence
        # Blank rows are skipped, and so is the header where files were joined end to end.
        names = [i for i in (key, roles.case) if i is not None]
        is_header = " AND ".join(f"c{i} = {quoted(table.columns[i])}" for i in names)
        self.is_skipped = f"""CASE WHEN {_cell(key)} IS NULL THEN {table.is_blank_sql()}
            ELSE coalesce({is_header if len(names) > 1 else "false"}, false) END"""

    def fail(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.table.locate(row)}: {problem}")

    def no_label(self, row: int) -> InputError:
        column = self.table.columns[self.roles.label or 0]
        return self.fail(row, f'the label is missing (column "{column}").')

    def first(self, condition: str, value: str = "NULL", rows: str = "events") -> tuple | None:
        """Return the first row that meets a condition, and a value there."""
        query = f"SELECT n, {value} FROM {rows} WHERE {condition} ORDER BY n LIMIT 1"
        return next(iter(self.database.rows(query)), None)

    def sequences(self, column: int) -> Corpus:
        roles = self.roles
        cells = ", ".join(map(_cell, (column, roles.case, roles.label)))
        rows = self.database.rows(f"SELECT {cells}, {self.is_skipped} FROM {self.relation}")
        numbers = [n for n, row in enumerate(rows) if not row[3]]
        texts, ids, labels = ([rows[n][i] for n in numbers] for i in range(3))
        texts = [cell or "" for cell in texts]
        if all(cell[:1] + cell[-1:] in ("", "[]") for cell in texts):
            corpus = Corpus(
                [self._as_list(cell, n) for cell, n in zip(texts, numbers, strict=True)]
            )
        else:
            corpus = text.parse_cells(texts, self.layout.like)
        if roles.case is not None:
            corpus.ids = self.table.restore(roles.case, [name or "" for name in ids])
        if self.layout.labelled and None in labels:
            raise self.no_label(numbers[labels.index(None)])
        if roles.label is not None:
            corpus.labels = self.table.restore(roles.label, labels)
        return corpus

    def _as_list(self, cell: str, row: int) -> list[Any]:
        """Read JSON, or a list as Python prints one."""
        for parse in (json.loads, ast.literal_eval):
            try:
                return [tuple(s) if isinstance(s, list) else s for s in parse(cell or "[]")]
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
        raise self.fail(row, f"{cell!r:.60} is not a list of symbols.")

    def events(self) -> Corpus:
        roles, database = self.roles, self.database
        joined = f"concat_ws('{JOINER}', {', '.join(map(_cell, roles.symbol))})"
        symbol = f"CASE WHEN {_cell(roles.symbol[0])} IS NOT NULL THEN {joined} END"
        time, *clock = map(_cell, roles.time or [None])
        if clock:  # a date may carry a midnight of its own
            time = f"regexp_replace({time}, '[ T]00:00(:00)?$', '') || ' ' || {clock[0]}"
        database.rows(
            f"""CREATE OR REPLACE TABLE loaded AS
            SELECT name, symbol, label, skipped, iso, time[:cut - 1] AS day, time[cut:] AS clock
            FROM (SELECT *, {times.iso_sql("time")} AS iso,
                CASE WHEN iso IS NULL THEN {times.cut_sql("time")} END AS cut FROM (
                SELECT {"'1'" if roles.case is None else _cell(roles.case)} AS name,
                    {symbol if len(roles.symbol) > 1 else _cell(roles.symbol[0])} AS symbol,
                    {_cell(roles.label)} AS label, {time} AS time, {self.is_skipped} AS skipped
                FROM {self.relation}));
            CREATE OR REPLACE VIEW events AS
            SELECT rowid AS n, *, day || clock AS spelled FROM loaded WHERE NOT skipped"""
        )
        if found := self.first("name IS NULL OR symbol IS NULL", "name"):
            column = roles.symbol[0] if found[1] else roles.case or 0
            what = self.layout.like.get("noun", "activity") if found[1] else "case"
            raise self.fail(
                found[0], f'the row has no {what} (column "{self.table.columns[column]}").'
            )
        database.rows(
            """CREATE OR REPLACE TABLE cases AS SELECT name, min(n) AS start, count(*) AS length,
                min(label) AS label, max(label) AS other_label FROM events GROUP BY name;
            CREATE OR REPLACE TABLE symbols AS
                SELECT symbol, (row_number() OVER () - 1)::INT AS code
                FROM (SELECT DISTINCT symbol FROM events)"""
        )
        tokens, reading = self._in_time_order()
        cases = database.connection.execute("FROM cases ORDER BY start").fetchnumpy()
        symbols = [row[0] for row in database.rows("SELECT symbol FROM symbols ORDER BY code")]
        if len(roles.symbol) == 1:
            symbols = self.table.restore(roles.symbol[0], symbols)
        alphabet = Alphabet(in_natural_order(sorted(set(symbols), key=str)))
        batch = recode(Batch(tokens, offsets_of(np.asarray(cases["length"]))), symbols, alphabet)
        ids = cases["name"].tolist()
        ids = ids if roles.case is None else self.table.restore(roles.case, ids)
        return Corpus.from_codes(
            batch, alphabet, ids, self._labels(cases["label"].tolist()), reading
        )

    def _labels(self, labels: list[Any]) -> list[Any] | None:
        if self.roles.label is None:
            return None
        cases = "(SELECT start AS n, * FROM cases)"
        if found := self.first("label <> other_label", "name", cases):
            raise self.fail(found[0], f"case {found[1]!r} has more than one label.")
        if self.layout.labelled and (found := self.first("label IS NULL", "name", cases)):
            raise self.no_label(found[0])
        return self.table.restore(self.roles.label, labels)

    def _sorted(self, key: str, rows: str = "events") -> Array:
        """Return the symbols by case, then time, then row: DuckDB's sort is not stable."""
        query = f"""SELECT code FROM {rows} JOIN cases USING (name) JOIN symbols USING (symbol)
            ORDER BY start, {key}n"""
        return np.asarray(self.database.connection.execute(query).fetchnumpy()["code"], np.int32)

    def _in_time_order(self) -> tuple[Array, dict[str, str]]:
        n_rows, n_iso, n_spelled, n_numbers = self.database.rows(
            f"""SELECT count(*), count(iso), count(day),
                count(*) FILTER (regexp_full_match(day, '{times.NUMBER}'))
            FROM events"""
        )[0]
        if not n_iso + n_spelled:
            return self._sorted(""), {}
        if n_iso + n_spelled < n_rows and (found := self.first("iso IS NULL AND spelled IS NULL")):
            raise self.fail(
                found[0], "the row has no time. To keep the file's order, use --time none."
            )
        if n_iso == n_rows:
            return self._sorted("iso, "), {}
        if n_numbers == n_rows:
            return self._sorted(times.number_sql("day") + ", "), {}
        return self._in_spelled_order()

    def _in_spelled_order(self) -> tuple[Array, dict[str, str]]:
        """Try each order of day and month. Several may fit, if they sort every case alike."""
        orders: Sequence[str] = (
            [self.layout.date_order] if self.layout.date_order else list(times.ORDERS)
        )
        readings = ", ".join(f"{times.spelled_sql('parts', order)} AS {order}" for order in orders)
        sums = ", ".join(f"days.{o} + if(clock = '', 0, clocks.{o}) AS {o}" for o in orders)
        self.database.rows(
            f"""CREATE OR REPLACE TABLE pieces AS SELECT piece, {readings} FROM (
                SELECT piece, {times.parts_sql("piece")} AS parts
                FROM (SELECT day AS piece FROM events UNION SELECT clock FROM events));
            CREATE OR REPLACE VIEW dated AS SELECT events.*, {sums} FROM events
                LEFT JOIN pieces AS days ON day = days.piece
                LEFT JOIN pieces AS clocks ON clock = clocks.piece"""
        )
        failures = {
            o: self.first(f"coalesce(iso, {o}) IS NULL", "spelled", "dated") for o in orders
        }
        fitting = [order for order in orders if not failures[order]]
        if not fitting:
            row, spelled = max(filter(None, failures.values()))
            raise self.fail(
                row,
                f"cannot read the time {spelled!r:.60} as the others are read. Name another "
                "column with --time, or keep the file's order with --time none.",
            )
        if self.layout.like.get("date_order") in fitting:
            fitting = [self.layout.like["date_order"]]
        differ = f"{fitting[0]} <> {fitting[-1]} OR {fitting[0]} <> {fitting[len(fitting) // 2]}"
        example = self.first(differ, "spelled", "dated") if len(fitting) > 1 else None
        results = [
            self._sorted(f"coalesce(iso, {o}), ", "dated")
            for o in fitting[: None if example else 1]
        ]
        if example and any((results[0] != other).any() for other in results[1:]):
            options = " or ".join(f"--date-order {o} ({times.ORDERS[o]})" for o in fitting)
            raise self.fail(
                example[0],
                f"the date {example[1]!r} is ambiguous, and the order of events depends on it. "
                f"Use {options}.",
            )
        return results[0], {"date_order": fitting[0]} if len(fitting) == 1 else {}
