"""CoNLL-U, CoNLL-U Plus, and the lines of the older CoNLL columns.

A CoNLL-U file keeps its lines, so that writing tags back changes nothing else.
"""

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from wfalearn.formats.layout import Layout
from wfalearn.formats.source import Source
from wfalearn.formats.tables.delimited import cut_at
from wfalearn.formats.tables.text_rows import Record, text_reading
from wfalearn.runtime.errors import InputError, require
from wfalearn.tasks.tagging.tagged import BARE, Sentences, Tagged

FIELDS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
WORD_NAMES = "form", "token", "word"
WORD_ID = re.compile(r"\d+([-.]\d+)?")
DECLARATION = re.compile(r"\ufeff?#\s*global\.columns\s*=(.*)")
NOT_WORDS = re.compile(r"-DOCSTART-|# *[\w. ]+ = |# +\S+( +\S+){4}")
BLANK = "_"


def fields_of(line: str) -> list[str]:
    """Cut a line at tabs, or else at spaces. A wide or unbreakable space may itself be a word."""
    if "\t" in line:
        return cut_at(line.rstrip(" \t\r"), "\t")
    return max(line.split(), re.findall(r"[^ \r]+", line), key=len)


def without_comments(lines: list[str]) -> list[str]:
    return ["" if NOT_WORDS.match(line) else line for line in lines]


def conllu_columns(lines: list[str], suffixes: set[str], layout: Layout) -> list[str] | None:
    """Return the names of the columns, or None if the lines are not CoNLL-U."""
    if layout.like.format != BARE and (declared := _declared(lines)):
        return declared
    first = fields_of(next((line for line in lines[:1000] if line.startswith("1")), ""))
    is_word = len(first) >= 8 and WORD_ID.fullmatch(first[0]) is not None
    return FIELDS if is_word and (BLANK in first or ".conllu" in suffixes) else None


def _declared(lines: list[str]) -> list[str] | None:
    match = next(filter(None, map(DECLARATION.match, lines[:20])), None)
    return match[1].lower().split() if match else None


def _tag_column(columns: list[str], layout: Layout, name: str) -> int | None:
    """Take the column given, or the model's, or the parts of speech, or a project's own."""
    usable = [column for column in columns if column not in ("id", *WORD_NAMES)]
    given = (layout.label or "").lower()
    if given.isdecimal() and 0 < int(given) <= len(columns):
        given = columns[int(given) - 1]
    own = [column for column in reversed(usable) if column not in FIELDS]
    wanted = [given] if given else [(layout.like.label or "").lower(), "upos", "xpos", *own]
    found = next((columns.index(column) for column in wanted if column in usable), None)
    require(
        found is not None or not (given or layout.labelled),
        f"{name} has no column of tags{f' called {layout.label!r}' if given else ''}. Its columns "
        f"are {', '.join(columns):.300}; name or number one with --label.",
    )
    return found


def _sentences(lines: Iterable[str], columns: list[str], name: str) -> Iterator[list[Record]]:
    """Yield each sentence's words. Ranges such as 3-4 and empty nodes such as 8.1 are not words."""
    width, id_column = len(columns), columns.index("id") if "id" in columns else None
    rows: list[Record] = []
    for number, line in enumerate(lines, 1):
        fields = line.split("\t")
        # Most lines are as the standard has them, and are spared the tidying.
        is_plain = len(fields) == width and id_column == 0 and fields[0].isdecimal()
        if is_plain:
            word_id = fields[0]
        elif not line.strip():
            word_id, fields = "1", []
        elif _is_comment(line, columns) or list(map(str.lower, fields)) == columns:
            continue
        else:
            fields = fields_of(line)
            word_id = "0" if id_column is None else "".join(fields[id_column : id_column + 1])
            if len(fields) != width or not WORD_ID.fullmatch(word_id):
                raise InputError(
                    f"{name}, line {number}: a CoNLL-U row has the {width} columns "
                    f"{' '.join(columns).upper():.200}; this one has {len(fields)} columns and "
                    f"begins {fields[0]!r:.30}."
                )
        if word_id == "1" and rows:  # which also ends a sentence whose blank line was lost
            yield rows
            rows = []
        if fields and word_id.isdecimal():
            rows.append((number, fields))
    if rows:
        yield rows


