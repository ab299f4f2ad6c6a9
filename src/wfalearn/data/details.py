"""What a corpus knows of each event beside its symbol: its time, and its attributes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from wfalearn.runtime.arrays import Array


class Attribute(NamedTuple):
    """A column of a table: numbers, dates, or codes of categories with -1 for a missing one."""

    values: Array
    categories: list[Any] | None = None

    def take(self, rows: Array) -> Attribute:
        return Attribute(self.values.take(rows), self.categories)

    def decoded(self) -> Array:
        """Return the values, with each category in the place of its code."""
        if self.categories is None:
            return self.values
        return np.fromiter([*self.categories, None], object).take(self.values)


class LazyColumns:
    """A table's other columns, read when first asked for. A corpus and its slices share them."""

    def __init__(self, read: Callable[[], dict[str, Attribute]]) -> None:
        self._read: Callable[[], dict[str, Attribute]] | None = read
        self._columns: dict[str, Attribute] = {}

    def __call__(self) -> dict[str, Attribute]:
        if (read := self._read) is not None:
            self._columns, self._read = read(), None
        return self._columns


@dataclass(frozen=True, eq=False)
class EventDetails:
    """Arrays with an entry for each event, in the order of a corpus's tokens.

    Attributes:
        times: `datetime64` in UTC, or the log's own numbers.
        rows: Where each event is in the `columns`.
        doubt: Why the times may be wrong, though their order is right.
    """

    times: Array | None = None
    rows: Array | None = None
    columns: LazyColumns | None = None
    doubt: str | None = None

    @staticmethod
    def joined(parts: list[EventDetails]) -> EventDetails:
        """Put the events of several files end to end. Times are kept only if all have some."""
        times = [part.times for part in parts if part.times is not None]
        are_alike = len(times) == len(parts) and len({x.dtype.kind == "M" for x in times}) == 1
        whole = EventDetails(np.concatenate(times)) if are_alike else NO_DETAILS
        rows = [part.rows for part in parts if part.rows is not None]
        if not parts or len(rows) < len(parts):
            return whole
        columns = LazyColumns(partial(_joined_columns, parts))
        return replace(whole, rows=np.arange(sum(map(len, rows))), columns=columns)

    def take(self, positions: Array | slice) -> EventDetails:
        times, rows = (None if a is None else a[positions] for a in (self.times, self.rows))
        return replace(self, times=times, rows=rows)

    @cached_property
    def decoded(self) -> dict[str, Array]:
        if self.columns is None or self.rows is None:
            return {}
        return {name: each.take(self.rows).decoded() for name, each in self.columns().items()}


def _joined_columns(parts: list[EventDetails]) -> dict[str, Attribute]:
    """A column that a file lacks is missing for that file's events."""
    columns = {}
    for name in dict.fromkeys(name for part in parts for name in part.decoded):
        found = [part.decoded[name].dtype for part in parts if name in part.decoded]
        dtype = np.result_type(*found) if len({each.kind for each in found}) == 1 else np.dtype("O")
        blanks = (np.full(np.asarray(part.rows).shape, None, dtype) for part in parts)
        pieces = [part.decoded.get(name, blank) for part, blank in zip(parts, blanks, strict=True)]
        columns[name] = Attribute(np.concatenate(pieces, dtype=dtype))
    return columns


NO_DETAILS = EventDetails()
