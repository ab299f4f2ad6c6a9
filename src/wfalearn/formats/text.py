"""Plain text: a sequence a line, of words or of characters. Blank lines are skipped."""

import difflib
import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from wfalearn.data.alphabet import Alphabet, Symbol, are_characters
from wfalearn.data.corpus import Corpus, recode
from wfalearn.formats.words import number_words
from wfalearn.runtime.errors import InputError

LINES_INSPECTED = 2000
SEPARATORS = "\t;,|"
ARROWS = ("->", "→", " > ")


def _inspected(lines: list[str]) -> list[str]:
    return list(islice(filter(None, map(str.strip, lines)), LINES_INSPECTED))


def find_separator(lines: list[str]) -> str | None:
    """Return what stands between symbols, as in `open ticket,close`, or None for white space."""
    seen = _inspected(lines)
    for separator in SEPARATORS:
        marked = [line for line in seen if separator in line]
        if not marked or 2 * len(marked) < sum(separator in line or " " in line for line in seen):
            continue
        if separator != "\t" and any(f" {separator}" in line for line in marked):
            continue  # with a space before it, it is a word of its own
        cells = [cell.strip() for line in marked for cell in line.split(separator)]
        n_words = sum(len(cell.split()) for cell in cells)
        # Prose has commas too, but what lies between them is long and does not recur.
        is_list = n_words <= len(cells) or 2 * len(set(cells)) <= len(cells)
        if is_list and 5 * len(marked) >= len(seen):
            return separator
    return None


def looks_like_words(lines: list[str]) -> bool:
    """Tell lines of words from lines that are one word each, such as names or DNA."""
    separator = find_separator(lines)
    rows = [line.split(separator) for line in _inspected(lines)]
    n_spaced = sum(len(row) > 1 for row in rows)
    words = [word for row in rows for word in row]
    return n_spaced > 0 and (5 * n_spaced >= len(rows) or 4 * len(set(words)) < len(words))


def looks_like_one_text(lines: list[str]) -> bool:
    """Recognise prose that was wrapped at a margin, and one long line without spaces."""
    seen = _inspected(lines)
    if len(seen) < 50:
        is_one_line = len(seen) == 1 and len(seen[0]) > 1000
        return is_one_line and len(set(seen[0].split())) * 5 > seen[0].count(" ")
    margin = sorted(map(len, seen))[len(seen) * 19 // 20]
    full = [line for line in seen if 0.8 * margin <= len(line) <= margin and line.count(" ") > 5]
    n_punctuated = sum(", " in line or ". " in line for line in full)
    is_wrapped = 5 * len(full) > 2 * len(seen)
    return is_wrapped and 3 * n_punctuated > len(full) and not find_separator(seen)


def tab_cells(line: str) -> list[str]:
    """A quotation mark is a word like any other, unless every cell stands in a pair of them."""
    if line.startswith('"') and re.fullmatch(r'"[^\t]*"(\t"[^\t]*")+', line):
        return [cell[1:-1].replace('""', '"') for cell in line.split("\t")]
    return list(map(str.strip, line.split("\t")))


def parse_words(
    lines: list[str] | bytes, separator: str | None, keep_empty: bool = False
) -> Corpus:
    batch, words = number_words(lines, separator)
    if not keep_empty and not batch.lengths.all():
        batch = batch.take(np.flatnonzero(batch.lengths))
    alphabet = Alphabet(sorted(words))
    batch = recode(batch, words, alphabet)
    return Corpus.from_codes(batch, alphabet, reading={"separator": separator})


def parse_cells(cells: list[str], like: Mapping[str, Any]) -> Corpus:
    """Read a table's column of sequences: as words or characters, like lines of a file."""
    first = cells[:200]
    arrow = next((mark for mark in ARROWS if 3 * sum(mark in c for c in first) > len(first)), None)
    split = like.get("split") or like.get("format")
    if split == "characters" or not (split == "words" or arrow or looks_like_words(cells)):
        corpus = Corpus(cells)
        corpus.reading["split"] = "characters"
        return corpus
    separator = like["separator"] if "split" in like else arrow or find_separator(cells)
    corpus = parse_words(cells, separator, keep_empty=True)
    corpus.reading["split"] = "words"
    return corpus


def parse_characters(lines: list[str]) -> Corpus:
    return Corpus(filter(None, map(str.strip, lines)))


class Spelling:
    """Writes a sequence over an alphabet on one line, and reads such a line."""

    def __init__(self, alphabet: Alphabet, reading: Mapping[str, Any]) -> None:
        self._symbols = {str(symbol): symbol for symbol in alphabet}
        if are_characters(alphabet) and reading.get("format") != "words":
            self._separator = ""
        else:
            unused = (mark for mark in " ;|,\t" if not any(mark in name for name in self._symbols))
            self._separator = next(unused, "\t")

    def write(self, sequence: Iterable[Symbol]) -> str:
        return self._separator.join(map(str, sequence))

    def parse(self, line: str) -> list[Symbol]:
        if not (line and self._separator):
            return list(map(self.symbol, line))
        batch, words = number_words([line], self._separator)
        return [self.symbol(words[code]) for code in batch.tokens]

    def symbol(self, word: str) -> Symbol:
        if word not in self._symbols:
            close = difflib.get_close_matches(word, self._symbols, 3, 0.4)
            shown = self.write(close or list(self._symbols)[:3])
            raise InputError(f"The model has no symbol {word!r}. It has, say, {shown!r}.")
        return self._symbols[word]
