"""A table as an Excel workbook."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from wfalearn.runtime.errors import LimitError
from wfalearn.terminal.cells import Block

MOST_ROWS = 1_048_576
MOST_CHARACTERS = 32_767
WIDEST_COLUMN = 80  # characters
MEASURED_ROWS = 200  # of each block
OTHERWISE = "Name a .csv, .parquet or .jsonl file instead."


def write_workbook(path: Path, names: Sequence[str], blocks: Iterable[Block], output: Path) -> None:
    """Write one sheet to a path in a scratch folder. Errors call it `output`."""
    workbook = Workbook(
        path,
        {
            "constant_memory": True,
            "tmpdir": path.parent,
            "use_zip64": True,
            "default_date_format": "yyyy-mm-dd hh:mm:ss",
        },
    )
    sheet = workbook.add_worksheet("Results")
    sheet.freeze_panes(1, 0)
    bold = workbook.add_format({"bold": True})
    for column, name in enumerate(names):
        sheet.write_string(0, column, name, bold)
    widths, n_rows = list(map(len, names)), 1
    for block in blocks:
        if n_rows + len(block[0]) > MOST_ROWS:
            raise LimitError(
                f"Cannot write {output}: the table has more than the {MOST_ROWS:,} rows that an "
                f"Excel sheet holds. {OTHERWISE}"
            )
        _write_block(sheet, n_rows, block, names, output)
        n_rows += len(block[0])
        for column, cells in enumerate(block):
            widths[column] = max(widths[column], *map(len, map(str, cells[:MEASURED_ROWS])))
    for column, width in enumerate(widths):
        sheet.set_column(column, column, min(width + 2, WIDEST_COLUMN))
    # Excel would flag an id such as 007, and offer to make a number of it.
    sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    try:
        workbook.close()
    except FileCreateError as error:
        raise error.args[0] from None


def _write_block(sheet: Any, first: int, block: Block, names: Sequence[str], output: Path) -> None:
    """Choose by type, since `sheet.write` would make formulas and links of some text."""
    writers = {
        str: sheet.write_string,
        int: sheet.write_number,
        float: sheet.write_number,
        bool: sheet.write_boolean,
        datetime: sheet.write_datetime,
    }
    for row, cells in enumerate(zip(*block, strict=True), first):
        for column, cell in enumerate(cells):
            if cell is None:
                continue
            if type(cell) is float and math.isinf(cell):  # Excel has no such number
                cell = str(cell)
            if writers[type(cell)](row, column, cell):  # a status, if the text had to be cut
                raise LimitError(
                    f"Cannot write {output}: the {names[column]} in row {row + 1:,} is longer than "
                    f"the {MOST_CHARACTERS:,} characters that an Excel cell holds. {OTHERWISE}"
                )
