"""Deciding whether a table's rows are events or sequences, and which columns hold what."""

import re
from itertools import groupby
from typing import Any, NamedTuple

from wfalearn.data.reading import NONE, Reading
from wfalearn.formats.splitting import looks_like_path
from wfalearn.formats.tables import spelling
from wfalearn.formats.tables.columns import NUMBER, Finder
from wfalearn.formats.tables.header import DOUBTFUL_SYMBOL_NAMES, SEQUENCES, plain, usual_columns
from wfalearn.formats.tables.time_columns import POSITION_NAMES, dated_columns, time_columns

ID_NAMES = "id sequenceid seqid"
# These mean other things too, so the values must bear them out.
DOUBTFUL_SEQUENCE_NAMES = (
    "trace events activities variant features text string sentence word name path "
    "journey (event|activity)sequence (canonical)?smiles surname"
)
PROCESS_NAMES = "pid processid threadid"
VISITOR_NAMES = (
    "userpseudoid fullvisitorid distinctid "  # analytics services fill these for every visitor
    "(user|visitor|customer|client|device|cookie|anonymous)(id|name)? uid (client|remote)?ip "
    "ipaddress remoteaddr"
)
LIFECYCLE_NAMES = "(event)?lifecycle(transition|step)?"
DOUBTFUL_LIFECYCLE_NAMES = ".*lifecycle.* transition eventtype"
LIFECYCLE_STEP = re.compile("start|complete|schedule|assign|suspend|resume", re.IGNORECASE)
FEWEST_NUMBERED_COLUMNS, FEWEST_ALIKE_COLUMNS = 3, 4


class Roles(NamedTuple):
    """Column numbers. A table has either `symbol` columns or `sequence` columns.

    Attributes:
        sequence: One column that holds a sequence, or one for each position.
        position: With no time, a column that may number the events of each case.
    """

    case: int | None = None
    symbol: tuple[int, ...] = ()
    time: tuple[int, ...] = ()
    label: int | None = None
    sequence: tuple[int, ...] = ()
    weight: int | None = None
    position: int | None = None

    @property
    def columns(self) -> list[int]:
        """Every column that has a role."""
        singles = self.case, self.label, self.weight, self.position
        several = *self.symbol, *self.time, *self.sequence
        return sorted({*several, *(i for i in singles if i is not None)})

    def named(self, columns: list[str]) -> Reading:
        """Return the choice as options of `read_sequences`."""
        options: dict[str, Any] = {}
        for role, chosen in self._replace(position=None)._asdict().items():
            numbers = chosen if isinstance(chosen, tuple) else [chosen]
            if names := [columns[i] for i in numbers if i is not None]:
                options[role] = names[0] if len(names) == 1 else names
        return Reading(**options)


def choose_roles(finder: Finder) -> Roles:
    layout, symbol = finder.layout, _symbol(finder)
    case, label = _case(finder, bool(symbol)), finder.one("label")
    if (
        symbol
        and not layout.sequence
        and (case is not None or layout.declines("case") or layout.cuts)
    ):
        return _event_roles(finder, case, symbol, label)
    sequence, ids = _sequence(finder, symbol), finder.named(ID_NAMES)
    if layout.labelled and (not symbol or sequence):
        sequence, label = _sequence_and_label(finder, sequence, label, [case, ids])
    if sequence and (layout.sequence or sequence[0] in symbol or not symbol):
        case = ids if ids is not None and not layout.case else None if case in sequence else case
        roles = Roles(case=case, label=label, sequence=sequence)
        time = time_columns(finder) if layout.since or layout.until else ()
        return roles._replace(time=time, weight=_weight(finder, roles))
    if symbol:
        remedy = (
            "name one with --case, cut the log by time with --gap or --window, or use --case none "
            "if all the rows are one sequence"
        )
        raise finder.error("has no column for the case", remedy)
    options = "--symbol" if case is not None or layout.cuts else "--case and --symbol"
    remedy = f"name {options} if a row is an event, or --sequence if it is a whole sequence"
    raise finder.error("has no column for the activity", remedy)


