"""Finding a table's header, and what each of its columns is for."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from wfalearn.formats.layout import NONE, Layout
from wfalearn.formats.tables import times
from wfalearn.runtime.errors import InputError

MOST_TITLE_ROWS = 30
# In order of preference, without case, spaces or punctuation.
USUAL_NAMES = {
    "case": "caseconceptname caseid case casenumber caseno casekey casename traceid trace ticketid "
    "ticket ticketnumber ticketno issuekey issueid incident sessionid session sequenceid "
    "processinstanceid instanceid incidentid orderid blockid episodeid episode patientid visitid",
    "symbol": "conceptname activity activityname eventconceptname event eventname eventtype action "
    "symbol task taskname activityid",
    "time": "timetimestamp completetimestamp timestamp datetime eventtime eventtimestamp "
    "completetime endtimestamp endtime starttimestamp starttime time eventdate date ts",
    "sequence": "sequence seq sequences peptide dna",
    "label": "label class target",
    "id": "id sequenceid seqid",
}
NUMBER = re.compile(r"[-+]?(\d{1,4}|\d*[.,]\d+)([eE][-+]?\d+)?")
DATE_NAMES = "date eventdate"
# These mean other things too, so the values must bear them out.
DOUBTFUL_SEQUENCE_NAMES = "trace events activities text string sentence word name path"
POSITION_NAMES = "step stepno stepnumber position eventindex eventno eventnumber seq seqno"


class Roles(NamedTuple):
    """Column numbers. A table has either `symbol` columns or a `sequence` column.

    Attributes:
        position: With no time, a column that may number the events of each case.
    """

    case: int | None = None
    symbol: tuple[int, ...] = ()
    time: tuple[int, ...] = ()
    label: int | None = None
    sequence: int | None = None
    position: int | None = None

    def named(self, columns: list[str]) -> dict[str, Any]:
        """Return the choice as options of `read_sequences`."""
        options: dict[str, Any] = {}
        for role, chosen in self._replace(position=None)._asdict().items():
            numbers = chosen if isinstance(chosen, tuple) else [chosen]
            names = [columns[i] for i in numbers if i is not None]
            if names:
                options[role] = names[0] if len(names) == 1 else names
        return options


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _matching(columns: Sequence[str], name: str) -> list[int]:
    exact = [i for i, column in enumerate(columns) if column == name]
    return exact or [i for i, column in enumerate(columns) if plain(column) == plain(name) != ""]


def _usual(columns: Sequence[str], names: str) -> list[int]:
    plains = list(map(plain, columns))
    first = next((name for name in names.split() if name in plains), None)
    return [i for i, name in enumerate(plains) if name == first]


def names_in(value: Any) -> list[str]:
    if isinstance(value, list | tuple):
        return list(map(str, value))
    return [] if value is None else [str(value)]


def known_header(rows: list[list[str]], layout: Layout) -> int | None:
    """Return the first row that has the names, usual or given, of the columns needed."""

    def has(row: list[str], role: str) -> bool:
        wanted = names_in(getattr(layout, role)) + names_in(layout.like.get(role))
        return bool(_usual(row, USUAL_NAMES[role])) or any(_matching(row, name) for name in wanted)

    for number, row in enumerate(rows[:MOST_TITLE_ROWS]):
        if has(row, "symbol") and (has(row, "case") or has(row, "time")):
            return number
        is_full = len(row) >= max(map(len, rows[number : number + 5]))
        if has(row, "sequence") and is_full and (number == 0 or len(row) > 1):
            return number
    return None


def likely_header(rows: list[list[str]]) -> int:
    """Return the first row that is as full as most rows are."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = Counter(filter(None, filled)).most_common(1)[0][0] if any(filled) else 0
    return next((number for number, n in enumerate(filled) if n >= usual), 0)


