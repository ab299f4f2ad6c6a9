"""SPiCe and PAutomaC files: samples, targets, solutions and rankings."""

import math
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from wfalearn.data.alphabet import END, Alphabet
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus
from wfalearn.formats.files import PathLike
from wfalearn.formats.source import open_source
from wfalearn.formats.words import number_words
from wfalearn.runtime.arrays import Array, offsets_of
from wfalearn.runtime.errors import InputError, LimitError, require

LARGEST_ALPHABET = 5_000_000
MOST_TITLE_LINES = 5
LINES_INSPECTED = 200
OTHERWISE = "If this is plain text, use --format words."


class Target(NamedTuple):
    """The true distribution after a prefix, and the best gain that a ranking can have."""

    best_gain: float
    probabilities: dict[Any, float]


def fields_of(line: str) -> list[str]:
    """Split at white space, and at what a spreadsheet puts in its place."""
    return line.replace(",", " ").replace(";", " ").replace('"', " ").split()


def whole_number(word: str) -> int:
    """Return a word's value as a whole number, or -1."""
    return int(word) if word.isascii() and word.isdigit() and len(word) < 19 else -1


def find_header(lines: list[str]) -> int | None:
    filled = (number for number, line in enumerate(lines) if fields_of(line))
    for number in islice(filled, MOST_TITLE_LINES + 1):
        values = [whole_number(word) for word in fields_of(lines[number])]
        if min(values) >= 0:
            return number if len(values) == 2 else None
    return None


def fitting_share(rows: list[list[str]], n_labels: int = 0) -> float:
    """Return the share of rows that read as `length s1 s2 ...`, after some labels."""
    full = (row for row in rows if len(row) > n_labels)
    n_fitting = sum(whole_number(row[n_labels]) == len(row) - n_labels - 1 for row in full)
    return n_fitting / max(len(rows), 1)


def first_rows(lines: list[str]) -> list[list[str]]:
    return list(islice(filter(None, map(fields_of, lines)), LINES_INSPECTED))


def looks_like_sample(lines: list[str], faultless: bool = False) -> bool:
    """Tell whether lines are meant as a sample: even one with mistakes, unless `faultless`."""
    header = find_header(lines)
    body = lines if header is None else lines[header + 1 :]
    rows = first_rows(body)
    share = fitting_share(rows)
    if header is None:  # lengths without a header must not pass for symbols
        return not faultless and share == 1 and len(rows) >= 5 and len(set(map(len, rows))) > 1
    declared = int(fields_of(lines[header])[0])

    def count_fits() -> bool:
        return declared == sum(1 for line in body if fields_of(line))

    if any(map(fields_of, lines[:header])):  # what is above the header would be dropped
        return share == 1 and len(rows) >= 3
    if faultless:
        return share == 1 and len(rows) >= 2 and count_fits()
    return share >= 0.5 or count_fits()


class Header(NamedTuple):
    line: int
    n_sequences: int
    n_symbols: int

    def check_count(self, n_found: int, name: str) -> None:
        require(
            n_found == self.n_sequences,
            f"{name}, line {self.line}: the header's count says {self.n_sequences} sequences, "
            f"but the file has {n_found}.",
        )


def parse_header(lines: list[str], name: str, kind: str = "a SPiCe") -> Header:
    header = find_header(lines)
    if header is None:
        raise InputError(
            f"{name}, line 1: {kind} file begins with two numbers, the count of sequences and "
            f"the size of the alphabet. {OTHERWISE}"
        )
    n_sequences, n_symbols = map(int, fields_of(lines[header]))
    if n_symbols > LARGEST_ALPHABET:
        raise LimitError(
            f"{name}, line {header + 1}: an alphabet of {n_symbols:,} symbols is over the limit "
            f"of {LARGEST_ALPHABET:,}."
        )
    return Header(header + 1, n_sequences, n_symbols)


def parse_sample(lines: list[str], name: str) -> Corpus:
    """Read the header, then `length s1 s2 ...` on each line."""
    header = parse_header(lines, name)
    corpus = parse_rows(lines[header.line :], name, header.line, header.n_symbols)
    header.check_count(len(corpus), name)
    return corpus


class Rows:
    """The lines that are not blank, as the `tokens` of `words`, with their `starts` and `sizes`."""

    def __init__(self, lines: list[str] | bytes, name: str, n_above: int = 0) -> None:
        self._name, self._n_above = name, n_above
        (self.tokens, self._offsets), self.words = number_words(lines, blanks=',;"')
        self.values = np.fromiter(map(whole_number, self.words), np.int64)
        sizes = np.diff(self._offsets)
        self.starts, self.sizes = self._offsets[:-1][sizes > 0], sizes[sizes > 0]

    def error(self, position: int, problem: str) -> InputError:
        line = self._n_above + np.searchsorted(self._offsets, position, "right")
        return InputError(f"{self._name}, line {line}: {problem}")


