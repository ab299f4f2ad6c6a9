"""CSV, TSV and their like."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np

from wfalearn.formats.layout import Layout
from wfalearn.formats.source import Source
from wfalearn.formats.splitting import looks_like_path
from wfalearn.formats.tables.header import SEQUENCES, Schema, find_header, usual_columns
from wfalearn.formats.tables.roles import DOUBTFUL_SEQUENCE_NAMES
from wfalearn.formats.tables.spelling import looks_cut_short
from wfalearn.formats.tables.table import PREVIEW_ROWS, Database, Table, quoted
from wfalearn.runtime.errors import InputError

SEPARATORS = ",;\t|"
QUOTING_SEPARATORS = ",", ";"
ALL_QUOTED = re.compile(r'"[^\t]*"(\t"[^\t]*")+')
LONGEST_ROW = 1 << 24
FEWEST_LINKED_BYTES = 1 << 25
LONGEST_CHECKED = 100_000
BLANK_LINE = re.compile(rb"\n[ \t,;|]+(?=\n|\Z)")
NOT_QUOTE_OR_END = bytes(set(range(256)) - set(b'"\n'))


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
        if len(header) == 1:
            are_paths = 2 * sum(map(looks_like_path, cells)) > len(cells)
            is_name = usual_columns(header, DOUBTFUL_SEQUENCE_NAMES)
            return bool(is_name) and are_paths and not any(header[0] in cell for cell in cells)
        named = cells if header[0] else {cell for row in self.body for cell in row[1:]}
        has_names = named.isdisjoint(filter(None, header))
        is_ragged = len({sum(map(bool, row)) for row in self.rows}) > 1
        if is_named_so:
            # Rows of equal length are symbols too, if the same ones turn up in any column.
            inner = {cell for row in self.body for cell in row[1:]}
            are_symbols = len(header) > 2 and cells.issuperset(header) and header[0] in inner
            return has_names or not (is_ragged or are_symbols)
        return has_names and len(self.body) > 2 and {len(row) for row in self.body} == {len(header)}


def records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that are not blank, with the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield reader.line_num, cells


def find_grid(opening: list[str], layout: Layout, schema: Schema = SEQUENCES) -> Grid | None:
    """Find the separator and the header from a file's first lines."""
    grids = []
    earlier = layout.like.separator if layout.like.format == "csv" else None
    for separator in layout.separator or SEPARATORS + (earlier or ""):
        clipped = (line[: csv.field_size_limit() // 2] for line in opening)
        try:
            found = list(islice(records(clipped, separator), PREVIEW_ROWS))
        except csv.Error:
            continue
        if found:
            lines, rows = map(list, zip(*found, strict=True))
            grids.append(Grid(separator, rows, lines, *find_header(rows, layout, schema)))
    return max(grids, key=lambda grid: grid.regularity, default=None)


def cut_at(line: str, separator: str) -> list[str]:
    """Cut a line in which a quotation mark is text, unless every cell stands in a pair of them."""
    if line.startswith('"') and ALL_QUOTED.fullmatch(line):
        return [cell[1:-1].replace('""', '"') for cell in line.split("\t")]
    # A wide or unbreakable space pads a cell, unless it is all that the cell holds.
    return [cell.strip() or cell.strip(" ") for cell in line.split(separator)]


def text_records(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Like `records`, for cells of text. Only between commas and semicolons are they quoted."""
    if separator in QUOTING_SEPARATORS and any('"' in line for line in lines):
        return records((line + "\n" for line in lines), separator)
    filled = ((n, line) for n, line in enumerate(lines, 1) if line.replace(separator, "").strip())
    return ((number, cut_at(line, separator)) for number, line in filled)


def find_separator(
    opening: list[str], marks: Sequence[str], layout: Layout, schema: Schema
) -> str | None:
    """Choose among some marks for a table of text, or return None if none divides most rows.

    Text has commas of its own, so the widest cut is not the best, as it is for `find_grid`. That is
    the one which shows a header, or else the first of those which divide the most rows.
    """
    if layout.separator:
        return layout.separator
    ranks: dict[str, tuple[bool, float]] = {}
    for mark in marks:
        lines = [line[:LONGEST_CHECKED] for line in opening[:PREVIEW_ROWS]]
        if any(mark in line for line in lines):
            with suppress(csv.Error):
                rows = [cells for _, cells in text_records(lines, mark)]
                start, is_known = find_header(rows, layout, schema)
                body = rows[start:] if is_known else rows
                if 2 * (n_divided := sum(len(cells) > 1 for cells in body)) > len(body):
                    ranks[mark] = is_known and len(body[0]) > 1, round(n_divided / len(body), 1)
    return max(ranks, key=ranks.__getitem__, default=None)


def _without_padding(lines: bytes) -> bytes:
    """Empty the lines that hold only separators. Most blocks have no line that begins with one."""
    data = np.frombuffer(lines, np.uint8)
    firsts = lines[:1] + data[np.flatnonzero(data[:-1] == ord("\n")) + 1].tobytes()
    if len(firsts.translate(None, b" \t,;|")) == len(firsts):
        return lines
    return BLANK_LINE.sub(b"\n", b"\n" + lines)[1:]


class DelimitedTable(Table):
    unit = "line"

    def __init__(self, source: Source, grid: Grid) -> None:
        self.name, self._source, self._grid = source.name, source, grid
        self.columns = grid.rows[grid.header]
        self.preview = [row for row in grid.body if row != self.columns]
        self._has_quotes = True
        self._n_above = grid.lines[grid.header]
        # Some programs end each row, or only the header, with one more separator.
        widths = Counter(map(len, grid.body)).most_common(1)
        n_named = max((i + 1 for i, name in enumerate(self.columns) if name), default=1)
        has_overflow = any(any(row[len(self.columns) :]) for row in grid.body)
        is_padded = widths and widths[0][0] >= n_named and not has_overflow
        self._width = widths[0][0] if is_padded else len(self.columns)

    def relation(self, database: Database, wanted: Sequence[int]) -> str:
        """DuckDB reads only UTF-8 with one kind of line end, so it may need a tidy copy."""
        path = database.folder / "table.csv"
        path.unlink(missing_ok=True)  # it may be a link to another file of the user's
        is_linked = self._may_be_tidy() and self._is_linked(path) and self._is_tidy(wanted)
        if not is_linked:
            path.unlink(missing_ok=True)
            with path.open("xb") as copy:
                copy.writelines(map(_without_padding, self._checked_blocks(wanted)))
        # Every cell is text, and nothing is left to DuckDB's sniffer, which misreads silently.
        types = {f"c{i}": "VARCHAR" for i in range(self._width)}
        return f"""read_csv({quoted(path)}, auto_detect = false, header = {is_linked},
            columns = {types}, delim = {quoted(self._grid.separator)}, quote = '"', escape = '"',
            new_line = '\\n', max_line_size = {LONGEST_ROW}, buffer_size = {2 * LONGEST_ROW})"""

    def _may_be_tidy(self) -> bool:
        source, origin = self._source, self._source.origin
        is_plain = isinstance(source.stream, io.BufferedReader) and source.encoding == "utf-8"
        is_large = origin.held is None and origin.stamp[0] > FEWEST_LINKED_BYTES
        has_bare_header = self._n_above == 1 and self._width == len(self.columns)
        return is_plain and is_large and has_bare_header and b"\r" not in source.head

    def _is_linked(self, path: Path) -> bool:
        """DuckDB may reach only its own folder, and would take some names for globs."""
        try:
            path.hardlink_to(os.path.realpath(self._source.origin.path))
        except OSError:  # it is on another disk
            return False
        return True

    def _is_tidy(self, wanted: Sequence[int]) -> bool:
        """Tell whether a copy would be the same as the file."""
        n_bytes = self._source.head.find(b"\n") + 1
        for block in self._checked_blocks(wanted):
            if _without_padding(block) is not block:
                return False
            n_bytes += len(block)
        return n_bytes == self._source.origin.stamp[0]

    def _checked_blocks(self, wanted: Sequence[int]) -> Iterator[bytes]:
        block, n_bytes, self._has_quotes = b"", 0, False
        for block in self._source.utf8_blocks(self._n_above, LONGEST_ROW):
            block = block.removesuffix(b"\x1a")
            if b'"' in block:
                self._has_quotes = True
                if (place := self._stray_quote(block)) is not None:
                    raise self._swallowing_rows(n_bytes + place)
            n_bytes += len(block)
            yield block
        if self._width - 1 in wanted:
            last_line = block[block.rfind(b"\n") + 1 :].decode(errors="replace")
            self._check_last_cell(last_line.rpartition(self._grid.separator)[2].strip())

    def _stray_quote(self, block: bytes) -> int | None:
        """Find a quoted cell that runs on into a line which is a row by itself.

        Many programs write cells without quoting them. One that begins with a quotation mark then
        swallows the rows below, up to the next such mark.
        """
        if b'"' not in block.translate(None, NOT_QUOTE_OR_END).replace(b'""', b""):
            return None
        mark, text = self._grid.separator, b"\n" + block
        opening = rb'"(?<=[%b\n]")(?:[^"\n]|"")*+\n([^\n]*)' % re.escape(mark.encode()[-1:])
        for match in re.finditer(opening, text):
            before = text[text.rfind(b"\n", 0, match.start()) + 1 : match.start()]
            own = (before + text[match.start() + 1 : match.start(1) - 1]).decode(errors="replace")
            row = next(csv.reader([own[:LONGEST_CHECKED]], delimiter=mark), [])
            below = match[1].decode(errors="replace").split(mark)
            are_rows = not before.count(b'"') % 2 and len(row) == len(below) == self._width > 1
            if are_rows and (mark == "\t" or self._is_like_a_row(below, row)):
                return match.start() - 1
        return None

    def _is_like_a_row(self, cells: list[str], row: list[str]) -> bool:
        """A comment of several lines may have the right number of commas by chance."""

        def is_usual(column: int) -> bool:
            cell = cells[column].strip(' "')
            shape, own_shape = (re.sub(r"\d+", "0", x) for x in (cell, row[column].strip()))
            is_seen = any(each[column : column + 1] == [cell] for each in self.preview)
            return is_seen or ("0" in shape and shape == own_shape)

        return 2 * sum(map(is_usual, range(self._width))) >= self._width

    def _swallowing_rows(self, place: int) -> InputError:
        line = self._n_above + 1
        for block in self._source.utf8_blocks(self._n_above, LONGEST_ROW):
            line, place = line + block.count(b"\n", 0, max(place, 0)), place - len(block)
        return InputError(
            f"{self.name}, line {line}: a cell begins with a quotation mark that is not closed, so "
            "the rows below would be read as part of it."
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
        """Padding has been emptied, unless it is quoted. Asking makes DuckDB read every column."""
        if not self._has_quotes and self._width > 1 and self._grid.separator in SEPARATORS:
            return "false"
        return f"trim(concat({', '.join(f'c{i}' for i in range(self._width))})) = ''"

    def number(self, row: int) -> int:
        with self._source.text() as reader:
            body = islice(reader, self._n_above, None)
            lines = (line if line.strip(" \t,;|\n") or self._width == 1 else "" for line in body)
            rows = csv.reader(lines, delimiter=self._grid.separator)
            ends = (rows.line_num for cells in rows if cells or self._width == 1)
            return self._n_above + next(islice(ends, row, None), 0)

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
