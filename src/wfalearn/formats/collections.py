"""Dask's bags and data frames as streams. Each partition is read where it is."""

from functools import partial
from typing import Any

import numpy as np

from wfalearn.data.corpus import Corpus
from wfalearn.data.stream import Stream
from wfalearn.formats.sequences import read_sequences
from wfalearn.formats.tables.columns import names_in
from wfalearn.runtime.errors import require

ROW = "row of wfalearn"


def stream_collection(collection: Any, **options: Any) -> Stream:
    """Take a bag or a column of sequences, or a table. Options are those of `read_sequences`."""
    from dask import delayed

    if not hasattr(collection, "columns") or collection.ndim == 1:
        parts = [delayed(Corpus)(part) for part in collection.to_delayed()]
        return Stream(parts, on_cluster=True)
    heads = (part.head(500) for part in collection.partitions)
    head = next((each for each in heads if len(each)), None)
    require(head is not None, "The data frame has no rows.")
    reading = read_sequences(head, **options).reading
    case = reading.get("case") if "symbol" in reading else None
    require(
        case != "none",
        "A data frame that is one sequence cannot be read in parts; compute it first.",
    )
    read = partial(_read, options={**options, "like": reading}, case=case)
    if case:  # a case's rows may lie anywhere, and must meet in their first order
        used = [case, *names_in(reading["symbol"]), *names_in(reading.get("time"))]
        collection = collection[[name for name in dict.fromkeys(used) if name != "none"]]
        meta = collection._meta.assign(**{ROW: np.int64(0)})
        collection = collection.map_partitions(_numbered, meta=meta).shuffle(on=case)
    stream = Stream([delayed(read)(part) for part in collection.to_delayed()], reading, True)
    stream.is_in_order = not case
    return stream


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
