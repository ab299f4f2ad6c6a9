"""Several tables with the same columns, as one. Only one file is open at a time."""

from bisect import bisect
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from wfalearn.formats.tables.columns import plain
from wfalearn.formats.tables.table import Database, Table
from wfalearn.runtime.errors import require


class JoinedTable(Table):
    def __init__(self, files: list[str], opened: Callable[[str, ExitStack], Table]) -> None:
        self._files, self._opened = files, opened
        self.name, self.preview = files[0], []
        for path in files:
            with ExitStack() as stack:
                table = opened(path, stack)
            self.name, self.columns, self.preview = path, table.columns, table.preview
            if self.preview:
                break

    def relation(self, database: Database, wanted: Sequence[int]) -> str:
        cells = ", ".join(f"c{i} VARCHAR" for i in wanted)
        database.rows(f"CREATE OR REPLACE TABLE joined ({cells}, blank BOOLEAN)")
        self.starts = starts = [0]
        for path in self._files:
            with ExitStack() as stack:
                table = self._opened(path, stack)
                own = [self._place_in(table, column) for column in wanted]
                cells = ", ".join(f"c{i}" for i in own)
                source = table.relation(database, sorted(own))
                with table.explaining_errors():
                    ((n_rows,),) = database.rows(
                        f"INSERT INTO joined SELECT {cells}, {table.is_blank_sql()} FROM {source}"
                    )
            starts.append(starts[-1] + n_rows)
        return "joined"

    def _place_in(self, table: Table, column: int) -> int:
        names, name = list(map(plain, table.columns)), self.columns[column]
        require(plain(name) in names, f'{table.name} has no column "{name}", as {self.name} does.')
        return column if table.columns == self.columns else names.index(plain(name))

    def is_blank_sql(self) -> str:
        return "blank"

    def locate(self, row: int) -> str:
        number = bisect(self.starts, row) - 1
        with ExitStack() as stack:
            return self._opened(self._files[number], stack).locate(row - self.starts[number])
