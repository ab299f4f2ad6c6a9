"""Pairs of an input and an output, a pair to a row; and lexicons."""

import csv
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from wfalearn.data.corpus import Corpus
from wfalearn.formats import text
from wfalearn.formats.detection import SIGNATURES
from wfalearn.formats.files import PathLike
from wfalearn.formats.numbers import as_numbers
from wfalearn.formats.sequences import read_sequences
from wfalearn.formats.source import Source, open_source
from wfalearn.formats.tables.columns import plain
from wfalearn.formats.tables.delimited import SEPARATORS
from wfalearn.runtime.errors import InputError, require

INPUT_NAMES = (
    "input source src word typed typo misspelling grapheme graphemes lemma sequence text x"
)
OUTPUT_NAMES = (
    "output target tgt meant correct correction pronunciation phones phonemes ipa form label y"
)
Row = tuple[int, list[str]]


class Pairs(NamedTuple):
    inputs: Corpus
    outputs: Corpus | None


def read_pairs(
    path: PathLike,
    *,
    sequence: str | None = None,
    label: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    labelled: bool = True,
    like: Mapping[str, Any] | None = None,
) -> Pairs:
    """Read two columns, with or without a header. A cell is words if the column has spaces.

    Args:
        sequence, label: The columns of inputs and of outputs, by name or by number from 1.
        separator: What stands between the columns.
        labelled: False reads only the inputs, which may then be one to a line.
        like: The `reading` of the inputs of an earlier file.
    """
    like = like or {}
    with open_source(path, encoding) as source:
        if source.head[:4] in (*SIGNATURES, b"PK\3\4"):
            return _from_table(path, sequence or "1", (label or "2") if labelled else None, like)
        rows, name = _rows(source, separator, labelled), source.name
    require(rows, f"{name} is empty.")
    wanted = [sequence or "", label or ""]
    known = [f"{INPUT_NAMES} {plain(like.get('sequence', ''))}".split(), OUTPUT_NAMES.split()]
    known[1].append(plain(like.get("label", "")))
    header = [plain(cell) for cell in rows[0][1]]
    named = [
        next((i for i, cell in enumerate(header) if cell and cell in choices), None)
        for choices in (
            [plain(w)] if w and not w.isdecimal() else k for w, k in zip(wanted, known, strict=True)
        )
    ]
    has_header = named[0] is not None and (named[1] is not None or len(header) == 1 or sequence)
    has_header = has_header or (named[1] is not None and bool(label))
    columns = []
    for side, option in enumerate(("sequence", "label")[: 1 + labelled]):
        given, column = wanted[side], named[side] if has_header else None
        if given.isdecimal():
            column = int(given) - 1
        elif column is None and not given and len(header) <= 2:
            column = (
                side if not has_header or named[1 - side] is None else 1 - (named[1 - side] or 0)
            )
        if column is None or not 0 <= column < len(header):
            raise InputError(
                f"{name} has no column for the {('input', 'output')[side]}s. Its first row is "
                f"{rows[0][1]!r:.200}; name or number one with --{option}."
            )
        columns.append(column)
    names = {key: rows[0][1][i] for key, i in zip(("sequence", "label"), columns, strict=False)}
    body = [
        (n, cells) for n, cells in rows[bool(has_header) :] if not has_header or cells != rows[0][1]
    ]
    require(body, f"{name} holds no pairs.")
    for number, cells in body:
        if len(cells) <= max(columns) or any(cells[len(header) :]):
            raise InputError(
                f"{name}, line {number}: expected {len(header)} cells, and got {len(cells)}."
            )
    sides = [
        _split([cells[i] for _, cells in body], each)
        for i, each in zip(columns, (like, like.get("outputs", {})), strict=False)
    ]
    return _paired(sides, names if has_header else {})


def _paired(sides: list[Corpus], names: dict[str, str]) -> Pairs:
    sides[0].reading |= names
    if len(sides) > 1:
        sides[0].reading["outputs"] = sides[1].reading
    return Pairs(sides[0], sides[1] if len(sides) > 1 else None)


def _from_table(path: PathLike, sequence: str, label: str | None, like: Mapping[str, Any]) -> Pairs:
    sides = zip(filter(None, (sequence, label)), (like, like.get("outputs", {})), strict=False)
    return _paired([read_sequences(path, sequence=name, like=each) for name, each in sides], {})


def _split(cells: list[str], like: Mapping[str, Any]) -> Corpus:
    if "split" not in like:
        spaced = sum(" " in cell for cell in cells)
        like = {"split": "words" if 2 * spaced > len(cells) else "characters", "separator": None}
    return text.parse_cells(cells, like)


def _rows(source: Source, separator: str | None, labelled: bool) -> list[Row]:
    """Cut the lines at the separator that most of them have, and drop any title above."""
    lines = source.lines()
    filled = [line for line in source.opening if line.strip()]
    marks = {mark: sum(mark in line for line in filled) for mark in ("\t", *SEPARATORS, "->")}
    separator = {"\\t": "\t", "tab": "\t"}.get(separator or "", separator)
    separator = separator or next((m for m in marks if marks[m] >= 0.9 * max(marks.values())), None)
    if not separator or 2 * sum(separator in line for line in filled) <= len(filled):
        # As in a pronouncing dictionary, the first space may divide the two.
        cells = (line.split(None, 1) if labelled else [line] for line in lines)
    elif separator in ",;":
        cells = (_quoted(line, separator) for line in lines)
    elif separator == "\t":
        cells = (text.tab_cells(line) for line in lines)
    else:
        cells = (line.split(separator) for line in lines)
    stripped = ([cell.strip() for cell in row] for row in cells)
    rows = [(number, row) for number, row in enumerate(stripped, 1) if any(row)]
    widths = [len(re.sub(r"\0+$", "", "\0".join(row)).split("\0")) for _, row in rows[:50]]
    usual = Counter(widths).most_common(1)[0][0] if rows else 0
    rows = rows[next((i for i, width in enumerate(widths) if width >= usual), 0) :]
    return [(number, row if any(row[usual:]) else row[:usual]) for number, row in rows]


def _quoted(line: str, separator: str) -> list[str]:
    if '"' not in line or len(line) > csv.field_size_limit():
        return line.split(separator)
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def read_lexicon(path: PathLike, like: Mapping[str, Any]) -> dict[tuple, float]:
    """Read an output to a line, each maybe with a tab or a comma and its frequency."""
    with open_source(path) as source:
        lines = [(n, line.strip()) for n, line in enumerate(source.lines(), 1) if line.strip()]
    require(lines, f"{source.name} is empty.")
    matches = [re.fullmatch(r"(.+?)\s*[\t,; ]\s*(\d[\d.eE+-]*)", line) for _, line in lines]
    has_counts = (
        all(matches[1:])
        and bool(matches[-1])
        and (like.get("split") != "words" or "\t" in lines[-1][1])
    )
    cells, counts = [line for _, line in lines], np.ones(len(lines))
    if has_counts:
        cells = [match[1] for match in matches if match]
        counts = as_numbers([match[2] for match in matches if match])
    lexicon: dict[tuple, float] = {}
    for word, count in zip(map(tuple, _split(cells, like)), counts.tolist(), strict=True):
        lexicon[word] = lexicon.get(word, 0) * has_counts + count
    return lexicon
