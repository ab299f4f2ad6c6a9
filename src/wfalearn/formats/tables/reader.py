"""From any table to a corpus."""

from wfalearn.data.corpus import Corpus
from wfalearn.formats.layout import Layout
from wfalearn.formats.tables.columns import Finder
from wfalearn.formats.tables.events import read_events
from wfalearn.formats.tables.roles import choose_roles
from wfalearn.formats.tables.rows import read_rows
from wfalearn.formats.tables.table import Database, Table
from wfalearn.runtime.errors import require


def read_table(table: Table, database: Database, layout: Layout) -> Corpus:
    """Read a row as an event or as a whole sequence, whichever the columns say."""
    require(table.preview, f"{table.name} has no rows below its header.")
    finder = Finder(table.name, table.columns, table.preview, layout)
    roles = choose_roles(finder)
    if roles.sequence:
        return read_rows(table, database, finder, roles)
    require(
        not layout.split, f"{table.name} has an event in each row, so there is no cell to split."
    )
    return read_events(table, database, finder, roles)[0]
