"""Lists inside a cell, as JSON, Python, NumPy, R, Postgres and people write them."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from wfalearn.runtime.errors import InputError

BRACKETS = re.compile(
    r"(?:array|tensor|deque)\(\[(.*)\](?:,\s*\w+=[^,\]]+)*\)"
    r"|(?:c|list|array|List|WrappedArray|ArraySeq)?\((.*)\)|\[(.*)\]|\{(.*)\}|[<⟨〈](.*)[>⟩〉]",
    re.DOTALL,
)
NO_ITEMS = ("", "NA", "NaN", "nan", "None", "NULL", "null", "character(0)", "integer(0)")
N_INSPECTED = 200
R_VECTOR = re.compile(r'c\(("|\d+, )')
R_SINGLE = re.compile(r'[^,:()"]+')  # R writes a vector of one item without its `c()`
QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
ITEM = {
    ",": re.compile(rf"\s*+({QUOTED}|[^,]*+)\s*(?:,|$)"),
    ";": re.compile(rf"\s*+({QUOTED}|[^;]*+)\s*(?:;|$)"),
    " ": re.compile(rf"\s*({QUOTED}|\S+)(?:\s+|$)"),
}
PUNCTUATED = re.compile(r"""\S,|['"]\w""")
NUMPY_SCALAR = re.compile(r"np\.\w+\((.*)\)")
FAILURES = ValueError, SyntaxError, TypeError, RecursionError, MemoryError


class NotAList(InputError):
    """Says which of some cells could not be read, and why."""

    def __init__(self, problem: str, index: int = 0) -> None:
        super().__init__(problem)
        self.index, self.problem = index, problem


def are_lists(cells: list[str]) -> bool:
    """Tell lists from sequences whose symbols are brackets. A few damaged cells hide nothing."""
    filled = [cell for cell in cells if cell not in NO_ITEMS]
    if _are_r_vectors(filled):
        return True
    whole = list(filter(BRACKETS.fullmatch, filled))
    if 10 * len(whole) < 9 * len(filled) or not whole:
        return False
    first = whole[:N_INSPECTED]
    insides = [re.sub(QUOTED, "", _inside(cell)) for cell in first]
    has_commas = any("," in cell for cell in whole)
    are_tokens = all(cell[1] == cell[-2] == " " and not PUNCTUATED.search(cell) for cell in first)
    if are_tokens or (len(whole) < len(filled) and not has_commas):
        return False
    if all(cell[0] == "[" for cell in whole):
        if not has_commas and any("]" in inside for inside in insides):
            return False
        return any(re.search(r"\w", cell) for cell in whole) or set(whole) == {"[]"}
    return has_commas and not any(re.search(r"[(){}<>]", inside) for inside in insides)


def _are_r_vectors(cells: list[str]) -> bool:
    first = cells[:N_INSPECTED]
    others = [cell for cell in first if not R_VECTOR.match(cell)]
    return len(others) < len(first) and all(map(R_SINGLE.fullmatch, others))


def parse_lists(cells: list[str], are_literals: bool = False) -> list[list[Any]]:
    """Return the items of each cell. `are_literals` allows only what JSON or Python would read."""
    # Without commas anywhere, spaces part the items. With them, `[log in]` is one item.
    unquoted = "".join(re.sub(QUOTED, "", cell) for cell in cells[:2000])
    mark = next((mark for mark in ",;" if mark in unquoted), " ")
    known: dict[str, list[Any]] = {cell: [] for cell in NO_ITEMS}
    has_singles = any(map(R_VECTOR.match, cells[:N_INSPECTED]))
    for index, cell in enumerate(cells):
        if cell in known:
            continue
        if has_singles and R_SINGLE.fullmatch(cell):
            known[cell] = [int(cell) if cell.isdecimal() else cell]
        else:
            try:
                known[cell] = _items(cell, mark, are_literals)
            except FAILURES as error:
                cause = error.args[0] if type(error) is ValueError and "NumPy" in str(error) else ""
                raise NotAList(f"{cell!r:.60} is not a list of symbols{cause}.", index) from None
    return [known[cell] for cell in cells]


def _inside(cell: str) -> str:
    match = BRACKETS.fullmatch(cell)
    if match is None:
        raise ValueError
    return match[match.lastindex or 0].strip()


def _items(cell: str, mark: str, are_literals: bool) -> list[Any]:
    inside = _inside(cell)
    if cell[0] == "[":
        with suppress(ValueError):
            return _hashable(json.loads(cell))
    if are_literals or inside[:1] in ("(", "["):
        return _hashable(ast.literal_eval(f"[{inside}]"))
    items = list(filter(None, map(str.rstrip, ITEM[mark].findall(inside))))
    if "..." in items:
        raise ValueError(": NumPy has left out its middle. Save the column as lists, or as Parquet")
    return list(map(_value, items))


def _hashable(items: list[Any]) -> list[Any]:
    return [tuple(item) if type(item) is list else item for item in items]


def _value(item: str) -> Any:
    if scalar := NUMPY_SCALAR.fullmatch(item):
        item = scalar[1]
    if item[0] in "'\"":
        return ast.literal_eval(item) if "\\" in item or item[0] != item[-1] else item[1:-1]
    if re.fullmatch(r"-?(0|[1-9]\d*)(\.\d*)?|True|False|None", item):
        return ast.literal_eval(item)
    return item
