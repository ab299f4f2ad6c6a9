"""Finding the columns that say when each row happened."""

import re

from wfalearn.data.reading import names_in
from wfalearn.formats.tables import spelling
from wfalearn.formats.tables.columns import Finder
from wfalearn.formats.tables.header import plain, usual_columns

DATE_NAMES = "date eventdate"
POSITION_NAMES = "step stepno stepnumber position eventindex eventno eventnumber seq seqno"
# A duration is written like a clock, so the name must decide.
CLOCK_NAME = re.compile(r"(event|start|end|complete)?(time(stamp)?|clock|hour)?")
OTHER_CLOCK_NAME = re.compile("time|zeit|ze?t$|tijd|heure|^h?ora|klo")
DURATION_NAME = re.compile(
    "dur|dauer|elapsed|spent|wait|total|length|lead|cycle|handl|process|respon|resol|servi|talk|"
    "hold|idle|run|work|queue|bearbeit|warte|lauf"
)
DATED_NAME = "date|time|dttm|created|logged|occurred"
MOMENT_NAME = f"{DATED_NAME}|epoch|^when$|^(event|client|server)?ts([mun]s)?$"
# These are not read, but must be refused and not passed over: 1. März 2024, /Date(1700000000000)/.
UNREAD_DATE = re.compile(r"\d\d?\.? (de )?[^\W\d]{3,}\.? (de )?(19|20)\d\d|/Date\(.*")
EPOCH = r"[12]\d{9}([.,]\d+|(\d{3}){0,3})"  # since 2001, in seconds or down to nanoseconds
DATE_NAME = re.compile("date|datum|fecha|^dt$")
MONTH = re.compile(f"({'|'.join(spelling.MONTHS)})[a-z]*", re.IGNORECASE)
REMEDY = "name one with --time, a date and its clock with --time A,B, or use --time none"


def is_clock(finder: Finder, column: int) -> bool:
    return finder.is_mostly(column, spelling.looks_like_time_of_day)


def is_called_date(name: str) -> bool:
    return bool(DATE_NAME.search(plain(name)))


def dated_columns(finder: Finder) -> list[int]:
    unmarked = _digits(finder, f"{spelling.YEAR_FIRST}|{spelling.YEAR_LAST}", "date|time|dttm")
    named = usual_columns(finder.columns, DATE_NAMES)
    return sorted({*finder.mostly(spelling.looks_like_date), *named, *unmarked})


def time_columns(finder: Finder) -> tuple[int, ...]:
    """Return one column of times, or the columns of a date and then that of its clock.

    Rows must not stay in file order only because their time column has an unusual name.
    """
    found = _evident_columns(finder)
    if not _is_open(finder):
        return found
    if not found:
        moments = _digits(finder, f"{EPOCH}|{spelling.YEAR_FIRST}", MOMENT_NAME)
        moments = moments or finder.mostly(UNREAD_DATE.fullmatch)
        if len(moments) > 1:
            raise finder.error("has several columns of times", REMEDY)
        return tuple(moments)
    return (*found, *_clock_beside(finder, found))


def _is_open(finder: Finder) -> bool:
    """Tell whether neither an option nor a model has settled what the events are sorted by."""
    layout = finder.layout
    is_as_before = layout.like.symbol and all(map(finder.by_name, names_in(layout.like.time)))
    return not (layout.time or layout.declines("time") or is_as_before)


def _clock_beside(finder: Finder, days: tuple[int, ...]) -> list[int]:
    """Find a date's clock under a name such as UTIME or Uhrzeit, or else its hour."""
    if any(map(_has_clock, finder.values(days[-1]))):
        return []
    if list(days) not in (_date_in_parts(finder), *([i] for i in dated_columns(finder))):
        return []
    names = list(map(plain, finder.columns))
    clocks = [
        i
        for i, name in enumerate(names)
        if OTHER_CLOCK_NAME.search(name) and not DURATION_NAME.search(name) and i not in days
    ]
    clocks = [i for i in clocks if is_clock(finder, i)]
    if len(clocks) > 1:
        raise finder.error("has several columns of clock times", REMEDY)
    has_year = len(days) != 2  # a month, a day and an hour would pass for a date
    hours = _digits(finder, r"[01]?\d|2[0-3]", "^(hour|hr|hh)$") if has_year else []
    return clocks or hours[:1]


def _evident_columns(finder: Finder) -> tuple[int, ...]:
    """Go by the options, the usual names, and cells that can only be dates."""
    layout, found = finder.layout, finder.find("time")
    if layout.declines("time") or len(found) > 1:
        return found
    if found and finder.is_mostly(found[0], _is_whole_time):
        return found
    dated, is_named = dated_columns(finder), bool(layout.chosen("time"))
    named = [i for i, name in enumerate(finder.columns) if CLOCK_NAME.fullmatch(plain(name))]
    clocks = [i for i in named if is_clock(finder, i)]
    if dated and not clocks:
        clocks = [i for i in _digit_clocks(finder, dated) if i not in dated]
    if found and found[0] not in dated and found[0] not in clocks:
        if dated and not is_named and plain(finder.columns[found[0]]) == "time":
            raise finder.error("has dates, and another column called time", REMEDY)
        return found
    days = _date_in_parts(finder)
    if not days or (found and found[0] in dated and found[0] not in days):
        days = [found[0]] if found and found[0] in dated else dated
        if len(days) > 1:
            raise finder.error("has several columns of dates", REMEDY)
        if days and any(map(_has_clock, finder.values(days[0]))):
            return (days[0],)
    clocks = [found[0]] if found and found[0] in clocks else clocks
    if len(clocks) > 1:
        raise finder.error("has several columns of clock times", REMEDY)
    return (*days, *clocks)


def _has_clock(cell: str) -> bool:
    """A date may carry a midnight of its own, which is no clock."""
    return bool(re.search(r"[1-9]\d?:\d|:0?[1-9]", cell))


def _is_whole_time(cell: str) -> bool:
    return _has_clock(cell) and spelling.looks_like_date(cell)


def _digits(finder: Finder, values: str, names: str) -> list[int]:
    """Digits alone could be anything, so the name must bear them out."""
    named = (i for i, name in enumerate(finder.columns) if re.search(names, plain(name)))
    return [i for i in named if finder.is_mostly(i, re.compile(values).fullmatch)]


def _digit_clocks(finder: Finder, dated: list[int]) -> list[int]:
    """Find clocks such as 235950. Beside a date of digits, they may have lost their first zeros."""
    are_digits = any(finder.is_mostly(i, str.isdecimal) for i in dated)
    clock = r"((([0-2]?\d)?[0-5])?\d)?[0-5]?\d" if are_digits else r"[0-2]?\d[0-5]\d[0-5]\d"
    return _digits(finder, clock, "time$")


def _date_in_parts(finder: Finder) -> list[int]:
    """Find a year, a month and a day in columns of their own. System logs write no year."""
    year, month, day = map(finder.named, ("year", "month", "day"))
    for i in range(len(finder.columns) - 1):
        is_named = {plain(name) for name in finder.columns[i : i + 2]} <= {"month", "date", "day"}
        if is_named and finder.is_mostly(i, MONTH.fullmatch):
            month, day = i, i + 1
    if month is None or day is None or not finder.is_mostly(day, re.compile(r"\d\d?").fullmatch):
        return []
    if year is None:
        return [month, day] if finder.is_mostly(month, MONTH.fullmatch) else []
    return [year, month, day]
