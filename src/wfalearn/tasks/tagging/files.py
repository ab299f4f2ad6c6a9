"""Tagged words: CoNLL-U, a word and its tag on each line, or plain sentences.

A file keeps its lines, so that writing tags back changes nothing else.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, groupby, islice
from typing import Any, NamedTuple

from wfalearn.formats.files import PathLike
from wfalearn.formats.source import Source, open_source
from wfalearn.formats.tables.columns import plain
from wfalearn.formats.text import tab_cells
from wfalearn.runtime.errors import InputError, require

FIELDS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
WORD_ID = re.compile(r"\d+([-.]\d+)?")
HEADERS = [  # of the word, the tag and the sentence
    re.compile(names)
    for names in (
        "(word|token|form|symbol)s?",
        r"(\w*(tag|pos|label)|ner?|entity|chunk|bio|iob2?|class)s?",
        "(sent(ence)?)(id|no)?|id",
    )
]
NOT_WORDS = re.compile(r"-DOCSTART-|# *[\w ]+ = |# +\S+( +\S+){4}")
BLANK = "_"
Row = tuple[int, list[str]]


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
    like: Mapping[str, Any] | None = None,
    encoding: str | None = None,
) -> Tagged:
    """Read CoNLL-U, or lines of a word and its tag with a blank line after each sentence.

    Args:
        label: The column of tags: a CoNLL-U name, `"upos"` by default; or a number from 1, the
            last by default.
        labelled: False lets the tags be absent, and the file be a sentence to a line.
        like: The `label` and the `tags` of a model, which settle what the file leaves open.
    """
    with open_source(path, encoding) as source:
        return parse_tagged(source, label, labelled, like or {})


def parse_tagged(
    source: Source, label: str | None, labelled: bool, like: Mapping[str, Any]
) -> Tagged:
    lines, name = source.lines(), source.name
    before = like.get("label") or ""
    firsts = (line for line in lines[:1000] if WORD_ID.match(line) and line[0] == "1")
    first = _fields(next(firsts, ""))
    if (
        len(first) >= 8
        and WORD_ID.fullmatch(first[0])
        and (BLANK in first or ".conllu" in source.suffixes)
    ):
        tagged = _parse_conllu(
            lines, name, _column(label or conllu_field(before), len(FIELDS), name), labelled
        )
    else:
        lines = _as_tabbed(lines, source.suffixes)
        opening = next((_fields(line) for line in lines if line.strip()), [])
        has_it = int(before) <= len(opening) if before.isdecimal() else before in opening
        tagged = _parse_sentences(lines, labelled, like.get("tags", ())) or _parse_columns(
            lines, name, label or (before if has_it else None), labelled, like.get("tags", ())
        )
    require(tagged.words, f"{name} holds no sentences.")
    return tagged


def conllu_field(label: str | None) -> str:
    """Return the CoNLL-U column for tags that were read from a column of this name."""
    return label if label and label.lower() in FIELDS[2:] else "upos"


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
    return tab_cells(line.rstrip()) if "\t" in line else line.split()


def _column(label: str, width: int, name: str) -> int:
    if width == len(FIELDS) and label.lower() in FIELDS:
        return FIELDS.index(label.lower())
    names = f" or one of {', '.join(FIELDS[2:])}" if width == len(FIELDS) else ""
    require(
        label.isdecimal() and 1 < int(label) <= width,
        f"{name} has no column of tags called {label!r}; give a number from 2 to {width}{names}.",
    )
    return int(label) - 1


def _blocks(lines: list[str]) -> Iterator[list[Row]]:
    """Yield the numbered rows between blank lines."""
    block = []
    for number, line in enumerate([*lines, ""], 1):
        if line.strip():
            block.append((number, _fields(line)))
        elif block:
            yield block
            block = []


def _conllu_words(lines: list[str], name: str) -> Iterator[list[Row]]:
    """Yield each sentence's words. Ranges such as 3-4 and empty nodes such as 8.1 are not words."""
    for block in _blocks(lines):
        rows: list[Row] = []
        for number, fields in block:
            first = fields[0]
            if first.startswith("#"):
                continue
            is_word = first.isdecimal()
            if not (is_word or WORD_ID.fullmatch(first)) or len(fields) != len(FIELDS):
                raise InputError(
                    f"{name}, line {number}: a CoNLL-U row is a number and nine more columns; "
                    f"this one has {len(fields)} columns and begins {first!r:.30}."
                )
            if first == "1" and rows:  # the blank line was lost
                yield rows
                rows = []
            if is_word:
                rows.append((number, fields))
        if rows:
            yield rows


def _parse_conllu(lines: list[str], name: str, column: int, labelled: bool) -> Tagged:
    words, tags, blanks = [], [], []
    for rows in _conllu_words(lines, name):
        words.append([fields[1] for _, fields in rows])
        tags.append([fields[column] for _, fields in rows])
        blanks += [number for number, fields in rows if fields[column] in (BLANK, "")]
    # A blank is a value of its own in columns such as feats, so long as some are filled.
    lacks = blanks and (column in (3, 4) or len(blanks) == sum(map(len, words)))
    if lacks and labelled:
        raise InputError(f"{name}, line {blanks[0]}: the word has no {FIELDS[column]}.")
    return Tagged(words, None if lacks else tags, lines)


