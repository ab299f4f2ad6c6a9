"""FASTA: a `>name` line, then the sequence over any number of lines, in either letter case.

A FASTQ read is `@name`, the sequence, `+`, and a quality for each residue. The sequence and the
qualities may be wrapped too, and a line of qualities may begin with `@` or `+`.
"""

import re
from collections.abc import Iterator
from itertools import islice, takewhile

from wfalearn.data.corpus import Corpus
from wfalearn.runtime.errors import InputError

NOT_A_RESIDUE = re.compile(r"[^A-Za-z*.?\-\s]")
READS_INSPECTED = 100  # for one that trimming has not left empty
PIR_TITLE = re.compile(r">(P1|F1|D[LC]|R[LC]|N[13]|XX);")


def parse_fasta(lines: list[str], name: str) -> Corpus:
    ids: list[str] = []
    parts: list[list[str]] = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if line.startswith(">"):
            if not ids and PIR_TITLE.match(line) and _ends_as_pir(lines[number:]):
                raise InputError(
                    f"{name} is a PIR file, whose descriptions would be read as residues. "
                    "Export it as FASTA."
                )
            ids.append(next(iter(line[1:].split()), str(len(ids) + 1)))
            parts.append([])
        elif line and line[0] not in ";#":
            if not parts:
                raise InputError(f"{name}, line {number}: a FASTA record begins with >name.")
            if stray := NOT_A_RESIDUE.search(line):
                raise InputError(f"{name}, line {number}: {stray[0]!r} is not a residue.")
            parts[-1] += line.split()
    return Corpus(["".join(part).upper() for part in parts], ids=ids)


def _ends_as_pir(following: list[str]) -> bool:
    """After its title, a PIR record has a description, and then residues that end with a star."""
    record = list(takewhile(lambda line: not line.startswith(">"), following))
    return "".join(record[1:]).rstrip().endswith("*")


def looks_like_fastq(filled: list[str]) -> bool:
    try:
        return any(residues for _, residues in islice(_reads(filled, ""), READS_INSPECTED))
    except InputError:
        return False


def parse_fastq(lines: list[str], name: str) -> Corpus:
    ids: list[str] = []
    sequences = []
    for title, residues in _reads(lines, name):
        ids.append(next(iter(title.split()), str(len(ids) + 1)))
        sequences.append(residues.upper())
    return Corpus(sequences, ids=ids)


def _reads(lines: list[str], name: str) -> Iterator[tuple[str, str]]:
    """Yield each read's title and residues. Only their number tells where the qualities end."""
    filled = ((number, line) for number, line in enumerate(map(str.strip, lines), 1) if line)

    def malformed(start: int, problem: str) -> InputError:
        return InputError(
            f"{name}, line {start}: a FASTQ read is @name, its residues, +, and as many qualities; "
            f"this one {problem}."
        )

    for start, title in filled:
        if title[0] != "@":
            raise malformed(start, "has no @")
        parts = []
        for number, line in filled:
            if line[0] == "+":
                break
            if line[0] == "@":
                raise malformed(start, "has no +")
            if stray := NOT_A_RESIDUE.search(line):
                raise InputError(f"{name}, line {number}: {stray[0]!r} is not a residue.")
            parts += line.split()
        else:
            raise malformed(start, "is cut short")
        residues, n_qualities = "".join(parts), 0
        while n_qualities < len(residues) and (following := next(filled, None)):
            n_qualities += len(following[1])
        if n_qualities != len(residues):
            raise malformed(start, f"does not have {len(residues):,} qualities")
        yield title[1:], residues
