"""Columns of times as arrays: instants to the nanosecond, or the log's own numbers."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from wfalearn.formats.layout import Layout
from wfalearn.formats.tables import cycles, spelling
from wfalearn.formats.tables.cells import Cells, Coded
from wfalearn.formats.tables.table import Database, quoted
from wfalearn.formats.tables.time_columns import DATED_NAME, is_called_date
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError

MINUTE = 60 * 10**6
MISSING = np.iinfo(np.int64).min  # NumPy's NaT
FARTHEST_NANOS = 9 * 10**15  # microseconds from 1970 that still fit an int64 as nanoseconds
LONGEST_EXACT_FLOAT = 16  # characters
NO_YEAR_START = int(np.datetime64(spelling.NO_YEAR, "us").astype(np.int64))
ANOTHER_COLUMN = "Name another column with --time, or keep the file's order with --time none."


class Times(NamedTuple):
    """One way to read a column of times.

    Attributes:
        values: `datetime64` in UTC, or numbers.
        keys: Integers that sort as the values do, and are `MISSING` for an empty cell.
        date_order: The order of day and month that gives these, where it matters.
    """

    values: Array
    keys: Array
    date_order: str | None = None

    @property
    def are_dates(self) -> bool:
        return self.values.dtype.kind == "M"


class _Pieces(NamedTuple):
    """The dates or the clocks of a column, which recur where whole times do not."""

    coded: Coded
    micros: dict[str, Array]
    nanos: Array
    has_date: Array
    regions: Array

    def at_rows(self, values: Array, blank: int = 0) -> Array:
        return np.append(values, values.dtype.type(blank)).take(self.coded.codes)


def read_times(
    cells: Cells,
    columns: Sequence[int],
    layout: Layout,
    cases: Array | None = None,
    blanks: Sequence[str] = (),
) -> list[Times]:
    """Return each way to read some columns as times, the likeliest first.

    There are several where the order of day and month is open, and none if the cells are empty.
    `cases` helps to follow a clock past midnight, and `blanks` are texts that mean no time.
    """
    if len(columns) > 1:
        *parts, last = map(cells.coded, columns)
        if len(columns) == 2 and not re.match(r"[a-zA-Z]+$", next(iter(parts[0].texts), "")):
            return _from_pieces(cells, parts[0], _with_colons(last), None, layout, cases)
        has_clock = len(parts) > 2 or any(":" in text or len(text) > 2 for text in last.texts)
        days = cells.joined(parts if has_clock else [*parts, last], " ")
        clocks = _with_colons(last) if has_clock else None
        return _from_pieces(cells, days, clocks, None, layout, cases)

    rows = cells.times(columns[0], blanks)
    ((n_iso, n_fine, n_others),) = cells.database.rows(
        f"SELECT count(micros), count(nanos), count(day) FROM {rows}"
    )
    iso = None
    if n_iso:
        nanos = cells.fetch("coalesce(nanos, 0)", rows) if n_fine else None
        iso = cells.fetch(f"coalesce(micros, {MISSING})", rows), nanos
    if not n_others:
        return [_instants(*iso)] if iso else []
    whole = f"(SELECT n, concat(day, clock) AS time FROM {rows} WHERE day IS NOT NULL)"
    if not iso and _are_numbers(cells, whole, cells.table.columns[columns[0]]):
        return [_numbers(cells, f"(SELECT n, day AS time FROM {rows})")]
    days, clocks = (cells.numbered(name, rows=rows) for name in ("day", "clock"))
    return _from_pieces(cells, days, clocks, iso, layout, cases)


def _instants(micros: Array, nanos: Array | None, date_order: str | None = None) -> Times:
    """Years before 1685 or after 2255 leave room only for microseconds. `micros` is overwritten."""
    is_there = micros != MISSING
    if max(micros.max(), -micros.min(where=is_there, initial=0)) > FARTHEST_NANOS:
        return Times(micros.view("datetime64[us]"), micros, date_order)
    np.multiply(micros, 1000, out=micros, where=is_there)
    if nanos is not None:
        np.add(micros, nanos, out=micros, where=is_there)
    return Times(micros.view("datetime64[ns]"), micros, date_order)


def _are_all(cells: Cells, rows: str, pattern: str) -> bool:
    query = f"SELECT 1 FROM {rows} WHERE NOT regexp_full_match(time, '{pattern}') LIMIT 1"
    return not cells.database.rows(query)


def _are_numbers(cells: Cells, rows: str, name: str) -> bool:
    """Dates without marks are not numbers. Where they are short, the column's name must say so."""
    dates = [spelling.YEAR_LAST]
    dates += [spelling.YEAR_FIRST] if re.search(DATED_NAME, name.lower()) else []
    dates += [r"\d?\d([0-2]\d|3[01])\d\d"] if is_called_date(name) else []
    return _are_all(cells, rows, spelling.NUMBER) and not _are_all(cells, rows, "|".join(dates))


