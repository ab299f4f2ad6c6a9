"""Pairs of an input and an output, a pair to a row; and lexicons."""

import csv
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from wfalearn.data.corpus import Corpus
from wfalearn.formats import splitting, text
from wfalearn.formats.detection import SIGNATURES
from wfalearn.formats.files import PathLike
from wfalearn.formats.layout import Layout
from wfalearn.formats.numbers import as_numbers
from wfalearn.formats.sequences import read_sequences
from wfalearn.formats.source import Source, open_source
from wfalearn.formats.tables.delimited import SEPARATORS
from wfalearn.formats.tables.header import plain
from wfalearn.runtime.errors import InputError, require

INPUT_NAMES = "input source src word typed typo misspelling grapheme graphemes lemma sequence"
OUTPUT_NAMES = "output target tgt meant correct correction pronunciation phones phonemes ipa label"
OPTIONS = "sequence", "label"


class Pairs(NamedTuple):
    """The two sides of a file. The inputs' `reading` says how both were read."""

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
        path: The file: delimited text, or any table that `read_sequences` reads.
        sequence: The column of inputs, by name or by number from 1.
        label: The column of outputs, likewise.
        separator: What stands between the columns.
        encoding: The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        labelled: False reads only the inputs, which may then be one to a line.
        like: The `reading` of the inputs of an earlier file.

    Returns:
        `inputs` and `outputs`, each a `Corpus`. The outputs are None unless `labelled`.

    Examples:
        >>> _ = Path("sounds.csv").write_text("ox,o k s")
        >>> [list(side) for side in wl.read_pairs("sounds.csv")]
        [[['o', 'x']], [['o', 'k', 's']]]
    """
    like = like or {}
    side_likes = [like, like.get("outputs", {})] if labelled else [like]
    with open_source(path, encoding) as source:
        if source.head[:4] in (*SIGNATURES, b"PK\3\4"):  # a binary table, or a workbook
            tables = zip((sequence or "1", label or "2"), side_likes, strict=False)
            return _paired([read_sequences(path, sequence=n, like=x) for n, x in tables], {})
        separator = _separator(source, separator, like.get("separator"), labelled)
        rows, name = _rows(source.lines(), separator, labelled), source.name
    require(rows, f"{name} is empty.")
    first = rows[0][1]
    columns, has_header = _columns(first, [sequence, label], like)
    columns = columns[: len(side_likes)]
    for side, column in enumerate(columns):
        require(
            0 <= column < len(first),
            f"{name} has no column for the {('input', 'output')[side]}s. Its first row is "
            f"{first!r:.200}; name or number one with --{OPTIONS[side]}.",
        )
    body = [(number, cells) for number, cells in rows if not (has_header and cells == first)]
    require(body, f"{name} holds no pairs.")
    for number, cells in body:
        if len(cells) <= max(columns) or any(cells[len(first) :]):
            counts = f"expected {len(first)} cells, and got {len(cells)}"
            raise InputError(f"{name}, line {number}: {counts}.")
    texts = [[cells[column] for _, cells in body] for column in columns]
    sides = list(map(_split, texts, side_likes, strict=True))
    names = [first[i] if has_header else str(i + 1) for i in columns]
    return _paired(sides, {"separator": separator, **dict(zip(OPTIONS, names, strict=False))})


def _columns(
    first: list[str], given: list[str | None], like: Mapping[str, Any]
) -> tuple[list[int], bool]:
    """Return the columns of the two sides, or -1; and whether the first row names them."""
    header, named, numbered = list(map(plain, first)), [], []
    for wanted, option, usual in zip(given, OPTIONS, (INPUT_NAMES, OUTPUT_NAMES), strict=True):
        earlier = like.get(option, "")
        if earlier.isdecimal() and len(first) == 1:  # inputs alone, whichever column they once were
            earlier = ""
        choices = [wanted] if wanted and not wanted.isdecimal() else [earlier, *usual.split()]
        choices = [plain(choice) for choice in choices if choice and not choice.isdecimal()]
        named.append(next((header.index(c) for c in choices if c in header), -1))
        number = wanted or ("" if named[-1] >= 0 else earlier)
        numbered.append(int(number) - 1 if number.isdecimal() else None)
    has_header = max(named) >= 0
    columns = [named[side] if n is None else n for side, n in enumerate(numbered)]
    for side in range(2):
        if columns[side] < 0 and not given[side] and len(first) <= 2:
            columns[side] = 1 - columns[1 - side] if columns[1 - side] >= 0 else side
    return columns, has_header


def _paired(sides: list[Corpus], names: dict[str, Any]) -> Pairs:
    outputs = sides[1].reading if len(sides) > 1 else None
    sides[0].reading = sides[0].reading.but(**names, outputs=outputs)
    return Pairs(sides[0], sides[1] if len(sides) > 1 else None)


def _split(cells: list[str], like: Mapping[str, Any]) -> Corpus:
    spaced = sum(" " in cell for cell in cells)
    split = like.get("split") or ("words" if 2 * spaced > len(cells) else "characters")
    corpus = splitting.split_cells(cells, split)
    corpus.reading = corpus.reading.but(split=split)
    return corpus


def _separator(
    source: Source, given: str | None, earlier: str | None, labelled: bool
) -> str | None:
    """Return the mark that most lines have. Inputs alone may well hold commas of their own."""
    if given:
        return Layout(separator=given).separator
    filled = [line for line in source.opening if line.strip()]
    may_be_any = labelled or ".csv" in source.suffixes
    marks = ("\t", *SEPARATORS, "->") if may_be_any else ("\t", earlier or "\t")
    counts = {mark: sum(mark in line for line in filled) for mark in marks}
    best = next(mark for mark in marks if counts[mark] >= 0.9 * max(counts.values()))
    return best if 2 * counts[best] > len(filled) else None


def _rows(lines: list[str], separator: str | None, labelled: bool) -> list[tuple[int, list[str]]]:
    """Cut the lines into cells, and drop any title above the first full row."""
    if separator is None:  # as in a pronouncing dictionary, the first space may divide the two
        cells = (line.split(None, 1) if labelled else [line] for line in lines)
    elif separator in ",;":
        cells = (_quoted(line, separator) for line in lines)
    else:
        cells = (text.tab_cells(x) if separator == "\t" else x.split(separator) for x in lines)
    stripped = (list(map(str.strip, row)) for row in cells)
    rows = [(number, row) for number, row in enumerate(stripped, 1) if any(row)]
    width = max((i + 1 for _, row in rows[:200] for i, cell in enumerate(row) if cell), default=0)
    usual = Counter(len(row) for _, row in rows[:50]).most_common(1)[0][0] if rows else 0
    width = min(max(width, 2), usual)
    # A title is short of cells or, if a spreadsheet has padded it, stands above a header.
    names = {*INPUT_NAMES.split(), *OUTPUT_NAMES.split()}
    headers = [i for i, (_, row) in enumerate(rows[:5]) if len(names & {*map(plain, row)}) > 1]
    start = next(iter(headers or (i for i, (_, r) in enumerate(rows) if len(r) >= width)), 0)
    return [(number, row if any(row[width:]) else row[:width]) for number, row in rows[start:]]


def _quoted(line: str, separator: str) -> list[str]:
    if '"' not in line or separator == "\t" or len(line) > csv.field_size_limit():
        return line.split(separator)
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def read_lexicon(path: PathLike, like: Mapping[str, Any]) -> dict[tuple, float]:
    """Read an output to a line, each maybe with its frequency in a second column."""
    with open_source(path) as source:
        separator = _separator(source, None, None, False) if ".csv" in source.suffixes else "\t"
        lines = enumerate(source.lines(), 1)
        rows = [(n, _quoted(line, separator or "\t")) for n, line in lines if line.strip()]
    counts = as_numbers([row[1] if len(row) > 1 and row[1].strip() else 1 for _, row in rows])
    if len(rows) > 1 and np.isnan(counts[0]):  # a header
        rows, counts = rows[1:], counts[1:]
    require(rows, f"{source.name} is empty.")
    lexicon: dict[tuple, float] = {}
    words = map(tuple, _split([cells[0].strip() for _, cells in rows], like))
    for (number, cells), word, count in zip(rows, words, counts.tolist(), strict=True):
        if not 0 < count < np.inf:
            raise InputError(f"{source.name}, line {number}: {cells[-1]!r:.40} is no frequency.")
        lexicon[word] = max(lexicon.get(word, 0), count)
    return lexicon
