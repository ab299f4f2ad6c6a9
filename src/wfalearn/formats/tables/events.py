"""From the rows of a table to a corpus."""

import ast
import json
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from wfalearn.data.alphabet import Alphabet, in_natural_order
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus, recode
from wfalearn.formats import text
from wfalearn.formats.layout import NONE, Layout
from wfalearn.formats.tables import times
from wfalearn.formats.tables.columns import Roles, choose_roles
from wfalearn.formats.tables.ordering import Sorter
from wfalearn.formats.tables.table import Database, Table, quoted
from wfalearn.runtime.arrays import offsets_of
from wfalearn.runtime.errors import InputError, require

JOINER = "+"
Columns = Sequence[int]


def read_table(table: Table, database: Database, layout: Layout) -> Corpus:
    require(table.preview, f"{table.name} has no rows below its header.")
    roles = choose_roles(table.name, table.columns, table.preview, layout)
    if roles.sequence is None:
        (corpus,) = read_events(table, database, layout, roles, {"activity": roles.symbol})
    else:
        with table.explaining_errors():
            corpus = _Reader(table, database, layout, roles, [[roles.sequence]]).sequences()
    declined = {role: NONE for role in ("case", "time") if layout.declines(role)}
    corpus.reading = {**declined, **roles.named(table.columns), **corpus.reading}
    return corpus


def read_events(
    table: Table, database: Database, layout: Layout, roles: Roles, kinds: Mapping[str, Columns]
) -> list[Corpus]:
    """Return a corpus for each kind of symbol that every event has, from that kind's columns."""
    with table.explaining_errors():
        return _Reader(table, database, layout, roles, list(kinds.values())).events(kinds)


def _cell(column: int | None) -> str:
    """SQL for a cell without the space around it, or NULL. Few cells pay for the trimming."""
    if column is None:
        return "NULL::VARCHAR"
    name = f"c{column}"
    is_bare = f"""{name} >= '!' AND NOT suffix({name}, ' ') AND NOT suffix({name}, '\t')
        AND NOT contains({name}, '\u00a0')"""
    return f"if({is_bare}, {name}, nullif(trim(replace({name}, '\u00a0', ' '), ' \t'), ''))"


def _symbol(columns: Columns) -> str:
    first, *others = map(_cell, columns)
    joined = f"concat_ws('{JOINER}', {first}, {', '.join(others)})"
    return f"CASE WHEN {first} IS NOT NULL THEN {joined} END" if others else first


