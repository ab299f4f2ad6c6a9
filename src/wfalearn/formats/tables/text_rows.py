"""Tables of text, such as pairs and tagged words, held whole as rows of strings.

Nearly every cell of these becomes a Python string anyway, and they may have no header or rows of
several lengths. So a text file is cut by `records`, which is quicker than starting DuckDB.
"""

import csv
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from wfalearn.data.reading import Reading
from wfalearn.formats.detection import SIGNATURES, find_format
from wfalearn.formats.layout import Layout
from wfalearn.formats.source import Source
from wfalearn.formats.tables.cells import Cells
from wfalearn.formats.tables.columns import Finder
from wfalearn.formats.tables.delimited import QUOTING_SEPARATORS, text_records
from wfalearn.formats.tables.header import Schema, find_header
from wfalearn.formats.tables.opening import open_table
from wfalearn.formats.tables.table import PREVIEW_ROWS, open_database
from wfalearn.runtime.errors import InputError

type Record = tuple[int, list[str]]
"""The number of a line or a row, and its cells."""


class Rows(NamedTuple):
    """The rows below any header that are not blank.

    Attributes:
        header: The names of the columns, or None.
        reading: The format, and the separator, sheet and encoding where they apply.
        unit: What the records' numbers count.
    """

    name: str
    header: list[str] | None
    records: list[Record]
    reading: Reading
    unit: str = "line"

    def finder(self, layout: Layout, schema: Schema, width: int = 0) -> Finder:
        """Without a header, the columns are called by their numbers, up to `width`."""
        columns = self.header or [str(i + 1) for i in range(width)]
        preview = [cells for _, cells in self.records[:PREVIEW_ROWS]]
        return Finder(self.name, columns, preview, layout, schema)

    def column(self, column: int) -> list[str]:
        return [cells[column] for _, cells in self.records]

    def error(self, index: int, problem: str) -> InputError:
        return InputError(f"{self.name}, {self.unit} {self.records[index][0]}: {problem}")


def typed_format(source: Source, layout: Layout) -> str | None:
    """Return `"excel"`, `"parquet"` or `"jsonl"`; or None for lines of text."""
    if source.head[:4] in (*SIGNATURES, b"PK\3\4"):
        return find_format(source, layout)
    first = next((line.strip() for line in source.opening if line.strip()), "")
    is_object = re.fullmatch(r'\{\s*"[^"]*"\s*:[^\t]*\}', first) and not layout.separator
    return "jsonl" if is_object or source.suffixes & {".jsonl", ".ndjson", ".json"} else None


def typed_rows(source: Source, format: str, layout: Layout, schema: Schema) -> Rows:
    """Read a workbook, Parquet or JSON. Only a workbook may be without a header."""
    with open_database() as database:
        table = open_table(source, format, layout, database, schema)
        wanted, columns = range(len(table.columns)), []
        if table.preview:
            cells = Cells(table, database, wanted, [0])
            columns = [cells.coded(column).decoded("") for column in wanted]
    rows = enumerate(zip(*columns, strict=True))
    records = [(table.number(index), list(row)) for index, row in rows if any(row)]
    reading = Reading(format=format, sheet=layout.sheet)
    if format != "excel" or find_header([table.columns], layout, schema).is_known:
        return Rows(source.name, table.columns, records, reading, table.unit)
    first = table.header_number, table.columns  # the table took it for names
    return Rows(source.name, None, [first, *records], reading, table.unit)


def delimited_rows(
    source: Source, lines: list[str], separator: str, layout: Layout, schema: Schema
) -> Rows:
    """Cut a file's lines at a separator."""
    records: list[Record] = []
    try:
        records.extend(text_records(lines, separator))
    except csv.Error:
        raise _unclosed(source.name, records[-1][0] + 1 if records else 1) from None
    if separator in QUOTING_SEPARATORS and len(records) < len(lines) - lines.count(""):
        _check_quotes(source.name, lines, records, separator)
    return rows_of(source, records, layout, schema, format="csv", separator=separator)


def rows_of(
    source: Source, records: list[Record], layout: Layout, schema: Schema, **reading: Any
) -> Rows:
    """Take out the header, with any title above it and its copies where files were joined."""
    row, is_known = find_header([cells for _, cells in records[:PREVIEW_ROWS]], layout, schema)
    header = records[row][1] if is_known else None
    if header:
        records = [record for record in records[row + 1 :] if record[1] != header]
    return Rows(source.name, header, records, text_reading(source, **reading))


def text_reading(source: Source, **fields: Any) -> Reading:
    return Reading(encoding=source.noted_encoding, **fields)


def _check_quotes(name: str, lines: list[str], records: Sequence[Record], mark: str) -> None:
    """Tell a cell of several lines from a stray quotation mark, which swallows whole rows."""
    for end, cells in records:
        if n_breaks := sum(cell.count("\n") for cell in cells):
            start = max(end - n_breaks - 1, 0)
            while start and '"' not in lines[start]:  # blank lines at the cell's end were stripped
                start -= 1
            first, second = lines[start : start + 2]
            are_rows = first.count(mark) == second.count(mark) >= max(len(cells) - 1, 1)
            if are_rows and not (n_breaks == 1 and second.rstrip().endswith('"')):
                raise _unclosed(name, start + 1)


def _unclosed(name: str, line: int) -> InputError:
    return InputError(
        f"{name}, line {line}: a cell begins with a quotation mark that is not closed, so the rows "
        'below would be read as part of it. Put the cell in quotation marks, with its own as "".'
    )
