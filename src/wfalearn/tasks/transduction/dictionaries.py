"""Pronouncing dictionaries, as CMUdict, Kaldi and the Montreal Forced Aligner write them.

An entry is a word and its phones. Comments, the numbers of variants and probabilities are neither.
Each could be text of a plain file of pairs, so the whole file's evidence says whether it is.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from wfalearn.formats.tables.delimited import cut_at
from wfalearn.formats.tables.text_rows import Record

SUFFIXES = {".dict", ".dic", ".lex"}
VARIANT = re.compile(r"(?<=.)\(\d+\)$")
REMARK = re.compile(r"(?:^|\s)#+(?:\s|$)")
DISAMBIGUATION = re.compile(r"\s#\d+$")  # Kaldi's, which tells homophones apart
NUMBER = r"\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"
# The probability of the variant may be followed by three numbers about silence around the word.
WEIGHTED = re.compile(
    rf"""(?P<word>(?=.*\t)[^\t]+?|\S+) \s++
    (?P<probability>1(?:\.0*)?|0?\.\d+|{NUMBER}[eE]-\d+)
    (?:(?=\s+\d+\.)(?:\s++{NUMBER}){{3}}|(?:\t{NUMBER}){{3}})? \s++
    (?P<phones>(?!{NUMBER}(?:\s+{NUMBER})*$).+)""",
    re.VERBOSE,
)


class Markup(NamedTuple):
    """What a file has besides words and phones."""

    comments: bool
    variants: bool
    probabilities: bool


def is_comment(line: str) -> bool:
    """CMUdict has the words `;SEMI-COLON` and `#HASH-MARK`, and a word before a tab may be `#`."""
    return line.startswith(";;;") or ("\t" not in line and bool(REMARK.match(line)))


def find_markup(lines: list[str], is_declared: bool) -> Markup:
    """Look for a dictionary's marks. Less evidence is needed if the file is said to be one."""
    text = "\n".join(lines)
    has_banner = bool(re.search(r"^;;;", text, re.MULTILINE)) if ";;;" in text else False
    is_declared = is_declared or has_banner
    return Markup(
        comments=has_banner or ("#" in text and _has_remarks(lines)),
        variants=is_declared or ("(" in text and _has_variants(lines)),
        probabilities=_has_probabilities(lines[:500], is_declared),
    )


def _cut(line: str) -> list[str]:
    return cut_at(line, "\t") if "\t" in line else line.strip().split(None, 1)


def _has_remarks(lines: list[str]) -> bool:
    """`#` may be a word, or the boundary between two. Then phones follow it."""
    phones, remarks = set[str](), list[str]()
    for line in lines:
        entry, *remark = REMARK.split(line, 1)
        phones.update(entry.split()[1:])
        remarks += "".join(remark).split()
    return 2 * sum(word in phones for word in remarks) < len(remarks)


def _has_variants(lines: list[str]) -> bool:
    """`read(2)` is a variant where `read` is an entry too."""
    words = {_cut(line)[0] for line in lines if line.strip()}
    stems = [VARIANT.sub("", word) for word in words if VARIANT.search(word)]
    return 2 * sum(stem in words for stem in stems) > len(stems)


def _has_probabilities(lines: list[str], is_declared: bool) -> bool:
    entries = [line.strip() for line in lines if line.strip() and not is_comment(line)]
    found = [match for entry in entries if (match := WEIGHTED.fullmatch(entry[:500]))]
    has_point = any("." in match["probability"] for match in found)
    have_own_cells = bool(found) and all(match.string.count("\t") > 1 for match in found)
    if 10 * len(found) > 9 * len(entries):
        return has_point or have_own_cells or is_declared
    return has_point and is_declared  # the aligner lets some entries go without


def entries(lines: list[str], markup: Markup) -> Iterator[Record]:
    """Yield each line's number, with its word and its phones."""
    for number, line in enumerate(lines, 1):
        if markup.comments and line.startswith(";;;"):
            continue
        if markup.comments and "#" in line and not line.startswith("#\t"):
            line = REMARK.split(line, 1)[0]
        if not line.strip():
            continue
        match = markup.probabilities and WEIGHTED.fullmatch(line.strip())
        cells = [match["word"].strip(), match["phones"]] if match else _cut(line)
        if markup.variants:
            cells[0] = VARIANT.sub("", cells[0])
        if "#" in line and any(markup):
            cells[-1] = DISAMBIGUATION.sub("", cells[-1])
        yield number, cells
