"""`stream_sequences`: files, globs and folders as parts that are read one at a time."""

import codecs
import io
import os
import shutil
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

from wfalearn.data.corpus import Corpus
from wfalearn.data.stream import Stream
from wfalearn.formats import fasta, sequences, spice, text
from wfalearn.formats.collections import stream_collection
from wfalearn.formats.detection import PLAIN_FORMATS, find_format
from wfalearn.formats.files import PathLike, find_files
from wfalearn.formats.layout import Layout
from wfalearn.formats.source import Source, open_source
from wfalearn.formats.tables.events import read_table
from wfalearn.formats.tables.joined import JoinedTable
from wfalearn.formats.tables.table import open_database
from wfalearn.runtime.errors import InputError, require
from wfalearn.runtime.scratch import ScratchFolder

PART_BYTES = 1 << 22
# What each format's records begin after.
BOUNDARIES = {"words": b"\n", "characters": b"\n", "spice": b"\n", "fasta": b"\n>"}
JOINED_FORMATS = ("csv", "excel", "parquet", "jsonl")


@dataclass(frozen=True)
class _FilePart:
    """Whole records between two bytes of a file. Calling it reads them."""

    path: str
    name: str
    encoding: str
    reading: Mapping[str, Any]
    header: spice.Header | None = None
    start: int = 0
    stop: int = 0

    def __call__(self) -> Corpus:
        with open(self.path, "rb") as stream:
            stream.seek(self.start)
            data = stream.read(self.stop - self.start)
        require(len(data) == self.stop - self.start, f"{self.name} shrank while it was being read.")
        try:
            return self._parse(data, 0)
        except InputError:  # the lines above are counted only for the message
            return self._parse(data, self._lines_above())

    def _lines_above(self) -> int:
        with open(self.path, "rb") as stream:
            sizes = (min(PART_BYTES, self.start - at) for at in range(0, self.start, PART_BYTES))
            return sum(stream.read(size).count(b"\n") for size in sizes)

    def _parse(self, data: bytes, n_above: int) -> Corpus:
        fault = data.find(b"\0")
        try:
            if not data.isascii():
                data = data.decode(self.encoding).removeprefix("\ufeff").encode()
        except UnicodeDecodeError as error:
            fault = error.start
        if fault >= 0:
            line = n_above + data.count(b"\n", 0, fault) + 1
            raise InputError(f"{self.name}, line {line}: this is not {self.encoding} text.")
        format = self.reading["format"]
        if self.header:
            corpus = spice.parse_rows(data, self.name, n_above, self.header.n_symbols)
        elif format == "words":
            corpus = text.parse_words(data, self.reading.get("separator"))
        elif format == "fasta":
            corpus = fasta.parse_fasta([""] * n_above + data.decode().split("\n"), self.name)
        else:
            corpus = text.parse_characters(data.decode().split("\n"))
        corpus.reading = dict(self.reading)
        return corpus


class _Files(Stream):
    """Holds the folder of plain copies of what could not be cut as it is."""

    def __init__(self, reading: Mapping[str, Any], part_bytes: int) -> None:
        super().__init__([], reading)
        self.part_bytes = part_bytes
        self.folder: ScratchFolder | None = None

    def add(self, source: Source, path: str) -> None:
        format, header, encoding = self.reading["format"], None, source.encoding
        is_on_disk = isinstance(source.stream, io.BufferedReader) and os.path.isfile(path)
        has_byte_lines = "\n".encode(encoding.replace("_sig", "")) == b"\n"
        has_lone_returns = source.head.count(b"\r") != source.head.count(b"\r\n")
        if not is_on_disk or not has_byte_lines or has_lone_returns:
            path, encoding = self._copy(source), "utf-8"
        with open(path, "rb") as stream:
            if format == "spice":
                header = spice.parse_header(source.opening, source.name)
                for _ in range(header.line):
                    stream.readline()
            cuts, size = [stream.tell()], os.path.getsize(path)
            while cuts[-1] < size or len(cuts) < 2:
                cuts.append(_boundary(stream, cuts[-1] + self.part_bytes, BOUNDARIES[format], size))
        codec = codecs.lookup(encoding).name
        whole = _FilePart(os.path.abspath(path), source.name, codec, self.reading, header)
        self.parts += [replace(whole, start=start, stop=stop) for start, stop in pairwise(cuts)]

    def _copy(self, source: Source) -> str:
        self.folder = self.folder or ScratchFolder()
        path = os.path.join(self.folder.path, str(len(self.parts)))
        with source.text() as reader, open(path, "w", encoding="utf-8", newline="") as copy:
            shutil.copyfileobj(reader, copy)
        return path

    def check_sizes(self, sizes: list[int]) -> None:
        counts: Counter[tuple[str, spice.Header]] = Counter()
        for part, size in zip(self.parts, sizes, strict=True):
            if getattr(part, "header", None):
                counts[part.name, part.header] += size
        for (name, header), count in counts.items():
            header.check_count(count, name)


