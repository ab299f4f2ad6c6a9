"""Giving each distinct Python value in some rows a number, at the speed of the interpreter's C."""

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
from wfalearn.runtime.arrays import Array, row_offsets

VALUES_AT_ONCE = 4096  # few enough to stay in the cache between two passes


def number_values(rows: list[Any]) -> tuple[Batch, list[Any]]:
    """Return the rows as codes, and the value of each. An unhashable one raises `TypeError`."""
    offsets = row_offsets(rows)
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
            out[:] = memoryview(bytes(codes)) if len(numbers) <= 256 else codes
    return batch, list(numbers)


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
