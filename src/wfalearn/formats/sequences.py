"""`read_sequences`: finds an input's format and calls its reader."""

from collections.abc import Mapping, Sequence
from typing import Any

from wfalearn.data.corpus import Corpus
from wfalearn.formats import fasta, labelled, spice, text
from wfalearn.formats.detection import find_format
from wfalearn.formats.layout import Layout
from wfalearn.formats.source import Source, open_source
from wfalearn.formats.tables import sources
from wfalearn.formats.tables.delimited import DelimitedTable, find_grid
from wfalearn.formats.tables.events import read_table
from wfalearn.formats.tables.table import Database, Table, open_database
from wfalearn.formats.xes import read_xes
from wfalearn.runtime.errors import InputError, check_choice, require

LINE_PARSERS = {
    "spice": spice.parse_sample,
    "abbadingo": labelled.parse_abbadingo,
    "stamina": labelled.parse_stamina,
    "fasta": fasta.parse_fasta,
    "fastq": fasta.parse_fastq,
    "characters": lambda lines, _: text.parse_characters(lines),
    "text": lambda lines, _: Corpus(["\n".join(lines).strip("\n")]),
}
TABLE_FORMATS = ("csv", "excel", "parquet", "jsonl", "xes")
SYNONYMS = {"pautomac": "spice", "tsv": "csv", "xlsx": "excel"}


def read_sequences(
    path_or_frame: Any,
    format: str | None = None,
    *,
    case: str | None = None,
    symbol: str | Sequence[str] | None = None,
    time: str | None = None,
    label: str | None = None,
    sequence: str | None = None,
    date_order: str | None = None,
    separator: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    like: Mapping[str, Any] | None = None,
    labelled: bool = False,
) -> Corpus:
    r"""Read sequences from a file, which may be gzipped, from `-`, or from a data frame.

    Everything is found from the contents by default; the corpus's `reading` says what was found.

    Args:
        path_or_frame: A path, `-` for standard input, or a data frame.
        format: `"csv"`, `"excel"`, `"parquet"`, `"jsonl"`, `"xes"`, `"fasta"`, `"fastq"`,
            `"spice"`, `"abbadingo"`, `"stamina"`, `"words"`, `"characters"` or `"text"`.
        case: The column that names each event's sequence, or `"none"` if all are one sequence.
        symbol: The column of symbols, or several to join with `+`.
        time: The column to sort each case by, or `"none"` to keep the file's order.
        label: The column of labels.
        sequence: The column that holds a whole sequence in each row.
        date_order: `"dmy"`, `"mdy"` or `"ymd"`, where the dates leave it open.
        separator: What stands between cells, or between words if it is not white space.
        sheet: The sheet of a workbook.
        encoding: The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        like: The `reading` of an earlier corpus. It settles what the file alone leaves open.
        labelled: Whether there must be labels. Of two columns, one is then taken for them.

    Returns:
        The sequences, with their ids and any labels.

    Examples:
        >>> _ = Path("log.csv").write_text("case,activity\nA,open\nB,open\nA,close\n")
        >>> corpus = wl.read_sequences("log.csv")
        >>> corpus.ids, corpus[0]
        (['A', 'B'], ['open', 'close'])
    """
    layout = Layout(
        case, symbol, time, label, sequence, date_order, separator, sheet, like or {}, labelled
    )
    if sources.is_frame(path_or_frame):
        with open_database() as database:
            corpus = read_table(sources.FrameTable(path_or_frame), database, layout)
        return with_format(corpus, "frame")
    with open_source(path_or_frame, encoding, layout.like.get("encoding")) as source:
        return read_source(source, format, layout)


def read_source(source: Source, format: str | None, layout: Layout) -> Corpus:
    if format is not None:
        check_choice("format", format, [*TABLE_FORMATS, *LINE_PARSERS, "words", *SYNONYMS])
    found = SYNONYMS.get(format, format) if format else find_format(source, layout)
    require(
        found in TABLE_FORMATS or not layout.names_columns,
        f"{source.name} is read as {found}, which has no columns to name.",
    )
    if found == "xes":
        with open_database() as database:
            corpus = read_xes(source, database, layout)
    elif found in TABLE_FORMATS:
        with open_database() as database:
            corpus = read_table(open_table(source, found, layout, database), database, layout)
    elif found == "words":
        corpus = text.parse_words(source.lines(), word_separator(source, layout, bool(format)))
    else:
        corpus = LINE_PARSERS[found](source.lines(), source.name)
    require(len(corpus), f"{source.name} holds no sequences.")
    require(
        not layout.labelled or any(label is not None for label in corpus.labels or ()),
        f"{source.name} has no labels. It is read as {found}; labels come from a table, or "
        "from an Abbadingo or StaMinA file.",
    )
    delimiter = layout.separator if found == "csv" else None
    given = {"encoding": source.named_encoding, "sheet": layout.sheet, "delimiter": delimiter}
    corpus.reading |= {key: value for key, value in given.items() if value}
    return with_format(corpus, found)


def word_separator(source: Source, layout: Layout, is_format_given: bool) -> str | None:
    if is_format_given:
        return layout.separator
    if layout.separator is None and layout.like.get("format") == "words":
        return layout.like.get("separator")
    return layout.separator or text.find_separator(source.opening)


def with_format(corpus: Corpus, format: str) -> Corpus:
    corpus.reading = {"format": format, **corpus.reading}
    return corpus


def open_table(source: Source, format: str, layout: Layout, database: Database) -> Table:
    if format == "excel":
        return sources.excel_table(source, layout)
    if format == "parquet":
        return sources.ParquetTable(source, database)
    if format == "jsonl":
        return sources.json_table(source)
    require(len(layout.separator or ",") == 1, "A table's separator is one character.")
    grid = find_grid(source.opening, layout)
    if grid is None:
        raise InputError(f"{source.name} has no rows that read as a table.")
    return DelimitedTable(source, grid)