def _boundary(stream: Any, place: int, mark: bytes, size: int) -> int:
    """Return where the first record after a place begins."""
    while place < size:
        stream.seek(place)
        if (found := stream.read((1 << 16) + 1).find(mark)) >= 0:
            return place + found + 1
        place += 1 << 16
    return size


def stream_sequences(
    source: PathLike, format: str | None = None, *, part_bytes: int = PART_BYTES, **options: Any
) -> Stream:
    r"""Open a file, a glob, a folder or a Dask collection, to be read in parts.

    The largest file decides the format. Tables are read together, so a case may span files.

    Args:
        source: A path, a glob, a folder, or a Dask bag or data frame.
        format: As for `read_sequences`.
        part_bytes: About how much of a file goes into one part.
        **options: The other options of `read_sequences`.

    Returns:
        A stream, which every model of sequences takes in place of a list.

    Examples:
        >>> _ = Path("words.txt").write_text("open close\nopen\nopen fix close\n")
        >>> wl.stream_sequences("words.txt", "words").survey().n_sequences
        3
    """
    if hasattr(type(source), "to_delayed"):
        return stream_collection(source, **options)
    files, encoding = find_files(source), options.get("encoding")
    settings = {k: v for k, v in options.items() if k != "encoding" and v is not None}
    layout = Layout(**settings)
    opener = partial(open_source, encoding=encoding, legacy_encoding=layout.like.get("encoding"))
    files = [path for path in files if len(files) == 1 or os.path.getsize(path)] or files[:1]
    with opener(max(files, key=os.path.getsize) if len(files) > 1 else files[0]) as largest:
        named = format or find_format(_head(largest), layout)
        found = sequences.SYNONYMS.get(named, named)
        reading = {"format": found, **({"encoding": encoding} if encoding else {})}
        if found == "words":
            reading["separator"] = sequences.word_separator(largest, layout, bool(format))
        stream = _Files(reading, part_bytes)
        is_cut = found in BOUNDARIES and not layout.names_columns
        if len(files) == 1 and not is_cut:
            return Stream.of(sequences.read_source(largest, format, layout))
        if len(files) == 1:
            stream.add(largest, files[0])
            return stream
    if found in JOINED_FORMATS:
        return Stream.of(_read_together(files, found, layout, opener))
    if not is_cut:
        read = partial(sequences.read_sequences, format=found, **options)
        return Stream([partial(read, os.path.abspath(path)) for path in files], reading)
    for path in files:
        with opener(path) as each:
            if not format and each.head.strip():
                own = find_format(_head(each), replace(layout, like=reading))
                require(
                    own == found or own in PLAIN_FORMATS,
                    f"{path} is {own}, and {largest.name} is {found}. Name the files with a glob.",
                )
            stream.add(each, path)
    return stream


def _head(source: Source) -> Source:
    """Some formats are told from a whole file, which here may be too large."""
    head = source.head
    if 20 * head.count(b"\0") < len(head):  # a damaged spot gets its own error, with its line
        head = head.replace(b"\0", b" ")
    return replace(source, stream=io.BytesIO(head))


def _read_together(files: list[str], format: str, layout: Layout, opener: Any) -> Corpus:
    with open_database() as database:

        def opened(path: str, stack: ExitStack) -> Any:
            return sequences.open_table(stack.enter_context(opener(path)), format, layout, database)

        return sequences.with_format(
            read_table(JoinedTable(files, opened), database, layout), format
        )
