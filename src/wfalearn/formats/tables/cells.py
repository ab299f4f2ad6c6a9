"""A table's cells, loaded once into DuckDB, and handed out as codes and arrays."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from wfalearn.data.keys import KeyIndex
from wfalearn.formats.tables import spelling
from wfalearn.formats.tables.table import Database, Table, quoted
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError

JOINER = "+"
TIME_PARTS = "micros", "nanos", "day", "clock"
"""An ISO time is read at once. Any other is cut in two, since days and clocks recur."""


class Coded(NamedTuple):
    """A column as numbers, in order of first appearance. An empty cell is -1.

    Attributes:
        first_rows: For each text, the row of the table in which it first stands.
    """

    codes: Array
    texts: list[str]
    first_rows: Array

    def merged(self) -> Coded:
        """Give one code to texts that have become equal, and none to the empty one."""
        numbers = {"": -1}
        renamed = [numbers.setdefault(text, len(numbers) - 1) for text in self.texts]
        distinct, firsts = np.unique(renamed, return_index=True)
        codes = np.array([*renamed, -1], np.int32).take(self.codes)
        return Coded(codes, list(numbers)[1:], self.first_rows[firsts[distinct >= 0]])

    def decoded(self, blank: str | None = None) -> list:
        return np.fromiter([*self.texts, blank], object).take(self.codes).tolist()


class Cells:
    """The rows of a table that hold data, in the view `cells`: a row's number `n`, `c0`, `c1`...

    Blank rows are left out, and so is the header where files were joined end to end.

    Attributes:
        size: The number of rows that are kept. Arrays have an entry for each.
    """

    def __init__(
        self,
        table: Table,
        database: Database,
        wanted: Iterable[int],
        keys: Sequence[int],
        timed: int | None = None,
    ) -> None:
        """Load some columns.

        Args:
            keys: One column that a row of data fills, and maybe another that is the case.
            timed: A column that is read as times at once, and whose text need not be held.
        """
        self.table, self.database, self._timed = table, database, timed
        wanted = sorted(set(wanted))
        names = (f"c{i} = {quoted(table.columns[i])}" for i in keys)
        is_header = f"coalesce({' AND '.join(names)}, false)" if len(keys) > 1 else "false"
        with table.explaining_errors():
            read = {*wanted, *keys, *([] if timed is None else [timed])}
            rows = table.relation(database, sorted(read))
            skipped = f"if(coalesce(c{keys[0]}, '') < '!', {table.is_blank_sql()}, {is_header})"
            kept = [*(f"c{i}" for i in wanted), f"{skipped} AS skipped"]
            if timed is not None:
                rows, kept = _with_times(rows, f"c{timed}"), [*kept, *TIME_PARTS]
            ((self._n_rows,),) = database.rows(
                f"CREATE OR REPLACE TABLE loaded AS SELECT {', '.join(kept)} FROM {rows}"
            )
        database.rows(
            "CREATE OR REPLACE VIEW cells AS SELECT rowid AS n, * FROM loaded WHERE NOT skipped"
        )
        has_skipped = database.first("skipped", rows="(SELECT rowid AS n, skipped FROM loaded)")
        self._kept = self.fetch("n") if has_skipped else None
        self.size = self._n_rows if self._kept is None else len(self._kept)

    def release(self) -> None:
        """Give back the memory of the cells, once all that is needed has been fetched."""
        self.database.rows(
            "DROP TABLE loaded; DROP TABLE IF EXISTS levels; DROP TABLE IF EXISTS timed"
        )

    def times(self, column: int, blanks: Sequence[str] = ()) -> str:
        """Return a relation of `n` and the `TIME_PARTS`. Cells among the `blanks` are empty."""
        if column == self._timed:
            return "cells"
        rows = _with_times(f"(SELECT n, c{column} FROM cells)", f"c{column}", blanks)
        self.database.rows(
            f"CREATE OR REPLACE TABLE timed AS SELECT n, {', '.join(TIME_PARTS)} FROM {rows}"
        )
        return "timed"

    def fetch(self, expression: str, rows: str = "cells") -> Array:
        """Return the value of an expression, which is never NULL, for each row."""
        return np.asarray(self.database.columns(f"SELECT {expression} AS x FROM {rows}")["x"])

    def coded(self, column: int) -> Coded:
        """Number a column's texts. Only the distinct ones are trimmed, and become Python's."""
        text = trimmed_sql("raw")
        return self.numbered(
            f"c{column}", f"nfc_normalize({text})" if self.table.composes_accents else text
        )

    def numbered(self, name: str, text: str = "raw", rows: str = "cells") -> Coded:
        """Number a column of some rows by `text`, which is SQL that tidies each `raw` value."""
        database = self.database
        database.rows(
            f"""CREATE OR REPLACE TABLE levels AS SELECT {name} AS raw, min(n) AS first_row
            FROM {rows} WHERE {name} IS NOT NULL GROUP BY ALL ORDER BY first_row"""
        )
        levels = database.columns(
            f"""SELECT coalesce({text}, '') AS tidy, first_row,
            tidy <> raw OR raw = '' AS is_changed FROM levels"""
        )
        # A join keeps no order, so each code comes with its row.
        pairs = database.columns(
            f"""SELECT n::UINTEGER AS n, levels.rowid::INT AS code
            FROM {rows} JOIN levels ON {name} = raw"""
        )
        codes = np.full(self._n_rows, -1, np.int32)
        codes[pairs["n"]] = pairs["code"]
        codes = codes if self._kept is None else codes[self._kept]
        coded = Coded(codes, levels["tidy"].tolist(), np.asarray(levels["first_row"]))
        return coded.merged() if levels["is_changed"].any() else coded

    def joined(self, parts: Sequence[Coded], joiner: str = JOINER) -> Coded:
        """Join the texts of several columns in each row. The first must not be empty."""
        whole = parts[0]
        for part in parts[1:]:
            keys = whole.codes.astype(np.int64) * (len(part.texts) + 1) + part.codes + 1
            codes = KeyIndex.of(keys)[1]
            firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
            heads, tails = (each._replace(codes=each.codes[firsts]) for each in (whole, part))
            pairs = zip(heads.decoded(""), tails.decoded(""), strict=True)
            texts = [f"{head}{joiner}{tail}" if head and tail else head for head, tail in pairs]
            whole = Coded(codes, texts, self.table_rows(firsts)).merged()
        return whole

    def table_rows(self, places: Array) -> Array:
        """Return the rows of the table at some places among those that are kept."""
        return places if self._kept is None else self._kept[places]

    def locate(self, place: int) -> str:
        return self.table.locate(int(self.table_rows(np.array([place]))[0]))

    def error(self, place: int, problem: str) -> InputError:
        return InputError(f"{self.locate(place)}: {problem}")

    def check_filled(self, coded: Coded, noun: str, column: int) -> None:
        if coded.codes.min(initial=0) < 0:
            name = self.table.columns[column]
            raise self.error(int(coded.codes.argmin()), f'the row has no {noun} (column "{name}").')


def trimmed_sql(name: str) -> str:
    """SQL for a cell without the space around it, or NULL. Few cells pay for the trimming."""
    is_bare = f"""{name} >= '!' AND NOT suffix({name}, ' ') AND NOT suffix({name}, '\t')
        AND NOT contains({name}, '\u00a0')"""
    return f"if({is_bare}, {name}, nullif(trim(replace({name}, '\u00a0', ' '), ' \t'), ''))"


def _with_times(rows: str, raw: str, blanks: Sequence[str] = ()) -> str:
    text = trimmed_sql(raw)
    if blanks:
        text = f"if(lower({text}) IN ({', '.join(map(quoted, blanks))}), NULL, {text})"
    is_fine = f"strlen({raw}) > 26 AND {raw}[strpos({raw}, '.') + 7] BETWEEN '0' AND '9'"
    return f"""(SELECT *, spelled[:cut - 1] AS day, nullif(spelled[cut:], '') AS clock,
            CASE WHEN micros IS NOT NULL AND {is_fine} THEN {spelling.nanos_sql(raw)} END AS nanos
        FROM (SELECT *, {spelling.iso_sql(raw)} AS micros,
            CASE WHEN micros IS NULL THEN {text} END AS tidy,
            CASE WHEN micros IS NULL THEN {spelling.year_before_clock_sql("tidy")} END AS spelled,
            CASE WHEN micros IS NULL THEN {spelling.cut_sql("spelled")} END AS cut FROM {rows}))"""
