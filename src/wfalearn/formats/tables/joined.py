"""Several tables with the same columns, as one. Only one file is open at a time."""

from bisect import bisect
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import PurePath
from urllib.parse import unquote

from wfalearn.formats.tables.header import plain
from wfalearn.formats.tables.table import PREVIEW_ROWS, Database, Opener, Table, quoted
from wfalearn.runtime.errors import require

MOST_PREVIEWED_FILES = 20
NO_PARTITION = ("__HIVE_DEFAULT_PARTITION__", "NULL")


def partitions_of(path: str) -> dict[str, str]:
    """Return the columns that Hive and Spark keep in folders' names, as in `date=2024-01-09`."""
    pairs = (folder.partition("=") for folder in PurePath(path).parent.parts)
    found = {unquote(name): unquote(value) for name, mark, value in pairs if name and mark}
    return {name: "" if value in NO_PARTITION else value for name, value in found.items()}


class JoinedTable(Table):
    """The columns are those of the first file that has rows, and then its partitions."""

    def __init__(
        self,
        openers: list[Opener],
        partitions: list[dict[str, str]],
        database: Database,
        is_lenient: bool = False,
    ) -> None:
        """With `is_lenient`, a column that a file lacks is empty there, and is no error."""
        self._openers, self._partitions = openers, partitions
        self._database, self._is_lenient = database, is_lenient
        self.preview: list[list[str]] = []
        for number, opener in enumerate(openers):
            with ExitStack() as stack:
                table = opener(database, stack)
            names = self._names(table, number)
            if not self.preview:
                self.name, self.columns = table.name, names
                self.composes_accents = table.composes_accents
            if names == self.columns:
                extra = [partitions[number][name] for name in names[len(table.columns) :]]
                width = len(table.columns)
                self.preview += [[*row, *[""] * width][:width] + extra for row in table.preview]
            if len(self.preview) >= PREVIEW_ROWS or (
                self.preview and number > MOST_PREVIEWED_FILES
            ):
                break

    def _names(self, table: Table, number: int) -> list[str]:
        own = set(map(plain, table.columns))
        return [*table.columns, *(x for x in self._partitions[number] if plain(x) not in own)]

    def relation(self, database: Database, wanted: Sequence[int]) -> str:
        cells = ", ".join(f"c{i} VARCHAR" for i in wanted)
        database.rows(f"CREATE OR REPLACE TABLE joined ({cells}, blank BOOLEAN)")
        self.starts = starts = [0]
        for number, opener in enumerate(self._openers):
            with ExitStack() as stack:
                table = opener(database, stack)
                names = self._names(table, number)
                places = [self._place_in(names, column, table.name) for column in wanted]
                own = {i for i in places if i is not None and i < len(table.columns)}
                sql = {i: f"c{i}" for i in own} | {None: "NULL"}
                for i in range(len(table.columns), len(names)):
                    sql[i] = quoted(self._partitions[number][names[i]])
                with table.explaining_errors():
                    relation = table.relation(database, sorted(own) or [0])
                    ((n_rows,),) = database.rows(
                        f"""INSERT INTO joined SELECT {", ".join(sql[i] for i in places)},
                        {table.is_blank_sql()} FROM {relation}"""
                    )
            starts.append(starts[-1] + n_rows)
        return "joined"

    def _place_in(self, names: list[str], column: int, file: str) -> int | None:
        plains, name = list(map(plain, names)), self.columns[column]
        if plain(name) not in plains:
            require(self._is_lenient, f'{file} has no column "{name}", as {self.name} does.')
            return None
        return column if names == self.columns else plains.index(plain(name))

    def is_blank_sql(self) -> str:
        return "blank"

    def locate(self, row: int) -> str:
        number = bisect(self.starts, row) - 1
        with ExitStack() as stack:
            return self._openers[number](self._database, stack).locate(row - self.starts[number])
