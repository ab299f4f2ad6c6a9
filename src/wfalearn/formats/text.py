"""Plain text: a sequence a line, maybe after its id. Blank lines are skipped."""

import difflib
import re
from collections.abc import Iterable

from wfalearn.data.alphabet import Alphabet, Symbol, are_characters
from wfalearn.data.corpus import Corpus
from wfalearn.data.reading import Reading
from wfalearn.formats import splitting
from wfalearn.formats.layout import Layout
from wfalearn.formats.lists import NotAList, are_lists
from wfalearn.formats.markup import (
    COMMENT,
    COMMENTS,
    SPMF_ITEMSET_END,
    begins_with_comments,
    find_markup,
    has_comments,
    without_markup,
)
from wfalearn.formats.splitting import find_mark, inspected
from wfalearn.formats.words import number_words
from wfalearn.runtime.errors import InputError

FIRST_FIELD = "1"
"""The `case` of lines that begin with their id."""
ID_MARKS = ("\t", ",", ";", "|", ":", None)
FEWEST_NAMED_LINES, FEWEST_RECURRING_IDS = 8, 20
TELLING_ID = re.compile(r"(session|user|visitor|customer|case|trace)[ _-]?\d+", re.IGNORECASE)
# A clock as most programs write it; then those of HDFS, Blue Gene, the kernel, and Unix time.
LOG_CLOCK = re.compile(
    r"\d:\d\d?:\d|^\d{6} \d{6} |\d-\d\d\.\d\d\.\d\d|^\[ *\d+\.\d{6}\]|\b1\d{9}\.\d{3}\b"
)


def looks_like_log(lines: list[str]) -> bool:
    """Recognise what programs log: a time, and then a message. Stack traces have no time."""
    seen = [line for line in inspected(lines[:400]) if not re.match(r"at |\.\.\. |Caused by", line)]
    stamped = [line for line in seen if LOG_CLOCK.search(line[:120])]
    n_words = sum(len(line.split()) for line in stamped)
    n_stamps = sum(len(LOG_CLOCK.findall(line)) for line in stamped)
    return 3 * len(stamped) >= 2 * len(seen) and n_words >= 4 * n_stamps > 0


