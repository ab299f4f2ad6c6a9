"""`read_sequences`: a file, many files or a data frame as a corpus."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from wfalearn.data.corpus import Corpus
from wfalearn.formats.dispatch import read_source
from wfalearn.formats.files import find_files
from wfalearn.formats.layout import Layout
from wfalearn.formats.parts import stream_files
from wfalearn.formats.source import open_source
from wfalearn.formats.tables.frames import FrameTable, is_frame
from wfalearn.formats.tables.reader import read_table
from wfalearn.formats.tables.table import open_database


def read_sequences(
    path_or_frame: Any,
    format: str | None = None,
    *,
    case: str | None = None,
    symbol: str | Sequence[str] | None = None,
    time: str | Sequence[str] | None = None,
    label: str | None = None,
    sequence: str | Sequence[str] | None = None,
    weight: str | None = None,
    split: str | None = None,
    gap: Any = None,
    window: Any = None,
    where: Any = None,
    since: Any = None,
    until: Any = None,
    date_order: str | None = None,
    separator: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    like: Mapping[str, Any] | None = None,
    labelled: bool = False,
) -> Corpus:
    r"""Read sequences from a file, which may be compressed, from `-`, or from a data frame.

    Everything is found from the contents by default; the corpus's `reading` says what was found.

    Args:
        path_or_frame: A file, a folder, a glob, `-` for standard input, or a data frame.
        format: `"csv"`, `"excel"`, `"parquet"`, `"jsonl"`, `"xes"`, `"fasta"`, `"fastq"`,
            `"spice"`, `"abbadingo"`, `"stamina"`, `"words"`, `"characters"` or `"text"`.
        case: The column that names each event's sequence, or `"none"` if all are one sequence.
        symbol: The column of symbols, or several to join with `+`.
        time: The column to sort each case by, or `"none"` to keep the file's order.
        label: The column of labels.
        sequence: The column that holds a whole sequence in each row, or a column for each position,
            as a list or as `"FIRST:LAST"`.
        weight: The column that says how often each sequence occurred, or `"none"`.
        split: How a cell or a line is divided: `"characters"`, `"words"`, `"list"`, or at a mark
            such as `">"`.
        gap: Start a new case after a longer silence than this, such as `"30min"`.
        window: Start a new case at each multiple of this time on the clock.
        where: Keep the cases with some attribute: `"region=north"`, `"amount>100"`, a list of such,
            or a dictionary from columns to values.
        since: Keep the cases that begin at or after this date or time.
        until: Keep those that begin by this time, or by the end of this day, month or year.
        date_order: `"dmy"`, `"mdy"` or `"ymd"`, where the dates leave it open.
        separator: What stands between cells, or between words if it is not white space.
        sheet: The sheet of a workbook.
        encoding: The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        like: The `reading` of an earlier corpus. It settles what the file alone leaves open.
        labelled: Whether there must be labels. Of two columns, one is then taken for them.

    Returns:
        The sequences, with their ids and any labels, weights, times and attributes.

    Examples:
        >>> _ = Path("log.csv").write_text("case,activity\nA,open\nB,open\nA,close\n")
        >>> corpus = wl.read_sequences("log.csv")
        >>> corpus.ids, corpus[0]
        (['A', 'B'], ['open', 'close'])
    """
    layout = Layout(**{name: value for name, value in locals().items() if name != "path_or_frame"})
    if is_frame(path_or_frame):
        with open_database() as database:
            corpus = read_table(FrameTable(path_or_frame), database, layout)
        corpus.reading = corpus.reading.but(format="frame")
        return corpus
    is_path = isinstance(path_or_frame, str | os.PathLike)
    if is_path and find_files(path_or_frame) != [os.fspath(path_or_frame)]:
        return stream_files(path_or_frame, layout).gathered()
    with open_source(path_or_frame, encoding, layout.like) as source:
        return read_source(source, layout)