class _Reader:
    def __init__(
        self, table: Table, database: Database, layout: Layout, roles: Roles, kinds: list[Columns]
    ) -> None:
        self.table, self.database, self.layout, self.roles = table, database, layout, roles
        wanted = {roles.case, *chain(*kinds), *roles.time, roles.position, roles.label}
        self.relation = table.relation(database, sorted(i for i in wanted if i is not None))
        self.key, self.symbols = kinds[0][0], [f"s{i}" for i in range(len(kinds))]

    def is_skipped(self, key: str) -> str:
        """Blank rows are skipped, and so is the header where files were joined end to end."""
        is_header = "false"
        if self.roles.case is not None:
            names = self.key, self.roles.case
            is_header = " AND ".join(f"c{i} = {quoted(self.table.columns[i])}" for i in names)
        return f"if({key} IS NULL, {self.table.is_blank_sql()}, coalesce({is_header}, false))"

    def no_label(self, row: int) -> InputError:
        column = self.table.columns[self.roles.label or 0]
        return self.table.error(row, f'the label is missing (column "{column}").')

    def sequences(self) -> Corpus:
        roles, table = self.roles, self.table
        found = self.database.columns(
            f"""SELECT coalesce({_cell(self.key)}, '') AS text,
                coalesce({_cell(roles.case)}, '') AS name, {_cell(roles.label)} AS label,
                {self.is_skipped(_cell(self.key))} AS skipped FROM {self.relation}"""
        )
        rows = np.flatnonzero(~found["skipped"])
        texts, ids, labels = (found[key][rows].tolist() for key in ("text", "name", "label"))
        if all(cell[:1] + cell[-1:] in ("", "[]") for cell in texts):
            corpus = Corpus(list(map(self._as_list, texts, rows.tolist(), strict=True)))
        else:
            corpus = text.parse_cells(texts, self.layout.like)
        if roles.case is not None:
            corpus.ids = table.restore(roles.case, ids, rows)
        if self.layout.labelled and None in labels:
            raise self.no_label(int(rows[labels.index(None)]))
        if roles.label is not None:
            corpus.labels = table.restore(roles.label, labels, rows)
        return corpus

    def _as_list(self, cell: str, row: int) -> list[Any]:
        """Read JSON, or a list as Python prints one."""
        for parse in (json.loads, ast.literal_eval):
            try:
                symbols = parse(cell or "[]")
                if list in map(type, symbols):
                    return [tuple(s) if type(s) is list else s for s in symbols]
                return symbols
            except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
                continue
        raise self.table.error(row, f"{cell!r:.60} is not a list of symbols.")

    def events(self, kinds: Mapping[str, Columns]) -> list[Corpus]:
        """Row `n` of the view `events` has a `name`, and the symbols `s0`, `s1`... of the kinds."""
        roles, database = self.roles, self.database
        self._load(list(kinds.values()))
        needed = {"case": [roles.case or 0], **kinds}
        cells = ", ".join(f"{name} IS NULL" for name in ("name", *self.symbols))
        if found := self.database.first(cells.replace(",", " OR"), f"[{cells}]"):
            noun, columns = list(needed.items())[found[1].index(True)]
            name = self.table.columns[columns[0]]
            raise self.table.error(found[0], f'the row has no {noun} (column "{name}").')
        labels = """, min(label) AS label, max(label) AS other_label,
            coalesce(min(n) FILTER (label IS NOT NULL), start) AS label_row"""
        database.rows(
            f"""CREATE TABLE cases AS SELECT name, min(n) AS start, count(*) AS length
                {labels * (roles.label is not None)} FROM events GROUP BY name"""
        )
        for s in self.symbols:
            database.rows(
                f"""CREATE TABLE {s}_codes AS SELECT *, (row_number() OVER () - 1)::INT AS {s}_code
                FROM (SELECT {s}, min(n) AS first_row FROM events GROUP BY {s})"""
            )
        sorter = Sorter(self.table, database, self.layout, self.symbols)
        position = roles.position
        tokens, reading = sorter.by_time() if position is None else sorter.by_position(position)
        cases = database.columns("FROM cases ORDER BY start")
        ids, offsets = cases["name"].tolist(), offsets_of(cases["length"])
        ids = ids if roles.case is None else self.table.restore(roles.case, ids, cases["start"])
        corpora = []
        for s, columns, codes in zip(self.symbols, kinds.values(), tokens, strict=True):
            coded = database.columns(f"FROM {s}_codes ORDER BY {s}_code")
            symbols = coded[s].tolist()
            if len(columns) == 1:
                symbols = self.table.restore(columns[0], symbols, coded["first_row"])
            alphabet = Alphabet(in_natural_order(sorted(set(symbols), key=str)))
            batch = recode(Batch(codes, offsets), symbols, alphabet)
            corpora.append(Corpus.from_codes(batch, alphabet, ids, self._labels(cases), reading))
        return corpora

    def _load(self, kinds: list[Columns]) -> None:
        """An ISO time is read at once. Any other is kept as a `day` and a `clock`."""
        roles = self.roles
        time, *clock = map(_cell, roles.time or [roles.position])
        if clock:  # a date may carry a midnight of its own
            time = f"regexp_replace({time}, '[ T]00:00(:00)?$', '') || ' ' || {clock[0]}"
        cells = dict(zip(self.symbols, map(_symbol, kinds), strict=True))
        cells["name"] = "'1'" if roles.case is None else _cell(roles.case)
        cells |= {} if roles.label is None else {"label": _cell(roles.label)}
        self.database.rows(
            f"""CREATE TABLE loaded AS
            SELECT {", ".join(cells)}, {self.is_skipped("s0")} AS skipped, iso,
                if(iso IS NULL, spelled[:cut - 1], NULL) AS day,
                if(iso IS NULL, spelled[cut:], NULL) AS clock
            FROM (SELECT *, {", ".join(f"{sql} AS {name}" for name, sql in cells.items())},
                {time} AS time, {times.iso_sql("time")} AS iso,
                if(iso IS NULL, {times.year_before_clock_sql("time")}, NULL) AS spelled,
                if(iso IS NULL, {times.cut_sql("spelled")}, NULL) AS cut FROM {self.relation});
            CREATE VIEW events AS
            SELECT rowid AS n, *, day || clock AS spelled FROM loaded WHERE NOT skipped"""
        )

    def _labels(self, cases: dict[str, Any]) -> list[Any] | None:
        if self.roles.label is None:
            return None
        rows = "(SELECT start AS n, * FROM cases)"
        if found := self.database.first("label <> other_label", "name", rows):
            raise self.table.error(found[0], f"case {found[1]!r} has more than one label.")
        if self.layout.labelled and (found := self.database.first("label IS NULL", "name", rows)):
            raise self.no_label(found[0])
        return self.table.restore(self.roles.label, cases["label"].tolist(), cases["label_row"])