def parse_rows(lines: list[str] | bytes, name: str, n_above: int, n_symbols: int) -> Corpus:
    rows = Rows(lines, name, n_above)
    values, starts, lengths = rows.values.take(rows.tokens), rows.starts, rows.sizes - 1
    if (values < 0).any():
        position = int(np.argmax(values < 0))
        word = rows.words[rows.tokens[position]][:40]
        raise rows.error(position, f"{word!r} is not a whole number from 0. {OTHERWISE}")
    if (wrong := values[starts] != lengths).any():
        start, length = starts[wrong.argmax()], lengths[wrong.argmax()]
        raise rows.error(start, f"the length says {values[start]} symbols, but {length} follow.")
    values[starts] = -1
    if (past := values >= n_symbols).any():
        raise rows.error(
            int(past.argmax()),
            f"symbol {values[past.argmax()]} is past the declared alphabet of {n_symbols} "
            f"(0 to {n_symbols - 1}).",
        )
    batch = Batch(values[values >= 0].astype(np.int32), offsets_of(lengths))
    return Corpus.from_codes(batch, Alphabet(range(n_symbols)))


def _number_rows(path: PathLike) -> Iterable[tuple[str, list[float]]]:
    with open_source(path) as source:
        lines = source.lines()
    for number, line in enumerate(lines, 1):
        place = f"{path}, line {number}"
        try:
            values = [float(word) for word in fields_of(line)]
        except ValueError:
            raise InputError(f"{place}: expected only numbers.") from None
        require(all(map(math.isfinite, values)), f"{place}: a number is not finite.")
        if values:
            yield place, values


def read_targets(path: PathLike) -> list[Target]:
    """Read SPiCe's targets, for `spice_score`.

    Args:
        path: A file with a line for each prefix: a denominator, then `symbol probability` pairs,
            with -1 for the end.

    Returns:
        For each prefix, its `best_gain` and the `probabilities` of what follows.

    Examples:
        >>> _ = Path("targets.txt").write_text("0.9 3 0.75 -1 0.25")
        >>> wl.read_targets("targets.txt")[0].probabilities
        {3: 0.75, <end>: 0.25}
    """
    targets = []
    for place, (best_gain, *pairs) in _number_rows(path):
        symbols, probabilities = pairs[::2], pairs[1::2]
        require(
            best_gain > 0
            and len(symbols) == len(probabilities) > 0
            and all(symbol.is_integer() and symbol >= -1 for symbol in symbols)
            and all(0 <= probability <= 1 + 1e-6 for probability in probabilities),
            f"{place}: expected a positive denominator, then pairs of symbol and probability.",
        )
        names = [END if symbol == -1 else int(symbol) for symbol in symbols]
        targets.append(Target(best_gain, dict(zip(names, probabilities, strict=True))))
    return targets


def read_solution(path: PathLike) -> Array:
    r"""Read a PAutomaC solution, for `pautomac_score`.

    Args:
        path: A file with a count, then a number on each line.

    Returns:
        The true probability of each test string.

    Examples:
        >>> _ = Path("solution.txt").write_text("2\n0.75\n0.25\n")
        >>> wl.read_solution("solution.txt").tolist()
        [0.75, 0.25]
    """
    numbers = []
    for place, values in _number_rows(path):
        require(len(values) == 1 and values[0] >= 0, f"{place}: expected one number from 0.")
        numbers += values
    require(numbers, f"{path} is empty.")
    require(
        numbers[0] == len(numbers) - 1,
        f"{path}, line 1: the count says {numbers[0]:g} probabilities, "
        f"but the file has {len(numbers) - 1}.",
    )
    return np.array(numbers[1:])


def format_rankings(rankings: Iterable[Iterable[Any]]) -> str:
    """Return SPiCe's ranking file: a line of symbols per prefix, with -1 for the end."""
    lines = [["-1" if symbol is END else str(symbol) for symbol in row] for row in rankings]
    for word in {word for line in lines for word in line} - {"-1"}:
        if whole_number(word) < 0:
            raise InputError(f"A SPiCe ranking holds numbered symbols, and {word!r} is not.")
    return "".join(" ".join(line) + "\n" for line in lines)
