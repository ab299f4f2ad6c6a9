"""Tables that are not delimited text: Excel, Parquet, JSON and data frames."""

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
from wfalearn.formats.tables.columns import known_header, likely_header
from wfalearn.formats.tables.table import (
    PREVIEW_ROWS,
    Database,
    MemoryTable,
    Table,
    as_text,
    quoted,
)
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError, require

MOST_COLUMNS = 2000
BLOCK_CHARACTERS = 1 << 15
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
            column += map(dict.get, records, repeat(key))

    def table(self) -> Table:
        columns = list(self.values.values())
        return MemoryTable(
            self.name,
            list(self.values),
            lambda i, n: columns[i][:n],
            lambda row: f"{self.unit} {self.lines[row]}",
        )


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


def excel_table(source: Source, layout: Layout) -> Table:
    """Take the sheet named, or the one sheet that has the columns needed."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_filelike(source.binary())
        names = workbook.sheet_names
        listed = f"Its sheets are {', '.join(names)}; name one with --sheet."
        if layout.sheet not in (None, *names):
            raise InputError(f'{source.name} has no sheet "{layout.sheet}". {listed}')
        wanted = layout.sheet or layout.like.get("sheet")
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
            tops[name] = [list(map(as_text, row)) for _, row in filled[name][:PREVIEW_ROWS]]
    require(tops, f"{source.name} is empty.")
    usable = [name for name, top in tops.items() if known_header(top, layout) is not None]
    usable = usable or list(tops)
    require(len(usable) == 1, f"{source.name} has several sheets that could be meant. {listed}")
    top = tops[usable[0]]
    known = known_header(top, layout)
    header = likely_header(top) if known is None else known
    body = filled[usable[0]][header + 1 :]
    return MemoryTable(
        source.name,
        top[header],
        lambda i, n: [row[i] for _, row in body[:n]],
        lambda row: f"row {body[row][0]}",
    )


def is_frame(source: Any) -> bool:
    return hasattr(type(source), "columns")


class FrameTable(MemoryTable):
    """A pandas, Polars or other data frame. Its values keep their types."""

    def __init__(self, native: Any) -> None:
        import narwhals

        index = narwhals.dependencies.is_pandas_dataframe(native) and native.index
        try:
            if index is not False and (any(index.names) or index.dtype.kind == "M"):
                native = native.reset_index(drop=bool(set(index.names) & set(native.columns)))
            frame = narwhals.from_native(native)
        except (TypeError, ValueError) as error:
            cause = " ".join(str(error).split())
            raise InputError(f"The data frame cannot be read: {cause}") from None
        eager = frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame
        self._series = list(eager.iter_columns())
        # NumPy has no zones, and would give another zone's date as it is in UTC.
        zones = (getattr(each.dtype, "time_zone", "") for each in self._series)
        self._is_time = [zone in (None, "UTC") for zone in zones]
        super().__init__(
            "The data frame",
            list(map(str, eager.columns)),
            lambda i, n: self._series[i].head(len(eager) if n is None else n).to_list(),
            lambda row: f"row {row} (counting from 0)",
        )

    def cells(self, column: int) -> Array:
        return self._series[column].to_numpy() if self._is_time[column] else super().cells(column)

    def restore(self, column: int, texts: list[Any], rows: Array) -> list[Any]:
        pairs = zip(texts, self._series[column][rows].to_list(), strict=True)
        return [value if text and not isinstance(value, str) else text for text, value in pairs]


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
