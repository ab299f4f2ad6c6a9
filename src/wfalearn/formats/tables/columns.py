"""Finding a table's columns: by an option, as they were before, or by their names and values."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from wfalearn.data.reading import NONE, names_in
from wfalearn.formats.layout import Layout
from wfalearn.formats.tables.header import SEQUENCES, Schema, columns_called, usual_columns
from wfalearn.runtime.errors import InputError

NUMBER = re.compile(r"[-+]?(\d{1,4}|\d*[.,]\d+)([eE][-+]?\d+)?")


@dataclass
class Finder:
    """Answers questions about the columns of a table, from its header and first rows."""

    name: str
    columns: list[str]
    preview: list[list[str]]
    layout: Layout
    schema: Schema = SEQUENCES

    def error(self, problem: str, remedy: str) -> InputError:
        listed = ", ".join(f"{column:.40}" for column in self.columns[:60] if column)
        return InputError(f"{self.name} {problem}. Its columns are {listed}; {remedy}.")

    def values(self, column: int) -> list[str]:
        return [row[column] for row in self.preview if column < len(row) and row[column]]

    def is_mostly_distinct(self, column: int) -> bool:
        return 2 * len(set(self.values(column))) > len(self.values(column))

    def repeats(self, column: int) -> bool:
        return len(set(self.values(column))) < len(self.values(column))

    def is_counter(self, column: int) -> bool:
        cells = self.values(column)
        return all(cell.isdecimal() and len(cell) < 8 and cell == str(int(cell)) for cell in cells)

    def is_numeric(self, column: int) -> bool:
        """A long run of digits is a sequence, and not a number."""
        return all(NUMBER.fullmatch(cell) for cell in self.values(column))

    def is_mostly(self, column: int, test: Callable[[str], object]) -> bool:
        """One odd cell must not hide what a column is: it gets an error of its own later."""
        cells = self.values(column)
        return 2 * sum(map(bool, map(test, cells))) > len(cells)

    def mostly(self, test: Callable[[str], object]) -> list[int]:
        return [i for i in range(len(self.columns)) if self.is_mostly(i, test)]

    def by_name(self, name: str) -> list[int]:
        """Take a name, a number from 1, or the name of a trace's attribute without its `case:`."""
        is_number = name.isdecimal() and 0 < int(name) <= len(self.columns)
        numbered = [int(name) - 1] if is_number else []
        own = columns_called(self.columns, name) or numbered
        return own or columns_called(self.columns, f"case:{name}")

    def called(self, name: str, option: str) -> int:
        if not self.by_name(name):
            raise self.error(f'has no column "{name}"', f"name one with --{option}")
        return self._only(self.by_name(name), option)

    def named(self, names: str) -> int | None:
        """Return the column with the first of some usual names."""
        return next(iter(usual_columns(self.columns, names)), None)

    def find(self, role: str) -> tuple[int, ...]:
        """Return a role's columns: those given, or those used before, or one with a usual name."""
        given = names_in(getattr(self.layout, role))
        if len(given) == 1 and not self.by_name(given[0]):
            if given[0].lower() == NONE:
                return ()
            if span := self._between(given[0]):
                return span
            given = re.split("[,+]", given[0])
        if given:
            return tuple(self.called(name, role) for name in given)
        before = names_in(getattr(self.layout.like, role))
        if before == [NONE]:
            return ()
        missing = [name for name in before if not self.by_name(name)]
        usual = usual_columns(self.columns, self.schema.usual[role])
        if role == "symbol" and len(before) > 1 and missing == before[:1] and usual:
            return self._only(usual, role), *(self.called(name, role) for name in before[1:])
        if missing and len(before) > 1 and role == "symbol":
            problem = f'has no column "{missing[0]}", which is part of the model\'s symbols'
            raise self.error(problem, "name the columns with --symbol")
        if before and not missing:
            return tuple(self.called(name, role) for name in before)
        return (self._only(usual, role),) if usual else ()

    def one(self, role: str) -> int | None:
        found = self.find(role)
        if len(found) > 1:
            raise self.error(f"was given several columns for --{role}", "name one")
        return found[0] if found else None

    def _between(self, span: str) -> tuple[int, ...]:
        """Return the columns of `FIRST:LAST`."""
        first, _, last = (self.by_name(name) for name in span.partition(":"))
        return tuple(range(first[0], last[0] + 1)) if first and last else ()

    def _only(self, found: list[int], role: str) -> int:
        if len({tuple(self.values(column)) for column in found}) > 1:
            problem = f'has {len(found)} columns called "{self.columns[found[0]]}"'
            raise self.error(problem, f"give the number of one with --{role}, counting from 1")
        return found[0]
