"""From the cells of rows to events, for CSV and JSON Lines alike."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from wfalearn.formats.layout import Layout
from wfalearn.formats.live.conditions import Conditions
from wfalearn.formats.live.decoding import DAMAGE, DAMAGED
from wfalearn.formats.live.events import SKIPPED, Events
from wfalearn.formats.live.problems import Problems
from wfalearn.formats.live.time_cells import TimeJoiner
from wfalearn.formats.tables.cells import JOINER
from wfalearn.formats.tables.columns import NUMBER, Finder
from wfalearn.formats.tables.roles import Roles, choose_roles
from wfalearn.runtime.errors import InputError, require

ONLY_CASE = "1"


class Columns(NamedTuple):
    """A header, its roles, and the column of each condition of `where`."""

    names: list[str]
    roles: Roles
    tested: list[int]


class EventMaker:
    """Finds columns as the reader of files does, and makes an event of each row."""

    def __init__(self, layout: Layout, conditions: Conditions, problems: Problems) -> None:
        self.layout, self.conditions, self.problems = layout, conditions, problems
        self._times = TimeJoiner()

    def columns(self, names: list[str], preview: list[list[str]], layout: Layout) -> Columns:
        """Choose from a header and the rows that have come, which may be few, or bad."""
        finder = Finder(self.problems.name, names, preview, layout)
        try:
            roles = _event_roles(finder)
        except InputError as error:
            with suppress(InputError):
                return self._with_tests(
                    finder, _event_roles(Finder(finder.name, names, [], layout))
                )
            raise error
        return self._with_tests(finder, roles)

    def _with_tests(self, finder: Finder, roles: Roles) -> Columns:
        tested = [finder.called(name, "where") for name in self.conditions.names]
        return Columns(finder.columns, roles, tested)

    def events(
        self, column: Callable[[int], list[str]], columns: Columns, lines: Sequence[int]
    ) -> Events:
        """Return an event for each row. `column(i)` gives the stripped cells of a column."""
        roles, times = columns.roles, None
        cases = [ONLY_CASE] * len(lines) if roles.case is None else column(roles.case)
        symbols, *details = map(column, roles.symbol)
        if details:
            rows = zip(symbols, *details, strict=True)
            symbols = [JOINER.join(filter(None, cells)) if cells[0] else "" for cells in rows]
        if roles.time:
            names = [columns.names[i] for i in roles.time]
            times = self._times.joined(list(map(column, roles.time)), names)
        events = Events.of(cases, symbols, times, lines)
        if columns.tested:
            events.matches = self.conditions.matches(list(map(column, columns.tested)))
        if all(cases) and all(symbols) and DAMAGE not in "".join(cases) + "".join(symbols):
            return events
        return self._without_bad(events)

    def _without_bad(self, events: Events) -> Events:
        has_case, lines = np.ones(len(events), bool), events.lines.tolist()
        for row, (case, symbol) in enumerate(zip(events.cases, events.symbols, strict=True)):
            if DAMAGE in case or DAMAGE in symbol:
                self.problems.skip(lines[row], DAMAGED)
            elif not (case and symbol):
                self.problems.skip(lines[row], "it has no activity" if case else "it has no case")
            else:
                continue
            events.statuses[row], has_case[row] = SKIPPED, bool(case) and DAMAGE not in case
        return events.take(has_case)


def _event_roles(finder: Finder) -> Roles:
    roles = choose_roles(finder)
    require(roles.symbol, f"{finder.name} must have a row per event to be followed.")
    return roles._replace(time=(roles.position or 0,)) if _is_numbered(finder, roles) else roles


def _is_numbered(finder: Finder, roles: Roles) -> bool:
    """Tell whether a column of steps gives the order. A model's own log has settled that."""
    if roles.position is None or finder.layout.like.symbol or not finder.preview:
        return False
    cases = ("" if roles.case is None else row[roles.case] for row in finder.preview)
    steps = (row[roles.position] for row in finder.preview)
    are_distinct = len(set(zip(cases, steps, strict=True))) == len(finder.preview)
    return are_distinct and finder.is_mostly(roles.position, NUMBER.fullmatch)


def lost_events(losses: Sequence[tuple[int, str]]) -> Events:
    """Return a mark for each `(line, case)` where a line that is no row still names its case."""
    named = [(line, case) for line, case in losses if case and DAMAGE not in case]
    return Events.of([case for _, case in named], lines=[line for line, _ in named], status=SKIPPED)
