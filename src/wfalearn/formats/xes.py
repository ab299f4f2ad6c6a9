"""XES event logs (IEEE 1849)."""

import re
from collections.abc import Collection
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus
from wfalearn.data.reading import NONE, names_in
from wfalearn.formats.elements import Elements, read_elements
from wfalearn.formats.layout import Layout
from wfalearn.formats.source import Source, check_encoding
from wfalearn.formats.tables.reader import read_table
from wfalearn.formats.tables.sources import MOST_COLUMNS
from wfalearn.formats.tables.table import Database, MemoryTable
from wfalearn.runtime.arrays import Array, offsets_of
from wfalearn.runtime.errors import InputError, require

NAME, TIME, LIFECYCLE = "concept:name", "time:timestamp", "lifecycle:transition"
TRACE_NAME, TRACE_NUMBER = f"case:{NAME}", "trace number"
# Editors save a file in another encoding and leave its first line, which nearly always says UTF-8.
LEGACY_ENCODING = re.compile(rb"<\?xml[^>]*encoding *= *[\"'](?!utf)([\w.:-]+)", re.IGNORECASE)


def _columns(elements: Elements, chosen: Array, owners: Array, n_owners: int) -> dict[str, Array]:
    """Return a column for each key among some attributes, with a row for each of their owners."""
    chosen = chosen[np.argsort(elements.keys[chosen], kind="stable")]
    runs = np.split(chosen, np.flatnonzero(np.diff(elements.keys[chosen])) + 1)
    require(len(runs) <= MOST_COLUMNS, f"The log has over {MOST_COLUMNS} different keys.")
    columns = {}
    for run in sorted(filter(len, runs), key=itemgetter(0)):
        if (key := elements.texts[elements.keys[run[0]]]) and any(elements.values[run]):
            columns[key] = np.full(n_owners, None, object)
            columns[key][owners[run]] = elements.values[run]
    return columns


class _XesTable(MemoryTable):
    """A row for each event. A trace's own attributes are columns named `case:KEY`.

    A trace is told from others of its name by its number.
    """

    is_in_order = True

    def __init__(self, elements: Elements, source: Source) -> None:
        self.composes_accents, depths = source.origin.composes_accents, elements.depths
        places = np.arange(len(depths))
        section, parent = (np.maximum.accumulate(np.where(depths <= n, places, 0)) for n in (2, 3))
        is_trace = (depths == 2) & elements.are_called("trace")
        is_event = (depths == 3) & elements.are_called("event") & is_trace[section]
        require(is_event.any(), f"{source.name} has no events inside traces.")
        traces, events = np.cumsum(is_trace) - 1, np.cumsum(is_event) - 1

        chosen = np.flatnonzero((depths == 4) & is_event[parent])
        columns = _columns(elements, chosen, events, events[-1] + 1)
        chosen = np.flatnonzero((depths == 3) & is_trace[section] & ~is_event)
        own = _columns(elements, chosen, traces, traces[-1] + 1)
        numbers = np.fromiter(map(str, range(traces[-1] + 1)), object)
        columns |= {f"case:{key}": cells[traces[is_event]] for key, cells in own.items()}
        columns[TRACE_NUMBER] = numbers[traces[is_event]]
        names = own.get(NAME, [None] * len(numbers))
        self.trace_names = [self.composed(name or str(n)) for n, name in enumerate(names, 1)]
        self.lengths = np.bincount(traces[is_event], minlength=len(numbers))

        declared = _declarations(elements, "classifier").values()
        self.classifiers = {each.get("name", ""): each.get("keys", "") for each in declared}
        chosen = np.flatnonzero(
            (depths == 3) & np.isin(section, [*_declarations(elements, "global")])
        )
        defaults = _columns(elements, chosen, np.zeros_like(places), 1)
        if LIFECYCLE in defaults and LIFECYCLE in columns:
            columns[LIFECYCLE][np.equal(columns[LIFECYCLE], np.array(None))] = defaults[LIFECYCLE]
        keys, lines = list(map(self.composed, columns)), elements.lines[is_event].tolist()
        super().__init__(source.name, keys, list(columns.values()), lines, "line")

    def cells(self, column: int) -> Array:
        return self._values[column]

    def restore(self, column: int, texts: list[Any], rows: Array) -> list[Any]:
        is_number = self.columns[column] == TRACE_NUMBER
        return [self.trace_names[int(text)] for text in texts] if is_number else texts

    def is_attribute(self, column: int) -> bool:
        return self.columns[column] not in (TRACE_NAME, TRACE_NUMBER)


