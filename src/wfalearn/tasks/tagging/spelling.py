"""What a word's spelling says, as numbers that are the same in every process."""

import re
from collections.abc import Sequence
from zlib import crc32

import numpy as np

from wfalearn.runtime.arrays import Array

AFFIXES = ("prefix1", "prefix2", "prefix3", "suffix1", "suffix2", "suffix3", "suffix4", "suffix5")
FEATURES = ("word", "lower", "shape", *AFFIXES, "length", "signature")


def shape_of(word: str) -> str:
    """Return Xx for Paris and d.d for 3.14."""
    return re.sub(r"(.)\1+", r"\1", "".join(map(_kind_of, word)))[:6]


def _kind_of(character: str) -> str:
    if character.isupper():
        return "X"
    if character.isalpha():
        return "x"
    return "d" if character.isdigit() else character


def _features(symbol: object) -> list[str]:
    if not isinstance(symbol, str):  # it has no spelling, only an identity
        return [f"\0{symbol!r}"] * 2 + [""] * (len(FEATURES) - 2)
    lower, shape = symbol.lower(), shape_of(symbol[:40])
    affixes = [lower[:n] for n in (1, 2, 3)] + [lower[-n:] for n in range(1, 6)]
    return [symbol, lower, shape, *affixes, str(min(len(symbol), 12)), f"{shape} {lower[-2:]}"]


def spelling_features(symbols: Sequence[object]) -> dict[str, Array]:
    """Return, for each of `FEATURES`, a hash of its value for each symbol.

    Model files hold these hashes, so a change to any feature needs a migration.
    """
    texts = (feature for symbol in symbols for feature in _features(symbol))
    hashes = np.fromiter((crc32(text.encode("utf-8", "surrogatepass")) for text in texts), np.int64)
    return dict(zip(FEATURES, hashes.reshape(-1, len(FEATURES)).T, strict=True))
