"""Numbering features by 64-bit keys, which stand for their templates and values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wfalearn.runtime.arrays import Array, check_array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.tags import stored

MULTIPLIER = 0x5851F42D4C957F2D
FEW_KEYS = 100_000


def keys_of(template: int, *columns: Array) -> Array:
    """Mix a template's number and its values into one key a row. Collisions are negligible."""
    keys: Any = np.int64(template + 1)
    for column in columns:
        with np.errstate(over="ignore"):
            keys = (keys ^ (keys >> 29)) * np.int64(MULTIPLIER) + column
    return np.asarray(keys)


def feature_columns(features: list[list[Array]]) -> Array:
    """Return a column of keys for a constant feature, then one for each conjunction of features."""
    kinds = enumerate([[np.zeros_like(features[0][0])], *features])
    return np.column_stack([keys_of(kind, *parts) for kind, parts in kinds])


@stored("KeyIndex")
@dataclass(frozen=True, eq=False)
class KeyIndex:
    """Distinct keys, in order of first appearance."""

    keys: Array

    def __post_init__(self) -> None:
        check_array("keys", self.keys, np.int64, None)

    @classmethod
    def of(cls, keys: Array) -> tuple[KeyIndex, Array]:
        """Also return the number of each key given."""
        distinct, numbers = np.empty(keys.size, np.int64), np.empty(keys.shape, np.int32)
        for room in (min(keys.size, FEW_KEYS), keys.size):  # a small table stays in the cache
            size = _look_up(_blank(room), distinct[:room], keys.ravel(), numbers.ravel(), True)
            if size >= 0:
                break
        return cls(distinct[:size].copy()), numbers

    @cached_property
    def _table(self) -> Array:
        table, numbers = _blank(len(self.keys)), np.empty(len(self.keys), np.int32)
        _look_up(table, self.keys.copy(), self.keys, numbers, True)
        return table

    def find(self, keys: Array) -> Array:
        """Return each key's number, or -1."""
        numbers = np.empty(keys.shape, np.int32)
        _look_up(self._table, self.keys, keys.ravel(), numbers.ravel(), False)
        return numbers


def _blank(n_keys: int) -> Array:
    return np.full(1 << (n_keys + n_keys // 4).bit_length(), -1, np.int32)


@kernel
def _look_up(table: Array, known: Array, keys: Array, numbers: Array, adds: bool) -> int:
    size, mask = 0, len(table) - 1
    for i, key in enumerate(keys):
        slot = (key * MULTIPLIER >> 31) & mask
        while table[slot] >= 0 and known[table[slot]] != key:
            slot = (slot + 1) & mask
        if adds and table[slot] < 0:
            if size == len(known):
                return -1
            table[slot], known[size] = size, key
            size += 1
        numbers[i] = table[slot]
    return size
