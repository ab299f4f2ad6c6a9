"""Telling a file's format from its contents, its name, and how a file before it was read."""

import re

from wfalearn.formats import fasta, labelled, spice, splitting, text
from wfalearn.formats.layout import Layout
from wfalearn.formats.lists import are_lists
from wfalearn.formats.markup import uncommented
from wfalearn.formats.source import Source
from wfalearn.formats.tables.delimited import find_grid
from wfalearn.runtime.errors import InputError, require

SIGNATURES = {b"PAR1": "parquet", b"\xd0\xcf\x11\xe0": "excel"}
WORKBOOK_PARTS = (b"xl/", b"[Content_Types].xml", b"opendocument.spreadsheet")
NOT_READ = {
    "GenBank": r"LOCUS {2,}\S+ +\d+ (bp|aa)",
    "EMBL": r"ID {3}\S+.*; +\d+ (BP|AA)\.",
    "Clustal": r"CLUSTAL.* alignment",
    "Stockholm": r"# STOCKHOLM \d",
}
RAW_LOG = (
    "holds raw log lines, whose messages are not yet events. Turn them into events with a template "
    'miner: see the recipe "From raw log lines to alarms" in docs/logs.md. To read the lines as '
    "words, use --format words."
)
PLAIN_FORMATS = ("words", "characters", "text")


def find_format(source: Source, layout: Layout) -> str:
    head = source.head
    if head[:4] in SIGNATURES:
        return SIGNATURES[head[:4]]
    if head.startswith(b"PK\3\4"):
        is_workbook = source.suffixes & {".xlsx", ".xlsm", ".xlsb", ".ods"}
        require(
            is_workbook or any(part in head for part in WORKBOOK_PARTS),
            f"{source.name} is not data but a zip archive or a model.",
        )
        return "excel"
    lines = source.opening
    filled = [line.strip() for line in lines if line.strip()]
    require(filled, f"{source.name} is empty.")
    require(not any("\0" in line for line in lines), f"{source.name} is not a text file.")
    if ".xes" in source.suffixes or re.match(
        r"<(\?xml|!--|!DOCTYPE|log\s+[\w.:-]+\s*=|log\s*(>|$))", filled[0]
    ):
        return "xes"
    is_array = filled[0] == "[" and filled[1:2] in (["{"], ["["])
    is_json = is_array or re.match(r'\{\s*"|\[\s*["{].*\]$|\[\s*\{\s*"', filled[0])
    if {".jsonl", ".ndjson", ".json"} & source.suffixes or is_json:
        return "jsonl"
    for kind, opening in NOT_READ.items():
        if re.match(opening, filled[0]):
            problem = f"{source.name} is a {kind} file, which cannot be read."
            raise InputError(f"{problem} Export it as FASTA.")
    if {".fq", ".fastq"} & source.suffixes or fasta.looks_like_fastq(filled):
        return "fastq"
    is_fasta = next((line for line in filled if line[0] not in ";#"), "").startswith(">")
    is_fasta = is_fasta and not all(line[0] == ">" for line in filled)
    if is_fasta or {".fa", ".fasta", ".fna", ".faa"} & source.suffixes:
        return "fasta"
    if {".spice", ".pautomac"} & source.suffixes:
        return "spice"
    return _counted_format(source, layout) or _line_format(source, layout)


def _counted_format(source: Source, layout: Layout) -> str | None:
    """Recognise the competitions' formats. Where the first rows fit two, the whole file decides."""
    before, header = layout.like.format, spice.find_header(source.opening)
    rows = spice.first_rows(source.opening)
    if layout.needs_table:
        return None
    if labelled.looks_like_stamina(rows) and before not in PLAIN_FORMATS:
        return "stamina"
    if before not in PLAIN_FORMATS and labelled.looks_like_flexfringe(source.opening):
        return "abbadingo"
    lines = source.opening if header is None else source.lines()
    if header is not None and spice.fitting_share(rows[1:], 1) >= 0.5:
        body = spice.first_rows(lines[header + 1 :])
        if spice.fitting_share(body) >= 0.5:
            body = list(filter(None, map(spice.fields_of, lines[header + 1 :])))
        ours, theirs = spice.fitting_share(body, 1), spice.fitting_share(body)
        if ours == theirs == 1 and before not in ("spice", "abbadingo", "symbols"):
            raise InputError(
                f"{source.name} reads both as SPiCe and as Abbadingo; use --format spice or "
                "--format abbadingo."
            )
        declared = int(spice.fields_of(lines[header])[0])
        is_whole = ours == 1 and max(map(len, body)) > 2 and len(body) == declared
        if (ours > theirs or before == "abbadingo") and (is_whole or len(body) >= 5):
            return "abbadingo"
    return "spice" if spice.looks_like_sample(lines, faultless=before in PLAIN_FORMATS) else None


def _line_format(source: Source, layout: Layout) -> str:
    like, lines = layout.like, source.opening
    grid = find_grid(lines, layout)
    is_named_table = bool({".csv", ".tsv", ".tab"} & source.suffixes)
    is_table = bool(grid and grid.looks_like_table(is_named_table))
    if grid and grid.is_known and is_table:
        return "csv"
    if not (like.format or layout.split or layout.separator) and text.looks_like_log(lines):
        has_columns = grid and grid.regularity[1] == 1 and len(grid.rows[grid.header]) > 2
        require(has_columns and (is_named_table or is_table), f"{source.name} {RAW_LOG}")
    if layout.needs_table or (layout.labelled and grid and len(grid.rows[grid.header]) > 1):
        return "csv"
    if layout.case == text.FIRST_FIELD:
        return "words"
    if like.format not in PLAIN_FORMATS and not layout.separator:
        if not layout.case and text.find_ids(_without_comments(lines, layout)):
            return "words"
        if is_table:
            return "csv"
    return plain_format(lines, layout)


def plain_format(lines: list[str], layout: Layout) -> str:
    like = layout.like
    if layout.split:
        return "characters" if layout.split == "characters" else "words"
    if like.format in PLAIN_FORMATS:
        return str(like.format)
    if layout.separator:
        return "words"
    if like.split == "characters":
        return "characters"
    rows = _without_comments(lines, layout)
    if like.format not in (None, "fasta", "fastq") or are_lists(splitting.inspected(rows)):
        return "words"
    if not like and text.looks_like_one_text(lines):
        return "text"
    return "characters" if splitting.find_split(rows) == "characters" else "words"


def _without_comments(lines: list[str], layout: Layout) -> list[str]:
    return uncommented(lines) if text.skips_comments(lines, layout.like) else lines
