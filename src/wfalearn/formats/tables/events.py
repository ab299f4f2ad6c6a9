"""From a table with a row for each event to a corpus."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from wfalearn.data.alphabet import Alphabet, in_natural_order
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus
from wfalearn.data.details import EventDetails
from wfalearn.data.reading import NONE, Reading
from wfalearn.formats.tables import cases as grouping
from wfalearn.formats.tables.attributes import lazy_attributes
from wfalearn.formats.tables.cases import Cases
from wfalearn.formats.tables.cells import Cells, Coded
from wfalearn.formats.tables.choosing import Chooser
from wfalearn.formats.tables.columns import Finder
from wfalearn.formats.tables.header import plain
from wfalearn.formats.tables.instants import MISSING, Times, ambiguity, read_times
from wfalearn.formats.tables.per_case import labels_of, weights_of
from wfalearn.formats.tables.roles import Roles, lifecycle_column
from wfalearn.formats.tables.table import Database, Table
from wfalearn.formats.tables.time_columns import POSITION_NAMES
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError

PART_MARK = "#"
KEEP_ORDER = "To keep the file's order, use --time none."


def read_events(
    table: Table,
    database: Database,
    finder: Finder,
    roles: Roles,
    kinds: Mapping[str, Sequence[int]] | None = None,
) -> list[Corpus]:
    """Return a corpus for each kind of symbol that every event has, from that kind's columns.

    By default there is one kind, the activity. The first corpus has the times and the attributes.
    """
    return _EventReader(table, database, finder, roles, kinds).read()


class _EventReader:
    def __init__(
        self,
        table: Table,
        database: Database,
        finder: Finder,
        roles: Roles,
        kinds: Mapping[str, Sequence[int]] | None,
    ) -> None:
        self.table, self.layout, self.roles = table, finder.layout, roles
        self.lifecycle = None if kinds else lifecycle_column(finder)
        self.kinds, self.chooser = dict(kinds or {"activity": roles.symbol}), Chooser(finder)
        key = next(iter(self.kinds.values()))[0]
        self.keys = [key] if roles.case in (None, key) else [key, roles.case or 0]
        timed = roles.time[0] if len(roles.time) == 1 else None
        untimed = roles if timed is None else roles._replace(time=())
        wanted = [*untimed.columns, *chain(*self.kinds.values()), *self.chooser.columns]
        wanted += [] if self.lifecycle is None else [self.lifecycle]
        self.cells = Cells(table, database, wanted, self.keys, timed)
        self.doubt: str | None = None

    def read(self) -> list[Corpus]:
        cells, layout = self.cells, self.layout
        if not cells.size:
            raise InputError(f"{self.table.name} has no rows below its header.")
        owners = self._owners()
        symbols = [self._symbols(noun) for noun in self.kinds]
        cases, times = self._arranged(owners.codes, symbols[0].codes)
        cases = self.chooser.matching(cells, cases)
        ids = self._ids(owners, cases, times)
        labels = labels_of(cells, self.roles.label, cases, ids, layout.labelled)
        weights = weights_of(cells, self.roles.weight, cases, ids)
        cells.release()

        reading, corpora = self._reading(times), []
        for coded, columns in zip(symbols, self.kinds.values(), strict=True):
            batch, alphabet = self._encoded(coded, columns, cases)
            corpora.append(Corpus.from_codes(batch, alphabet, ids, labels, reading))
        corpora[0].weights, corpora[0].details = weights, self._details(cases, times, reading)
        return corpora

    def _owners(self) -> Coded:
        if self.roles.case is None:
            return Coded(np.zeros(self.cells.size, np.int32), ["1"], np.zeros(1, np.int64))
        owners = self.cells.coded(self.roles.case)
        self.cells.check_filled(owners, "case", self.roles.case)
        return owners

    def _symbols(self, noun: str) -> Coded:
        """The step of an activity's lifecycle joins its name, where there is more than one step."""
        parts = list(map(self.cells.coded, self.kinds[noun]))
        self.cells.check_filled(parts[0], noun, self.kinds[noun][0])
        if self.lifecycle is not None and self.lifecycle not in self.kinds[noun]:
            steps = self.cells.coded(self.lifecycle)
            if len(set(map(str.casefold, steps.texts))) > 1:
                parts.append(steps)
                self.kinds[noun] = (*self.kinds[noun], self.lifecycle)
                self.roles = self.roles._replace(symbol=tuple(self.kinds[noun]))
        return self.cells.joined(parts)

    def _arranged(self, owners: Array, symbols: Array) -> tuple[Cases, Times | None]:
        """Sort, cut and choose by time. Several readings of the dates may do, if they agree."""
        cells, layout, roles = self.cells, self.layout, self.roles
        readings = self._steps(owners) if roles.position is not None else self._times(owners)
        if not readings and (layout.cuts or layout.since is not None or layout.until is not None):
            raise InputError(
                f"{self.table.name} has no times, which --gap, --window, --since and --until "
                "need. Name their column with --time."
            )
        if not readings:
            return grouping.grouped(owners, None), None

        def arranged(times: Times) -> Cases:
            is_whole = times.keys.min() > MISSING
            cases = grouping.grouped(owners, times.keys if is_whole else None)
            if len(self.table.starts) > 1 and times is readings[0]:
                grouping.warn_if_files_overlap(cells, cases, times.keys, symbols)
            cases = grouping.cut(cases, times, layout) if layout.cuts else cases
            return self.chooser.in_period(cases, times)

        times, *others = readings
        cases = arranged(times)
        if not all(cases.equals(arranged(other)) for other in others):
            effect = (
                "the cases depend"
                if layout.cuts or layout.selects
                else "the order of events depends"
            )
            raise ambiguity(cells, roles.time, readings, f"{effect} on it")
        if others:
            effect = f"was read with --date-order {times.date_order}"
            self.doubt = str(ambiguity(cells, roles.time, readings, effect))
            times = times._replace(date_order=None)
        if not len(cases.owners):
            raise self.chooser.none_in_period(times)
        grouping.warn_if_newest_first(cells, owners, times.keys, symbols)
        return cases, times

    def _times(self, owners: Array) -> list[Times]:
        if not self.roles.time:
            return []
        readings = read_times(self.cells, self.roles.time, self.layout, owners)
        may_lack = self.table.is_in_order and not self.layout.cuts
        if readings and readings[0].keys.min() == MISSING and not may_lack:
            place = int(readings[0].keys.argmin())
            raise self.cells.error(place, f"the row has no time. {KEEP_ORDER}")
        return readings

    def _steps(self, owners: Array) -> list[Times]:
        """A column that repeats a number within a case names a stage, and gives no order."""
        column = self.roles.position or 0
        number = f"TRY_CAST(replace(c{column}, ',', '.') AS DOUBLE)"
        steps = self.cells.fetch(f"coalesce({number}, 'nan')")
        is_number = np.isfinite(steps)
        keys = np.unique(steps, return_inverse=True)[1].astype(np.int64)
        pairs = (owners.astype(np.int64) * len(steps) + keys)[is_number]
        if len(np.unique(pairs)) < len(pairs) or 2 * len(pairs) <= len(steps):
            return []
        if not is_number.all():
            name = self.table.columns[column]
            problem = f'the row has no number in the column "{name}", which orders the events.'
            raise self.cells.error(int(is_number.argmin()), f"{problem} {KEEP_ORDER}")
        self.roles = self.roles._replace(time=(column,))
        return [Times(steps, keys)]

    def _ids(self, owners: Coded, cases: Cases, times: Times | None) -> list[Any]:
        names: list[Any] = owners.texts
        if self.roles.case is not None:
            names = self.table.restore(self.roles.case, names, owners.first_rows)
        if cases.parts is None or times is None:
            is_all = len(names) == len(cases.owners)
            return names if is_all else [names[owner] for owner in cases.owners.tolist()]
        parts = grouping.part_names(cases, times, self.layout)
        if self.roles.case is None:
            return parts
        pairs = zip(cases.owners.tolist(), parts, strict=True)
        return [f"{names[owner]}{PART_MARK}{part}" for owner, part in pairs]

    def _encoded(
        self, coded: Coded, columns: Sequence[int], cases: Cases
    ) -> tuple[Batch, Alphabet]:
        symbols: list[Any] = coded.texts
        if len(columns) == 1:
            symbols = self.table.restore(columns[0], symbols, coded.first_rows)
        tokens, used = coded.codes.take(cases.rows), symbols
        if len(tokens) < len(coded.codes):
            used = [symbols[code] for code in np.flatnonzero(np.bincount(tokens)).tolist()]
        alphabet = Alphabet(in_natural_order(sorted(set(used), key=str)))
        return Batch(alphabet.encode(symbols).take(tokens), cases.offsets), alphabet

    def _reading(self, times: Times | None) -> Reading:
        layout = self.layout
        reading = self.roles.named(self.table.columns)
        gap, window = (str(x) if (x := layout.duration(n)) else None for n in ("gap", "window"))
        return reading.but(
            case=reading.case or (NONE if layout.cuts or layout.declines("case") else None),
            time=reading.time or (NONE if layout.declines("time") else None),
            date_order=times and times.date_order,
            gap=gap,
            window=window,
        )

    def _details(self, cases: Cases, times: Times | None, reading: Reading) -> EventDetails:
        roles, layout = self.roles._replace(position=None), self.layout
        names = [plain(self.table.columns[i]) for i in roles.time]
        has_times = times is not None and names[0] not in POSITION_NAMES.split()
        taken = [*roles.columns, *chain(*self.kinds.values())]
        like = layout.like.but(date_order=reading.date_order or layout.like.date_order)
        columns = lazy_attributes(self.table, taken, self.keys, layout.but(like=like))
        return EventDetails(
            times.values.take(cases.rows) if times and has_times else None,
            cases.rows if columns else None,
            columns,
            self.doubt,
        )