def _numbers(cells: Cells, rows: str) -> Times:
    if _are_all(cells, rows, r"[-+]?\d{1,18}|[1-8]\d{18}"):
        whole = cells.fetch(f"coalesce(time::BIGINT, {MISSING})", rows)
        return Times(
            whole if whole.min() > MISSING else np.where(whole > MISSING, whole, np.nan), whole
        )
    values = cells.fetch("coalesce(replace(time, ',', '.')::DOUBLE, 'nan')", rows) + 0.0
    is_long = cells.database.first(f"strlen(time) > {LONGEST_EXACT_FLOAT}", rows=rows)
    if is_long and 1e6 < np.nanmax(np.abs(values)) < 9e9:  # seconds since 1970, to the nanosecond
        nanos = f"({spelling.number_sql('time')} * 1000000000)::BIGINT"
        return Times(values, cells.fetch(f"coalesce({nanos}, {MISSING})", rows))
    bits = values.view(np.int64)  # positive floats sort as their bits do
    keys = np.where(values < 0, -(bits & ~MISSING), bits)
    return Times(values, np.where(np.isnan(values), MISSING, keys))


def _with_colons(clocks: Coded) -> Coded:
    """Write 235950 as a clock. It may have lost its first zeros, or have no seconds."""
    if not all(text.isdecimal() and len(text) <= 6 for text in clocks.texts):
        return clocks
    longest = max(map(len, clocks.texts), default=0)
    width = 6 if longest > 4 else 4 if longest > 2 else 2
    padded = (text.zfill(width).ljust(6, "0") for text in clocks.texts)
    return clocks._replace(texts=[f"{text[:2]}:{text[2:4]}:{text[4:]}" for text in padded])


def _read_pieces(
    cells: Cells, parts: list[Coded], orders: list[str], has_iso: bool, has_regions: bool
) -> list[_Pieces]:
    """Read dates and clocks in one query, since a zone's meaning may depend on the others."""
    texts = [
        text.zfill(6) if re.fullmatch(r"\d{5}", text) else text for p in parts for text in p.texts
    ]
    cells.database.connection.register(
        "pieces", {"text": np.array(texts, object), "k": np.arange(len(texts))}
    )
    given = "SELECT k, text::VARCHAR AS piece FROM pieces"
    readings = ", ".join(f"coalesce({order}, {MISSING}) AS {order}" for order in orders)
    found = cells.database.columns(
        f"""SELECT {readings}, has_date, region, {spelling.nanos_sql("piece")} AS nanos
        FROM ({spelling.pieces_sql(given, orders, has_iso, has_regions)}) ORDER BY k"""
    )
    results, start = [], 0
    for part in parts:
        own = {name: np.asarray(x)[start : start + len(part.texts)] for name, x in found.items()}
        results.append(_Pieces(part, own, own["nanos"], own["has_date"], own["region"]))
        start += len(part.texts)
    return results


def _from_pieces(
    cells: Cells,
    days: Coded,
    clocks: Coded | None,
    iso: tuple[Array, Array | None] | None,
    layout: Layout,
    cases: Array | None,
) -> list[Times]:
    """Try each order of day and month. `iso` has the rows that were read at once."""
    if not days.texts:
        return []
    clocks = clocks or Coded(np.full(cells.size, -1, np.int32), [], days.first_rows[:0])
    is_unmarked = bool(re.match(r"\d{5,6}\b", days.texts[0]))
    orders = ["ymd", "dmy", "mdy"] if is_unmarked else list(spelling.ORDERS)
    orders = [layout.date_order] if layout.date_order else orders
    read = partial(_read_pieces, cells, [days, clocks], orders, iso is not None)
    has_regions = spelling.may_name_regions([*days.texts, *clocks.texts])
    day, clock = read(has_regions)
    if has_regions and not any(has_whole_date(day.micros[order]).any() for order in orders):
        has_regions = False  # their offsets cannot be known, so they are like any unknown name
        day, clock = read(has_regions)
    fitting = _fitting_orders(cells, day, clock, orders, iso is not None)
    if layout.like.date_order in fitting:
        fitting = [str(layout.like.date_order)]
    distinct = [
        order
        for number, order in enumerate(fitting)
        if not any(np.array_equal(day.micros[order], day.micros[x]) for x in fitting[:number])
    ]
    distinct = _by_likelihood(distinct, day.micros)
    nanos = iso[1] if iso else None
    if day.nanos.any() or clock.nanos.any():
        nanos = (
            day.at_rows(day.nanos) + clock.at_rows(clock.nanos) + (0 if nanos is None else nanos)
        )
    results, is_settled = [], len(distinct) > 1 or len(fitting) == 1
    for order in distinct:
        micros = day.at_rows(day.micros[order])
        micros += clock.at_rows(clock.micros[order])
        for part in (day, clock) if has_regions else ():
            for region in set(part.regions) - {""}:
                rows = part.at_rows(part.regions == region) & (days.codes >= 0)
                micros[rows] -= utc_offsets(cells.database, micros[rows], region)
        np.copyto(micros, iso[0] if iso else MISSING, where=days.codes < 0)
        if not day.has_date.any() or has_no_year(day.micros[order]).all():
            _unroll(cells, micros, cases, has_date=bool(day.has_date.any()))
        results.append(_instants(micros, nanos, order if is_settled else None))
    return results