def _symbol(finder: Finder) -> tuple[int, ...]:
    if found := finder.find("symbol"):
        return found
    has_templates = finder.named("eventtemplate") is not None
    for name in DOUBTFUL_SYMBOL_NAMES.split():
        if (column := finder.named(name)) is not None:
            is_kind = has_templates or finder.is_mostly(column, re.compile(r"E\d+").fullmatch)
            if is_kind or not finder.preview or not finder.is_mostly_distinct(column):
                return (column,)
    return ()


def _case(finder: Finder, has_events: bool) -> int | None:
    """Failing a usual name, take an id that several events share."""
    layout, case = finder.layout, finder.one("case")
    if case is not None or not has_events or layout.declines("case"):
        return case
    if layout.duration("gap") and (visitor := finder.named(VISITOR_NAMES)) is not None:
        return visitor
    if layout.cuts and finder.named("eventtemplate") is not None:
        return None  # a system log's ids are those of threads and lines of code
    for names in (ID_NAMES,) if layout.cuts else (ID_NAMES, PROCESS_NAMES):
        if (column := finder.named(names)) is not None and finder.repeats(column):
            return column
    return None


def _event_roles(
    finder: Finder, case: int | None, symbol: tuple[int, ...], label: int | None
) -> Roles:
    layout, columns, time = finder.layout, finder.columns, time_columns(finder)
    is_repeated = columns[symbol[0]] in finder.values(symbol[0])
    is_data = is_repeated and not usual_columns(columns, SEQUENCES.usual["symbol"])
    if is_data or any(spelling.looks_like_date(columns[i]) for i in time):
        raise finder.error("has no header", "add a first row that names them")
    if layout.labelled and label is None:
        raise finder.error("has no column for the label", "name one with --label")
    position = None if time or layout.declines("time") else finder.named(POSITION_NAMES)
    return Roles(
        case,
        symbol,
        time,
        label if layout.label or layout.labelled else None,
        weight=finder.one("weight") if layout.weight or _has_earlier_weight(finder) else None,
        position=None if position in symbol else position,
    )


def lifecycle_column(finder: Finder) -> int | None:
    """Return the column that tells an activity's start from its end, if the symbols are open."""
    if finder.layout.symbol or finder.layout.like:  # a model has its symbols already
        return None
    if (column := finder.named(LIFECYCLE_NAMES)) is not None:
        return column
    named = usual_columns(finder.columns, DOUBTFUL_LIFECYCLE_NAMES)
    return next((i for i in named if finder.is_mostly(i, LIFECYCLE_STEP.fullmatch)), None)


def _sequence(finder: Finder, symbol: tuple[int, ...]) -> tuple[int, ...]:
    layout, found = finder.layout, finder.find("sequence")
    if layout.sequence and not layout.symbol:
        return found
    if len(found) == 1 and finder.preview and finder.is_counter(found[0]):
        found = ()
    if not layout.sequence and (len(found) > 1 or not (found or symbol)):
        found = _wide(finder) or found  # another file may well have fewer positions
    if not found or layout.symbol:
        doubtful = symbol or usual_columns(finder.columns, DOUBTFUL_SEQUENCE_NAMES)
        if (
            len(doubtful) == 1
            and (layout.symbol or not symbol)
            and _holds_sequences(finder, *doubtful)
        ):
            return tuple(doubtful)
    return found or (() if symbol else _only_paths(finder))


def _only_paths(finder: Finder) -> tuple[int, ...]:
    """Whatever it is called, the one column of cells such as `a > b` holds the sequences."""
    found = finder.mostly(looks_like_path)
    if len(found) != 1 or dated_columns(finder):
        return ()
    name = finder.columns[found[0]]
    if looks_like_path(name) or name in finder.values(found[0]):
        raise finder.error("has no header", "add a first row that names them, such as path,count")
    return (found[0],)


def _holds_sequences(finder: Finder, column: int) -> bool:
    if finder.is_mostly(column, lambda cell: cell[0] + cell[-1] == "[]" or looks_like_path(cell)):
        return True
    return finder.is_mostly_distinct(column) and not dated_columns(finder)


