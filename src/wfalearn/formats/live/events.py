"""A block of events, as it passes from stage to stage."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from wfalearn.runtime.arrays import Array

# A skipped or late row stays in its block, to mark the place where its case lost an event.
SOUND, SKIPPED, LATE = range(3)


class Row(NamedTuple):
    """One event, for the stages that go case by case."""

    case: Any
    symbol: Any
    spelled_time: str | None
    line: int
    time: float = math.nan
    status: int = SOUND
    nanos: int = 0
    matches: int = 0


@dataclass
class Events:
    """An array for each field.

    Attributes:
        spelled_times: As the stream wrote them, or None.
        times: In seconds, or NaN.
        statuses: `SOUND`, `SKIPPED` or `LATE`.
        nanos: Those past the last whole microsecond, which `times` cannot hold.
        matches: A bit for each condition of `where` whose value the row has.
    """

    cases: Array
    symbols: Array
    spelled_times: Array
    lines: Array
    times: Array
    statuses: Array
    nanos: Array
    matches: Array

    @classmethod
    def of(
        cls,
        cases: Sequence[Any] = (),
        symbols: Sequence[Any] | None = None,
        spelled_times: Sequence[str | None] | None = None,
        lines: Sequence[int] | Array = (),
        status: int = SOUND,
    ) -> Events:
        size = len(cases)

        def objects(values: Sequence[Any] | None) -> Array:
            return np.full(size, None) if values is None else np.fromiter(values, object, size)

        return cls(
            objects(cases),
            objects(symbols),
            objects(spelled_times),
            np.asarray(lines, np.int64),
            np.full(size, np.nan),
            np.full(size, status, np.int8),
            np.zeros(size, np.int16),
            np.zeros(size, np.int64),
        )

    @classmethod
    def of_rows(cls, rows: Sequence[Row]) -> Events:
        types = (field.dtype for field in vars(cls.of()).values())
        return cls(
            *(np.fromiter(map(itemgetter(i), rows), x, len(rows)) for i, x in enumerate(types))
        )

    @classmethod
    def joined(cls, blocks: Sequence[Events]) -> Events:
        """Return the events of several blocks, in order of arrival."""
        filled = list(filter(len, blocks))
        if len(filled) < 2:
            return filled[0] if filled else cls.of()
        fields = zip(*(vars(block).values() for block in filled), strict=True)
        events = cls(*map(np.concatenate, fields))
        return events.sorted_by(events.lines)

    def __len__(self) -> int:
        return len(self.lines)

    def rows(self) -> Iterator[Row]:
        return map(Row, *(field.tolist() for field in vars(self).values()), strict=True)

    def unsound_rows(self) -> list[int]:
        return np.flatnonzero(self.statuses != SOUND).tolist()

    def take(self, rows: Array) -> Events:
        return Events(*(field[rows] for field in vars(self).values()))

    def sorted_by(self, keys: Array) -> Events:
        is_sorted = np.all(keys[:-1] <= keys[1:])
        return self if is_sorted else self.take(np.argsort(keys, kind="stable"))
