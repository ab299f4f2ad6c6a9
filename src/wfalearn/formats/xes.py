"""XES event logs (IEEE 1849)."""

import re
from collections.abc import Callable, Collection
from itertools import chain, repeat
from typing import Any
from xml.parsers import expat

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus
from wfalearn.data.reading import NONE, names_in
from wfalearn.formats.layout import Layout
from wfalearn.formats.source import Source
from wfalearn.formats.tables.reader import read_table
from wfalearn.formats.tables.sources import Records
from wfalearn.formats.tables.table import Database, MemoryTable
from wfalearn.runtime.arrays import Array, offsets_of
from wfalearn.runtime.errors import InputError, require

NAME, TIME, LIFECYCLE = "concept:name", "time:timestamp", "lifecycle:transition"
TRACE_NAME, TRACE_NUMBER = f"case:{NAME}", "trace number"
DEEPEST, EVENTS_HELD = 100, 5000
# Editors save a file in another encoding and leave its first line, which nearly always says UTF-8.
DECLARES_LEGACY = re.compile(rb"<\?xml[^>]*encoding *= *[\"'](?!utf)", re.IGNORECASE)
Attributes = dict[str, str]


class _Parser:
    """Gathers a row for each event. A trace's own attributes become columns named `case:KEY`."""

    def __init__(self, name: str) -> None:
        self.name, self.records = name, Records(name)
        self.traces: list[Attributes] = []
        self.starts: list[int] = []
        self.classifiers: dict[str, str] = {}
        self.defaults: Attributes = {}
        self._events: list[Attributes] = []
        self._lines: list[int] = []
        self._section = ""
        self.expat = expat.ParserCreate()
        self.expat.StartElementHandler, self.expat.EndElementHandler = self._handlers()
        self.expat.StartDoctypeDeclHandler = self._refuse_doctype

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self.name}, line {self.expat.CurrentLineNumber}: {problem}")

    def _refuse_doctype(self, *_: object) -> None:
        raise self._error("an XES log has no DOCTYPE, and its XML entities are never expanded.")

    def _handlers(self) -> tuple[Callable[[str, Attributes], None], Callable[[str], None]]:
        """A call into Python is most of an element's cost, so ends are only counted, in C."""
        closed: list[str] = []
        n_opened, event = 0, dict[Any, Any]()
        events, lines, parser = self._events, self._lines, self.expat

        def open_element(tag: str, attributes: Attributes) -> None:
            nonlocal n_opened, event
            n_opened += 1
            depth = n_opened - len(closed)
            if depth == 4:
                event[attributes.get("key")] = attributes.get("value")
            elif depth == 3 and self._section == "trace" and tag.endswith("event"):
                event = {}
                events.append(event)
                lines.append(parser.CurrentLineNumber)
            elif depth < 4:
                n_opened, event = depth, {}
                closed.clear()
                self._open_outer(tag.rpartition(":")[2], attributes, depth)
            elif depth > DEEPEST:
                raise self._error(f"elements are nested more than {DEEPEST} deep.")

        return open_element, closed.append

    def _open_outer(self, tag: str, attributes: Attributes, depth: int) -> None:
        is_of_events = attributes.get("scope", "event") == "event"
        if depth == 1 and tag != "log":
            raise self._error(f"an XES file begins with <log>, not <{tag:.40}>.")
        if depth == 2:
            self._section = tag if is_of_events else ""
            if tag == "trace":
                self.flush(EVENTS_HELD)
                self.traces.append({})
                self.starts.append(len(self.records.lines) + len(self._lines))
            elif tag == "classifier" and is_of_events:
                self.classifiers[attributes.get("name", "")] = attributes.get("keys", "")
        elif depth == 3 and "key" in attributes and "value" in attributes:
            if self._section == "trace":
                self.traces[-1][f"case:{attributes['key']}"] = attributes["value"]
            elif self._section == "global":
                self.defaults[attributes["key"]] = attributes["value"]

    def flush(self, fewest: int = 0) -> None:
        if len(self._events) > fewest:
            self.records.extend(self._events, self._lines, shared=True)
            self._events.clear()
            self._lines.clear()

    def read(self, source: Source) -> None:
        try:
            if not source.origin.encoding and DECLARES_LEGACY.match(source.head):
                self.expat.ParseFile(source.binary())
            else:
                with source.text() as reader:
                    while text := reader.read(1 << 20):
                        self.expat.Parse(text, False)
                self.expat.Parse("", True)
        except expat.ExpatError as error:
            problem = f"truncated or malformed XML ({expat.errors.messages[error.code]})"
            raise InputError(f"{self.name}, line {error.lineno}: {problem}.") from None
        except (LookupError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(f"{self.name}: {error}; name its encoding with --encoding.") from None
        self.flush()


class _XesTable(MemoryTable):
    """A row for each event, in which a trace is told from others of its name by its number."""

    is_in_order = True

    def __init__(self, parser: _Parser, composes_accents: bool) -> None:
        records, traces = parser.records, parser.traces
        self.composes_accents = composes_accents
        self.lengths = np.diff([*parser.starts, len(records.lines)]).tolist()
        names = (trace.get(TRACE_NAME, str(number)) for number, trace in enumerate(traces, 1))
        self.trace_names = list(map(self.composed, names))
        columns = {key: cells for key, cells in records.values.items() if key and any(cells)}
        if (usual := parser.defaults.get(LIFECYCLE)) and LIFECYCLE in columns:
            columns[LIFECYCLE] = [step or usual for step in columns[LIFECYCLE]]
        for key in dict.fromkeys(chain.from_iterable(traces)):
            columns[key] = self._for_each_event([trace.get(key) for trace in traces])
        columns[TRACE_NUMBER] = self._for_each_event(list(map(str, range(len(traces)))))
        keys = list(map(self.composed, columns))
        super().__init__(parser.name, keys, list(columns.values()), records.lines, "line")

    def _for_each_event(self, values: list[Any]) -> list[Any]:
        return list(chain.from_iterable(map(repeat, values, self.lengths, strict=True)))

    def cells(self, column: int) -> Array:
        return np.fromiter(self._values[column], object)

    def restore(self, column: int, texts: list[Any], rows: Array) -> list[Any]:
        is_number = self.columns[column] == TRACE_NUMBER
        return [self.trace_names[int(text)] for text in texts] if is_number else texts

    def is_attribute(self, column: int) -> bool:
        return self.columns[column] not in (TRACE_NAME, TRACE_NUMBER)


def read_xes(source: Source, database: Database, layout: Layout) -> Corpus:
    """Read each trace as a sequence, even one that is empty or shares its name with another."""
    parser = _Parser(source.name)
    parser.read(source)
    require(parser.records.lines, f"{source.name} has no events inside traces.")
    table = _XesTable(parser, source.origin.composes_accents)
    # Events and traces may have any number of other dates, and none of them gives the order.
    time = layout.chosen("time") or TIME
    is_there = layout.time or time == NONE or set(names_in(time)) <= set(table.columns)
    own_time = time if is_there else TIME if TIME in table.columns else NONE
    symbol = _classified(parser.classifiers, table.columns, layout)
    own = layout.but(case=layout.case or TRACE_NUMBER, time=own_time, symbol=symbol)
    corpus = read_table(table, database, own)
    time = corpus.reading.time if own_time != NONE or layout.declines("time") else None
    corpus.reading = corpus.reading.but(time=time)
    if layout.case:
        return corpus
    corpus.reading = corpus.reading.but(case=TRACE_NAME)
    if not (all(table.lengths) or layout.cuts or layout.selects):
        _add_empty_traces(corpus, table)
    return corpus


def _classified(classifiers: dict[str, str], columns: Collection[str], layout: Layout) -> Any:
    """Return the keys of the classifier that is named, or of the first if events have no name."""

    def keys_of(keys: str) -> list[str]:
        parts = [quoted or bare for quoted, bare in re.findall(r"'([^']*)'|(\S+)", keys)]
        return [keys] if keys in columns else parts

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
    is_filled = np.array(table.lengths) > 0
    corpus.batch = Batch(corpus.batch.tokens, offsets_of(np.array(table.lengths)))
    corpus.ids = table.trace_names
    if corpus.labels is not None:
        labels = iter(corpus.labels)
        corpus.labels = [next(labels) if has_events else None for has_events in is_filled]
    if corpus.weights is not None:
        corpus.weights = np.where(is_filled, corpus.weights[np.cumsum(is_filled) - 1], 1.0)
