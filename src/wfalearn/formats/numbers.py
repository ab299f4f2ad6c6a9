"""A column of numbers as people write them: with a decimal point or comma, and maybe in groups."""

import re
from typing import Any

import numpy as np

from wfalearn.runtime.arrays import Array


def _style(group: str, mark: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}([{group}' \u00a0\u202f]\d{{3}})+"
    return re.compile(rf"[-+]?({grouped}|\d*)([{mark}]\d*)?([eE][-+]?\d+)?")


STYLES = {".": _style(",", "."), ",": _style(".", ",")}


def as_numbers(cells: list[Any]) -> Array:
    """Return NaN for a cell that is no number, or whose comma the column leaves ambiguous."""
    cells = [cell.replace("−", "-") if isinstance(cell, str) else cell for cell in cells]
    texts = [cell.strip() for cell in cells if isinstance(cell, str) and "," in cell]
    mark = None
    if texts:
        texts = [cell.strip() for cell in cells if isinstance(cell, str)]
        misfits = {m: sum(not style.fullmatch(t) for t in texts) for m, style in STYLES.items()}
        mark = None if misfits["."] == misfits[","] else min(misfits, key=misfits.__getitem__)

    def number(cell: Any) -> float:
        if mark and isinstance(cell, str):
            if not STYLES[mark].fullmatch(cell.strip()):
                return np.nan
            cell = re.sub(rf"[^-+\deE{mark}]", "", cell).replace(",", ".")
        try:
            return float(cell)
        except TypeError, ValueError, OverflowError:
            return np.nan

    return np.fromiter(map(number, cells), float, len(cells))
