"""Which live case is in which slot, in bounded memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wfalearn.runtime.arrays import Array

UNJUDGED = -1  # the slot of an event whose case cannot be followed
MOST_REMEMBERED = 1_000_000  # forgotten cases in a generation; there are two


class OpenCases:
    """Gives each open case a slot, and remembers those that it had to let go.

    Attributes:
        n_forgotten: The cases that were let go to keep within the limit.
        has_lost_track: Whether so many were let go that the oldest are no longer known by name.
    """

    def __init__(self, limit: int) -> None:
        self._limit, self._clock = limit, 0
        self._slots: dict[Any, int] = {}
        self._names: list[Any] = []
        self._free: list[int] = []
        self._last_seen = np.zeros(0, np.int64)
        self._unjudged, self._long_unjudged = set[int](), set[int]()  # hashes of names
        self.n_forgotten, self.has_lost_track = 0, False

    def assign(self, names: Sequence[Any], are_ends: list[bool]) -> tuple[Array, Array]:
        """Return the slot of each event, and whether it opens its case. An end frees the slot."""
        known, slots, firsts = self._slots, list[int](), list[int]()
        for name, is_end in zip(names, are_ends, strict=True):
            slot = known.get(name)
            if slot is None:
                slot = self._open(name, is_end)
                firsts.append(len(slots))
            if is_end and slot != UNJUDGED:
                self._release(name)
            slots.append(slot)
        found, is_first = np.array(slots, np.int64), np.zeros(len(slots), bool)
        is_first[firsts] = True
        self._note_times(found[found != UNJUDGED])
        return found, is_first

    def abandon(self, name: Any) -> None:
        """Give a case no slot until it ends."""
        if name in self._slots:
            self._release(name)
        if len(self._unjudged) >= max(self._limit, MOST_REMEMBERED):
            self.has_lost_track |= bool(self._long_unjudged)
            self._unjudged, self._long_unjudged = set(), self._unjudged
        self._unjudged.add(hash(name))

    def keep_to_limit(self) -> None:
        """Forget the cases that have been idle for longest. A margin makes that seldom."""
        excess = len(self._slots) - self._limit
        if excess <= self._limit // 32:
            return
        in_use = np.fromiter(self._slots.values(), np.int64, len(self._slots))
        for slot in in_use[np.argpartition(self._last_seen[in_use], excess - 1)[:excess]].tolist():
            self.abandon(self._names[slot])
        self.n_forgotten += excess

    def _open(self, name: Any, is_end: bool) -> int:
        key = hash(name)
        if key in self._unjudged or key in self._long_unjudged:
            self._long_unjudged.discard(key)
            (self._unjudged.discard if is_end else self._unjudged.add)(key)
            return UNJUDGED
        if not self._free:
            self._free.append(len(self._names))
            self._names.append(None)
        slot = self._slots[name] = self._free.pop()
        self._names[slot] = name
        return slot

    def _release(self, name: Any) -> None:
        self._free.append(self._slots.pop(name))

    def _note_times(self, slots: Array) -> None:
        if len(self._names) > len(self._last_seen):
            self._last_seen = np.resize(self._last_seen, 2 * len(self._names))
        np.maximum.at(self._last_seen, slots, self._clock + np.arange(len(slots)))
        self._clock += len(slots)
