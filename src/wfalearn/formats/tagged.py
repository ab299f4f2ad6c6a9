"""Tagged words: CoNLL-U, a word and its tag on each line, or plain sentences.

A file keeps its lines, so that writing tags back changes nothing else.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from wfalearn.formats.files import PathLike
from wfalearn.formats.source import open_source
from wfalearn.formats.text import tab_cells
from wfalearn.runtime.errors import InputError, require

FIELDS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
WORD_ID = re.compile(r"\d+(?P<other>[-.]\d+)?")
HEADERS = re.compile("(word|token|form|symbol)s?"), re.compile(r"((\w+_|[ux])?(tag|pos)|label)s?")
NOT_WORDS = re.compile(r"-DOCSTART-|# *\w+ = |# +\S+( +\S+){4}")
BLANK = "_"


class Tagged(NamedTuple):
    """Sentences of words, and their tags unless the file has none.

    Attributes:
        lines: The lines of a CoNLL-U file; None for the other kinds.
    """

    words: list[list[str]]
    tags: list[list[str]] | None
    lines: list[str] | None = None


def read_tagged(
    path: PathLike,
    label: str | None = None,
    *,
    labelled: bool = True,
    usual: str | None = None,
    encoding: str | None = None,
) -> Tagged:
    """Read CoNLL-U, or lines of a word and its tag with a blank line after each sentence.

    Args:
        label: The column of tags: a CoNLL-U name, `"upos"` by default; or a number from 1, the
            last by default.
        labelled: False lets the tags be absent, and the file be a sentence to a line.
        usual: The column to take if `label` is not given, and the file is of a kind to have it.
    """
    with open_source(path, encoding) as source:
        lines, name = source.lines(), source.name
    filled = [line for line in lines[:1000] if WORD_ID.match(line) and line[0] == "1"]
    first = _fields(filled[0]) if filled else []
    if (
        len(first) >= 8
        and WORD_ID.fullmatch(first[0])
        and (
            "\t" in filled[0]
            or ".conllu" in source.suffixes
            or (first[0] == "1" and BLANK in first)
        )
    ):
        tagged = _parse_conllu(
            lines, name, _column(label or usual or "upos", len(FIELDS), name), labelled
        )
    else:
        label = label or (usual if (usual or "").isdecimal() else None)
        tagged = _parse_columns(_as_tabbed(lines, source.suffixes), name, label, labelled)
    require(tagged.words, f"{name} holds no sentences.")
    return tagged


def _as_tabbed(lines: list[str], suffixes: set[str]) -> list[str]:
    """A spreadsheet saves two columns with commas or semicolons."""
    filled = [line for line in lines[:200] if line.strip()]
    for mark in ",;" * (
        ".csv" in suffixes or not re.search(r"\S\s+\S", "".join(map(str.strip, filled)))
    ):
        if filled and all(mark in line for line in filled[3:] or filled):
            return [
                "\t".join(next(csv.reader([line[:9999]], delimiter=mark), [])) for line in lines
            ]
    return lines


def _fields(line: str) -> list[str]:
    return tab_cells(line.strip()) if "\t" in line else line.split()


def _column(label: str, width: int, name: str) -> int:
    if width == len(FIELDS) and label.lower() in FIELDS:
        return FIELDS.index(label.lower())
    names = f" or one of {', '.join(FIELDS[2:])}" if width == len(FIELDS) else ""
    require(
        label.isdecimal() and 1 < int(label) <= width,
        f"{name} has no column of tags called {label!r}; give a number from 2 to {width}{names}.",
    )
    return int(label) - 1


def _blocks(lines: list[str]) -> Iterator[list[tuple[int, list[str]]]]:
    """Yield the numbered rows between blank lines."""
    block = []
    for number, line in enumerate([*lines, ""], 1):
        if line.strip():
            block.append((number, _fields(line)))
        elif block:
            yield block
            block = []


def _conllu_words(lines: list[str], name: str) -> Iterator[list[tuple[int, list[str]]]]:
    """Yield each sentence's words. Ranges such as 3-4 and empty nodes such as 8.1 are not words."""
    for block in _blocks(lines):
        rows: list[tuple[int, list[str]]] = []
        for number, fields in block:
            if fields[0].startswith("#"):
                continue
            match = WORD_ID.fullmatch(fields[0])
            if not match or len(fields) != len(FIELDS):
                raise InputError(
                    f"{name}, line {number}: a CoNLL-U row is a number and nine more columns; "
                    f"this one has {len(fields)} columns and begins {fields[0]!r:.30}."
                )
            if fields[0] == "1" and rows:  # the blank line was lost
                yield rows
                rows = []
            if not match["other"]:
                rows.append((number, fields))
        if rows:
            yield rows


