"""Events from lines of CSV. A bad line costs that line and no other."""

import csv
import re
from collections.abc import Container
from operator import itemgetter

from wfalearn.formats.live.cells import Columns, EventMaker, lost_events
from wfalearn.formats.live.decoding import DAMAGE, DAMAGED
from wfalearn.formats.live.events import Events
from wfalearn.formats.live.lines import LONGEST_LINE, TOO_LONG
from wfalearn.formats.tables.table import PREVIEW_ROWS
from wfalearn.runtime.errors import InputError

MOST_LINES_IN_ROW = 200
STRAY_QUOTE = "a quotation mark is misplaced or never closed"
RAGGED = "it has more or fewer cells than the header"


class CsvRows:
    """Reads the lines below a header.

    A quoted cell may go on over several lines, but never over one that is a row by itself.
    """

    def __init__(
        self,
        header: list[str],
        separator: str,
        below: list[str],
        alphabet: Container[str] | None,
        maker: EventMaker,
    ) -> None:
        """`below` are the lines that have come after the header, which help to find the columns."""
        self._separator, self._maker, self._problems = separator, maker, maker.problems
        self._alphabet = alphabet
        reader = csv.reader([], delimiter=separator, skipinitialspace=separator != " ", strict=True)
        self._dialect = reader.dialect
        self._padding = re.compile(rf'" +(?={re.escape(separator)}|$)')
        self._unclosed: list[tuple[int, str]] = []
        self._rows: list[list[str]] = []
        self._lines: list[int] = []
        self._losses: list[tuple[int, str]] = []
        self._blocks: list[Events] = []
        rows = (self._cut(x) for x in below[:PREVIEW_ROWS] if len(x) <= LONGEST_LINE)
        whole = (list(map(str.strip, row)) for row in rows if row and len(row) >= len(header))
        preview = [row for row in whole if row != header]
        self._set_columns(maker.columns(header, preview, maker.layout))

    def parse(self, texts: list[str], first: int) -> Events:
        separator = self._separator
        for line, text in enumerate(texts, first):
            # Nearly every line takes this short way.
            if '"' not in text and not self._unclosed and len(text) <= LONGEST_LINE:
                cells = text.split(separator)
                if len(cells) == self._width and cells[self._key] not in self._not_activities:
                    self._rows.append(cells)
                    self._lines.append(line)
                    continue
            self._read_with_care(line, text)
        return self._collect()

    def finish(self) -> Events:
        self._give_up_quote()
        return self._collect()

    def cases_in(self, text: str) -> list[str]:
        """Return the case of a bad line. In a short line's last cell it may have been cut."""
        cells, column = text[:LONGEST_LINE].split(self._separator), self.columns.roles.case
        if column is None or (len(cells) < self._width and column >= len(cells) - 1):
            return []
        whole = self._cut(self._separator.join(cells[: column + 1])) or []
        if len(whole) == column + 1:
            return [whole[column].strip(' \t"')]
        cells = self._cut(text) or cells
        return [cell.strip(' \t"') for cell in cells[column : column + 1]]

    def _set_columns(self, columns: Columns) -> None:
        self._end_run()
        self.columns = columns
        header, roles, tested = columns
        self._width, self._key = len(header), roles.symbol[0]
        self._needed = [
            i for i in (roles.case, *roles.symbol, *roles.time, *tested) if i is not None
        ]
        self._n_named = max(self._needed + [i for i, name in enumerate(header) if name]) + 1
        self._names = {header[i] for i in self._needed}
        self._not_activities = {"", " ", *header, *(f" {name}" for name in header)}

    def _read_with_care(self, line: int, text: str) -> None:
        if len(text) > LONGEST_LINE:
            self._give_up_quote()
            self._skip(line, text, TOO_LONG)
            return
        cells = self._cut(text)
        if self._unclosed:
            if cells is None or not self._fits(cells) or text.count('"') % 2:
                self._continue_quote(line, text)
                return
            self._give_up_quote()
        if cells is None:
            self._open_quote(line, text)
        elif not "".join(cells).strip():
            return
        elif self._is_header(cells):
            self._adopt_header(line, text, cells)
        elif not self._fits(cells):
            self._skip(line, text, DAMAGED if DAMAGE in text else RAGGED)
        elif text.count('"') % 2 and self._has_stray_quote(cells):
            self._skip(line, text, STRAY_QUOTE)
        else:
            self._rows.append(cells)
            self._lines.append(line)

    def _cut(self, text: str) -> list[str] | None:
        try:
            return next(csv.reader([text], self._dialect))
        except csv.Error:
            # A space after a closing quotation mark is harmless.
            unpadded = self._padding.sub('"', text)
            return None if unpadded == text else self._cut(unpadded)

    def _fits(self, cells: list[str]) -> bool:
        """Some programs end each row, or only the header, with one more separator."""
        return len(cells) >= self._n_named and not "".join(cells[self._width :]).strip()

    def _is_header(self, cells: list[str]) -> bool:
        return self._names.issubset(map(str.strip, cells))

    def _adopt_header(self, line: int, text: str, cells: list[str]) -> None:
        """A new file of a rotated log may have other columns. Those in use keep their roles."""
        names, roles, _ = self.columns
        layout = self._maker.layout
        layout = layout.but(like=layout.like.but(**roles.named(names)))
        try:
            self._set_columns(self._maker.columns(list(map(str.strip, cells)), [], layout))
        except InputError:
            self._skip(line, text, RAGGED)
        else:
            self._problems.skip(line, "it repeats the header")

    def _has_stray_quote(self, cells: list[str]) -> bool:
        """An activity such as `5" disk` may rightly have one."""
        if self.columns.roles.case is not None and '"' in cells[self.columns.roles.case]:
            return True
        activity = cells[self._key].strip()
        is_checked = self._alphabet is not None and len(self.columns.roles.symbol) == 1
        return is_checked and '"' in activity and activity not in (self._alphabet or ())

    def _open_quote(self, line: int, text: str) -> None:
        """Only a cell that is not needed, such as a comment, may go on in the next line."""
        cells = self._cut(text + '"')
        if cells and len(cells) - 1 not in self._needed:
            self._unclosed.append((line, text))
        elif not cells and len(text) > csv.field_size_limit():
            self._skip(line, text, f"a cell has over {csv.field_size_limit():,} characters")
        else:
            self._skip(line, text, STRAY_QUOTE)

    def _continue_quote(self, line: int, text: str) -> None:
        self._unclosed.append((line, text))
        lines, texts = zip(*self._unclosed, strict=True)
        if len(lines) > MOST_LINES_IN_ROW or sum(map(len, texts)) > LONGEST_LINE:
            self._give_up_quote()
        elif '"' in text and (cells := self._cut("\n".join(texts))):
            if self._fits(cells) and not any("\n" in cells[i].strip() for i in self._needed):
                self._rows.append(cells)
                self._lines.append(lines[0])
                self._unclosed = []
            else:
                self._give_up_quote()

    def _give_up_quote(self) -> None:
        for line, text in self._unclosed:
            if text.strip():
                self._skip(line, text, STRAY_QUOTE if '"' in text else RAGGED)
        self._unclosed = []

    def _skip(self, line: int, text: str, problem: str) -> None:
        self._problems.skip(line, problem)
        self._losses += [(line, case) for case in self.cases_in(text)]

    def _end_run(self) -> None:
        """Turn the rows that were read under the present header into events."""
        if self._rows:
            self._blocks.append(self._maker.events(self._column, self.columns, self._lines))
            self._rows, self._lines = [], []

    def _column(self, number: int) -> list[str]:
        cells = list(map(str.strip, map(itemgetter(number), self._rows)))
        return [c.replace("\u00a0", " ") for c in cells] if "\u00a0" in "".join(cells) else cells

    def _collect(self) -> Events:
        self._end_run()
        events = Events.joined([*self._blocks, lost_events(self._losses)])
        self._blocks, self._losses = [], []
        return events
