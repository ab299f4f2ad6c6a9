"""Several tables as one. Only one file is open at a time."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import lru_cache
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


@lru_cache(4)
def _identities(names: tuple[str, ...]) -> list[tuple[str, int]]:
    """Columns of two files are the same if their names are, and as many such come before each."""
    counts, identities = Counter[str](), []
    for name in map(plain, names):
        identities.append((name, counts[name]))
        counts[name] += 1
    return identities


class JoinedTable(Table):
    """The columns are those of the first file that has rows, and then its partitions."""

    may_widen = True

    def __init__(
        self,
        openers: list[Opener],
        partitions: list[dict[str, str]],
        database: Database,
        is_lenient: bool = False,
    ) -> None:
        """With `is_lenient`, the columns of all other files follow, empty where a file lacks them.

        That opens every file, so it is left until the attributes are wanted.
        """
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
        if is_lenient:
            self._add_other_columns()

    def _tables(self) -> Iterator[tuple[Table, list[str]]]:
        """Yield each file while it is open, with the names of its columns and partitions."""
        for number, opener in enumerate(self._openers):
            with ExitStack() as stack:
                table = opener(self._database, stack)
                yield table, self._names(table, number)

    def _add_other_columns(self) -> None:
        known = set(_identities(tuple(self.columns)))
        for table, names in self._tables():
            for identity, name in zip(_identities(tuple(names)), names, strict=True):
                if table.preview and identity not in known:
                    known.add(identity)
                    self.columns.append(name)

    def has_name_in_digits(self, column: int) -> bool:
        for table, names in self._tables():
            place = self._place_in(names, column, table.name)
            if place is not None and (
                place >= len(table.columns) or table.has_name_in_digits(place)
            ):
                return True
        return False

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
        if names[: column + 1] == self.columns[: column + 1]:
            return column
        identity, own = _identities(tuple(self.columns))[column], _identities(tuple(names))
        if identity in own:
            return own.index(identity)
        name = self.columns[column]
        require(self._is_lenient, f'{file} has no column "{name}", as {self.name} does.')
        return None

    def is_blank_sql(self) -> str:
        return "blank"

    def locate(self, row: int) -> str:
        number = bisect(self.starts, row) - 1
        with ExitStack() as stack:
            return self._openers[number](self._database, stack).locate(row - self.starts[number])