def _parse_columns(
    lines: list[str], name: str, label: str | None, labelled: bool, tags: Collection[str]
) -> Tagged:
    blocks = list(_blocks(["" if NOT_WORDS.match(line) else line for line in lines]))
    if not blocks:
        return Tagged([], None)
    header = [plain(cell) for cell in blocks[0][0][1]]
    found = [[i for i, cell in enumerate(header) if names.fullmatch(cell)] for names in HEADERS]
    word, sentence = (min(columns, default=None) for columns in found[::2])
    some = [fields for _, fields in islice(chain.from_iterable(blocks), 200)]
    tag = max(  # the one with a model's tags, or else the last
        reversed(found[1]),
        key=lambda i: sum(i < len(fields) and fields[i] in tags for fields in some),
        default=None,
    )
    is_named = bool(label) and plain(label or "") in header and not (label or "").isdecimal()
    tag = header.index(plain(label or "")) if is_named else tag
    has_header = word is not None and (tag is not None or sentence is not None)
    if word is not None and has_header:
        blocks = [block for block in (blocks[0][1:], *blocks[1:]) if block]
    else:
        is_numbered = all(f[0].isdecimal() and len(f) > 2 for block in blocks for _, f in block)
        word, tag, sentence, is_named = int(is_numbered), None, None, False
    rows = list(chain.from_iterable(blocks))
    widths = Counter(len(fields) for _, fields in rows if len(fields) > labelled)
    width = len(header) if has_header else max(widths, key=widths.__getitem__, default=2)
    for number, fields in rows:
        if (
            (len(fields) != width or not fields[word])
            if labelled
            else len(fields) <= max(word, sentence or 0)
        ):
            raise InputError(
                f"{name}, line {number}: expected a word and its tag, with a tab or spaces between"
                f"{f' ({width} columns)' if width > 2 else ''}; got {' '.join(fields)!r:.60}."
            )
    if sentence is not None:  # a blank continues the sentence above
        marks: list[str] = [fields[sentence] for _, fields in rows]
        keys = accumulate(marks, _latest)
        runs = [list(group) for _, group in groupby(rows, lambda _: next(keys))]
        blocks = runs if len(runs) < len(rows) else blocks  # else it numbers the words
    words = [[fields[word] for _, fields in block] for block in blocks]
    if not labelled:
        return Tagged(words, None)
    column = _column(label, width, name) if label and not is_named else -1 if tag is None else tag
    return Tagged(words, [[fields[column] for _, fields in block] for block in blocks])


def _latest(old: str, new: str) -> str:
    return new or old


def _parse_sentences(lines: list[str], labelled: bool, tags: Collection[str]) -> Tagged | None:
    """Read a sentence to a line, of words or of word/TAG. Return None for a file of columns."""
    rows = [line.split() for line in lines if line.strip()]
    if not rows or any("\t" in line for line in lines):
        return None
    if all("/" in word[1:-1] for row in rows for word in row):
        parts = [[word.rsplit("/", 1) for word in row] for row in rows]
        words, found = ([[part[i] for part in row] for row in parts] for i in range(2))
        return Tagged(words, found)
    # Punctuation is often its own tag, so only a tag with letters shows a column of them.
    tags = {tag for tag in tags if re.search(r"\w", tag)}
    n_tagged = sum(not tags.isdisjoint(row[1:]) for row in rows)
    widths = {len(row) for row in rows}
    is_columnar = widths == {1} or (len(widths) == 1 and 2 * n_tagged >= len(rows))
    return None if labelled or is_columnar else Tagged(rows, None)


def format_columns(words: Iterable[Sequence[Any]], tags: Iterable[Sequence[Any]]) -> str:
    return "".join(
        "".join(f"{word}\t{tag}\n" for word, tag in zip(*sentence, strict=True)) + "\n"
        for sentence in zip(words, tags, strict=True)
    )


def format_conllu(source: Tagged, tags: Iterable[Sequence[Any]], label: str | None = None) -> str:
    """Put tags in a column of the source's own lines or, if it has none, of new ones."""
    column, blanks = FIELDS.index(conllu_field(label).lower()), f"\t{BLANK}" * 8
    lines = list(source.lines or ()) or [
        line
        for words in source.words
        for line in [*(f"{n}\t{word}{blanks}" for n, word in enumerate(words, 1)), ""]
    ]
    rows = chain.from_iterable(_conllu_words(lines, "CoNLL-U"))
    for (number, fields), tag in zip(rows, chain.from_iterable(tags), strict=True):
        fields[column] = str(tag)
        lines[number - 1] = "\t".join(fields)
    return "\n".join(lines).rstrip("\n") + "\n\n"