def _parse_conllu(lines: list[str], name: str, column: int, labelled: bool) -> Tagged:
    sentences = list(_conllu_words(lines, name))
    blanks = [n for rows in sentences for n, fields in rows if fields[column] in (BLANK, "")]
    # A blank is a value of its own in columns such as feats, so long as some are filled.
    lacks = blanks and (column in (3, 4) or len(blanks) == sum(map(len, sentences)))
    if lacks and labelled:
        raise InputError(f"{name}, line {blanks[0]}: the word has no {FIELDS[column]}.")
    words, tags = ([[f[i] for _, f in rows] for rows in sentences] for i in (1, column))
    return Tagged(words, None if lacks else tags, lines)


def _parse_columns(lines: list[str], name: str, label: str | None, labelled: bool) -> Tagged:
    lines = ["" if NOT_WORDS.match(line) else line for line in lines]
    opening = next((i for i, line in enumerate(lines) if line.strip()), 0)
    header = [cell.lower() for cell in _fields(lines[opening])]
    named = [[i for i, cell in enumerate(header) if names.fullmatch(cell)] for names in HEADERS]
    has_header = (
        all(named) and len(header) < 12 and (labelled or "\t" in lines[opening] or len(header) == 2)
    )
    lines[opening] *= not has_header
    first, last = (named[0][0], named[1][0]) if has_header else (0, -1)
    blocks = list(_blocks(lines))
    widths = [len(fields) for block in blocks for _, fields in block]
    width = max(set(widths), key=widths.count) if len(set(widths)) < 9 and widths else 0
    if not labelled:
        is_tabbed = any("\t" in line.strip() for line in lines)
        if not is_tabbed and (len(set(widths)) > 1 or (len(blocks) == 1 and width > 1)):
            return Tagged([fields for block in blocks for _, fields in block], None)
        return Tagged([[f[min(first, len(f) - 1)] for _, f in block] for block in blocks], None)
    for number, fields in chain.from_iterable(blocks):
        if len(fields) != width or width < 2:
            raise InputError(
                f"{name}, line {number}: expected a word and its tag, with a tab or spaces between"
                f"{f' ({width} columns)' if width > 2 else ''}; got {' '.join(fields)!r:.60}."
            )
    column = _column(label, width, name) if label else last
    words, tags = ([[f[i] for _, f in block] for block in blocks] for i in (first, column))
    return Tagged(words, tags)


def format_columns(words: Iterable[Sequence[Any]], tags: Iterable[Sequence[Any]]) -> str:
    return "".join(
        "".join(f"{word}\t{tag}\n" for word, tag in zip(*sentence, strict=True)) + "\n"
        for sentence in zip(words, tags, strict=True)
    )


def format_conllu(source: Tagged, tags: Iterable[Sequence[Any]], label: str | None = None) -> str:
    """Put tags in a column of the source's own lines or, if it has none, of new ones."""
    column, blanks = _column(label or "upos", len(FIELDS), "CoNLL-U"), f"\t{BLANK}" * 8
    lines = list(source.lines or ()) or [
        line
        for words in source.words
        for line in [*(f"{n}\t{word}{blanks}" for n, word in enumerate(words, 1)), ""]
    ]
    rows = list(chain.from_iterable(_conllu_words(lines, "CoNLL-U")))
    for (number, fields), tag in zip(rows, chain.from_iterable(tags), strict=True):
        fields[column] = str(tag)
        lines[number - 1] = "\t".join(fields)
    return "\n".join(lines).rstrip("\n") + "\n\n"
