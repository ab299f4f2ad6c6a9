"""Lists inside a cell, as JSON, Python, NumPy, R, Postgres and people write them."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

BRACKETS = re.compile(r"(?:c|list|array)?\((.*)\)|\[(.*)\]|\{(.*)\}|[<⟨〈](.*)[>⟩〉]", re.DOTALL)
QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
ITEM = {
    ",": re.compile(rf"\s*({QUOTED}|[^,]*?)\s*(?:,|$)"),
    ";": re.compile(rf"\s*({QUOTED}|[^;]*?)\s*(?:;|$)"),
    " ": re.compile(rf"\s*({QUOTED}|\S+)(?:\s+|$)"),
}
NUMPY_SCALAR = re.compile(r"np\.\w+\((.*)\)")
FAILURES = ValueError, SyntaxError, TypeError, RecursionError, MemoryError


class NotAList(Exception):
    """Says which of some cells could not be read, and why."""

    def __init__(self, index: int, problem: str) -> None:
        self.index, self.problem = index, problem


def are_lists(cells: list[str]) -> bool:
    """Other brackets than square ones may be the symbols themselves, unless commas part them."""
    filled = list(filter(None, cells))
    if not filled or not all(map(BRACKETS.fullmatch, filled)):
        return False
    if all(cell[0] == "[" for cell in filled):
        return any(re.search(r"\w", cell) for cell in filled) or set(filled) == {"[]"}
    is_nested = any(re.search(r"[(){}<>]", re.sub(QUOTED, "", _inside(x))) for x in filled[:200])
    return not is_nested and any("," in cell for cell in filled)


def parse_lists(cells: list[str], are_literals: bool = False) -> list[list[Any]]:
    """Return the items of each cell. `are_literals` allows only what JSON or Python would read."""
    # Without commas anywhere, spaces part the items. With them, `[log in]` is one item.
    unquoted = "".join(re.sub(QUOTED, "", cell) for cell in cells[:2000])
    mark = next((mark for mark in ",;" if mark in unquoted), " ")
    known: dict[str, list[Any]] = {"": []}
    for index, cell in enumerate(cells):
        if cell not in known:
            try:
                known[cell] = _items(cell, mark, are_literals)
            except FAILURES as error:
                cause = error.args[0] if type(error) is ValueError and "NumPy" in str(error) else ""
                raise NotAList(index, f"{cell!r:.60} is not a list of symbols{cause}.") from None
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
    items = list(filter(None, ITEM[mark].findall(inside)))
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