def looks_like_one_text(lines: list[str]) -> bool:
    """Recognise prose that was wrapped at a margin, and one long line without spaces."""
    seen = inspected(lines)
    if len(seen) < 50:
        is_one_line = len(seen) == 1 and len(seen[0]) > 1000
        return is_one_line and len(set(seen[0].split())) * 5 > seen[0].count(" ")
    margin = sorted(map(len, seen))[len(seen) * 19 // 20]
    full = [line for line in seen if 0.8 * margin <= len(line) <= margin and line.count(" ") > 5]
    n_punctuated = sum(", " in line or ". " in line for line in full)
    is_wrapped = 5 * len(full) > 2 * len(seen)
    return is_wrapped and 3 * n_punctuated > len(full) and not find_mark(seen)


def tab_cells(line: str) -> list[str]:
    """A quotation mark is a word like any other, unless every cell stands in a pair of them."""
    if line.startswith('"') and re.fullmatch(r'"[^\t]*"(\t"[^\t]*")+', line):
        return [cell[1:-1].replace('""', '"') for cell in line.split("\t")]
    return list(map(str.strip, line.split("\t")))


def find_ids(lines: list[str], is_asked: bool = False) -> Reading | None:
    """Recognise lines whose first field names the sequence: it is like none of the symbols."""
    seen = inspected(lines)
    is_enough = len(seen) >= FEWEST_NAMED_LINES or all(map(TELLING_ID.match, seen))
    for mark in ID_MARKS if seen and (is_asked or is_enough) else ():
        if 10 * sum((mark or " ") in line for line in seen) < (5 if is_asked else 9) * len(seen):
            continue
        ids, rests = _ids_and_rests(seen, mark)
        if not is_asked and len(set(ids)) < min(len(ids) // 2 + 1, FEWEST_RECURRING_IDS):
            continue
        split = _split_of(rests, mark)
        if is_asked or _are_ids(ids, rests, mark or "words", split):
            return Reading(case=FIRST_FIELD, separator=mark, split=split)
    return None


def _are_ids(ids: list[str], rests: list[str], mark: str, split: str) -> bool:
    if any(re.search(r"[,;|>]| .* .* ", each) for each in ids):
        return False
    are_varied = 2 * len(set(ids)) > len(ids)
    if split == "characters":
        are_numbered = are_varied and all(re.search(r"\d", each) for each in ids)
        are_strings = all(map(str.isalpha, rests)) and sum(map(len, rests)) > 10 * len(rests)
        return are_numbered and are_strings and 2 * len(set(rests)) > len(rests)
    try:
        corpus = splitting.split_cells(rests, split)
    except NotAList:
        return False
    symbols, lengths = set(map(str, corpus.alphabet)), corpus.batch.lengths
    recur = 3 * len(symbols) < lengths.sum() and 2 * lengths.sum() > 3 * len(ids)
    is_header = not set(corpus[0]) & set(corpus[1:].alphabet)
    if is_header or not recur or all(each.partition(":")[2] in symbols for each in ids):
        return False
    # A visitor may have several lines. Rows of one length would be the events of a case.
    is_ragged = mark == split and len(set(lengths)) > 2
    if not (are_varied or (is_ragged and len(set(ids)) > len(symbols))):
        return False
    if _count_up(ids):  # some numbers are then symbols too
        return mark != split or 2 * len(symbols.intersection(ids)) < len(ids)
    return symbols.isdisjoint({*ids, *map(str.lower, ids), *" ".join(ids).split()})


def _count_up(ids: list[str]) -> bool:
    return any(ids == list(map(str, range(first, first + len(ids)))) for first in (0, 1))


def _split_of(rests: list[str], mark: str | None) -> str:
    if are_lists(rests):
        return "list"
    is_marked_alike = mark and 3 * sum(mark in rest for rest in rests) > len(rests)
    return mark if mark and is_marked_alike else splitting.find_split(rests)


def _ids_and_rests(lines: list[str], mark: str | None) -> tuple[list[str], list[str]]:
    fields = [[*line.split(mark, 1), ""] for line in lines]
    return [each[0].strip(' "') for each in fields], [each[1].strip() for each in fields]


def skips_comments(opening: list[str], like: Reading) -> bool:
    """A model of plain lines reads them as it was trained to."""
    if like.format in ("words", "characters"):
        return has_comments(like.markup)
    return begins_with_comments(inspected(opening))


def line_reading(opening: list[str], format: str, layout: Layout) -> Reading:
    """Settle how lines of `"words"` or `"characters"` are read."""
    lines, like = inspected(opening), layout.like
    if layout.split == format:
        return _bare_reading(opening, format, layout)
    if format == "words":
        markup = like.markup if like.format == format else find_markup(lines)
    else:
        markup = COMMENTS if skips_comments(opening, like) else None
    if markup == "spmf" and not layout.names_columns:
        return Reading(format=format, separator=SPMF_ITEMSET_END, markup=markup)
    bare = [without_markup(line, markup) for line in lines]
    return _bare_reading(bare, format, layout).but(markup=markup)


def _bare_reading(opening: list[str], format: str, layout: Layout) -> Reading:
    like, is_own = layout.like, layout.like.format == "words"
    if layout.case == FIRST_FIELD:
        named = find_ids(opening, is_asked=True) or Reading(case=FIRST_FIELD, split="words")
        split = layout.split or ("characters" if format == "characters" else named.split)
        return named.but(format="words", separator=layout.separator or named.separator, split=split)
    if format == "characters":
        return Reading(format=format)
    if layout.split in splitting.LIST_SPLITS:
        return Reading(format=format, split=layout.split)
    if layout.split or layout.separator or layout.format:
        mark = None if layout.split == "words" else layout.split or layout.separator
        return Reading(format=format, separator=mark)
    if is_own and not (like.case and layout.case):
        return Reading(format=format, case=like.case, separator=like.separator, split=like.split)
    if not layout.case and (found := find_ids(opening)):
        return found.but(format=format)
    if are_lists(inspected(opening)):
        return Reading(format=format, split="list")
    return Reading(format=format, separator=find_mark(opening))


def parse_lines(lines: list[str] | bytes, reading: Reading, name: str, n_above: int = 0) -> Corpus:
    """Read lines, or UTF-8 text, as `line_reading` has settled."""
    markup = reading.markup
    if markup == COMMENTS and isinstance(lines, bytes) and b"#" not in lines:
        markup = None  # most parts of a large file have none, and need not be decoded
    if reading.format == "words" and not (reading.split or markup):
        return splitting.parse_words(lines, reading.separator)
    lines = lines.decode().split("\n") if isinstance(lines, bytes) else lines
    if has_comments(markup):
        lines = ["" if COMMENT.match(line) else line for line in lines]
    cells, ids = list(filter(None, map(str.strip, lines))), None
    if markup and markup != COMMENTS:
        cells = [without_markup(cell, markup) for cell in cells]
    if reading.format == "words" and not reading.split:
        return splitting.parse_words(cells, reading.separator)
    if reading.case:
        ids, cells = _ids_and_rests(cells, reading.separator)
    try:
        corpus = splitting.split_cells(cells, reading.split or "characters")
    except NotAList as error:
        line = [n for n, text in enumerate(lines, n_above + 1) if text.strip()][error.index]
        raise InputError(f"{name}, line {line}: {error.problem}") from None
    corpus.ids = ids or corpus.ids
    return corpus


class Spelling:
    """Writes a sequence over an alphabet on one line, and reads such a line."""

    def __init__(self, alphabet: Alphabet, reading: Reading) -> None:
        self._symbols = {str(symbol): symbol for symbol in alphabet}
        if are_characters(alphabet) and reading.format != "words":
            self._separator = ""
        else:
            unused = (mark for mark in " ;|,\t" if not any(mark in name for name in self._symbols))
            self._separator = next(unused, "\t")
        # A model that reads its files at a mark writes that too.
        self._mark = splitting.mark_of(reading) or self._separator

    def write(self, sequence: Iterable[Symbol]) -> str:
        return self._mark.join(map(str, sequence))

    def parse(self, line: str) -> list[Symbol]:
        separator = self._mark if self._mark in line else self._separator
        if not (line and separator):
            return list(map(self.symbol, line))
        batch, words = number_words([line], separator)
        return [self.symbol(words[code]) for code in batch.tokens]

    def symbol(self, word: str) -> Symbol:
        if word not in self._symbols:
            close = difflib.get_close_matches(word, self._symbols, 3, 0.4)
            shown = self.write(close or list(self._symbols)[:3])
            raise InputError(f"The model has no symbol {word!r}. It has, say, {shown!r}.")
        return self._symbols[word]
