"""Pairs of an input and an output, a pair to a row; and lexicons."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import dropwhile
from typing import Any, NamedTuple

import numpy as np

from wfalearn.data.corpus import Corpus
from wfalearn.data.reading import UNREAD, Reading
from wfalearn.formats.files import PathLike
from wfalearn.formats.layout import Layout
from wfalearn.formats.lists import NotAList, are_lists
from wfalearn.formats.numbers import as_numbers
from wfalearn.formats.source import Source, open_source
from wfalearn.formats.splitting import LIST_SPLITS, split_cells
from wfalearn.formats.tables.delimited import find_separator
from wfalearn.formats.tables.header import Schema, find_header
from wfalearn.formats.tables.table import PREVIEW_ROWS
from wfalearn.formats.tables.text_rows import (
    Rows,
    delimited_rows,
    rows_of,
    typed_format,
    typed_rows,
)
from wfalearn.runtime.errors import check_choice, require
from wfalearn.tasks.transduction import dictionaries

INPUT_NAMES = "input source src word typed typo misspelling grapheme graphemes lemma sequence"
OUTPUT_NAMES = "output target tgt meant correct correction pronunciation phones phonemes ipa label"
ROLES = {"sequence": "inputs", "label": "outputs"}
PAIRS = Schema(
    {"sequence": INPUT_NAMES, "label": OUTPUT_NAMES},
    headers=[("sequence", "label")],
    hints=("sequence", "label"),
    is_text=True,
)
LEXICON = Schema(
    {"label": f"{OUTPUT_NAMES} words? entry term", "weight": "count frequency freq n weight"},
    headers=[("label", "weight")],
    is_text=True,
)
SEPARATORS = "\t", ",", ";", "|", "->"
DICTIONARY, PLAIN = "dictionary", "pairs"


class Pairs(NamedTuple):
    """The two sides of a file. The inputs' `reading` says how both were read."""

    inputs: Corpus
    outputs: Corpus | None


