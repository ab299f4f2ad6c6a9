"""From the cells of rows to events, for CSV and JSON Lines alike."""

from collections.abc import Callable, Sequence

import numpy as np

from wfalearn.formats.live.events import SKIPPED, Events
from wfalearn.formats.live.lines import DAMAGE, DAMAGED
from wfalearn.formats.live.problems import Problems
from wfalearn.formats.tables.cells import JOINER
from wfalearn.formats.tables.roles import Roles

ONLY_CASE = "1"


def events_of(
    column: Callable[[int], list[str]], roles: Roles, lines: Sequence[int], problems: Problems
) -> Events:
    """Return an event for each row. `column(i)` gives the stripped cells of a column."""
    cases = [ONLY_CASE] * len(lines) if roles.case is None else column(roles.case)
    symbols, *details = map(column, roles.symbol)
    if details:
        rows = zip(symbols, *details, strict=True)
        symbols = [JOINER.join(filter(None, cells)) if cells[0] else "" for cells in rows]
    times = column(roles.time[0]) if roles.time else None
    if times and len(roles.time) > 1:
        times = list(map(_with_clock, times, column(roles.time[1]), strict=True))
    events = Events.of(cases, symbols, times, lines)
    if all(cases) and all(symbols) and DAMAGE not in "".join(cases) + "".join(symbols):
        return events
    has_case = np.ones(len(events), bool)
    for row, (case, symbol) in enumerate(zip(cases, symbols, strict=True)):
        if DAMAGE in case or DAMAGE in symbol:
            problems.skip(lines[row], DAMAGED)
        elif not (case and symbol):
            problems.skip(lines[row], "it has no activity" if case else "it has no case")
        else:
            continue
        events.statuses[row], has_case[row] = SKIPPED, bool(case) and DAMAGE not in case
    return events.take(has_case)


def lost_events(losses: Sequence[tuple[int, str]]) -> Events:
    """Return a mark for each `(line, case)` where a line that is no row still names its case."""
    named = [(line, case) for line, case in losses if case and DAMAGE not in case]
    return Events.of([case for _, case in named], lines=[line for line, _ in named], status=SKIPPED)


def _with_clock(day: str, clock: str) -> str:
    """A date may carry a midnight of its own."""
    if day.endswith((" 00:00", "T00:00", " 00:00:00", "T00:00:00")):
        day = day[: day.rindex("T" if "T00:" in day else " ")]
    return f"{day} {clock}" if day and clock else ""
