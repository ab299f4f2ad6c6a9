"""Telling from a stream's first lines which kind of rows it has."""

from collections.abc import Container

from wfalearn.formats.detection import RAW_LOG
from wfalearn.formats.live.cells import Columns, EventMaker, lost_events
from wfalearn.formats.live.csv_rows import CsvRows
from wfalearn.formats.live.decoding import DAMAGE, DAMAGED
from wfalearn.formats.live.events import Events
from wfalearn.formats.live.json_rows import JsonRows, parse_object
from wfalearn.formats.live.lines import LONGEST_LINE
from wfalearn.formats.live.sequence_rows import SequenceRows
from wfalearn.formats.tables.delimited import Grid, find_grid
from wfalearn.formats.tables.header import MOST_TITLE_ROWS, plain
from wfalearn.formats.tables.roles import Roles
from wfalearn.formats.tables.time_columns import POSITION_NAMES
from wfalearn.formats.text import FIRST_FIELD, looks_like_log
from wfalearn.runtime.errors import InputError, require

MOST_LINES_BEFORE_HEADER = 1000
CHARACTERS_KEPT = 2000
Rows = CsvRows | JsonRows | SequenceRows


class Parser:
    """Turns blocks of lines into events, in order of arrival.

    The lines are events, as CSV with a header or as JSON Lines, if the model's were, columns are
    named, or the first lines say so. Otherwise each line is a whole sequence.
    """

    def __init__(self, maker: EventMaker, alphabet: Container[str] | None) -> None:
        layout = self._layout = maker.layout
        self._maker, self._alphabet, self._problems = maker, alphabet, maker.problems
        self._json = JsonRows(maker)
        self._rows: Rows | None = None
        self._header: Grid | None = None
        may_be_lines = not layout.like.symbol or layout.split or layout.case == FIRST_FIELD
        self._has_events = bool(layout.format or layout.needs_table or not may_be_lines)
        self._above: list[tuple[int, str]] = []
        if layout.format in ("words", "characters"):
            self._rows = SequenceRows(layout, self._problems)

    @property
    def has_sequences(self) -> bool:
        return isinstance(self._rows, SequenceRows)

    @property
    def has_cases(self) -> bool:
        """Whether a column names the cases."""
        return self._columns.roles.case is not None

    @property
    def has_steps(self) -> bool:
        """Whether the time column only numbers the events of each case."""
        names, roles, _ = self._columns
        return any(plain(names[i]) in POSITION_NAMES.split() for i in roles.time)

    @property
    def _columns(self) -> Columns:
        rows = self._rows
        return rows.columns if isinstance(rows, CsvRows | JsonRows) else Columns([], Roles(), [])

    def parse(self, texts: list[str], first: int) -> Events:
        if self._rows is None and not self._has_events:
            self._choose_kind(texts)
        if self._rows is not None:
            return self._rows.parse(texts, first)
        for offset, text in enumerate(texts):
            line = first + offset
            if not text.strip():
                continue
            # Columns are told by their values too, so a header waits for the line below it.
            if self._header:
                return self._begin(
                    self._csv_rows(self._header, texts[offset:]), texts[offset:], line
                )
            if not text.lstrip().startswith("{"):
                self._header = self._header_in(text)
            elif (record := parse_object(text)) and self._json.find_columns(
                tuple(record), [record]
            ):
                return self._begin(self._json, texts[offset:], line)
            if not self._header:
                self._skip_above(line, text)
        return Events.of()

    def finish(self) -> Events:
        """Only CSV holds lines back: a header, or those of a quotation that is open."""
        if self._rows is None and self._header:
            self._rows = self._csv_rows(self._header, [])
        return self._rows.finish() if isinstance(self._rows, CsvRows) else Events.of()

    def check_understood(self) -> None:
        """A stream of which nothing could be read must not pass for one without alarms."""
        if self._rows is None and self._above:
            self._refuse_raw_log([text for _, text in self._above])
            raise InputError(
                f"{self._problems.name} has no header, and no line of JSON Lines, that names the "
                "case and the activity; use --case and --symbol."
            )

    def _csv_rows(self, header: Grid, below: list[str]) -> CsvRows:
        return CsvRows(header.rows[0], header.separator, below, self._alphabet, self._maker)

    def _begin(self, rows: CsvRows | JsonRows, texts: list[str], first: int) -> Events:
        layout, name, self._rows = self._layout, self._problems.name, rows
        require(not layout.split, f"{name} has an event in each row, so there is no cell to split.")
        losses = [(line, case) for line, text in self._above for case in rows.cases_in(text)]
        events = rows.parse(texts, first)
        needs_times = layout.cuts or layout.since is not None or layout.until is not None
        has_times = rows.columns.roles.time or any(events.spelled_times)
        require(
            has_times or not needs_times,
            f"{name} has no times, which --gap, --window, --since and --until need. Name their "
            "column with --time.",
        )
        return Events.joined([lost_events(losses), events])

    def _skip_above(self, line: int, text: str) -> None:
        problem = "no header or JSON object has named the case and the activity yet"
        self._problems.skip(line, DAMAGED if DAMAGE in text else problem)
        self._above.append((line, text[:CHARACTERS_KEPT]))
        if len(self._above) == MOST_TITLE_ROWS:  # a program may log a few lines as it starts
            self._refuse_raw_log([text for _, text in self._above])
        if len(self._above) > MOST_LINES_BEFORE_HEADER:
            self.check_understood()

    def _refuse_raw_log(self, lines: list[str]) -> None:
        """Rows of a table have times and words too, and their header may be still to come."""
        if looks_like_log(lines) and not lines[0].lstrip().startswith("{"):
            grid = find_grid(lines, self._layout)
            has_columns = grid and grid.regularity[1] == 1 and grid.regularity[2] > 2
            require(has_columns, f"{self._problems.name} {RAW_LOG}")

    def _choose_kind(self, texts: list[str]) -> None:
        layout = self._layout
        opening = [text for text in texts if text.strip() and DAMAGE not in text]
        # Only a model that has read no file leaves it open what may follow a bad first line.
        is_open = layout.like.format in (None, "symbols")
        for text in opening[: MOST_TITLE_ROWS if is_open else 1]:
            grid = self._header_in(text)
            is_json = is_open and text.lstrip().startswith('{"')
            if is_json or parse_object(text) or (grid and len(grid.rows[0]) > 1):
                self._has_events = True
                return
        if opening:
            if is_open and not (layout.split or layout.separator):
                self._refuse_raw_log(opening)
            self._rows = SequenceRows(layout, self._problems)

    def _header_in(self, text: str) -> Grid | None:
        grid = find_grid([text], self._layout) if len(text) <= LONGEST_LINE else None
        return grid if grid and grid.is_known else None