def _wide(finder: Finder) -> tuple[int, ...]:
    """Find a run of columns with a state in each, such as m1 to m8, or Jan to Dec."""
    numbers = range(len(finder.columns))
    stems = [re.sub(r"\d+", "#", name) for name in finder.columns]
    runs = [list(run) for stem, run in groupby(numbers, stems.__getitem__) if "#" in stem]
    was_wide = isinstance(finder.layout.like.sequence, list)
    if was_wide:
        earlier = {re.sub(r"\d+", "#", name) for name in finder.layout.like.sequence or ()}
        return tuple(i for i in numbers if stems[i] in earlier)
    runs = [
        run for run in runs if len(run) >= FEWEST_NUMBERED_COLUMNS and _share_values(finder, run)
    ]
    if not runs:
        alike = groupby(numbers[1:], lambda i: _share_values(finder, [i - 1, i]))
        runs = [[run[0] - 1, *run] for is_alike, each in alike if is_alike and (run := list(each))]
        runs = [run for run in runs if len(run) >= FEWEST_ALIKE_COLUMNS]
        runs = [run for run in runs if not any(map(finder.is_numeric, run[:2]))]
    return tuple(runs[0]) if len(runs) == 1 else ()


def _share_values(finder: Finder, columns: list[int]) -> bool:
    """Tell whether most of the values of some columns are in more than one of them."""
    values, seen, shared = list(map(finder.values, columns)), set[str](), set[str]()
    for each in values:
        shared |= seen.intersection(each)
        seen.update(each)
    return 2 * sum(cell in shared for each in values for cell in each) > sum(map(len, values))


def _sequence_and_label(
    finder: Finder, sequence: tuple[int, ...], label: int | None, taken: list[int | None]
) -> tuple[tuple[int, ...], int]:
    """Give the two roles to the columns that are left, if those leave no doubt."""
    left = [i for i, name in enumerate(finder.columns) if name and i not in (*sequence, label)]
    left = [i for i in left if i not in taken] or left
    if not sequence:
        texts = [i for i in left if not finder.is_numeric(i)] or left
        texts = [i for i in texts if finder.is_mostly_distinct(i)] or texts
        if len(texts) != 1:
            raise finder.error("has no column for the sequence", "name one with --sequence")
        sequence = (texts[0],)
    if label is None:
        left = [i for i in left if i not in sequence]
        left = [i for i in left if i not in finder.find("weight")] or left
        if len(left) != 1:
            raise finder.error("has no column for the label", "name one with --label")
        label = left[0]
    name, values = finder.columns[label], finder.values(label)
    is_data = name in values or NUMBER.fullmatch(name)
    is_usual = usual_columns([name], SEQUENCES.usual["label"])
    if is_data and finder.layout.label != name and not is_usual:
        raise finder.error("has no header", "add a first row that names them")
    return sequence, label


def _has_earlier_weight(finder: Finder) -> bool:
    earlier = finder.layout.like.weight
    return earlier not in (None, NONE) and bool(finder.by_name(earlier or ""))


def _weight(finder: Finder, roles: Roles) -> int | None:
    """Take a column of counts. `weight` and `n` may be a mass or a length, so they need more."""
    column = finder.one("weight")
    if column is None or finder.layout.weight or _has_earlier_weight(finder):
        return column
    is_target = plain(finder.columns[column]) == plain(finder.layout.like.label or "")
    if column in roles.columns or is_target or not finder.is_mostly(column, _is_count):
        return None
    if plain(finder.columns[column]) in ("weight", "n"):
        is_alone = len(roles.columns) + 1 == sum(map(bool, finder.columns))
        rows = (row for row in finder.preview if len(row) > max(column, *roles.sequence))
        cells = ((row[roles.sequence[0]], row[column]) for row in rows)
        is_length = all(n in (str(len(x)), str(len(re.findall(r"\w+", x)))) for x, n in cells)
        return column if is_alone and not is_length else None
    return column


def _is_count(cell: str) -> bool:
    return bool(re.fullmatch(r"\d[\d,.' ]*", cell))