def has_no_year(micros: Array) -> Array:
    return (micros >= NO_YEAR_START - cycles.DAY) & (micros < NO_YEAR_START + 367 * cycles.DAY)


def has_whole_date(micros: Array) -> Array:
    """A clock alone lies within a day or so of the start of 1970."""
    return (micros != MISSING) & ~has_no_year(micros) & (np.abs(micros) > 2 * cycles.DAY)


def utc_offsets(database: Database, micros: Array, region: str) -> Array:
    """Return how many microseconds some local times of a zone are ahead of UTC."""
    minutes, inverse = np.unique(micros // MINUTE * MINUTE, return_inverse=True)
    database.connection.register("minutes", {"micros": minutes})
    offset = f"micros - epoch_us(timezone({quoted(region)}, make_timestamp(micros)))"
    found = database.columns(f"SELECT {offset} AS ahead FROM minutes ORDER BY micros")
    return np.asarray(found["ahead"])[inverse]


def _fitting_orders(
    cells: Cells, day: _Pieces, clock: _Pieces, orders: list[str], has_iso: bool
) -> list[str]:
    """Return the orders under which every time can be read, and all are of one kind."""
    first_faults = {}
    for order in orders:
        kinds = day.has_date.astype(int) + has_no_year(day.micros[order])
        is_read = day.micros[order] != MISSING
        usual = 1 if has_iso or not is_read.any() else np.bincount(kinds[is_read]).argmax()
        is_bad_day = ~is_read | (kinds != usual)
        is_bad_clock = (clock.micros[order] == MISSING) | clock.has_date
        if is_bad_day.any() or is_bad_clock.any():
            is_bad = day.at_rows(is_bad_day) | clock.at_rows(is_bad_clock)
            first_faults[order] = int(is_bad.argmax())
    if len(first_faults) < len(orders):
        return [order for order in orders if order not in first_faults]
    place = max(first_faults.values())
    texts = (
        each.coded.texts[code] for each in (day, clock) if (code := each.coded.codes[place]) >= 0
    )
    spelled = " ".join(map(str.strip, texts))
    raise cells.error(
        place, f"cannot read the time {spelled!r:.60} as the others are read. {ANOTHER_COLUMN}"
    )


def _by_likelihood(orders: list[str], micros: dict[str, Array]) -> list[str]:
    """Put the shortest span first, and drop a reading by which only the year ever changes."""
    if len(orders) == 1:
        return orders

    def is_yearly(order: str) -> bool:
        dates = np.unique(micros[order] // cycles.DAY).view("datetime64[D]").astype(str)
        return len(dates) > 1 and len({date[-5:] for date in dates.tolist()}) == 1

    likely = [order for order in orders if not is_yearly(order)] or orders
    return sorted(likely, key=lambda order: np.ptp(micros[order]))


def _unroll(cells: Cells, micros: Array, cases: Array | None, has_date: bool) -> None:
    """Follow clocks past midnight, or dates past New Year, in place."""
    places = np.flatnonzero(micros != MISSING)
    times, period = micros[places], cycles.LEAP_YEAR if has_date else cycles.DAY
    try:
        turns = cycles.count_turns(times, 0 * places if cases is None else cases[places], period)
    except cycles.AmbiguousTurn as doubt:
        lack, turn = ("year", "New Year") if has_date else ("date", "midnight")
        raise cells.error(
            int(places[doubt.args[0]]),
            f"the times have no {lack}, so it is ambiguous whether this case runs past {turn}. "
            f"Add the {lack}, or keep the file's order with --time none.",
        ) from None
    micros[places] = cycles.in_years(times, turns) if has_date else times + turns * period


def ambiguity(
    cells: Cells, columns: Sequence[int], readings: list[Times], effect: str
) -> InputError:
    """Return the error that names a date whose day and month could be swapped."""
    place = int(np.argmax(readings[0].values != readings[1].values))
    row = int(cells.table_rows(np.array([place]))[0])
    if len(columns) > 1:
        found = cells.database.first(f"n = {row}", f"trim(c{columns[0]})")
    else:
        found = cells.database.first(f"n = {row}", "concat(day, clock)", cells.times(columns[0]))
    orders = (str(each.date_order) for each in readings)
    options = " or ".join(
        f"--date-order {order} ({spelling.ORDERS[order]})" for order in sorted(orders)
    )
    return cells.error(
        place, f"the date {found and found[1]!r} is ambiguous, and {effect}. Use {options}."
    )
