"""One open file as a corpus: finds its format and calls its reader."""

from wfalearn.data.corpus import Corpus
from wfalearn.data.reading import Reading
from wfalearn.formats import fasta, labelled, spice, text
from wfalearn.formats.detection import find_format
from wfalearn.formats.layout import Layout
from wfalearn.formats.source import Source
from wfalearn.formats.tables.opening import open_table
from wfalearn.formats.tables.reader import read_table
from wfalearn.formats.tables.table import open_database
from wfalearn.formats.xes import read_xes
from wfalearn.runtime.errors import check_choice, require

LINE_PARSERS = {
    "spice": spice.parse_sample,
    "stamina": labelled.parse_stamina,
    "fasta": fasta.parse_fasta,
    "fastq": fasta.parse_fastq,
    "text": lambda lines, _: Corpus(["\n".join(lines).strip("\n")]),
}
TABLE_FORMATS = ("csv", "excel", "parquet", "jsonl")
SPLIT_FORMATS = ("words", "characters")
SYNONYMS = {"pautomac": "spice", "tsv": "csv", "xlsx": "excel"}
FORMATS = [*TABLE_FORMATS, "xes", *LINE_PARSERS, "abbadingo", *SPLIT_FORMATS, *SYNONYMS]


def format_of(source: Source, layout: Layout) -> str:
    """Return the format that was given, or else find it."""
    if layout.format is None:
        found = find_format(source, layout)
    else:
        check_choice("format", layout.format, FORMATS)
        found = SYNONYMS.get(layout.format, layout.format)
    needs_table = layout.needs_table if found in SPLIT_FORMATS else layout.names_columns
    require(
        found in (*TABLE_FORMATS, "xes") or not needs_table,
        f"{source.name} is read as {found}, which has no columns to name.",
    )
    return found


def read_source(source: Source, layout: Layout) -> Corpus:
    found = format_of(source, layout)
    if found == "xes":
        with open_database() as database:
            corpus = read_xes(source, database, layout)
    elif found in TABLE_FORMATS:
        with open_database() as database:
            corpus = read_table(open_table(source, found, layout, database), database, layout)
    elif found in SPLIT_FORMATS:
        reading = text.line_reading(source.opening, found, layout)
        corpus = text.parse_lines(source.lines(), reading, source.name)
        corpus.reading = reading
    elif found == "abbadingo":
        earlier = layout.like.split if layout.like.format == found else None
        is_whole = (layout.split or earlier) == "words"
        corpus = labelled.parse_abbadingo(source.lines(), source.name, whole_symbols=is_whole)
        corpus.reading = Reading(split="words" if is_whole else None)
    else:
        corpus = LINE_PARSERS[found](source.lines(), source.name)
    require(len(corpus), f"{source.name} holds no sequences.")
    require(
        not layout.labelled or any(label is not None for label in corpus.labels or ()),
        f"{source.name} has no labels. It is read as {found}; labels come from a table, or "
        "from an Abbadingo or StaMinA file.",
    )
    corpus.reading = completed(corpus.reading, found, layout, source)
    return corpus


def completed(reading: Reading, format: str, layout: Layout, source: Source) -> Reading:
    """Add the format, and the options about the file as a whole, to a reader's own findings."""
    return reading.but(
        format=reading.format or format,
        encoding=layout.encoding if format == "xes" else source.noted_encoding,
        separator=layout.separator if format == "csv" else reading.separator,
        sheet=layout.sheet,
    )
