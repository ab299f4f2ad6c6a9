"""Finding the row that names a table's columns. Every reader of rows and cells asks here."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wfalearn.data.reading import names_in
from wfalearn.formats.layout import Layout

MOST_TITLE_ROWS, MOST_FULL_TITLE_ROWS = 30, 4


class Schema(NamedTuple):
    """What a kind of table holds.

    Attributes:
        usual: For each role, which is a field of `Reading`, the names that its column goes by. They
            are patterns in order of preference, written as `plain` gives them.
        headers: The sets of roles that show a row to be the header.
        hints: The roles of which one is enough to show it, in the first full row.
        is_text: Whether the cells are text, and the header may be missing. A number among the
            options is then a column's place, and never its name.
    """

    usual: Mapping[str, str]
    headers: Sequence[Sequence[str]]
    hints: Sequence[str] = ()
    is_text: bool = False


SEQUENCES = Schema(
    {
        "case": "caseconceptname caseid case casenumber caseno casekey casename traceid trace "
        "ticketid ticket ticketnumber ticketno issuekey issueid incident sessionid session "
        "sequenceid processinstanceid instanceid incidentid orderid blockid episodeid episode "
        "patientid visitid",
        "symbol": "conceptname activity activityname eventconceptname event eventname eventtype "
        "action symbol task taskname activityid",
        "time": "timetimestamp completetimestamp timestamp datetime eventtime eventtimestamp "
        "completetime endtimestamp endtime starttimestamp starttime time eventdate date ts",
        "sequence": "sequence seq sequences peptide dna",
        "label": "label class target",
        "weight": "count counts frequency freq occurrences n ncases casecount weight",
    },
    headers=[("symbol", "case"), ("symbol", "time"), ("sequence",)],
)
# Template miners and system logs name an event's kind so. Elsewhere these may number the rows.
DOUBTFUL_SYMBOL_NAMES = "eventid templateid eventcode eventtemplate"


class Header(NamedTuple):
    """The number of the header among some rows, and whether it was recognised by its names."""

    row: int
    is_known: bool


def plain(name: str) -> str:
    """Return a name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def columns_called(columns: Sequence[str], name: str) -> list[int]:
    exact = [i for i, column in enumerate(columns) if column == name]
    return exact or [i for i, column in enumerate(columns) if plain(column) == plain(name) != ""]


def usual_columns(columns: Sequence[str], names: str) -> list[int]:
    """Return the columns that have the first of some names to occur."""
    plains = [plain(column[:100]) for column in columns]
    for name in names.split():
        is_it = name.__eq__ if name.isalnum() else re.compile(name).fullmatch
        if found := [i for i, each in enumerate(plains) if is_it(each)]:
            return found
    return []


def find_header(rows: list[list[str]], layout: Layout, schema: Schema = SEQUENCES) -> Header:
    """Take the first row that names the columns needed, or else the first as full as most are."""

    def has(row: list[str], role: str) -> bool:
        usual = schema.usual[role]
        if schema is SEQUENCES and role == "symbol":
            usual += " " + DOUBTFUL_SYMBOL_NAMES
        wanted = names_in(getattr(layout, role)) + names_in(getattr(layout.like, role))
        if schema.is_text:
            wanted = [name for name in wanted if not name.isdecimal()]
        return bool(usual_columns(row, usual)) or any(columns_called(row, x) for x in wanted)

    filled = [sum(map(bool, row)) for row in rows]
    for number, row in enumerate(rows[:MOST_TITLE_ROWS]):
        # Text has words such as "text" and "label" too, but no header stands below rows like it.
        n_as_full = sum(n >= filled[number] for n in filled[:number])
        if schema.is_text and n_as_full > MOST_FULL_TITLE_ROWS:
            continue
        # One name could well be a title, unless its row is as full as those below.
        is_full = len(row) >= max(map(len, rows[number : number + 5]))
        may_be_alone = is_full and (number == 0 or len(row) > 1)
        for roles in schema.headers:
            if (len(roles) > 1 or may_be_alone) and all(has(row, role) for role in roles):
                return Header(number, True)
    if not schema.is_text and filled and rows[0][:1] == [""] and filled[0] == len(rows[0]) - 1 > 0:
        filled[0] += 1  # R and pandas leave the column of row names without a name
    usual = Counter(filter(None, filled)).most_common(1)[0][0] if any(filled) else 0
    first = next((number for number, n in enumerate(filled) if n >= usual), 0)
    return Header(first, bool(rows) and any(has(rows[first], role) for role in schema.hints))
