"""`read_sequences`: finds a file's format and calls its reader."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wfalearn.data.corpus import Corpus
from wfalearn.formats import spice, text
from wfalearn.formats.files import PathLike, name_of, read_lines
from wfalearn.runtime.errors import check_choice, require

FORMATS = ("spice", "pautomac", "words", "characters")


def read_sequences(
    path_or_frame: PathLike,
    format: str | None = None,
    *,
    separator: str | None = None,
    encoding: str | None = None,
    like: Mapping[str, Any] | None = None,
) -> Corpus:
    """Read a file of sequences. `-` is standard input.

    Args:
        format: `"spice"` (or `"pautomac"`), `"words"` or `"characters"`. Found from the contents
            by default.
        separator: What stands between symbols, if it is not white space.
        encoding: The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        like: The `reading` of an earlier corpus, or a model's `reading_`. It settles what the
            file alone leaves open.
    """
    name, like = name_of(path_or_frame), like or {}
    lines = read_lines(path_or_frame, encoding)
    require(any(map(str.strip, lines)), f"{name} is empty.")
    require(not any("\0" in line for line in lines[:100]), f"{name} is not a text file.")
    if format is None:
        format = "words" if separator else _find_format(lines, Path(name), like)
        if format == "words" and not separator:
            separator = like["separator"] if "separator" in like else text.find_separator(lines)
    check_choice("format", format, FORMATS)
    reading: dict[str, Any] = {"format": format}
    if format == "words":
        corpus = text.parse_words(lines, separator)
        reading["separator"] = separator
    elif format == "characters":
        corpus = text.parse_characters(lines)
    else:
        corpus = spice.parse_sample(lines, name)
    require(len(corpus), f"{name} holds no sequences.")
    corpus.reading = reading
    return corpus


def _find_format(lines: list[str], path: Path, like: Mapping[str, Any]) -> str:
    if {".spice", ".pautomac"} & set(path.suffixes):
        return "spice"
    was_plain = like.get("format") in ("words", "characters")
    if spice.looks_like_sample(lines, faultless=was_plain):
        return "spice"
    if was_plain:
        return like["format"]
    return "words" if like or text.looks_like_words(lines) else "characters"
