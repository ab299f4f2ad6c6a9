"""Lines of words as codes, without a Python string for every word."""

import re

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.keys import KeyIndex
from wfalearn.runtime.arrays import Array, offsets_of
from wfalearn.runtime.compiled import kernel

LETTER, BLANK, SEPARATOR, LINE_END = range(4)
BLANKS = b" \t\r\n\v\f\x1c\x1d\x1e\x1f"
WIDE_BLANKS = re.compile(
    rb"\xc2[\x85\xa0]|\xe1\x9a\x80|\xe2\x80[\x80-\x8a\xa8\xa9\xaf]|\xe2\x81\x9f|\xe3\x80\x80"
)
# No UTF-8 text holds these two bytes, so they can stand for a separator and for a line's end.
OWN_SEPARATOR, OWN_LINE_END = b"\xfe", b"\xff"


def number_words(
    lines: list[str] | bytes, separator: str | None = None, blanks: str = ""
) -> tuple[Batch, list[str]]:
    """Return lines, or UTF-8 text, as codes; and the word of each code.

    Words are divided by the separator and stripped or, without one, by white space and `blanks`.
    """
    kinds = np.full(256, LETTER, np.uint8)
    kinds[list(BLANKS + blanks.encode())] = BLANK if separator else SEPARATOR
    kinds[OWN_SEPARATOR[0]], kinds[OWN_LINE_END[0]] = SEPARATOR, LINE_END
    if isinstance(lines, bytes):
        text, kinds[ord("\n")] = lines + b"\n" * (not lines.endswith(b"\n")), LINE_END
    else:
        text = b"".join([line.encode("utf-8", "surrogatepass") + OWN_LINE_END for line in lines])
    if separator:
        text = text.replace(separator.encode(), OWN_SEPARATOR)
    elif not text.translate(None, OWN_LINE_END).isascii():
        text = WIDE_BLANKS.sub(b" ", text)
    data = np.frombuffer(text, np.uint8)
    keys, ends = np.empty(len(data) // 2, np.int64), np.empty(len(data) // 2, np.int64)
    offsets = np.zeros(len(data) + 1, np.int64)
    n_words, n_lines = _cut(data, kinds, keys, ends, offsets)
    index, tokens = KeyIndex.of(keys[:n_words])
    bounds = np.empty((len(index.keys), 2), np.int64)
    _first_places(data, kinds, tokens, ends, bounds)
    words = [text[a:b].decode("utf-8", "surrogatepass").strip() for a, b in bounds.tolist()]
    batch = Batch(tokens, offsets[: n_lines + 1].copy())
    if len(distinct := dict.fromkeys(words)) == len(words) and "" not in distinct:
        return batch, words
    # Stripping wide blanks has made some words equal, or empty.
    numbers = {word: code for code, word in enumerate(filter(None, distinct))}
    tokens = np.array([numbers.get(word, -1) for word in words], np.int32)[tokens]
    return Batch(tokens[tokens >= 0], offsets_of(tokens >= 0)[batch.offsets]), list(numbers)


@kernel
def _cut(data: Array, kinds: Array, keys: Array, ends: Array, offsets: Array) -> tuple[int, int]:
    """Hash each word, and note where it and each line end. Return how many there are of both."""
    n_words = n_lines = 0
    running, key, end = 0, 0, -1
    for place, byte in enumerate(data):
        kind = kinds[byte]
        if kind == LETTER or (kind == BLANK and end >= 0):
            running = (running ^ (running >> 31) ^ (byte + 256)) * 0x5851F42D4C957F2D
            if kind == LETTER:
                key, end = running, place + 1
        elif kind != BLANK:
            if end >= 0:
                keys[n_words], ends[n_words], n_words = key, end, n_words + 1
            running, end = 0, -1
            if kind == LINE_END:
                n_lines += 1
                offsets[n_lines] = n_words
    return n_words, n_lines


@kernel
def _first_places(data: Array, kinds: Array, tokens: Array, ends: Array, bounds: Array) -> None:
    n_found = 0
    for place, token in enumerate(tokens):
        if token == n_found:
            start = ends[place]
            while start and kinds[data[start - 1]] < SEPARATOR:
                start -= 1
            bounds[token, 0], bounds[token, 1], n_found = start, ends[place], n_found + 1
