"""XES event logs (IEEE 1849)."""

from dataclasses import replace
from xml.parsers import expat

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus
from wfalearn.formats.layout import Layout
from wfalearn.formats.source import Source
from wfalearn.formats.tables.events import read_table
from wfalearn.formats.tables.sources import Records
from wfalearn.formats.tables.table import Database
from wfalearn.runtime.arrays import offsets_of
from wfalearn.runtime.errors import InputError, require

NAME, TIME = "concept:name", "time:timestamp"
TRACE_NUMBER = "trace number"
DEEPEST = 100


class _Parser:
    """Gathers a row per event. A trace's own attributes become columns named `case:KEY`."""

    def __init__(self, name: str, keeps_all: bool) -> None:
        self.name, self.keeps_all = name, keeps_all
        self.records, self.path = Records(name), [""]
        self.trace_names: list[str] = []
        self.trace: dict[str, str] = {}
        self.events: list[dict[str, str]] = []
        self.lines: list[int] = []
        self.expat = expat.ParserCreate()
        self.expat.StartElementHandler, self.expat.EndElementHandler = self.open, self.close
        self.expat.StartDoctypeDeclHandler = self.refuse_doctype

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.name}, line {self.expat.CurrentLineNumber}: {problem}")

    def refuse_doctype(self, *_: object) -> None:
        raise self.error("an XES log has no DOCTYPE, and its XML entities are never expanded.")

    def open(self, tag: str, attributes: dict[str, str]) -> None:
        tag, depth, key = tag.rpartition(":")[2], len(self.path), attributes.get("key")
        if depth == 4 and key and self.path[3] == "event" and self.path[2] == "trace":
            if self.keeps_all or key in (NAME, TIME):
                self.events[-1][key] = attributes.get("value", "")
        elif depth == 3 and self.path[2] == "trace":
            if tag == "event":
                self.events.append({})
                self.lines.append(self.expat.CurrentLineNumber)
            elif key and (self.keeps_all or key == NAME):
                self.trace[f"case:{key}"] = attributes.get("value", "")
        elif depth == 1 and tag != "log":
            raise self.error(f"an XES file begins with <log>, not <{tag:.40}>.")
        elif depth > DEEPEST:
            raise self.error(f"elements are nested more than {DEEPEST} deep.")
        self.path.append(tag)

    def close(self, _: str) -> None:
        if self.path.pop() == "trace" and len(self.path) == 2:
            number = str(len(self.trace_names))
            self.trace_names.append(self.trace.get(f"case:{NAME}", str(len(self.trace_names) + 1)))
            shared = {TRACE_NUMBER: number, NAME: "", **self.trace}
            self.records.extend([shared | event for event in self.events], self.lines)
            self.trace, self.events, self.lines = {}, [], []


def read_xes(source: Source, database: Database, layout: Layout) -> Corpus:
    """Read each trace as a sequence, even one that is empty or shares its name with another."""
    parser = _Parser(source.name, layout.names_columns or layout.like.get("symbol", NAME) != NAME)
    try:
        with source.text() as reader:
            while text := reader.read(1 << 20):
                parser.expat.Parse(text, False)
        parser.expat.Parse("", True)
    except expat.ExpatError as error:
        problem = f"truncated or malformed XML ({expat.errors.messages[error.code]})"
        raise InputError(f"{source.name}, line {error.lineno}: {problem}.") from None
    require(parser.records.lines, f"{source.name} has no events inside traces.")
    table = parser.records.table()
    if layout.case:
        return read_table(table, database, layout)
    corpus = read_table(table, database, replace(layout, case=TRACE_NUMBER))
    numbers, n_traces = list(map(int, corpus.ids)), len(parser.trace_names)
    lengths = np.zeros(n_traces, np.int64)
    lengths[numbers] = corpus.batch.lengths
    label_of = dict(zip(numbers, corpus.labels or (), strict=False))
    labels = corpus.labels and list(map(label_of.get, range(n_traces)))
    reading = {**corpus.reading, "case": f"case:{NAME}"}
    batch = Batch(corpus.batch.tokens, offsets_of(lengths))
    return Corpus.from_codes(batch, corpus.alphabet, parser.trace_names, labels, reading)