class Finder:
    def __init__(self, name: str, columns: list[str], preview: list[list[str]], layout: Layout):
        self.name, self.columns, self.preview, self.layout = name, columns, preview, layout

    def error(self, problem: str, remedy: str) -> InputError:
        listed = ", ".join(f"{column:.40}" for column in self.columns[:60] if column)
        return InputError(f"{self.name} {problem}. Its columns are {listed}; {remedy}.")

    def values(self, column: int) -> list[str]:
        return [row[column] for row in self.preview if column < len(row) and row[column]]

    def is_mostly_distinct(self, column: int) -> bool:
        return 2 * len(set(self.values(column))) > len(self.values(column))

    def _only(self, found: list[int], role: str) -> int:
        if len({tuple(self.values(column)) for column in found}) > 1:
            problem = f'has {len(found)} columns called "{self.columns[found[0]]}"'
            raise self.error(problem, f"give the number of one with --{role}, counting from 1")
        return found[0]

    def _by_name(self, name: str) -> list[int]:
        is_number = name.isdecimal() and 0 < int(name) <= len(self.columns)
        return _matching(self.columns, name) or ([int(name) - 1] if is_number else [])

    def find(self, role: str) -> tuple[int, ...]:
        """Return a role's columns: those given, or those used before, or one with a usual name."""
        given = names_in(getattr(self.layout, role))
        if len(given) == 1 and not self._by_name(given[0]):
            given = [] if given[0].lower() == NONE else re.split("[,+]", given[0])
            if not given:
                return ()
        for name in given:
            self.called(name, role)
        before = names_in(self.layout.like.get(role))
        if before == [NONE] and not given:
            return ()
        missing = [name for name in before if not self._by_name(name)]
        if missing and len(before) > 1 and role == "symbol" and not given:
            problem = f'has no column "{missing[0]}", which is part of the model\'s symbols'
            raise self.error(problem, "name the columns with --symbol")
        names = given or ([] if missing else before)
        if names:
            return tuple(self._only(self._by_name(name), role) for name in names)
        usual = _usual(self.columns, USUAL_NAMES[role])
        return (self._only(usual, role),) if usual else ()

    def called(self, name: str, role: str) -> int:
        if not self._by_name(name):
            raise self.error(f'has no column "{name}"', f"name one with --{role}")
        return self._only(self._by_name(name), role)

    def named(self, names: str) -> int | None:
        """Return the column with the first of some usual names."""
        found = _usual(self.columns, names)
        return found[0] if found else None

    def one(self, role: str) -> int | None:
        found = self.find(role)
        if len(found) > 1:
            raise self.error(f"was given several columns for --{role}", "name one")
        return found[0] if found else None

    def _mostly(self, test: Callable[[str], object]) -> list[int]:
        """One odd cell must not hide what a column is: it gets an error of its own later."""
        columns = enumerate(map(self.values, range(len(self.columns))))
        return [i for i, cells in columns if 2 * sum(map(bool, map(test, cells))) > len(cells)]

    def dated(self) -> list[int]:
        unmarked = self._digits(f"{times.YEAR_FIRST}|{times.YEAR_LAST}", "date|time|dttm")
        named = _usual(self.columns, DATE_NAMES)
        return sorted({*self._mostly(times.looks_like_date), *named, *unmarked})

    def _digits(self, values: str, names: str) -> list[int]:
        """Digits alone could be anything, so the name must bear them out."""
        found = self._mostly(re.compile(values).fullmatch)
        return [i for i in found if re.search(names, plain(self.columns[i]))]

    def is_counter(self, column: int) -> bool:
        cells = self.values(column)
        return all(cell.isdecimal() and len(cell) < 8 and cell == str(int(cell)) for cell in cells)

    def sequence_and_label(
        self, sequence: int | None, label: int | None, taken: list[int | None]
    ) -> tuple[int, int]:
        """Give the two roles to the columns that are left, if those leave no doubt."""
        left = [i for i, name in enumerate(self.columns) if name and i not in (sequence, label)]
        left = [i for i in left if i not in taken] or left
        if sequence is None:
            texts = [i for i in left if not self.is_numeric(i)] or left
            texts = [i for i in texts if self.is_mostly_distinct(i)] or texts
            if len(texts) != 1:
                raise self.error("has no column for the sequence", "name one with --sequence")
            sequence = texts[0]
        if label is None:
            left = [i for i in left if i != sequence]
            if len(left) != 1:
                raise self.error("has no column for the label", "name one with --label")
            label = left[0]
        name, values = self.columns[label], self.values(label)
        is_data = name in values or NUMBER.fullmatch(name)
        if is_data and self.layout.label != name and not _usual([name], USUAL_NAMES["label"]):
            raise self.error("has no header", "add a first row that names them")
        return sequence, label

    def is_numeric(self, column: int) -> bool:
        """A long run of digits is a sequence, and not a number."""
        return all(NUMBER.fullmatch(cell) for cell in self.values(column))

    def time(self) -> tuple[int, ...]:
        """Rows must not stay in file order only because their time column has an unusual name."""
        found, dated = self.find("time"), self.dated()
        if self.layout.declines("time") or len(found) > 1:
            return found
        clocks = self._mostly(times.looks_like_time_of_day)
        clocks = [i for i in clocks if _is_clock_name(self.columns[i])]
        is_named = bool(self.layout.time or self.layout.like.get("time"))
        remedy = "name one with --time, a date and its clock with --time A,B, or use --time none"
        if found and found[0] not in dated and found[0] not in clocks:
            if dated and not is_named and plain(self.columns[found[0]]) == "time":
                raise self.error("has dates, and another column called time", remedy)
            return found
        days = [found[0]] if found and found[0] in dated else dated
        if len(days) > 1:
            raise self.error("has several columns of dates", remedy)
        if days and any(re.search(r"[1-9]\d?:\d|:0?[1-9]", cell) for cell in self.values(days[0])):
            return (days[0],)
        clocks = [found[0]] if found and found[0] in clocks else clocks
        if days and not clocks and set(map(len, self.values(days[0]))) == {8}:
            clocks = self._digits(r"[0-2]\d[0-5]\d[0-5]\d", "time$")
        if len(clocks) > 1:
            raise self.error("has several columns of clock times", remedy)
        return (*days, *clocks)


