"""FASTA: a `>name` line, then the sequence over any number of lines, in either letter case.

FASTQ has four lines to a read: `@name`, the sequence, `+`, and a quality for each residue.
"""

import re

from wfalearn.data.corpus import Corpus
from wfalearn.runtime.errors import InputError

NOT_A_RESIDUE = re.compile(r"[^A-Za-z*.\-\s]")


def parse_fasta(lines: list[str], name: str) -> Corpus:
    ids: list[str] = []
    parts: list[list[str]] = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if line.startswith(">"):
            ids.append(next(iter(line[1:].split()), str(len(ids) + 1)))
            parts.append([])
        elif line and line[0] not in ";#":
            if not parts:
                raise InputError(f"{name}, line {number}: a FASTA record begins with >name.")
            if stray := NOT_A_RESIDUE.search(line):
                raise InputError(f"{name}, line {number}: {stray[0]!r} is not a residue.")
            parts[-1] += line.split()
    return Corpus(["".join(part).upper() for part in parts], ids=ids)


def looks_like_fastq(filled: list[str]) -> bool:
    marks = [line[0] for line in filled[:4]]
    return len(marks) == 4 and marks[::2] == ["@", "+"] and len(filled[1]) == len(filled[3])


def parse_fastq(lines: list[str], name: str) -> Corpus:
    as_fasta, row = [""] * len(lines), 0
    while row < len(lines):
        title, residues, plus, qualities = map(str.strip, [*lines[row : row + 4], "", "", ""][:4])
        if not title:
            row += 1
            continue
        if title[0] + plus[:1] != "@+" or len(residues) != len(qualities):
            raise InputError(
                f"{name}, line {row + 1}: a FASTQ read is @name, its residues, +, and as many "
                "qualities, each on one line."
            )
        as_fasta[row : row + 2] = ">" + title[1:], residues
        row += 4
    return parse_fasta(as_fasta, name)
