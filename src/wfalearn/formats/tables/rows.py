"""From a table with a row for each sequence to a corpus."""

from typing import Any

import numpy as np

from wfalearn.data.corpus import Corpus
from wfalearn.data.details import EventDetails
from wfalearn.data.reading import NONE
from wfalearn.formats import splitting
from wfalearn.formats.lists import NotAList
from wfalearn.formats.tables.attributes import lazy_attributes
from wfalearn.formats.tables.cases import Cases
from wfalearn.formats.tables.cells import Cells, Coded
from wfalearn.formats.tables.choosing import Chooser
from wfalearn.formats.tables.columns import Finder
from wfalearn.formats.tables.header import plain
from wfalearn.formats.tables.instants import ambiguity, read_times
from wfalearn.formats.tables.per_case import labels_of, weights_of
from wfalearn.formats.tables.roles import Roles
from wfalearn.formats.tables.table import Database, Table
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import require

PADDING = ("NA", "NaN", "nan", "<NA>", "NULL")  # as R, pandas and SQL fill a short row


def read_rows(table: Table, database: Database, finder: Finder, roles: Roles) -> Corpus:
    layout, chooser = finder.layout, Chooser(finder)
    require(
        not (layout.gap or layout.window) or not layout.cuts,
        f"{table.name} has a whole sequence in each row; --gap and --window cut a log of events.",
    )
    keys = [roles.sequence[0]] + ([] if roles.case is None else [roles.case])
    cells = Cells(table, database, [*roles.columns, *chooser.columns], keys)
    require(cells.size, f"{table.name} has no rows below its header.")
    places = np.arange(cells.size + 1)
    cases = _in_period(cells, chooser, finder, roles, Cases(places[:-1], places, places[:-1]))
    cases = chooser.matching(cells, cases)
    rows = cases.rows

    def chosen(column: int) -> Coded:
        coded = cells.coded(column)
        return coded._replace(codes=coded.codes[rows])

    def restored(column: int, blank: str | None) -> list[Any]:
        coded = chosen(column)
        return coded._replace(texts=table.restore(column, coded.texts, coded.first_rows)).decoded(
            blank
        )

    if len(roles.sequence) > 1:
        corpus, split = _from_positions([restored(column, None) for column in roles.sequence]), None
    else:
        texts = chosen(roles.sequence[0]).decoded("")
        is_name = plain(table.columns[roles.sequence[0]]).endswith("name")
        split = splitting.chosen_split(texts, layout, is_name)
        try:
            corpus = splitting.split_cells(texts, split)
        except NotAList as error:
            raise cells.error(rows[error.index], error.problem) from None
    corpus.ids = (rows + 1).tolist() if roles.case is None else restored(roles.case, "")
    corpus.labels = labels_of(cells, roles.label, cases, corpus.ids, layout.labelled)
    corpus.weights = weights_of(cells, roles.weight, cases, corpus.ids)
    roles = roles._replace(time=())
    reading = roles.named(table.columns)
    weight = reading.weight or (NONE if layout.declines("weight") else None)
    corpus.reading = reading.but(split=split, weight=weight)
    if columns := lazy_attributes(table, roles.columns, keys, layout):
        corpus.details = EventDetails(None, _at_each_event(rows, corpus), columns)
    return corpus


def _at_each_event(rows: Array, corpus: Corpus) -> Array:
    return np.repeat(rows.astype(np.int32), corpus.batch.lengths)


def _in_period(cells: Cells, chooser: Chooser, finder: Finder, roles: Roles, cases: Cases) -> Cases:
    layout = finder.layout
    if layout.since is None and layout.until is None:
        return cases
    readings = read_times(cells, roles.time, layout) if roles.time else []
    if not readings:
        raise finder.error("has no times, which --since and --until need", "name one with --time")
    kept, *others = (chooser.in_period(cases, times) for times in readings)
    if not all(map(kept.equals, others)):
        raise ambiguity(cells, roles.time, readings, "the cases depend on it")
    if not len(kept.rows):
        raise chooser.none_in_period(readings[0])
    return kept


def _from_positions(columns: list[list[Any]]) -> Corpus:
    """Read a symbol from each column. Empty cells, and padding at the end, are no symbols."""
    sequences = [[cell for cell in row if cell is not None] for row in zip(*columns, strict=True)]
    for symbols in sequences:
        while symbols and symbols[-1] in PADDING:
            symbols.pop()
    return Corpus(sequences)
