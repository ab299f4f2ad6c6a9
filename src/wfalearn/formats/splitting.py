"""How a cell or a line is split into symbols: `"characters"`, `"words"`, `"list"`, or a mark."""

import re
from collections import Counter
from itertools import chain, islice

import numpy as np

from wfalearn.data.alphabet import Alphabet
from wfalearn.data.corpus import Corpus, recode
from wfalearn.data.reading import Reading
from wfalearn.formats.layout import Layout
from wfalearn.formats.lists import are_lists, parse_lists
from wfalearn.formats.tables.spelling import looks_like_date
from wfalearn.formats.words import number_words

LINES_INSPECTED = 2000
SEPARATORS = "\t;,|"
ARROWS = ("-->", "->", "==>", "=>", *"→⟶⇒➔➜»›", ">>>", ">>", ">")
DASHES = (*"-–/~", "::")
FEWEST_NAMES, LONGEST_NAME = 50, 4  # rows; words
NAME_PART = re.compile(r"[^\W\d_][\w'’.-]*")
PATH = re.compile(r"[\w)] ?([-=]*>|→) ?[\w(/]|^([^\W\d]\w*-){3,}[^\W\d]\w*$")
LIST_SPLITS = ("list", "literals")


def inspected(lines: list[str]) -> list[str]:
    return list(islice(filter(None, map(str.strip, lines)), LINES_INSPECTED))


def mark_of(reading: Reading) -> str | None:
    """Return the mark at which cells or lines were split, if they were split at one."""
    if reading.split:
        return None if reading.split in ("characters", "words", *LIST_SPLITS) else reading.split
    return reading.separator if reading.format == "words" and reading.markup != "spmf" else None


def chosen_split(cells: list[str], layout: Layout, is_name: bool = False) -> str:
    """Return the split that was given, or that of the model's own data, or else find one."""
    like = layout.like
    if layout.split:
        return layout.split
    if "characters" in (like.split, like.format):
        return "characters"
    if like.split and like.split not in LIST_SPLITS:
        # A model that was split at commas may have other brackets in its symbols.
        are_square = all(cell.startswith("[") for cell in filter(None, cells))
        return "list" if are_square and are_lists(cells) else like.split
    if are_lists(cells):
        return like.split or "list"
    if (mark := mark_of(like)) and any(mark in cell for cell in cells):
        return mark
    if like.format == "words" or like.split or like.symbol:  # whatever parts them, they are words
        return find_mark(cells) or "words"
    return find_split(cells, is_name)


def find_split(lines: list[str], is_name: bool = False) -> str:
    """Guess from the first lines. `is_name` says that their column is called so."""
    seen = inspected(lines)
    mark = find_mark(seen)
    is_surname_first = is_name and mark == "," and all(line.count(",") < 2 for line in seen)
    if mark and not is_surname_first:
        return mark
    rows = [(line.replace(",", " ") if mark else line).split() for line in seen]
    words, n_spaced = list(chain.from_iterable(rows)), sum(len(row) > 1 for row in rows)
    are_words = n_spaced > 0 and (5 * n_spaced >= len(rows) or 4 * len(set(words)) < len(words))
    return "words" if are_words and not _are_names(rows, is_name) else "characters"


def _are_names(rows: list[list[str]], is_name: bool) -> bool:
    """Names have a few words, and new ones keep coming. Their letters say more than those do."""
    counts = Counter(chain.from_iterable(rows))
    are_short = 20 * sum(len(row) > LONGEST_NAME for row in rows) <= len(rows)
    are_spelled = 10 * sum(bool(NAME_PART.fullmatch(word)) for word in counts) >= 9 * len(counts)
    if not (are_short and are_spelled) or 2 * sum(map(_has_digit, counts)) > len(counts):
        return False
    n_with_new = sum(any(counts[word] == 1 for word in row) for row in rows)
    return is_name or (len(rows) >= FEWEST_NAMES and 3 * n_with_new > len(rows))


def _has_digit(word: str) -> bool:
    return any(map(str.isdecimal, word))


