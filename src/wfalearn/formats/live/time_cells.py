"""A time that stands in several cells, or in bare digits, as one text that can be read."""

import re

from wfalearn.formats.tables.header import plain
from wfalearn.formats.tables.time_columns import MONTH, is_called_date

SHORT_DATE = re.compile(r"\d?\d([0-2]\d|3[01])\d\d")
MIDNIGHTS = (" 00:00", "T00:00", " 00:00:00", "T00:00:00")


class TimeJoiner:
    """Remembers how wide a clock of digits is, since one block alone may not show it."""

    def __init__(self) -> None:
        self._width = 2

    def joined(self, columns: list[list[str]], names: list[str]) -> list[str]:
        """Take the cells of a time, or those of a date's parts and then maybe of its clock."""
        if len(columns) == 1:
            return _dated(columns[0]) if is_called_date(names[0]) else columns[0]
        *parts, last = columns
        is_in_parts = len(parts) > 1 or any(map(MONTH.fullmatch, parts[0][:9]))
        if is_in_parts and len(parts) < 3 and max(map(len, last)) <= 2:  # the last part is the day
            return [" ".join(cells) if all(cells) else "" for cells in zip(*columns, strict=True)]
        days = list(map(" ".join, zip(*parts, strict=True)))
        tidy = {day: _bare_day(day) for day in set(days)}
        # Just after midnight, a clock without its zeros is too short to show that it has seconds.
        has_seconds = days[0].isdecimal() and plain(names[-1]).endswith("time")
        pairs = zip(map(tidy.get, days), self._with_colons(last, has_seconds), strict=True)
        return [f"{day} {clock}" if day and clock else "" for day, clock in pairs]

    def _with_colons(self, clocks: list[str], has_seconds: bool) -> list[str]:
        """Write 235950 as a clock. It may have lost its first zeros, or have no seconds."""
        digits = {clock for clock in set(clocks) if clock.isdecimal() and len(clock) <= 6}
        if 2 * sum(map(digits.__contains__, clocks)) <= len(clocks):
            return clocks
        longest = max(map(len, digits))
        self._width = max(self._width, longest + longest % 2)
        width = 6 if has_seconds and self._width == 2 else self._width
        padded = {clock: clock.zfill(width).ljust(6, "0") for clock in digits}
        spelled = {clock: f"{x[:2]}:{x[2:4]}:{x[4:]}" for clock, x in padded.items()}
        return list(map(spelled.get, clocks, clocks, strict=True))


def _dated(cells: list[str]) -> list[str]:
    """With a clock, a date of six digits cannot pass for a number."""
    dates = {x: f"{x.zfill(6)} 00:00" for x in set(cells) if len(x) < 7 and SHORT_DATE.fullmatch(x)}
    return list(map(dates.get, cells, cells, strict=True)) if dates else cells


def _bare_day(day: str) -> str:
    """A date may carry a midnight of its own, or have lost its first zero."""
    if day.endswith(MIDNIGHTS):
        return day[: day.rindex("T" if "T00:" in day else " ")]
    return day.zfill(6) if len(day) == 5 and day.isdecimal() else day.strip()
