"""The labelled strings of the Abbadingo and StaMinA competitions, and of FlexFringe."""

from typing import Any

from wfalearn.data.corpus import Corpus
from wfalearn.formats.spice import fields_of, find_header, whole_number
from wfalearn.runtime.errors import InputError, require

STAMINA_LABELS = {"+": 1, "-": 0, "?": None}


def _numbered(rows: list[list[str]]) -> list[list[Any]]:
    """Return the words as integers, if every one of them is."""
    values = {word: whole_number(word) for row in rows for word in row}
    if any(str(value) != word or value < 0 for word, value in values.items()):
        return rows
    return [[values[word] for word in row] for row in rows]


def abbadingo_share(rows: list[list[str]]) -> float:
    """Return the share of rows that read as `label length s1 s2 ...`."""
    fitting = sum(len(row) > 1 and whole_number(row[1]) == len(row) - 2 for row in rows)
    return fitting / max(len(rows), 1)


def parse_abbadingo(lines: list[str], name: str) -> Corpus:
    """Read the header `count alphabet_size`, then `label length s1 s2 ...`. Label -1 is none."""
    header = find_header(lines)
    if header is None:
        raise InputError(
            f"{name}, line 1: an Abbadingo file begins with a count and an alphabet size."
        )
    n_sequences, n_symbols = map(int, fields_of(lines[header]))
    rows = []
    seen: set[str] = set()
    for number, row in enumerate(map(fields_of, lines[header + 1 :]), header + 2):
        if not row:
            continue
        if not abbadingo_share([row]):
            raise InputError(
                f"{name}, line {number}: expected a label, a length, and that many symbols."
            )
        seen.update(row[2:])
        if len(seen) > n_symbols:
            raise InputError(
                f"{name}, line {number}: there are more symbols than the {n_symbols} declared."
            )
        rows.append(row)
    require(
        len(rows) == n_sequences,
        f"{name}, line {header + 1}: the header's count says {n_sequences} sequences, "
        f"but the file has {len(rows)}.",
    )
    labels = _numbered([[] if row[0] == "-1" else row[:1] for row in rows])
    return Corpus(
        _numbered([row[2:] for row in rows]), labels=[next(iter(x), None) for x in labels]
    )


def looks_like_stamina(rows: list[list[str]]) -> bool:
    return 10 * sum(row[0] in STAMINA_LABELS for row in rows) >= 9 * len(rows) > 0


def parse_stamina(lines: list[str], name: str) -> Corpus:
    """Read rows that begin with + (label 1), - (label 0) or ? (no label)."""
    rows = []
    for number, row in enumerate(map(fields_of, lines), 1):
        if row and row[0] not in STAMINA_LABELS:
            raise InputError(f"{name}, line {number}: a StaMinA row begins with +, - or ?.")
        rows += [row] * bool(row)
    return Corpus(
        _numbered([row[1:] for row in rows]), labels=[STAMINA_LABELS[row[0]] for row in rows]
    )