def find_mark(lines: list[str]) -> str | None:
    """Return what stands between symbols, as in `open ticket,close`, or None for white space."""
    seen = inspected(lines)
    tests = (ARROWS, _is_arrow), (SEPARATORS, _is_separator), (DASHES, _is_dash)
    for marks, is_it in tests:
        for mark in marks:
            marked = [line for line in seen if mark in line]
            ends_all = all(line.endswith(mark) for line in seen)
            cut = (line.removesuffix(mark) for line in marked) if ends_all else marked
            pieces = [piece.strip() for line in cut for piece in line.split(mark)]
            if marked and is_it(mark, seen, marked, pieces) and not _is_inside_words(mark, marked):
                return mark
    return None


def _is_inside_words(mark: str, marked: list[str]) -> bool:
    """Recognise words that each have two parts, as in `client->server server->client`."""
    words = [word for line in marked for word in line.split()]
    are_pairs = all(word.count(mark) == word.strip(mark).count(mark) == 1 for word in words)
    return are_pairs and len(words) > len(marked)


def looks_like_path(cell: str) -> bool:
    """Recognise a cell with an arrow between two steps, or with several states joined by dashes."""
    return bool(PATH.search(cell[:1000]))


def _is_arrow(mark: str, seen: list[str], marked: list[str], pieces: list[str]) -> bool:
    """Paths of one step have no arrow, but then their step is one that others have too."""
    distinct = set(pieces)
    if 20 * pieces.count("") > len(pieces) or any(re.search("[<\t]", each) for each in distinct):
        return False
    n_paths = len(marked) + sum(line in distinct for line in seen)
    is_common = 3 * len(marked) > len(seen) or 2 * n_paths > len(seen)
    is_spaced = all(f" {mark} " in line for line in marked)
    are_short = sum(len(piece.split()) for piece in pieces) <= 3 * len(pieces)
    recur = 2 * len(distinct) <= len(pieces) or (len(seen) < 20 and are_short)
    return is_common and (recur or (are_short and (is_spaced or mark[0] != ">")))


def _is_separator(mark: str, seen: list[str], marked: list[str], pieces: list[str]) -> bool:
    if 2 * len(marked) < sum(mark in line or " " in line for line in seen):
        return False
    # With a space before it, it is a word of its own, unless it is a bar between all the symbols.
    is_bar = mark == "|" and all(pieces) and 4 * len(set(pieces)) <= len(pieces)
    if mark != "\t" and not is_bar and any(f" {mark}" in line for line in marked):
        return False
    n_words = sum(len(piece.split()) for piece in pieces)
    # Prose has commas too, but what lies between them is long and does not recur.
    is_list = n_words <= len(pieces) or 2 * len(set(pieces)) <= len(pieces)
    return is_list and 5 * len(marked) >= len(seen)


def _is_dash(mark: str, seen: list[str], marked: list[str], pieces: list[str]) -> bool:
    """Dashes are also inside words, names, dates and alignments, so they must explain much."""
    if 2 * len(marked) <= len(seen) or not all(pieces) or 2 * len(pieces) < 5 * len(marked):
        return False
    n_distinct, words = len(set(pieces)), {word for line in marked for word in line.split()}
    recur = n_distinct * (4 if len(seen) >= 20 else 1) < len(pieces)
    is_simpler = n_distinct < len(words) or not any(" " in line for line in marked)
    return recur and is_simpler and not looks_like_date(marked[0])


def parse_words(lines: list[str] | bytes, mark: str | None, keep_empty: bool = False) -> Corpus:
    batch, words = number_words(lines, mark)
    if not keep_empty and not batch.lengths.all():
        batch = batch.take(np.flatnonzero(batch.lengths))
    alphabet = Alphabet(sorted(words))
    return Corpus.from_codes(recode(batch, words, alphabet), alphabet)


def split_cells(cells: list[str], split: str) -> Corpus:
    """Return a sequence for each cell. Raises `NotAList` for a cell that should be one."""
    if split == "characters":
        return Corpus(cells)
    if split in LIST_SPLITS:
        return Corpus(parse_lists(cells, are_literals=split == "literals"))
    return parse_words(cells, None if split == "words" else split, keep_empty=True)
