"""Giving each distinct Python value in some rows a number, at the speed of the interpreter's C."""

from array import array
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from functools import reduce
from itertools import count
from numbers import Integral
from operator import iadd, itemgetter
from typing import Any

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.keys import KeyIndex
from wfalearn.runtime.arrays import Array, row_offsets

VALUES_AT_ONCE = 4096  # few enough to stay in the cache between two passes
FEWEST_PACKED = 20_000  # for fewer strings, packing saves less than it costs to load a kernel
STRINGS_AT_ONCE = 1 << 14
KEY_BYTES = 8
KEY_MASKS = np.array([(1 << 8 * n) - 1 for n in range(KEY_BYTES + 1)], np.uint64).view(np.int64)


def number_values(rows: list[Any]) -> tuple[Batch, list[Any]]:
    """Return the rows as codes, and the value of each. An unhashable one raises `TypeError`."""
    offsets = row_offsets(rows)
    if offsets[-1] >= FEWEST_PACKED and (packed := _number_strings(rows, offsets)):
        return packed
    batch = Batch(np.empty(offsets[-1], np.int32), offsets)
    numbers: dict[Hashable, int] = defaultdict(count().__next__)
    codes_of_bytes = np.full(256, -1, np.int32)
    for run in batch.runs(VALUES_AT_ONCE, VALUES_AT_ONCE):
        values: list[Any] = reduce(iadd, rows[run], [])
        out = batch.tokens[offsets[run.start] : offsets[run.stop]]
        if len(values) < 64:
            out[:] = [numbers[value] for value in values]
        elif not _as_bytes(values, numbers, codes_of_bytes, out):
            codes = itemgetter(*values)(numbers)
            out[:] = memoryview(bytes(codes) if len(numbers) <= 256 else array("I", codes))
    return batch, list(numbers)


def _number_strings(rows: list[Any], offsets: Array) -> tuple[Batch, list[Any]] | None:
    """Number short strings by their bytes, without hashing each. Return None for other values."""
    keys = np.empty(offsets[-1], np.int64)
    long_keys: dict[Hashable, int] = defaultdict(count(1).__next__)
    for run in Batch(keys, offsets).runs(STRINGS_AT_ONCE, STRINGS_AT_ONCE):
        out = keys[offsets[run.start] : offsets[run.stop]]
        if len(out) and not _pack(rows[run], long_keys, out):
            return None
    tokens = KeyIndex.of(keys)[1]
    highest = np.maximum.accumulate(tokens)
    firsts = np.searchsorted(highest, np.arange(highest[-1] + 1, dtype=np.int32))
    owners = np.searchsorted(offsets, firsts, "right") - 1
    places = zip(owners.tolist(), (firsts - offsets[owners]).tolist(), strict=True)
    values = [rows[row][place] for row, place in places]
    # Another subclass of str may have its own idea of equality.
    is_plain = set(map(type, values)) <= {str, np.str_}
    return (Batch(tokens, offsets), values) if is_plain else None


def _pack(rows: list[Any], long_keys: dict[Hashable, int], out: Array) -> bool:
    """Give each string a key that only equal strings share. Tell whether that could be done.

    The key is the string's UTF-8, padded with zeros. A string too long for that is numbered in
    `long_keys`, and its key begins with a zero byte, as no other does but the empty string's.
    """
    try:
        text = "\0".join(map("\0".join, filter(None, rows))).encode()
    except TypeError, UnicodeEncodeError:
        return False
    data = np.frombuffer(b"\0" + text + bytes(KEY_BYTES), np.uint8)
    gaps = np.flatnonzero(data[: len(text) + 2] == 0)
    if len(gaps) != len(out) + 1:  # some string holds a zero itself
        return False
    lengths = np.diff(gaps) - 1
    long = np.flatnonzero(lengths > KEY_BYTES)
    if len(long) > len(out) // 32:  # hashing them all is then quicker
        return False
    windows = np.ndarray(len(text) + 1, "<i8", data, offset=1, strides=(1,))
    np.bitwise_and(windows.take(gaps[:-1]), KEY_MASKS.take(lengths, mode="clip"), out=out)
    spans = zip(gaps[long].tolist(), lengths[long].tolist(), strict=True)
    out[long] = [long_keys[text[start : start + length]] << 8 for start, length in spans]
    # The table's hash ignores a key's top bytes, and only those part event_01 from event_02.
    bits = out.view(np.uint64)
    bits ^= bits >> np.uint64(32)
    return True


def _as_bytes(values: list[Any], numbers: dict[Hashable, int], known: Array, out: Array) -> bool:
    """Number small integers without hashing each. Tell whether the values were such."""
    with suppress(TypeError, ValueError):
        data = bytes(values) if isinstance(values[0], Integral) else b""
        points = np.frombuffer(data, np.uint8)
        if data and known.take(points, out=out, mode="wrap").min() < 0:
            for place in sorted(map(data.find, set(points[out < 0].tolist()))):
                known[data[place]] = numbers[values[place]]
            known.take(points, out=out)
        return bool(data)
    return False


def number_array(values: Array) -> tuple[Array, Array]:
    """Return a code for each of some integers, and the distinct ones in order."""
    bound = int(values.max(initial=0)) + 1
    if values.min(initial=0) >= 0 and bound <= 8 * len(values):  # a table is quicker than a sort
        present = np.zeros(bound, bool)
        present[values] = True
        codes = np.cumsum(present, dtype=np.int32) - np.int32(1)
        return codes[values], np.flatnonzero(present)
    distinct, codes = np.unique(values, return_inverse=True)
    return codes.astype(np.int32), distinct
