"""What every kind of table offers, and the kind whose columns are already in memory."""

import json
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np

from wfalearn.data.alphabet import is_missing
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError
from wfalearn.runtime.scratch import ScratchFolder, scratch_space

PREVIEW_ROWS = 200
MEMORY = "1200MB"  # past it, DuckDB works on disk
# 007 and long runs of digits are names, and would not survive as floats.
NAME_IN_DIGITS = r"^0\d|^\d{16,}$"
UNREADABLE = duckdb.InvalidInputException, duckdb.IOException, duckdb.ConversionException


class Database(NamedTuple):
    """A private DuckDB, which can reach only its own scratch folder."""

    connection: duckdb.DuckDBPyConnection
    folder: Path

    def rows(self, query: str) -> list[tuple]:
        return self.connection.execute(query).fetchall()

    def columns(self, query: str) -> dict[str, Any]:
        return self.connection.execute(query).fetchnumpy()

    def first(self, condition: str, value: str = "NULL", rows: str = "cells") -> tuple | None:
        """Return the number `n` of the first row that meets a condition, and a value there."""
        query = f"SELECT n, {value} FROM {rows} WHERE {condition} ORDER BY n LIMIT 1"
        return next(iter(self.rows(query)), None)


@contextmanager
def open_database() -> Iterator[Database]:
    settings: Any = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    settings["memory_limit"] = MEMORY
    with (
        closing(ScratchFolder()) as folder,
        duckdb.connect(config=settings | {"temp_directory": str(folder.path)}) as connection,
    ):
        connection.execute(
            f"""SET TimeZone = 'UTC'; SET enable_progress_bar = false;
            SET allowed_directories = [{quoted(folder.path)}]; SET enable_external_access = false"""
        )
        yield Database(connection, folder.path)


def quoted(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


type Opener = Callable[[Database, ExitStack], Table]
"""Opens a table, whose file the stack closes. It can be pickled, and outlives its database."""


class Table(ABC):
    """Named columns of text.

    Attributes:
        preview: The first rows below the header.
        unit: What `number` counts, such as rows or lines.
        header_number: The number of the header, where a sheet has one.
        starts: The row of the relation at which each file begins.
        composes_accents: Whether its text is normalised (NFC).
        is_in_order: Whether the format promises that a case's rows are in order.
        may_widen: Whether it may have further columns, after these, when it is opened anew.
        reopen: Gives the means to open it anew from its files. None if it is held in memory.
    """

    name: str
    columns: list[str]
    preview: list[list[str]]
    unit, header_number = "row", 0
    starts: Sequence[int] = (0,)
    composes_accents = is_in_order = may_widen = False
    reopen: Callable[[], Opener] | None = None

    @abstractmethod
    def relation(self, database: Database, wanted: Sequence[int]) -> str:
        """Return SQL for the rows in order, with text columns `c0`, `c1`... and maybe others."""

    def is_blank_sql(self) -> str:
        """Return SQL that is true for a row of the relation that is only padding."""
        return "false"

    def number(self, row: int) -> int:
        """Return the input's own number for a row of the relation, which counts from 0."""
        return row + 1

    def place(self, row: int) -> str:
        return f"{self.unit} {self.number(row)}"

    def locate(self, row: int) -> str:
        return f"{self.name}, {self.place(row)}"

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.locate(row)}: {problem}")

    def explain(self, error: duckdb.Error) -> str:
        """Say why the table could not be read."""
        return f"{self.name} is truncated or damaged: {str(error).splitlines()[0]}"

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Turn DuckDB's failure to read the table into an error that says where it is."""
        try:
            with scratch_space(f"reading {self.name}"):
                yield
        except UNREADABLE as error:
            raise InputError(self.explain(error)) from None

    def restore(self, column: int, texts: list[Any], rows: Array) -> list[Any]:
        """Return the values that stand behind a column's texts at some rows."""
        return texts

    def is_attribute(self, column: int) -> bool:
        """Tell whether a column that has no role is worth keeping."""
        return bool(self.columns[column])

    def is_categorical(self, column: int) -> bool:
        """Tell whether a column's own type says that it holds categories."""
        return False

    def has_name_in_digits(self, column: int) -> bool:
        """Given that a column has text like `NAME_IN_DIGITS`, tell whether any was not a float."""
        return True

    def composed(self, text: str) -> str:
        return unicodedata.normalize("NFC", text) if self.composes_accents else text

    def opener(self, needed: Collection[int]) -> Opener:
        """Return the means to read some columns later."""
        return self.reopen() if self.reopen else partial(_given, self)


def _given(table: Table, database: Database, stack: ExitStack) -> Table:
    return table


class MemoryTable(Table):
    """Columns in memory. They pass through the same SQL as files do, as text."""

    def __init__(
        self,
        name: str,
        columns: list[str],
        values: list[Any],
        numbers: Sequence[int] = (),
        unit: str = "row",
    ) -> None:
        """`values` has a list for each column, and `numbers` says which `unit` each row is."""
        self.name, self.columns, self._values = name, columns, values
        self._numbers, self.unit = numbers, unit
        by_column = (map(as_text, self.head(i, PREVIEW_ROWS)) for i in range(len(columns)))
        self.preview = [list(row) for row in zip(*by_column, strict=True)]

    def head(self, column: int, n_rows: int) -> Sequence[Any]:
        return self._values[column][:n_rows]

    def cells(self, column: int) -> Array:
        """Return a column as text, or in a type that DuckDB can write as text."""
        return np.fromiter(map(as_text, self._values[column]), object)

    def relation(self, database: Database, wanted: Sequence[int]) -> str:
        database.connection.register("held", {f"c{i}": self.cells(i) for i in wanted})
        return "(SELECT COLUMNS(*)::VARCHAR FROM held)"

    def number(self, row: int) -> int:
        return self._numbers[row]

    def has_name_in_digits(self, column: int) -> bool:
        values = self.head(column, len(self._values[column]))
        others = (value for value in values if not isinstance(value, float | np.floating))
        return any(re.search(NAME_IN_DIGITS, as_text(value)) for value in others)

    def opener(self, needed: Collection[int]) -> Opener:
        self._values = [each if i in needed else None for i, each in enumerate(self._values)]
        return super().opener(needed)


def as_text(value: Any) -> str:
    """Write a cell as a spreadsheet shows it, and a list as JSON."""
    if isinstance(value, str):
        if not value.isascii():  # half of a surrogate pair is no text to DuckDB
            value = value.replace("\u00a0", " ").encode(errors="replace").decode()
        return value.strip()
    if type(value) is int:
        return str(value)
    if isinstance(value, timedelta):
        return str(value.total_seconds())
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return json.dumps(value, default=str)
    if is_missing(value):
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
