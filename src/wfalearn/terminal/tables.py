"""Results: a table for a terminal, CSV for a pipe, and for a file the format that its name says."""

import csv
import io
import json
import math
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from wfalearn.formats.files import naming, replacing
from wfalearn.runtime.scratch import ScratchFolder, scratch_space
from wfalearn.terminal.cells import Block, Column, blocks_of, types_in
from wfalearn.terminal.console import printable, say

STANDARD_OUTPUT = "standard output"
JSON_SUFFIXES = (".jsonl", ".ndjson")
TYPED_SUFFIXES = (".xlsx", ".parquet", *JSON_SUFFIXES)  # formats that tell numbers from text
MOST_TERMINAL_ROWS = 200
_FORMULA = re.compile(r"(?![-+]?\d*\.?\d+$)\s*[-+=@].|[\t\r]", re.DOTALL)


@contextmanager
def writing(output: Path | None) -> Iterator[TextIO]:
    """Open the output file, or standard output, for UTF-8 text."""
    if output is None or str(output) == "-":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        with naming(STANDARD_OUTPUT):
            yield sys.stdout
            sys.stdout.flush()
        return
    with replacing(output) as stream:
        text = io.TextIOWrapper(stream, "utf-8", "backslashreplace", newline="")
        yield text
        text.detach()


def write_text(text: str, output: Path | None) -> None:
    """Write lines of a format other than CSV. A terminal gets no control characters."""
    with writing(output) as stream:
        if stream.isatty():
            text = re.sub(r"[^\t\n]+", lambda run: printable(run[0]), text)
        stream.write(text)


def suffix_of(output: Path | None) -> str:
    return output.suffix.lower() if output else ""


def names_a_table(output: Path | None) -> bool:
    """Tell whether an output's name asks for a table, of a command that can also write text."""
    return suffix_of(output) in (".csv", *TYPED_SUFFIXES)


def write_table(
    columns: Sequence[str],
    rows: Iterable[Sequence[Any]],
    output: Path | None,
    types: Mapping[str, type] | None = None,
) -> None:
    """Write rows as they come, in the format that the output's name says.

    Args:
        columns: The header.
        rows: The cells. None, NaN and the empty string are all an empty cell.
        output: The file, or None for standard output.
        types: The types of columns that may have no values to tell them by, for Parquet.
    """
    suffix = suffix_of(output)
    if output is None and sys.stdout.isatty():
        show_table(columns, rows)
    elif output and suffix == ".xlsx":
        from wfalearn.terminal.workbook import write_workbook

        with _built_in_scratch(output) as path:
            write_workbook(path, columns, blocks_of(rows), output)
    elif output and suffix == ".parquet":
        from wfalearn.terminal.parquet import write_parquet

        with _built_in_scratch(output) as path:
            write_parquet(path, columns, blocks_of(rows, exact=True), types or {})
    elif suffix in JSON_SUFFIXES:
        with writing(output) as stream:
            stream.writelines(_as_json_lines(columns, block) for block in blocks_of(rows))
    else:
        separator = "\t" if suffix == ".tsv" else ","
        with writing(output) as stream:
            for block in chain(blocks_of([columns]), blocks_of(rows)):
                stream.write(_as_csv(block, separator))


def stream_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write CSV to standard output, a row as soon as it comes."""
    with writing(None) as stream:
        for row in chain([columns], rows):
            (block,) = blocks_of([[printable(c) if isinstance(c, str) else c for c in row]])
            stream.write(_as_csv(block, ","))
            stream.flush()


@contextmanager
def _built_in_scratch(output: Path) -> Iterator[Path]:
    """Yield a path for a library that opens its own files, and then copy that to the output."""
    with replacing(output) as stream, closing(ScratchFolder()) as folder:
        path = folder.path / f"table{suffix_of(output)}"
        with scratch_space(f"writing {output}"):
            yield path
        with path.open("rb") as built:
            shutil.copyfileobj(built, stream)


def _as_csv(block: Block, separator: str) -> str:
    lines = io.StringIO()
    rows = zip(*map(_without_formulas, block), strict=True)
    csv.writer(lines, delimiter=separator, lineterminator="\n").writerows(rows)
    return lines.getvalue()


def _without_formulas(column: Column) -> Column:
    """Keep a spreadsheet from running a user's text as a formula."""
    formulas = set(filter(_FORMULA.match, set(filter(str.__instancecheck__, column))))
    return ["'" + cell if cell in formulas else cell for cell in column] if formulas else column


def _as_json_lines(names: Sequence[str], block: Block) -> str:
    """Encode by column and fill in a template, which is several times quicker than by row."""
    keys = (json.dumps(name, ensure_ascii=False).replace("%", "%%") for name in names)
    template = "{" + ", ".join(f"{key}: %s" for key in keys) + "}\n"
    return "".join(map(template.__mod__, zip(*map(_as_json_values, block), strict=True)))


def _as_json_values(column: Column) -> list[str]:
    if float in types_in(column) and (math.inf in column or -math.inf in column):
        # JSON has no such numbers. Python, JavaScript and DuckDB all convert these strings.
        spelled = {math.inf: "Infinity", -math.inf: "-Infinity"}
        column = [spelled.get(cell, cell) for cell in column]
    # A line break within a value is escaped, so one can stand between the values.
    text = json.dumps(
        column, ensure_ascii=False, separators=("\n", ":"), default=datetime.isoformat
    )
    # Some readers also end a line at these three, which JSON allows unescaped.
    for character in "\x85\u2028\u2029":
        text = text.replace(character, f"\\u{ord(character):04x}")
    return text[1:-1].split("\n")


def show_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    shown = list(islice(rows, MOST_TERMINAL_ROWS + 1))
    table = Table(*(Column(name, overflow="fold") for name in columns), box=box.SIMPLE_HEAD)
    for row in shown[:MOST_TERMINAL_ROWS]:
        cells = (f"{cell:.5g}" if isinstance(cell, float) else str(cell) for cell in row)
        table.add_row(*(Text(printable(cell)) for cell in cells))
    Console().print(table)
    if len(shown) > MOST_TERMINAL_ROWS:
        say(
            f"These are the first {MOST_TERMINAL_ROWS} rows. Use -o FILE or a pipe for all of them."
        )
