"""Telling from a stream's first lines which kind of rows it has."""

from collections.abc import Container

from wfalearn.formats.layout import Layout
from wfalearn.formats.live.cells import lost_events
from wfalearn.formats.live.csv_rows import CsvRows
from wfalearn.formats.live.events import Events
from wfalearn.formats.live.json_rows import JsonRows, parse_object
from wfalearn.formats.live.lines import DAMAGE, DAMAGED, LONGEST_LINE
from wfalearn.formats.live.problems import Problems
from wfalearn.formats.live.sequence_rows import SequenceRows
from wfalearn.formats.tables.delimited import Grid, find_grid
from wfalearn.formats.tables.header import MOST_TITLE_ROWS, plain
from wfalearn.formats.tables.time_columns import POSITION_NAMES
from wfalearn.runtime.errors import InputError

MOST_LINES_BEFORE_HEADER = 1000
CHARACTERS_KEPT = 2000
Rows = CsvRows | JsonRows | SequenceRows


class Parser:
    """Turns blocks of lines into events, in order of arrival.

    The lines are events, as CSV with a header or as JSON Lines, if the model's were, columns are
    named, or the first lines say so. Otherwise each line is a whole sequence.
    """

    def __init__(
        self,
        layout: Layout,
        format: str | None,
        alphabet: Container[str] | None,
        problems: Problems,
    ) -> None:
        self._layout, self._alphabet, self._problems = layout, alphabet, problems
        self._json = JsonRows(layout, problems)
        self._rows: Rows | None = None
        self._has_events = bool(format or layout.names_columns or "symbol" in layout.like)
        self._above: list[tuple[int, str]] = []
        if format in ("words", "characters"):
            self._rows = SequenceRows(layout, problems)

    @property
    def has_sequences(self) -> bool:
        return isinstance(self._rows, SequenceRows)

    @property
    def has_cases(self) -> bool:
        """Whether a column names the cases."""
        return isinstance(self._rows, CsvRows | JsonRows) and self._rows.roles.case is not None

    @property
    def has_steps(self) -> bool:
        """Whether the time column only numbers the events of each case."""
        rows = self._rows
        return isinstance(rows, CsvRows | JsonRows) and any(
            plain(rows.columns[i]) in POSITION_NAMES.split() for i in rows.roles.time
        )

    def parse(self, texts: list[str], first: int) -> Events:
        if self._rows is None and not self._has_events:
            self._choose_kind(texts)
        if self._rows is not None:
            return self._rows.parse(texts, first)
        for offset, text in enumerate(texts):
            line = first + offset
            if not text.strip():
                continue
            if rows := self._rows_from(text):
                self._rows = rows
                start = offset + 1 if isinstance(rows, CsvRows) else offset
                losses = [(n, case) for n, above in self._above for case in rows.cases_in(above)]
                events = rows.parse(texts[start:], first + start)
                return Events.joined([lost_events(losses), events])
            problem = "no header or JSON object has named the case and the activity yet"
            self._problems.skip(line, DAMAGED if DAMAGE in text else problem)
            self._above.append((line, text[:CHARACTERS_KEPT]))
            if len(self._above) > MOST_LINES_BEFORE_HEADER:
                raise self._no_header()
        return Events.of()

    def finish(self) -> Events:
        """Only CSV holds lines back, while a quotation is open."""
        return self._rows.finish() if isinstance(self._rows, CsvRows) else Events.of()

    def check_understood(self) -> None:
        """A stream of which nothing could be read must not pass for one without alarms."""
        if self._rows is None and self._above:
            raise self._no_header()

    def _no_header(self) -> InputError:
        return InputError(
            f"{self._problems.name} has no header, and no line of JSON Lines, that names the case "
            "and the activity; use --case and --symbol."
        )

    def _choose_kind(self, texts: list[str]) -> None:
        opening = [text for text in texts if text.strip() and DAMAGE not in text]
        # Only a model that has read no file leaves it open what may follow a bad first line.
        is_open = self._layout.like.get("format") in (None, "symbols")
        for text in opening[: MOST_TITLE_ROWS if is_open else 1]:
            grid = self._header_in(text)
            is_json = is_open and text.lstrip().startswith('{"')
            if is_json or parse_object(text) or (grid and len(grid.rows[0]) > 1):
                self._has_events = True
                return
        if opening:
            self._rows = SequenceRows(self._layout, self._problems)

    def _header_in(self, text: str) -> Grid | None:
        grid = find_grid([text], self._layout) if len(text) <= LONGEST_LINE else None
        return grid if grid and grid.is_known else None

    def _rows_from(self, text: str) -> CsvRows | JsonRows | None:
        if text.lstrip().startswith("{"):
            record = parse_object(text)
            return self._json if record and self._json.find_roles(tuple(record)) else None
        if grid := self._header_in(text):
            header = grid.rows[0]
            return CsvRows(header, grid.separator, self._layout, self._alphabet, self._problems)
        return None
