"""The cells of a table of results, as the few types that every format can hold."""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from numbers import Integral, Real
from typing import Any

BLOCK_ROWS = 2000
# A spreadsheet keeps 15 digits of a number, and JavaScript 15 or 16. Longer integers are names.
INTEGER_LIMIT = 10**15

Column = Sequence[Any]
Block = list[Column]


def blocks_of(rows: Iterable[Sequence[Any]], exact: bool = False) -> Iterator[Block]:
    """Yield the columns of a few rows at a time, so that memory does not grow with the table.

    Each cell is None if it is empty or NaN, and otherwise a str, bool, int, float or datetime.
    Floats are `rounded` unless `exact`.
    """
    remaining = iter(rows)
    while block := list(islice(remaining, BLOCK_ROWS)):
        yield [_plain_column(column, exact) for column in zip(*block, strict=True)]


def rounded(number: float) -> float:
    """Keep seven significant digits or six decimals, whichever is more, but at most 15 digits.

    A probability and the log of one are then both true to a part in a million.
    """
    if -1 < number < 1:
        return float(f"{number:.7g}") + 0.0  # adding zero drops the sign of -0.0
    return round(number, 6) if -1e9 < number < 1e9 else float(f"{number:.15g}")


def types_in(column: Column) -> set[type]:
    return set(map(type, column))


def _plain_column(column: Column, exact: bool) -> Column:
    """Most columns are plain already, which can be told without a Python call for each cell."""
    types = types_in(column)
    if types == {int} and max(map(abs, column)) < INTEGER_LIMIT:
        return column
    if types == {float} and not any(map(math.isnan, column)):
        return column if exact else list(map(rounded, column))
    if types == {str} and all(column) and all(map(str.isascii, column)):
        return column
    return [_plain(cell, exact) for cell in column]


def _plain(cell: Any, exact: bool) -> Any:
    if isinstance(cell, str):  # half of a surrogate pair has no UTF-8, so it is spelled out
        return cell.encode(errors="backslashreplace").decode() or None
    if cell is None or type(cell) is bool or (type(cell) is datetime and cell.tzinfo is None):
        return cell
    if isinstance(cell, Integral):
        return int(cell) if abs(int(cell)) < INTEGER_LIMIT else str(cell)
    if isinstance(cell, Real):
        number = float(cell)
        if math.isnan(number):
            return None
        return number if exact else rounded(number)
    return _plain(str(cell), exact)