def read_xes(source: Source, database: Database, layout: Layout) -> Corpus:
    """Read each trace as a sequence, even one that is empty or shares its name with another."""
    if not source.origin.encoding and (declared := LEGACY_ENCODING.match(source.head)):
        check_encoding(encoding := declared[1].decode())
        source = replace(source, origin=replace(source.origin, encoding=encoding))
    elements = read_elements(source)
    if not elements.are_called("log")[0]:
        place, root = f"{source.name}, line {elements.lines[0]}", elements.texts[elements.names[0]]
        raise InputError(f"{place}: an XES file begins with <log>, not <{root:.40}>.")
    table = _XesTable(elements, source)
    # Events and traces may have any number of other dates, and none of them gives the order.
    time = layout.chosen("time") or TIME
    is_there = layout.time or time == NONE or set(names_in(time)) <= set(table.columns)
    own_time = time if is_there else TIME if TIME in table.columns else NONE
    symbol = _classified(table.classifiers, table.columns, layout)
    own = layout.but(case=layout.case or TRACE_NUMBER, time=own_time, symbol=symbol)
    corpus = read_table(table, database, own)
    time = corpus.reading.time if own_time != NONE or layout.declines("time") else None
    corpus.reading = corpus.reading.but(time=time)
    if layout.case:
        return corpus
    corpus.reading = corpus.reading.but(case=TRACE_NAME)
    if not (table.lengths.all() or layout.cuts or layout.selects):
        _add_empty_traces(corpus, table)
    return corpus


def _declarations(elements: Elements, name: str) -> dict[int, dict[str, str]]:
    """Return the log's own elements of a name that are about events, by their places."""
    places = np.flatnonzero((elements.depths == 2) & elements.are_called(name)).tolist()
    found = {place: own for place in places if isinstance(own := elements.values[place], dict)}
    return {place: own for place, own in found.items() if own.get("scope", "event") == "event"}


def _classified(classifiers: dict[str, str], columns: Collection[str], layout: Layout) -> Any:
    """Return the keys of the classifier that is named, or of the first if events have no name."""

    def keys_of(keys: str) -> list[str]:
        """A key with spaces should be quoted, but older programs leave it bare."""
        known = "|".join(map(re.escape, sorted(columns, key=len, reverse=True)))
        found = re.findall(rf"'([^']*)'|((?:{known})(?!\S)|\S+)", keys)
        return [quoted or bare for quoted, bare in found]

    wanted = names_in(layout.symbol)
    if len(wanted) == 1 and wanted[0] in classifiers and wanted[0] not in columns:
        return keys_of(classifiers[wanted[0]])
    is_known = layout.like.symbol and set(names_in(layout.like.symbol)) <= set(columns)
    if wanted or is_known or NAME in columns:
        return layout.symbol
    usable = (
        keys for keys in map(keys_of, classifiers.values()) if keys and set(keys) <= {*columns}
    )
    return next(usable, None)


def _add_empty_traces(corpus: Corpus, table: _XesTable) -> None:
    is_filled = table.lengths > 0
    corpus.batch = Batch(corpus.batch.tokens, offsets_of(table.lengths))
    corpus.ids = table.trace_names
    if corpus.labels is not None:
        labels = iter(corpus.labels)
        corpus.labels = [next(labels) if has_events else None for has_events in is_filled]
    if corpus.weights is not None:
        corpus.weights = np.where(is_filled, corpus.weights[np.cumsum(is_filled) - 1], 1.0)
