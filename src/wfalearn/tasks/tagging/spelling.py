"""What a word's spelling says, as numbers that are the same in every process."""

import re
from collections.abc import Sequence
from zlib import crc32

import numpy as np

from wfalearn.runtime.arrays import Array

TRAITS = [
    "word",
    "lower",
    "shape",
    "prefix1",
    "prefix2",
    "prefix3",
    "suffix1",
    "suffix2",
    "suffix3",
    "suffix4",
    "suffix5",
    "length",
    "signature",
]
_RUNS = re.compile(r"(.)\1+")


def shape_of(word: str) -> str:
    """Return Xx for Paris and d.d for 3.14."""
    kinds = (
        "X" if c.isupper() else "x" if c.isalpha() else "d" if c.isdigit() else c for c in word
    )
    return _RUNS.sub(r"\1", "".join(kinds))[:6]


def _traits(symbol: object) -> list[str]:
    if not isinstance(symbol, str):  # it has no spelling, only an identity
        name = f"\0{symbol!r}"
        return [name, name, *[""] * (len(TRAITS) - 2)]
    lower, shape = symbol.lower(), shape_of(symbol[:40])
    affixes = [lower[:n] for n in (1, 2, 3)] + [lower[-n:] for n in range(1, 6)]
    return [symbol, lower, shape, *affixes, str(min(len(symbol), 12)), f"{shape} {lower[-2:]}"]


def traits_of(symbols: Sequence[object]) -> dict[str, Array]:
    """Return a number for each trait of each symbol."""
    texts = (trait for symbol in symbols for trait in _traits(symbol))
    numbers = np.fromiter((crc32(t.encode("utf-8", "surrogatepass")) for t in texts), np.int64)
    return dict(zip(TRAITS, numbers.reshape(-1, len(TRAITS)).T, strict=True))
