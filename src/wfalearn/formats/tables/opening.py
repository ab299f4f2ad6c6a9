"""The front end for everything with rows and cells: from a file, files or a frame to a `Table`."""

from contextlib import ExitStack
from functools import partial

from wfalearn.formats.layout import Layout
from wfalearn.formats.source import Origin, Source
from wfalearn.formats.tables import sources
from wfalearn.formats.tables.delimited import DelimitedTable, find_grid
from wfalearn.formats.tables.header import SEQUENCES, Schema
from wfalearn.formats.tables.joined import JoinedTable, partitions_of
from wfalearn.formats.tables.table import Database, Opener, Table
from wfalearn.runtime.errors import InputError, require

MOST_HELD_BYTES = 1 << 25
"""Files of this size in all are held in memory for their attributes. Larger ones are read again."""


def open_table(
    source: Source, format: str, layout: Layout, database: Database, schema: Schema = SEQUENCES
) -> Table:
    """Find the header of a file of `"csv"`, `"excel"`, `"parquet"` or `"jsonl"`."""
    table: Table
    if format == "excel":
        table = sources.excel_table(source, layout, schema)
    elif format == "parquet":
        table = sources.ParquetTable(source, database)
    elif format == "jsonl":
        table = sources.json_table(source)
    else:
        require(len(layout.separator or ",") == 1, "A table's separator is one character.")
        grid = find_grid(source.opening, layout, schema)
        if grid is None:
            raise InputError(f"{source.name} has no rows that read as a table.")
        table = DelimitedTable(source, grid)
    table.composes_accents = source.origin.composes_accents
    table.columns = list(map(table.composed, table.columns))
    table.reopen = partial(_later, source.origin, format, layout, schema, MOST_HELD_BYTES)
    return table


def open_tables(
    origins: list[Origin],
    format: str,
    layout: Layout,
    database: Database,
    schema: Schema = SEQUENCES,
) -> Table:
    """Open the files of a folder or a glob as one table."""
    partitions = [partitions_of(origin.name) for origin in origins]
    now: list[Opener] = [partial(_open, origin, format, layout, schema) for origin in origins]
    table = JoinedTable(now, partitions, database)

    def reopen() -> Opener:
        most_bytes = MOST_HELD_BYTES * (sum(x.stamp[0] for x in origins) <= MOST_HELD_BYTES)
        later = [_later(origin, format, layout, schema, most_bytes) for origin in origins]
        return partial(_join_again, later, partitions)

    table.reopen = reopen
    return table


def _open(
    origin: Origin,
    format: str,
    layout: Layout,
    schema: Schema,
    database: Database,
    stack: ExitStack,
) -> Table:
    return open_table(stack.enter_context(origin.open()), format, layout, database, schema)


def _later(origin: Origin, format: str, layout: Layout, schema: Schema, most_bytes: int) -> Opener:
    origin.hold(most_bytes)
    return partial(_open_again, origin, partial(_open, origin, format, layout, schema))


def _open_again(origin: Origin, opener: Opener, database: Database, stack: ExitStack) -> Table:
    origin.check_unchanged()
    return opener(database, stack)


def _join_again(
    openers: list[Opener], partitions: list[dict[str, str]], database: Database, _: ExitStack
) -> Table:
    return JoinedTable(openers, partitions, database, is_lenient=True)