def _is_clock_name(name: str) -> bool:
    """A duration is written like a clock, so the name must decide."""
    return bool(re.fullmatch(r"(event|start|end|complete)?(time(stamp)?|clock|hour)?", plain(name)))


def choose_roles(name: str, columns: list[str], preview: list[list[str]], layout: Layout) -> Roles:
    """Decide whether rows are events or sequences, and which columns hold what."""
    finder = Finder(name, columns, preview, layout)
    case, symbol, label = finder.one("case"), finder.find("symbol"), finder.one("label")
    ids = _usual(columns, USUAL_NAMES["id"])
    if case is None and symbol and ids and not layout.declines("case"):
        values = finder.values(ids[0])
        case = ids[0] if len(set(values)) < len(values) else None
    if symbol and not layout.sequence and (case is not None or layout.declines("case")):
        time = finder.time()
        is_repeated = columns[symbol[0]] in finder.values(symbol[0])
        is_data = is_repeated and not _usual(columns, USUAL_NAMES["symbol"])
        if is_data or any(times.looks_like_date(columns[i]) for i in time):
            raise finder.error("has no header", "add a first row that names them")
        if layout.labelled and label is None:
            raise finder.error("has no column for the label", "name one with --label")
        position = None if time or layout.declines("time") else finder.named(POSITION_NAMES)
        label = label if layout.label or layout.labelled else None
        return Roles(case, symbol, time, label, position=None if position in symbol else position)
    sequence = finder.one("sequence")
    if sequence is not None and not layout.sequence and preview and finder.is_counter(sequence):
        sequence = None
    if sequence is None or layout.symbol:
        doubtful = symbol if layout.symbol else _usual(columns, DOUBTFUL_SEQUENCE_NAMES)
        is_borne_out = len(doubtful) == 1 and finder.is_mostly_distinct(doubtful[0])
        if is_borne_out and not finder.dated() and (layout.symbol or not symbol):
            sequence = doubtful[0]
    if layout.labelled and (not symbol or sequence is not None):
        sequence, label = finder.sequence_and_label(sequence, label, [case, *ids])
    if sequence is not None and (layout.sequence or sequence in symbol or not symbol):
        case = ids[0] if ids and not layout.case else None if case == sequence else case
        return Roles(case=case, label=label, sequence=sequence)
    if symbol:
        remedy = "name one with --case, or use --case none if all the rows are one sequence"
        raise finder.error("has no column for the case", remedy)
    options = "--symbol" if case is not None else "--case and --symbol"
    remedy = f"name {options} if a row is an event, or --sequence if it is a whole sequence"
    raise finder.error("has no column for the activity", remedy)
