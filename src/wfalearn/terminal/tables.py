"""Results: a table for a terminal, CSV for a pipe or a file."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from wfalearn.formats.files import replacing
from wfalearn.terminal.console import printable, say

MOST_TERMINAL_ROWS = 200
BLOCK_ROWS = 2000
_FORMULA = re.compile(r"(?![-+]?\d*\.?\d+$)\s*[-+=@].|[\t\r]", re.DOTALL)


@contextmanager
def writing(output: Path | None) -> Iterator[TextIO]:
    """Open the output file, or standard output, for UTF-8 text."""
    if output is None or str(output) == "-":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        yield sys.stdout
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


def write_table(columns: Sequence[str], rows: Iterable[Sequence[Any]], output: Path | None) -> None:
    if output is None and sys.stdout.isatty():
        show_table(columns, rows)
        return
    with writing(output) as stream:
        is_tabbed = output is not None and output.suffix.lower() == ".tsv"
        _write_csv(stream, chain([columns], rows), "\t" if is_tabbed else ",")


def stream_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write CSV to standard output, a row as soon as it comes."""
    with writing(None) as stream:
        for row in chain([columns], rows):
            _write_csv(stream, [[printable(c) if isinstance(c, str) else c for c in row]])
            stream.flush()


def _write_csv(stream: TextIO, rows: Iterable[Sequence[Any]], separator: str = ",") -> None:
    remaining = iter(rows)
    while block := list(islice(remaining, BLOCK_ROWS)):
        texts = set(filter(str.__instancecheck__, chain.from_iterable(block)))
        if any(map(_FORMULA.match, texts)):
            block = [list(map(_inert, row)) for row in block]
        lines = io.StringIO()  # standard output may be unbuffered
        csv.writer(lines, delimiter=separator, lineterminator="\n").writerows(block)
        stream.write(lines.getvalue())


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


def _inert(cell: Any) -> Any:
    """Keep a spreadsheet from running a user's text as a formula."""
    return "'" + cell if isinstance(cell, str) and _FORMULA.match(cell) else cell
