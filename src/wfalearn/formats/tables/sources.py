"""Files of tables that are not delimited text: Excel, Parquet and JSON."""

import json
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, compress, count, repeat
from typing import Any

import duckdb

from wfalearn.formats.layout import Layout
from wfalearn.formats.source import Source
from wfalearn.formats.tables.header import Schema, find_header, plain
from wfalearn.formats.tables.table import (
    PREVIEW_ROWS,
    Database,
    MemoryTable,
    Table,
    as_text,
    quoted,
)
from wfalearn.runtime.errors import InputError, require

MOST_COLUMNS = 2000
BLOCK_CHARACTERS = 1 << 15
NOTES = re.compile(r"(readme(first)?|notes?|about|info|instructions|legend|metadata|cover)\d*")
ONE_A_LINE = "JSON Lines has one whole object on each line."


class Records:
    """Rows with named values, gathered by column."""

    def __init__(self, name: str, unit: str = "line") -> None:
        self.name, self.unit = name, unit
        self.values: dict[str, list[Any]] = {}
        self.lines: list[int] = []

    def extend(self, records: Sequence[dict[str, Any]], lines: Iterable[int]) -> None:
        n_before = len(self.lines)
        self.lines += lines
        for key in dict.fromkeys(chain.from_iterable(records)):
            if key not in self.values:
                require(
                    len(self.values) < MOST_COLUMNS,
                    f"{self.name} has over {MOST_COLUMNS} different keys by {self.unit} "
                    f"{self.lines[-1]}.",
                )
                self.values[key] = [None] * n_before
        for key, column in self.values.items():
            column += map(dict.get, records, repeat(key), strict=False)

    def table(self) -> Table:
        columns = list(self.values.values())
        return MemoryTable(self.name, list(self.values), columns, self.lines, self.unit)


def parse_record(line: str, name: str, number: int) -> dict[str, Any]:
    """Read a line of JSON Lines: an object, or the list of a sequence's symbols."""
    try:
        value = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}, line {number}: {_invalid(error)}. {ONE_A_LINE}") from None
    if (record := _as_record(value)) is None:
        raise InputError(f"{name}, line {number}: {ONE_A_LINE}")
    return record


def _invalid(error: Exception) -> str:
    return f"not valid JSON ({getattr(error, 'msg', 'it is too deep or too long')})"


def _as_record(value: Any) -> dict[str, Any] | None:
    if isinstance(value, list) and dict not in map(type, value):
        return {"sequence": value}
    return value if isinstance(value, dict) else None


def parse_objects_at_once(lines: list[str]) -> list[dict[str, Any]] | None:
    """Parse lines in one call, for speed. Return None unless each is an object."""
    with suppress(ValueError, RecursionError):
        are_whole = all(map(str.endswith, lines, repeat("}")))
        values = json.loads(f"[{','.join(lines)}]") if are_whole else []
        if len(values) == len(lines) and set(map(type, values)) == {dict}:
            return values
    return None


def json_table(source: Source) -> Table:
    """Read one array of rows, or JSON Lines. There a line of lists is a sequence of tuples."""
    first, *others = [line.strip() for line in source.opening if line.strip()] or [""]
    is_lone_list = ".json" in source.suffixes and not others and re.match(r"\[\s*\[", first)
    is_array = is_lone_list or re.match(r"\[\s*($|\{|.*,$)", first)
    return _array_table(source) if is_array else _lines_table(source)


def _array_table(source: Source) -> Table:
    text = source.read()
    try:
        items = json.loads(text)
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", 1)
        raise InputError(f"{source.name}, line {line}: {_invalid(error)}.") from None
    rows = list(map(_as_record, items))
    if None in rows:
        place = f"{source.name}, item {rows.index(None) + 1}"
        raise InputError(f"{place}: a row is an object, or a list of symbols.")
    records = Records(source.name, "item")
    records.extend(list(filter(None, rows)), compress(count(1), rows))
    return records.table()


def _lines_table(source: Source) -> Table:
    records, n_above = Records(source.name), 0
    with source.text() as reader:
        while block := list(map(str.strip, reader.readlines(BLOCK_CHARACTERS))):
            if numbers := list(compress(count(n_above + 1), block)):
                lines = list(filter(None, block))
                singly = map(parse_record, lines, repeat(source.name), numbers)
                records.extend(parse_objects_at_once(lines) or list(singly), numbers)
            n_above += len(block)
    return records.table()


def excel_table(source: Source, layout: Layout, schema: Schema) -> Table:
    """Take the sheet named, or the one sheet that has the columns needed."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_filelike(source.binary())
        names = workbook.sheet_names
        listed = f"Its sheets are {', '.join(names)}; name one with --sheet."
        if layout.sheet not in (None, *names):
            raise InputError(f'{source.name} has no sheet "{layout.sheet}". {listed}')
        wanted = layout.chosen("sheet")
        sheets = {}
        for name in [wanted] if wanted in names else names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            sheets[name] = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"{source.name} is not a whole Excel workbook ({error}).") from None
    filled, tops = {}, {}
    for name, rows in sheets.items():
        filled[name] = [(n, row) for n, row in enumerate(rows, 1) if any(map(as_text, row))]
        if filled[name]:
            top = filled[name][:PREVIEW_ROWS]
            tops[name] = [[source.composed(as_text(cell)) for cell in row] for _, row in top]
    require(tops, f"{source.name} is empty.")
    headers = {name: find_header(top, layout, schema) for name, top in tops.items()}
    usable = [name for name in tops if not NOTES.fullmatch(plain(name))] or list(tops)
    usable = [name for name in usable if headers[name].is_known] or usable
    usable = [name for name in usable if _is_tabular(tops[name][headers[name].row :])] or usable
    require(len(usable) == 1, f"{source.name} has several sheets that could be meant. {listed}")
    header = headers[usable[0]].row
    names, body = tops[usable[0]][header], filled[usable[0]][header + 1 :]
    values = [[row[i] for _, row in body] for i in range(len(names))]
    table = MemoryTable(source.name, names, values, [number for number, _ in body])
    table.header_number = filled[usable[0]][header][0]
    return table


def _is_tabular(rows: list[list[str]]) -> bool:
    return len(rows) > 2 and 2 * sum(sum(map(bool, row)) > 1 for row in rows) > len(rows)


class ParquetTable(Table):
    def __init__(self, source: Source, database: Database) -> None:
        self.name, path = source.name, database.folder / "table.parquet"
        with path.open("wb") as copy:
            shutil.copyfileobj(source.binary(), copy)
        self._file = f"read_parquet({quoted(path)}, hive_partitioning = false)"
        try:
            described = database.rows(f"DESCRIBE FROM {self._file}")
            self.columns, self._types = [row[0] for row in described], [row[1] for row in described]
            everything = self.relation(database, range(len(self.columns)))
            rows = database.rows(f"FROM {everything} LIMIT {PREVIEW_ROWS}")
        except duckdb.Error:
            raise InputError(f"{self.name} is a truncated or damaged Parquet file.") from None
        self.preview = [list(map(as_text, row)) for row in rows]

    def relation(self, database: Database, wanted: Sequence[int]) -> str:
        def text(i: int) -> str:
            if self._types[i] in ("DOUBLE", "FLOAT"):
                return f"nullif(regexp_replace(#{i + 1}::VARCHAR, '\\.0$', ''), 'nan')"
            cell = f"to_json(#{i + 1})" if self._types[i].endswith("]") else f"#{i + 1}"
            return f"{cell}::VARCHAR"

        return f"(SELECT {', '.join(f'{text(i)} AS c{i}' for i in wanted)} FROM {self._file})"
