"""What every kind of table offers, and the kind whose columns are already in memory."""

import csv
import json
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from wfalearn.data.alphabet import is_missing

PREVIEW_ROWS = 200
MEMORY = "1200MB"  # past it, DuckDB works on disk
LONGEST_ROW = 1 << 24


class Database(NamedTuple):
    """A private DuckDB, which can reach only its own scratch folder."""

    connection: duckdb.DuckDBPyConnection
    folder: Path

    def rows(self, query: str) -> list[tuple]:
        return self.connection.execute(query).fetchall()


@contextmanager
def open_database() -> Iterator[Database]:
    settings: Any = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with (
        tempfile.TemporaryDirectory(prefix="wfalearn-") as folder,
        duckdb.connect(
            config={**settings, "temp_directory": folder, "memory_limit": MEMORY}
        ) as connection,
    ):
        connection.execute(
            f"""SET TimeZone = 'UTC'; SET enable_progress_bar = false;
            SET allowed_directories = [{quoted(folder)}]; SET enable_external_access = false"""
        )
        yield Database(connection, Path(folder))


def quoted(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def csv_sql(path: Path, columns: Sequence[int], separator: str = ",") -> str:
    """Read every cell as text, with nothing left to DuckDB's sniffer, which misreads silently."""
    types = {f"c{i}": "VARCHAR" for i in columns}
    return f"""read_csv({quoted(path)}, auto_detect = false, header = false, columns = {types},
        delim = {quoted(separator)}, quote = '"', escape = '"', new_line = '\\n',
        max_line_size = {LONGEST_ROW}, buffer_size = {2 * LONGEST_ROW})"""


class Table(ABC):
    """Named columns of text.

    Attributes:
        preview: The first rows below the header.
    """

    name: str
    columns: list[str]
    preview: list[list[str]]

    @abstractmethod
    def relation(self, database: Database, wanted: Sequence[int]) -> str:
        """Return SQL for the rows in order, with text columns `c0`, `c1`... and maybe others."""

    def is_blank_sql(self) -> str:
        """Return SQL that is true for a row of the relation that is only padding."""
        return "false"

    def place(self, row: int) -> str:
        """Say where a row of the relation, counted from 0, is in the input."""
        return f"row {row + 1}"

    def locate(self, row: int) -> str:
        return f"{self.name}, {self.place(row)}"

    def explain(self, error: duckdb.Error) -> str:
        """Say why the table could not be read."""
        return f"{self.name} is truncated or damaged: {str(error).splitlines()[0]}"

    def restore(self, column: int, texts: list[str]) -> list[Any]:
        """Return the values that some texts of a column stand for."""
        return texts


class MemoryTable(Table):
    """Columns of Python values. They pass through the same SQL as files do, as text."""

    def __init__(
        self,
        name: str,
        columns: list[str],
        values: Callable[[int, int | None], Sequence[Any]],
        place: Callable[[int], str],
        keeps_types: bool = False,
    ) -> None:
        """`values(column, n)` gives the first n values of a column, or all of them for None."""
        self.name, self.columns, self._values = name, columns, values
        self._place, self._keeps_types = place, keeps_types
        by_column = (map(as_text, values(i, PREVIEW_ROWS)) for i in range(len(columns)))
        self.preview = [list(row) for row in zip(*by_column, strict=True)]

    def relation(self, database: Database, wanted: Sequence[int]) -> str:
        path = database.folder / "table.csv"
        with path.open("w", encoding="utf-8", errors="replace", newline="") as stream:
            rows = zip(*(map(as_text, self._values(i, None)) for i in wanted), strict=True)
            csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(rows)
        return csv_sql(path, wanted)

    def place(self, row: int) -> str:
        return self._place(row)

    def restore(self, column: int, texts: list[str]) -> list[Any]:
        if not self._keeps_types:
            return texts
        values = self._values(column, None)
        originals = {as_text(v): v for v in values if not isinstance(v, str)}
        return [originals.get(text, text) for text in texts]


def as_text(value: Any) -> str:
    """Write a cell as a spreadsheet shows it, and a list as JSON."""
    if isinstance(value, str):
        return value.replace("\u00a0", " ").strip()
    if isinstance(value, timedelta):
        return str(value.total_seconds())
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return json.dumps(value, default=str)
    if is_missing(value):
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