def _is_comment(line: str, columns: list[str]) -> bool:
    """Where rows do not begin with a number, they may begin with the word `#`."""
    if not line.lstrip("\ufeff ").startswith("#"):
        return False
    is_row = line.count("\t") == len(columns) - 1 and not line.startswith("# ")
    return columns[0] == "id" or not is_row


def parse_conllu(source: Source, lines: list[str], columns: list[str], layout: Layout) -> Tagged:
    name = source.name
    form = next((columns.index(each) for each in WORD_NAMES if each in columns), None)
    if form is None:
        raise InputError(f"{name} has no FORM among its global.columns; add the column of words.")
    column = _tag_column(columns, layout, name)
    words, tags, blanks = [], [], []
    for rows in _sentences(lines, columns, name):
        words.append([fields[form].strip() or fields[form] for _, fields in rows])
        if column is not None:
            tags.append([fields[column].strip() for _, fields in rows])
            blanks += [n for (n, _), tag in zip(rows, tags[-1], strict=True) if tag in (BLANK, "")]
    label = None if column is None else columns[column]
    # A blank is a value of its own in columns such as feats, so long as some are filled.
    lacks = blanks and (label in ("upos", "xpos") or len(blanks) == sum(map(len, words)))
    if lacks and layout.labelled:
        raise InputError(f"{name}, line {blanks[0]}: the word has no {label}.")
    reading = text_reading(source, format="conllu" if columns is FIELDS else "conllup", label=label)
    if label is None:  # there is nowhere to write tags
        return Tagged(Sentences(words, reading), None)
    return Tagged(Sentences(words, reading), None if lacks else tags, _spelled_lines(source))


def _spelled_lines(source: Source) -> list[str]:
    """Return the lines with their own accents, carriage returns and byte order mark."""
    with source.text() as reader:
        reader.reconfigure(newline="")
        text = reader.read()
    if "\r" in text:
        text = re.sub(r"\r(?!\n)", "\n", text)
    mark = "\ufeff" if source.head.startswith(codecs.BOM_UTF8) else ""
    return (mark + text).split("\n")


def format_columns(words: Iterable[Sequence[Any]], tags: Iterable[Sequence[Any]]) -> str:
    """Return a word and its tag on each line, and a blank line after each sentence."""
    sentences = (zip(*sentence, strict=True) for sentence in zip(words, tags, strict=True))
    return "".join("".join(f"{word}\t{tag}\n" for word, tag in pairs) + "\n" for pairs in sentences)


def format_conllu(source: Tagged, tags: Iterable[Sequence[Any]], label: str | None = None) -> str:
    """Put tags in the source's own lines or, if it has none, in the column `label` of new ones."""
    lines, reading = list(source.lines or ()), source.words.reading
    columns = (_declared(lines) if reading.format == "conllup" else None) or FIELDS
    if lines:
        label = reading.label
    else:
        label = label.lower() if label and label.lower() in FIELDS[2:] else "upos"
        blanks = f"\t{BLANK}" * 8
        for words in source.words:
            lines += [*(f"{n}\t{word}{blanks}" for n, word in enumerate(words, 1)), ""]
        lines.append("")
    column = columns.index(str(label))
    tidy = [line.lstrip("\ufeff").removesuffix("\r") for line in lines]
    rows = chain.from_iterable(_sentences(tidy, columns, "CoNLL-U"))
    for (number, _), tag in zip(rows, chain.from_iterable(tags), strict=True):
        lines[number - 1] = _with_field(lines[number - 1], column, str(tag))
    return "\n".join(lines)


def _with_field(line: str, column: int, text: str) -> str:
    field = r"(?<![^\t])[^\t\r]*" if "\t" in line else r"[^ \r]+"
    spans = [match.span() for match in re.finditer(field, line)]
    start, end = spans[column] if column < len(spans) else (len(line), len(line))
    if line.startswith('"') and re.fullmatch('".*"', line[start:end]):  # every cell is quoted
        text = '"' + text.replace('"', '""') + '"'
    return line[:start] + text + line[end:]
