"""The columns that have no role, each typed as a category, a number or a date."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial

import numpy as np

from wfalearn.data.details import Attribute, LazyColumns
from wfalearn.formats.layout import Layout
from wfalearn.formats.numbers import as_numbers
from wfalearn.formats.tables import spelling
from wfalearn.formats.tables.cells import Cells
from wfalearn.formats.tables.instants import read_times
from wfalearn.formats.tables.table import NAME_IN_DIGITS, Opener, Table, open_database, quoted
from wfalearn.formats.tables.time_columns import is_called_date
from wfalearn.runtime.errors import InputError

N_INSPECTED = 200
# Among numbers or dates, these stand for a missing one. Among words they are words.
SHEET_ERRORS = "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"
MISSING_MARKS = ("na", "n/a", "nan", "nat", "null", "none", "<na>", "?", "-", "\\n", *SHEET_ERRORS)
# Whole numbers under such a name are names themselves.
NAMING_WORDS = re.compile(
    r"id|code|no|nr|key|zip|postcode|phone|resource|user|agent|group|role|pid|tid|port|sku|variant"
)


def lazy_attributes(
    table: Table, taken: Sequence[int], keys: Sequence[int], layout: Layout
) -> LazyColumns | None:
    """Return the means to read the other columns later. `keys` are those of `Cells`."""
    columns = [i for i in range(len(table.columns)) if i not in taken and table.is_attribute(i)]
    if not (columns or table.may_widen):
        return None
    opener = table.opener({*columns, *keys})
    return LazyColumns(partial(_read, opener, columns, len(table.columns), keys, layout))


def _read(
    opener: Opener, columns: list[int], n_known: int, keys: Sequence[int], layout: Layout
) -> dict[str, Attribute]:
    with open_database() as database, ExitStack() as stack:
        table = opener(database, stack)
        if table.may_widen:
            columns = [*columns, *filter(table.is_attribute, range(n_known, len(table.columns)))]
        if not columns:
            return {}
        cells, copies = Cells(table, database, columns, keys), Counter[str]()
        attributes = {}
        for column in columns:
            name = table.columns[column]
            copies[name] += 1
            name += f" ({copies[name]})" if copies[name] > 1 else ""
            attributes[name] = typed_column(cells, column, layout)
        return attributes


def typed_column(cells: Cells, column: int, layout: Layout) -> Attribute:
    """Take a column for numbers or dates if all its cells are, and otherwise for categories."""
    name, raw = cells.table.columns[column], f"c{column}"
    is_filled = f"lower(trim({raw})) NOT IN ('', {', '.join(map(quoted, MISSING_MARKS))})"
    found = cells.database.rows(
        f"SELECT trim({raw}) FROM cells WHERE {is_filled} LIMIT {N_INSPECTED}"
    )
    sample = [text for (text,) in found]
    if sample and not cells.table.is_categorical(column):
        if _are_dates(sample, name) and (dates := _dates(cells, column, layout)):
            return dates
        if _are_numbers(sample, name) and (numbers := _numbers(cells, column, is_filled)):
            return numbers
    coded = cells.coded(column)
    return Attribute(coded.codes, cells.table.restore(column, coded.texts, coded.first_rows))


def _are_dates(sample: list[str], name: str) -> bool:
    digits = rf"{spelling.YEAR_FIRST}|{spelling.YEAR_LAST}|\d{{6}}"
    is_unmarked = is_called_date(name) and all(re.fullmatch(digits, text) for text in sample)
    return is_unmarked or all(map(spelling.looks_like_date, sample))


def _are_numbers(sample: list[str], name: str) -> bool:
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    is_naming = bool(words and NAMING_WORDS.fullmatch(words[-1]))
    are_whole = all(re.fullmatch(r"-?\d+(\.0)?", text) for text in sample)
    if is_naming and (are_whole or words[-1] == "id"):
        return False
    return not np.isnan(as_numbers(sample)).all()


def _dates(cells: Cells, column: int, layout: Layout) -> Attribute | None:
    """The column of times settles the order of day and month here too, if it can."""
    with suppress(InputError):
        readings = read_times(cells, [column], layout, blanks=MISSING_MARKS)
        if readings and readings[0].are_dates:
            return Attribute(readings[0].values)
    return None


def _numbers(cells: Cells, column: int, is_filled: str) -> Attribute | None:
    raw = f"c{column}"
    is_name = (
        f"({raw} LIKE '0%' OR strlen({raw}) > 15) AND regexp_matches({raw}, '{NAME_IN_DIGITS}')"
    )
    if cells.database.first(is_name) and cells.table.has_name_in_digits(column):
        return None
    values = cells.fetch(f"coalesce(TRY_CAST({raw} AS DOUBLE), 'nan')")
    is_plain = not np.isnan(values).any() or not cells.database.first(
        f"TRY_CAST({raw} AS DOUBLE) IS NULL AND {is_filled}"
    )
    if is_plain:
        return Attribute(values)
    coded = cells.coded(column)  # with decimal commas, or marks between the thousands
    is_missing = np.array([text.lower() in MISSING_MARKS for text in coded.texts])
    numbers = np.full(len(coded.texts) + 1, np.nan)
    numbers[:-1][~is_missing] = as_numbers(np.array(coded.texts, object)[~is_missing].tolist())
    is_read = not np.isnan(numbers[:-1][~is_missing]).any()
    return Attribute(numbers.take(coded.codes)) if is_read else None
