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
from wfalearn.formats.tables.header import plain
from wfalearn.formats.text import tab_cells
from wfalearn.runtime.errors import InputError, require

FIELDS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
WORD_ID = re.compile(r"\d+([-.]\d+)?")
WORD_HEADER = re.compile("(word|token|form|symbol)s?")
TAG_HEADER = re.compile(r"(\w*(tag|pos|label)|ner?|entity|chunk|bio|iob2?|class)s?")
SENTENCE_HEADER = re.compile("(sent(ence)?)(id|no)?|id")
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
        path: The file. It may also be a table with a header, or have `word/TAG` sentences.
        label: The column of tags: a CoNLL-U name, `"upos"` by default; or a number from 1, the
            last by default.
        labelled: False lets the tags be absent, and the file be a sentence to a line.
        like: The `label` and the `tags` of a model, which settle what the file leaves open.
        encoding: The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.

    Returns:
        The `words` and the `tags`, with a list for each sentence, and a CoNLL-U file's `lines`.

    Examples:
        >>> _ = Path("tagged.txt").write_text("the/DET dog/NOUN")
        >>> wl.read_tagged("tagged.txt")
        Tagged(words=[['the', 'dog']], tags=[['DET', 'NOUN']], lines=None)
    """
    with open_source(path, encoding) as source:
        return parse_tagged(source, label, labelled, like or {})


def parse_tagged(
    source: Source, label: str | None, labelled: bool, like: Mapping[str, Any]
) -> Tagged:
    """Find which kind of file this is, and read it. The arguments are those of `read_tagged`."""
    lines, name = source.lines(), source.name
    model_label, model_tags = like.get("label") or "", like.get("tags", ())
    if _is_conllu(lines, source.suffixes):
        column = _column(label or conllu_field(model_label), len(FIELDS), name)
        tagged = _parse_conllu(lines, name, column, labelled)
    else:
        lines = _as_tabbed(lines, source.suffixes)
        first = next((_fields(line) for line in lines if line.strip()), [])
        if int(model_label) <= len(first) if model_label.isdecimal() else model_label in first:
            label = label or model_label
        sentences = _parse_sentences(lines, labelled, model_tags)
        tagged = sentences or _parse_columns(lines, name, label, labelled, model_tags)
    require(tagged.words, f"{name} holds no sentences.")
    return tagged


def _is_conllu(lines: list[str], suffixes: set[str]) -> bool:
    first = _fields(next((line for line in lines[:1000] if line.startswith("1")), ""))
    is_word = len(first) >= 8 and WORD_ID.fullmatch(first[0]) is not None
    return is_word and (BLANK in first or ".conllu" in suffixes)


def conllu_field(label: str | None) -> str:
    """Return the CoNLL-U column for tags that were read from a column of this name."""
    return label if label and label.lower() in FIELDS[2:] else "upos"


def _as_tabbed(lines: list[str], suffixes: set[str]) -> list[str]:
    """A spreadsheet saves two columns with commas or semicolons."""
    filled = [line for line in lines[:200] if line.strip()]
    has_spaces = re.search(r"\S\s+\S", "".join(map(str.strip, filled)))
    if filled and (".csv" in suffixes or not has_spaces):
        for mark in ",;":
            if all(mark in line for line in filled[3:] or filled):
                rows = (next(csv.reader([line[:9999]], delimiter=mark), []) for line in lines)
                return list(map("\t".join, rows))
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
    for is_blank, block in groupby(enumerate(lines, 1), lambda row: not row[1].strip()):
        if not is_blank:
            yield [(number, _fields(line)) for number, line in block]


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
    lacks = blanks and (FIELDS[column] in ("upos", "xpos") or len(blanks) == sum(map(len, words)))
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
    word = min(_matching(header, WORD_HEADER), default=None)
    sentence = min(_matching(header, SENTENCE_HEADER), default=None)
    opening = [fields for _, fields in islice(chain.from_iterable(blocks), 200)]
    n_known = Counter(i for fields in opening for i, cell in enumerate(fields) if cell in tags)
    # Of several columns of tags, take the one with a model's tags, or else the last.
    tag = max(reversed(_matching(header, TAG_HEADER)), key=n_known.__getitem__, default=None)
    is_named = label is not None and not label.isdecimal() and plain(label) in header
    if label and is_named:
        tag = header.index(plain(label))
    if word is not None and (tag is not None or sentence is not None):
        blocks, width = [block for block in (blocks[0][1:], *blocks[1:]) if block], len(header)
    else:  # there is no header
        cells = [fields for _, fields in chain.from_iterable(blocks)]
        word = 1 if all(fields[0].isdecimal() and len(fields) > 2 for fields in cells) else 0
        tag, sentence, is_named = None, None, False
        widths = Counter(len(fields) for fields in cells if len(fields) > 1)
        width = max(widths, key=widths.__getitem__, default=2)
    rows = list(chain.from_iterable(blocks))
    for number, fields in rows:
        is_short = len(fields) <= max(word, sentence or 0)
        if is_short or (labelled and (len(fields) != width or not fields[word])):
            raise InputError(
                f"{name}, line {number}: expected a word and its tag, with a tab or spaces between"
                f"{f' ({width} columns)' if width > 2 else ''}; got {' '.join(fields)!r:.60}."
            )
    if sentence is not None:  # a blank continues the sentence above
        keys = accumulate([fields[sentence] for _, fields in rows], _latest)
        runs = [list(group) for _, group in groupby(rows, lambda _: next(keys))]
        blocks = runs if len(runs) < len(rows) else blocks  # else it numbers the words
    words = [[fields[word] for _, fields in block] for block in blocks]
    if not labelled:
        return Tagged(words, None)
    last_or_found = -1 if tag is None else tag
    column = _column(label, width, name) if label and not is_named else last_or_found
    return Tagged(words, [[fields[column] for _, fields in block] for block in blocks])


def _latest(old: str, new: str) -> str:
    return new or old


def _matching(header: list[str], names: re.Pattern) -> list[int]:
    return [column for column, cell in enumerate(header) if names.fullmatch(cell)]


def _parse_sentences(lines: list[str], labelled: bool, tags: Collection[str]) -> Tagged | None:
    """Read a sentence to a line, of words or of word/TAG. Return None for a file of columns."""
    rows = [line.split() for line in lines if line.strip()]
    if not rows or any("\t" in line for line in lines):
        return None
    if all("/" in word[1:-1] for row in rows for word in row):
        parts = [[word.rsplit("/", 1) for word in row] for row in rows]
        words = [[word for word, _ in row] for row in parts]
        return Tagged(words, [[tag for _, tag in row] for row in parts])
    # Punctuation is often its own tag, so only a tag with letters shows a column of them.
    tags = {tag for tag in tags if re.search(r"\w", tag)}
    n_tagged = sum(not tags.isdisjoint(row[1:]) for row in rows)
    widths = {len(row) for row in rows}
    is_columnar = widths == {1} or (len(widths) == 1 and 2 * n_tagged >= len(rows))
    return None if labelled or is_columnar else Tagged(rows, None)


def format_columns(words: Iterable[Sequence[Any]], tags: Iterable[Sequence[Any]]) -> str:
    """Return a word and its tag on each line, and a blank line after each sentence."""
    sentences = (zip(*sentence, strict=True) for sentence in zip(words, tags, strict=True))
    return "".join("".join(f"{word}\t{tag}\n" for word, tag in pairs) + "\n" for pairs in sentences)


def format_conllu(source: Tagged, tags: Iterable[Sequence[Any]], label: str | None = None) -> str:
    """Put tags in a column of the source's own lines or, if it has none, of new ones."""
    column, blanks = FIELDS.index(conllu_field(label).lower()), f"\t{BLANK}" * 8
    lines = list(source.lines or ())
    if not lines:
        for words in source.words:
            lines += [*(f"{n}\t{word}{blanks}" for n, word in enumerate(words, 1)), ""]
    rows = chain.from_iterable(_conllu_words(lines, "CoNLL-U"))
    for (number, fields), tag in zip(rows, chain.from_iterable(tags), strict=True):
        fields[column] = str(tag)
        lines[number - 1] = "\t".join(fields)
    return "\n".join(lines).rstrip("\n") + "\n\n"
