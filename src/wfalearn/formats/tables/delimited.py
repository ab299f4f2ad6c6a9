"""CSV, TSV and their like."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import duckdb

from wfalearn.formats.layout import Layout
from wfalearn.formats.source import Source
from wfalearn.formats.tables.columns import known_header, likely_header
from wfalearn.formats.tables.table import PREVIEW_ROWS, Database, Table, quoted
from wfalearn.formats.tables.times import looks_cut_short
from wfalearn.runtime.errors import InputError

SEPARATORS = ",;\t|"
LONGEST_ROW = 1 << 24
BLANK_LINE = re.compile(r"\n[ \t,;|]+(?=\n)")
OPEN_QUOTE = re.compile(r'"(?<=[\t\n]")[^"\n]*+\n([^\n]*)')


class Grid(NamedTuple):
    """The first rows of a file cut at one separator, and the line on which each row ends."""

    separator: str
    rows: list[list[str]]
    lines: list[int]
    header: int
    is_known: bool

    @property
    def body(self) -> list[list[str]]:
        return self.rows[self.header + 1 :]

    @property
    def regularity(self) -> tuple[bool, float, int]:
        """Higher for the separator that makes the more table-like cut."""
        width, n_rows = Counter(map(len, self.rows)).most_common(1)[0]
        return self.is_known and width > 1, round(n_rows / len(self.rows), 1) * (width > 1), width

    def looks_like_table(self, is_named_so: bool) -> bool:
        """Tell a table from lines of symbols, whose first line is like the rest."""
        header, cells = self.rows[self.header], {cell for row in self.body for cell in row}
        if self.is_known and (is_named_so or len(header) > 1):
            return True
        has_names = len(header) > 1 and not cells.intersection(filter(None, header))
        is_ragged = len({sum(map(bool, row)) for row in self.rows}) > 1
        if is_named_so:
            return len(header) > 1 and (has_names or not is_ragged)
        return has_names and len(self.body) > 2 and {len(row) for row in self.body} == {len(header)}


def records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that are not blank, with the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield reader.line_num, cells


def find_grid(opening: list[str], layout: Layout) -> Grid | None:
    """Find the separator and the header from a file's first lines."""
    grids = []
    for separator in layout.separator or SEPARATORS + layout.like.get("delimiter", ""):
        clipped = (line[: csv.field_size_limit() // 2] for line in opening)
        try:
            found = list(islice(records(clipped, separator), PREVIEW_ROWS))
        except csv.Error:
            continue
        if found:
            lines, rows = map(list, zip(*found, strict=True))
            header = known_header(rows, layout)
            row = likely_header(rows) if header is None else header
            grids.append(Grid(separator, rows, lines, row, header is not None))
    return max(grids, key=lambda grid: grid.regularity, default=None)


class DelimitedTable(Table):
    def __init__(self, source: Source, grid: Grid) -> None:
        self.name, self._source, self._grid = source.name, source, grid
        self.columns = grid.rows[grid.header]
        self.preview = [row for row in grid.body if row != self.columns]
        self._n_above = grid.lines[grid.header]
        # Some programs end each row, or only the header, with one more separator.
        widths = Counter(map(len, grid.body)).most_common(1)
        n_named = max((i + 1 for i, name in enumerate(self.columns) if name), default=1)
        has_overflow = any(any(row[len(self.columns) :]) for row in grid.body)
        is_padded = widths and widths[0][0] >= n_named and not has_overflow
        self._width = widths[0][0] if is_padded else len(self.columns)

    def relation(self, database: Database, wanted: Sequence[int]) -> str:
        """Copy the body as UTF-8 with LF, since DuckDB reads only one encoding and line end."""
        path, separator, text = database.folder / "table.csv", self._grid.separator, ""
        with self._source.text() as reader, path.open("w", encoding="utf-8", newline="") as copy:
            for _ in range(self._n_above):
                reader.readline()
            n_above = self._n_above
            while block := reader.read(1 << 22):
                text = "\n" + (block + reader.readline()).removesuffix("\x1a")
                if separator == "\t":
                    self._check_quotes(text, n_above)
                    n_above += text.count("\n") - 1
                copy.write(BLANK_LINE.sub("\n", text.removesuffix("\n") + "\n")[1:])
        if self._width - 1 in wanted:
            self._check_last_cell(text[text.rfind("\n") + 1 :].rpartition(separator)[2].strip())
        # Every cell is text, and nothing is left to DuckDB's sniffer, which misreads silently.
        types = {f"c{i}": "VARCHAR" for i in range(self._width)}
        return f"""read_csv({quoted(path)}, auto_detect = false, header = false, columns = {types},
            delim = {quoted(separator)}, quote = '"', escape = '"', new_line = '\\n',
            max_line_size = {LONGEST_ROW}, buffer_size = {2 * LONGEST_ROW})"""

    def _check_quotes(self, text: str, n_above: int) -> None:
        """Many programs write tabs without quoting. A stray quote then swallows the rows below."""
        for match in OPEN_QUOTE.finditer(text):
            own = text[text.rfind("\n", 0, match.start()) : match.start(1)]
            if own.count("\t") == match[1].count("\t") == self._width - 1 > 0:
                line = n_above + text.count("\n", 0, match.start())
                raise InputError(
                    f"{self.name}, line {line}: a cell begins with a quotation mark that is not "
                    "closed, so the rows below would be read as part of it."
                )

    def _check_last_cell(self, cell: str) -> None:
        """What is left of a time in a truncated file may well read as another time."""
        others = [row[-1] for row in self.preview[:-1] if len(row) == self._width and row[-1]]
        if cell and looks_cut_short(cell, others):
            raise InputError(
                f"{self.name}, line {len(self._source.lines())}: the file seems truncated inside "
                f"the time {cell!r}. If that time is whole, end its line with a line break."
            )

    def is_blank_sql(self) -> str:
        return f"trim(concat({', '.join(f'c{i}' for i in range(self._width))})) = ''"

    def place(self, row: int) -> str:
        with self._source.text() as reader:
            body = islice(reader, self._n_above, None)
            lines = (line if line.strip(" \t,;|\n") or self._width == 1 else "" for line in body)
            rows = csv.reader(lines, delimiter=self._grid.separator)
            ends = (rows.line_num for cells in rows if cells or self._width == 1)
            return f"line {self._n_above + next(islice(ends, row, None), 0)}"

    def explain(self, error: duckdb.Error) -> str:
        with self._source.text() as reader:
            body = islice(reader, self._n_above, None)
            rows = csv.reader(body, delimiter=self._grid.separator, strict=True)
            line = self._n_above + 1
            try:
                for cells in rows:
                    is_ragged = len(cells) < self._width or any(cells[self._width :])
                    if is_ragged and any(map(str.strip, cells)):
                        return (
                            f"{self.name}, line {line}: the row has {len(cells)} cells, "
                            f"but the table has {self._width} columns."
                        )
                    line = self._n_above + rows.line_num + 1
            except csv.Error:
                return f"{self.name}, line {line}: a quotation mark is misplaced or never closed."
        return super().explain(error)
