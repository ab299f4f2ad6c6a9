"""Events from a stream that is still being written."""

import csv
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from wfalearn.data.alphabet import END
from wfalearn.formats import text
from wfalearn.formats.files import PathLike
from wfalearn.formats.layout import Layout
from wfalearn.formats.source import check_encoding
from wfalearn.formats.tables.columns import MOST_TITLE_ROWS, choose_roles, names_in
from wfalearn.formats.tables.delimited import find_grid, records
from wfalearn.formats.tables.events import JOINER
from wfalearn.formats.tables.sources import parse_record
from wfalearn.formats.tables.table import as_text
from wfalearn.runtime.errors import InputError, check_choice, require

Row = tuple[int, list[str]]


def follow(
    path: PathLike,
    like: Mapping[str, Any],
    format: str | None = None,
    encoding: str | None = None,
    **options: Any,
) -> Iterator[tuple[Any, Any]]:
    """Yield `(case, symbol)` as each line arrives, with END where a case is known to be over.

    The lines are events, as CSV with a header or as JSON Lines, if the model's were, columns are
    named, or the first line says so. Otherwise each line is a whole sequence.
    """
    check_encoding(encoding)
    if format is not None:
        check_choice("A followed stream's format", format, ("csv", "jsonl", "words", "characters"))
    is_input = os.fspath(path) == "-"
    name = "standard input" if is_input else os.fspath(path)
    layout = Layout(**options, like={**like, "format": format or like.get("format")})
    file = sys.stdin.fileno() if is_input else path
    try:
        with open(file, encoding=encoding or "utf-8-sig", closefd=not is_input) as lines:
            opening = [next(lines, "")]
            while opening[-1] and not opening[-1].strip():
                opening.append(next(lines, ""))
            has_events = format in ("csv", "jsonl") if format else _has_events(opening[-1], layout)
            yield from (_events if has_events else _sequences)(chain(opening, lines), name, layout)
    except UnicodeError as error:
        raise InputError(f"{name} cannot be decoded ({error}); use --encoding.") from None


def _has_events(first_line: str, layout: Layout) -> bool:
    if layout.names_columns or "symbol" in layout.like or first_line.lstrip().startswith("{"):
        return True
    grid = find_grid([first_line.rstrip("\n")], layout)
    return bool(grid and grid.is_known and len(grid.rows[0]) > 1)


def _sequences(lines: Iterator[str], name: str, layout: Layout) -> Iterator[tuple[Any, Any]]:
    kind, separator = layout.like.get("format"), layout.separator or layout.like.get("separator")
    require(
        kind not in ("spice", "abbadingo", "stamina", "fasta", "fastq"),
        f"The {kind} format cannot be followed. Send a sequence a line, with --format words or "
        "--format characters.",
    )
    is_spelled = kind in (None, "characters", "text") or layout.like.get("split") == "characters"
    for number, line in enumerate(filter(None, map(str.strip, lines)), 1):
        symbols: Iterable[str] = line
        if line.startswith('["'):
            symbols = map(as_text, parse_record(line, name, number)["sequence"])
        elif not is_spelled:
            is_open = kind == "symbols" and not separator
            symbols = text.words_of(line, text.find_separator([line]) if is_open else separator)
        yield from ((number, symbol) for symbol in chain(symbols, [END]))


def _events(lines: Iterator[str], name: str, layout: Layout) -> Iterator[tuple[Any, Any]]:
    columns, rows = _header_and_rows(lines, name, layout)
    if not columns:
        return
    roles = choose_roles(name, columns, [], layout)
    require(roles.symbol, f"{name} must have a row per event to be followed.")
    for line, cells in rows:
        needed = [i for i in (roles.case, roles.symbol[0]) if i is not None]
        if max(*needed, *roles.symbol) >= len(cells) or not all(cells[i] for i in needed):
            raise InputError(f"{name}, line {line}: the row has no case or no activity.")
        if cells != columns:
            symbol = JOINER.join(filter(None, (as_text(cells[i]) for i in roles.symbol)))
            yield "1" if roles.case is None else as_text(cells[roles.case]), symbol


def _header_and_rows(
    lines: Iterator[str], name: str, layout: Layout
) -> tuple[list[str], Iterator[Row]]:
    seen: list[str] = []
    for line in lines:
        seen.append(line.rstrip("\n"))
        if line.lstrip().startswith("{"):
            optional = names_in(layout.like.get("symbol"))[1:]
            columns = list(dict.fromkeys([*parse_record(line, name, len(seen)), *optional]))
            numbered = enumerate(chain([line], lines), len(seen))
            objects = ((n, parse_record(each, name, n)) for n, each in numbered if each.strip())
            return columns, (
                (n, [as_text(record.get(key)) for key in columns]) for n, record in objects
            )
        grid = find_grid(seen, layout)
        if grid and grid.is_known:
            return grid.rows[grid.header], _delimited(lines, grid.separator, name, len(seen))
        if len(seen) >= MOST_TITLE_ROWS:
            break
    require(
        not any(map(str.strip, seen)),
        f"{name} has no header that names the case and the activity; use --case and --symbol.",
    )
    return [], iter([])


def _delimited(lines: Iterator[str], separator: str, name: str, n_above: int) -> Iterator[Row]:
    line = 0
    try:
        for line, cells in records(lines, separator):
            yield n_above + line, cells
    except csv.Error as error:
        raise InputError(f"{name}, line {n_above + line + 1}: {error}.") from None
