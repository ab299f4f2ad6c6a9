"""Files of tagged words: telling their formats apart, and those with a sentence to a line."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from wfalearn.data.reading import Reading
from wfalearn.formats.files import PathLike
from wfalearn.formats.layout import Layout
from wfalearn.formats.source import Source, open_source
from wfalearn.formats.tables.delimited import find_separator
from wfalearn.formats.tables.table import PREVIEW_ROWS
from wfalearn.formats.tables.text_rows import (
    delimited_rows,
    rows_of,
    text_reading,
    typed_format,
    typed_rows,
)
from wfalearn.runtime.errors import require
from wfalearn.tasks.tagging import conll
from wfalearn.tasks.tagging.tables import TAGS, parse_rows
from wfalearn.tasks.tagging.tagged import BARE, Sentences, Tagged


def read_tagged(
    path: PathLike,
    label: str | None = None,
    *,
    symbol: str | None = None,
    case: str | None = None,
    sequence: str | None = None,
    split: str | None = None,
    separator: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    labelled: bool = True,
    like: Mapping[str, Any] | None = None,
    tags: Collection[str] = (),
) -> Tagged:
    """Read CoNLL-U, a table, or lines of a word and its tag with a blank line after each sentence.

    Args:
        path: The file: text, a workbook, Parquet or JSON Lines. It may have `word/TAG` sentences.
        label: The column of tags, by name or by number from 1. By default it is CoNLL-U's `upos`,
            or the last.
        symbol: A table's column of words.
        case: Its column that names each word's sentence.
        sequence: Its column of whole sentences, if it has a row for each.
        split: How a sentence is divided: `"words"`, `"characters"`, `"list"` or a mark.
        separator: What stands between a table's columns.
        sheet: The sheet of a workbook.
        encoding: The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        labelled: False lets the tags be absent, and the file be a sentence to a line.
        like: A model's `reading_`, or the `reading` of an earlier file's words.
        tags: A model's tags, which tell their column from others.

    Returns:
        The `words` and the `tags`, with a list for each sentence, and a CoNLL-U file's `lines`.

    Examples:
        >>> _ = Path("tagged.txt").write_text("the/DET dog/NOUN")
        >>> wl.read_tagged("tagged.txt")
        Tagged(words=[['the', 'dog']], tags=[['DET', 'NOUN']], lines=None)
    """
    layout = Layout(**{name: x for name, x in locals().items() if name not in ("path", "tags")})
    with open_source(path, encoding, layout.like) as source:
        return parse_tagged(source, layout, tags or (like or {}).get("tags", ()))


def parse_tagged(source: Source, layout: Layout, tags: Collection[str]) -> Tagged:
    """Find which kind of file this is, and read it."""
    if format := typed_format(source, layout):
        tagged = parse_rows(typed_rows(source, format, layout, TAGS), layout, tags)
    else:
        tagged = _parse_text(source, layout, tags)
    require(tagged.words, f"{source.name} holds no sentences.")
    reading = tagged.words.reading.but(unicode=layout.like.unicode)
    if layout.like.format == BARE:
        stripped = (list(map(str.strip, words)) for words in tagged.words)
        return tagged._replace(words=Sentences(stripped, reading))
    tagged.words.reading = reading
    return tagged


def _parse_text(source: Source, layout: Layout, tags: Collection[str]) -> Tagged:
    lines = source.lines()
    if columns := conll.conllu_columns(lines, source.suffixes, layout):
        return conll.parse_conllu(source, lines, columns, layout)
    uncommented = conll.without_comments(lines)
    opening = uncommented[:PREVIEW_ROWS]
    if separator := find_separator(opening, ("\t", ",", ";"), layout, TAGS):
        rows = delimited_rows(source, uncommented, separator, layout, TAGS)
        # Commas are also in sentences, and are words in CoNLL's columns.
        has_spaces = any(re.search(r"\S\s+\S", line) for line in opening)
        is_csv = separator != "\t" and (".csv" in source.suffixes or not has_spaces)
        is_full = rows.header and all(len(x) == len(rows.header) for _, x in rows.records[:20])
        if is_csv or layout.separator or (rows.header and (layout.labelled or is_full)):
            return parse_rows(rows, layout, tags)
    has_tabs = any("\t" in line for line in lines)
    if not has_tabs and (sentences := _parse_sentences(lines, layout, tags, text_reading(source))):
        return sentences
    records = [(n, conll.fields_of(x)) for n, x in enumerate(uncommented, 1) if x.strip()]
    return parse_rows(rows_of(source, records, layout, TAGS, format="conll"), layout, tags)


def _parse_sentences(
    lines: list[str], layout: Layout, tags: Collection[str], reading: Reading
) -> Tagged | None:
    """Read a sentence to a line, of words or of word/TAG. Return None for a file of columns."""
    filled = [line.strip() for line in lines if line.strip()]
    rows = list(map(str.split, filled))
    split = layout.chosen("split") or "words"
    if split not in ("words", "characters", "list"):
        rows = [list(filter(None, map(str.strip, line.split(split)))) for line in filled]
    reading = reading.but(format="words", split=layout.split)
    if rows and all("/" in word[1:-1] for row in rows for word in row):
        parts = [[word.rsplit("/", 1) for word in row] for row in rows]
        words = Sentences(([word for word, _ in row] for row in parts), reading)
        return Tagged(words, [[tag for _, tag in row] for row in parts])
    if layout.labelled:
        return None
    if split == "characters":
        return Tagged(Sentences(map(list, filled), reading), None)
    # Punctuation is often its own tag, so only a tag with letters shows a column of them.
    tags = {tag for tag in tags if re.search(r"\w", tag)}
    n_tagged = sum(not tags.isdisjoint(row[1:]) for row in rows)
    widths = {len(row) for row in rows}
    is_columnar = widths == {1} or (len(widths) == 1 and 2 * n_tagged >= len(rows))
    return None if is_columnar and not layout.split else Tagged(Sentences(rows, reading), None)
