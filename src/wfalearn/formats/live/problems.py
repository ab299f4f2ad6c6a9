"""Counting the lines that could not be used, and naming them without flooding a log."""

from collections import Counter
from collections.abc import Callable
from time import monotonic

NAMED_AT_ONCE = 10
SECONDS_BETWEEN = 10.0


class Problems:
    """Names the first lines with each kind of problem, and from then on one every so often."""

    def __init__(self, name: str, report: Callable[[str], None]) -> None:
        self.name, self._report = name, report
        self.n_skipped = self.n_late = 0
        self._counts: Counter[str] = Counter()
        self._last_named: dict[str, float] = {}

    def skip(self, line: int, problem: str, value: str | None = None) -> None:
        self.n_skipped += 1
        self.note(line, f"skipped, as {problem}", value)

    def late(self, line: int, case: str) -> None:
        self.n_late += 1
        self.note(line, "late, as a later event of its case has been passed on", case)

    def summary(self) -> str:
        return f"{self.n_skipped:,} skipped, {self.n_late:,} late"

    def note(self, line: int, kind: str, value: str | None = None) -> None:
        """`kind` is one of a fixed set of texts. What varies goes in `value`."""
        self._counts[kind] += 1
        count, now = self._counts[kind], monotonic()
        if count > NAMED_AT_ONCE and now - self._last_named[kind] < SECONDS_BETWEEN:
            return
        self._last_named[kind] = now
        message = f"{self.name}, line {line}: {kind}"
        message += "." if value is None else f" ({value[:60]!r})."
        if count >= NAMED_AT_ONCE:
            message += f" That makes {count:,}; only one in {SECONDS_BETWEEN:g} s is named now."
        self._report(message)
