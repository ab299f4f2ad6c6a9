"""Dask's bags and data frames as streams. Each partition is read where it is."""

from functools import partial
from typing import Any

import numpy as np

from wfalearn.data.corpus import Corpus
from wfalearn.data.reading import NONE, Reading, names_in
from wfalearn.data.stream import Stream
from wfalearn.formats.layout import Layout
from wfalearn.formats.lists import are_lists, parse_lists
from wfalearn.formats.sequences import read_sequences
from wfalearn.formats.tables.columns import Finder
from wfalearn.formats.tables.frames import FrameTable
from wfalearn.formats.tables.roles import lifecycle_column
from wfalearn.runtime.errors import require

ROW = "row of wfalearn"


def stream_collection(collection: Any, **options: Any) -> Stream:
    """Take a bag or a column of sequences, or a table. Options are those of `read_sequences`."""
    from dask import delayed

    if not hasattr(collection, "columns") or collection.ndim == 1:
        read_part = _read_column if hasattr(collection, "ndim") else Corpus
        return Stream([delayed(read_part)(x) for x in collection.to_delayed()], on_cluster=True)
    index = collection._meta.index
    if index.name is not None or index.dtype.kind == "M":
        collection = collection.reset_index(drop=index.name in collection.columns)
    heads = (part.head(500) for part in collection.partitions)
    head = next((each for each in heads if len(each)), None)
    require(head is not None, "The data frame has no rows.")
    require(
        all(options.get(name) is None for name in ("where", "since", "until")),
        "where, since and until are not for a Dask data frame; filter it first.",
    )
    reading = read_sequences(head, **options).reading
    if reading.symbol and not (options.get("symbol") or options.get("like")):
        reading = _with_lifecycle(reading, collection, head)
    case = reading.case if reading.symbol else None
    require(
        case != NONE,
        "A data frame that is one sequence cannot be read in parts; compute it first.",
    )
    read = partial(_read, options={**options, "like": reading}, case=case)
    if case:  # a case's rows may lie anywhere, and must meet in their first order
        used = [case, *names_in(reading.symbol), *names_in(reading.time), *names_in(reading.weight)]
        collection = collection[[name for name in dict.fromkeys(used) if name != NONE]]
        meta = collection._meta.assign(**{ROW: np.int64(0)})
        collection = collection.map_partitions(_numbered, meta=meta).shuffle(on=case)
    stream = Stream([delayed(read)(part) for part in collection.to_delayed()], reading, True)
    stream.is_in_order = not case
    return stream


def _with_lifecycle(reading: Reading, collection: Any, head: Any) -> Reading:
    """The first rows may all have one step of the lifecycle, where later rows have several."""
    table, symbol = FrameTable(head), names_in(reading.symbol)
    column = lifecycle_column(Finder(table.name, table.columns, table.preview, Layout()))
    if column is None or table.columns[column] in symbol:
        return reading
    steps = collection[head.columns[column]].dropna().drop_duplicates().compute()
    is_varied = len({str(step).strip().casefold() for step in steps} - {""}) > 1
    return reading.but(symbol=[*symbol, table.columns[column]]) if is_varied else reading


def _read_column(column: Any) -> Corpus:
    """Dask turns a column of lists into text, unless it is told not to."""
    cells = column.tolist()
    is_text = all(isinstance(cell, str) for cell in cells)
    return Corpus(parse_lists(cells) if is_text and are_lists(cells) else cells)


def _numbered(frame: Any, partition_info: Any = None) -> Any:
    return frame.assign(**{ROW: (partition_info["number"] << 40) + np.arange(len(frame))})


def _read(frame: Any, options: dict[str, Any], case: str | None) -> Corpus:
    if not len(frame):
        return Corpus([])
    if not case:
        return read_sequences(frame, **options)
    frame = frame.sort_values(ROW)
    firsts = frame.groupby(case, observed=True)[ROW].transform("min")
    return read_sequences(frame.assign(**{case: firsts}).drop(columns=ROW), **options)
