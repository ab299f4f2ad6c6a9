"""FASTA: a `>name` line, then the sequence over any number of lines, in either letter case."""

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