def read_pairs(
    path: PathLike,
    *,
    format: str | None = None,
    sequence: str | None = None,
    label: str | None = None,
    split: str | None = None,
    separator: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    labelled: bool = True,
    like: Mapping[str, Any] | None = None,
) -> Pairs:
    """Read two columns, with or without a header, or a pronouncing dictionary.

    Args:
        path: The file: text, a workbook, Parquet or JSON Lines.
        format: `"dictionary"` leaves out comments, marks of variants and probabilities, and
            `"pairs"` leaves out nothing. By default the file decides.
        sequence: The column of inputs, by name or by number from 1.
        label: The column of outputs, likewise.
        split: How cells are divided: `"characters"`, `"words"`, `"list"` or a mark; or one for each
            side, as `"characters,words"`. By default a column with spaces is words.
        separator: What stands between the columns.
        sheet: The sheet of a workbook.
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
    layout = Layout(**{name: value for name, value in locals().items() if name != "path"})
    if format is not None:
        check_choice("format", format, (DICTIONARY, PLAIN))
    with open_source(path, encoding, layout.like) as source:
        rows = _find_rows(source, layout)
    require(
        rows.records, f"{rows.name} holds no pairs." if rows.header else f"{rows.name} is empty."
    )
    rows = rows if rows.header else _without_title(rows)
    names = rows.header or [str(i + 1) for i in range(len(rows.records[0][1]))]
    columns, width = _find_columns(rows, names, layout), len(names)
    last = max(columns)
    for index, (_, cells) in enumerate(rows.records):
        if len(cells) != width and (len(cells) <= last or any(cells[width:])):
            raise rows.error(index, f"expected {width} cells, and got {len(cells)}.")
    two = re.fullmatch("(.+?),(.+)", split or "")
    splits = two.groups() if two else (split, split)
    likes = layout.like, layout.like.outputs or UNREAD
    sides = [
        _read_side(rows, column, Layout(split=given, like=earlier))
        for column, given, earlier in zip(columns, splits, likes, strict=False)
    ]
    inputs, outputs = sides[0], sides[1] if labelled else None
    inputs.reading = rows.reading.but(
        **{role: names[column] for role, column in zip(ROLES, columns, strict=False)},
        format=PLAIN if layout.chosen("format") == PLAIN else rows.reading.format,
        split=inputs.reading.split,
        outputs=None if outputs is None else outputs.reading,
        unicode=layout.like.unicode,
    )
    return Pairs(inputs, outputs)


def _find_rows(source: Source, layout: Layout) -> Rows:
    if format := typed_format(source, layout):
        return typed_rows(source, format, layout, PAIRS)
    lines, like = source.lines(), layout.like
    # Inputs alone may well hold commas of their own.
    may_be_any = layout.labelled or ".csv" in source.suffixes
    marks = SEPARATORS if may_be_any else ("\t", like.separator or "\t")
    opening = ["" if line.startswith(";;;") else line for line in lines[: 2 * PREVIEW_ROWS]]
    separator = find_separator(opening, marks, layout, PAIRS)
    markup = dictionaries.Markup(False, False, False)
    if separator in ("\t", " ", None) and _may_be_dictionary(layout):
        is_named_so = source.suffixes & dictionaries.SUFFIXES or "lexiconp" in source.name
        is_declared = bool(is_named_so) or layout.chosen("format") == DICTIONARY
        markup = dictionaries.find_markup(lines, is_declared)
    # A table that has lost a column must not be cut at the spaces of the other.
    is_one_column = (
        source.suffixes & {".csv", ".tsv"} and find_header([lines[:1]], layout, PAIRS).is_known
    )
    if (separator or is_one_column) and not any(markup):
        return delimited_rows(source, lines, separator or "\t", layout, PAIRS)
    # Where no mark parts the two sides, the first space does, unless the inputs are alone.
    is_spaced = like.format in (DICTIONARY, "csv") and like.outputs and not like.separator
    has_marks = any(markup) and like.format != DICTIONARY
    if separator or layout.labelled or is_spaced or has_marks or layout.format == DICTIONARY:
        records = list(dictionaries.entries(lines, markup))
    else:
        records = [(n, [line.strip()]) for n, line in enumerate(lines, 1) if line.strip()]
    format = DICTIONARY if any(markup) else "csv"
    return rows_of(source, records, layout, PAIRS, format=format, separator=separator)


def _may_be_dictionary(layout: Layout) -> bool:
    """A dictionary has no third column to ask for."""
    chosen = (str(layout.chosen(role)) for role in ROLES)
    has_third = any(name.isdecimal() and int(name) > 2 for name in chosen)
    return layout.chosen("format") != PLAIN and not has_third


def _without_title(rows: Rows) -> Rows:
    """Drop the first rows if they are short of cells, and the padding of the row that leads."""
    top = [cells for _, cells in rows.records[:PREVIEW_ROWS]]
    n_filled = max(i + 1 for cells in top for i, cell in enumerate(cells) if cell or not i)
    width = min(max(n_filled, 2), Counter(map(len, top)).most_common(1)[0][0])
    (number, first), *others = dropwhile(lambda record: len(record[1]) < width, rows.records)
    return rows._replace(
        records=[(number, first if any(first[width:]) else first[:width]), *others]
    )


def _find_columns(rows: Rows, names: list[str], layout: Layout) -> list[int]:
    """Return the column of inputs, and that of outputs if they are wanted."""
    # A header's own names say more than the numbers of an earlier file's columns do.
    numbered = {role: None for role in ROLES if str(getattr(layout.like, role)).isdecimal()}
    by_names = rows.finder(layout.but(like=layout.like.but(**numbered)), PAIRS, len(names))
    finder = rows.finder(layout, PAIRS, len(names))
    roles = list(ROLES)[: 2 if layout.labelled or len(names) > 1 else 1]
    found = [next(iter(by_names.find(role) or finder.find(role)), None) for role in roles]
    is_typed = rows.reading.format in ("excel", "parquet", "jsonl")
    if len(names) <= 2 or (is_typed and found == [None, None]):
        others = (column for column in range(len(names)) if column not in found)
        found = [next(others, None) if column is None else column for column in found]
    columns = []
    for role, column in zip(roles[: 2 if layout.labelled else 1], found, strict=False):
        if column is None:
            raise finder.error(
                f"has no column for the {ROLES[role]}", f"name or number one with --{role}"
            )
        columns.append(column)
    return columns


def _read_side(rows: Rows, column: int, layout: Layout) -> Corpus:
    cells, split = rows.column(column), layout.chosen("split")
    is_typed = rows.reading.format in ("parquet", "jsonl")
    if not layout.split and (is_typed or split in (None, *LIST_SPLITS)):
        if are_lists(cells):
            split = split if split in LIST_SPLITS else "list"
        elif split in LIST_SPLITS:
            split = None
    if split is None:
        are_phones = rows.reading.format == DICTIONARY and column == 1
        n_spaced = sum(" " in cell for cell in cells)
        split = "words" if 2 * n_spaced > (0 if are_phones else len(cells)) else "characters"
    try:
        corpus = split_cells(cells, split)
    except NotAList as error:
        raise rows.error(error.index, error.problem) from None
    corpus.reading = Reading(split=split)
    return corpus


def read_lexicon(path: PathLike, like: Mapping[str, Any]) -> dict[tuple, float]:
    """Read an output to a row, each maybe with its frequency. `like` is the outputs' reading."""
    earlier = Reading.of(like)
    layout = Layout(like=Reading(split=earlier.split))
    with open_source(path, like=earlier) as source:
        if format := typed_format(source, layout):
            rows = typed_rows(source, format, layout, LEXICON)
        else:
            marks = SEPARATORS if ".csv" in source.suffixes else ()
            separator = find_separator(source.opening, marks, layout, LEXICON) or "\t"
            rows = delimited_rows(source, source.lines(), separator, layout, LEXICON)
    finder = rows.finder(layout, LEXICON)
    (column,) = finder.find("label") or (0,)
    (weight,) = finder.find("weight") or (1 if column == 0 else len(finder.columns),)
    cells = ["".join(cells[weight : weight + 1]) or "1" for _, cells in rows.records]
    counts = as_numbers(cells)
    first = int(not rows.header and len(cells) > 1 and np.isnan(counts[0]))  # unusual names
    rows = rows._replace(records=rows.records[first:])
    require(rows.records, f"{rows.name} is empty.")
    for index, (_, row) in enumerate(rows.records):
        if len(row) <= column:
            raise rows.error(index, f"expected {column + 1} cells, and got {len(row)}.")
    lexicon: dict[tuple, float] = {}
    words = map(tuple, _read_side(rows, column, layout))
    for index, (word, count) in enumerate(zip(words, counts[first:].tolist(), strict=True)):
        if not 0 < count < np.inf:
            raise rows.error(index, f"{cells[first + index]!r:.40} is no frequency.")
        lexicon[word] = max(lexicon.get(word, 0), count)
    return lexicon
