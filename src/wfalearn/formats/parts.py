"""Files, globs and folders as parts that are read one at a time."""

import io
import os
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

from wfalearn.data.corpus import Corpus
from wfalearn.data.reading import Reading
from wfalearn.data.stream import Stream
from wfalearn.formats import fasta, spice, text
from wfalearn.formats.detection import PLAIN_FORMATS, find_format
from wfalearn.formats.dispatch import (
    SPLIT_FORMATS,
    TABLE_FORMATS,
    completed,
    format_of,
    read_source,
)
from wfalearn.formats.files import PathLike, find_files
from wfalearn.formats.layout import Layout
from wfalearn.formats.source import LONGEST_LINE, Origin, Source, line_too_long, origin_of
from wfalearn.formats.tables.choosing import NoCaseChosen
from wfalearn.formats.tables.opening import open_tables
from wfalearn.formats.tables.reader import read_table
from wfalearn.formats.tables.table import open_database
from wfalearn.runtime.errors import InputError, require
from wfalearn.runtime.scratch import ScratchFolder

PART_BYTES = 1 << 22
# What each format's records begin after.
BOUNDARIES = {"words": b"\n", "characters": b"\n", "spice": b"\n", "fasta": b"\n>"}


@dataclass(frozen=True)
class _FilePart:
    """Whole records between two bytes of a file. Calling it reads them."""

    path: str
    name: str
    encoding: str
    reading: Reading
    composes_accents: bool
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
                lines = data.decode(self.encoding).removeprefix("\ufeff")
                lines = unicodedata.normalize("NFC", lines) if self.composes_accents else lines
                data = lines.encode()
        except UnicodeDecodeError as error:
            fault = error.start
        if fault >= 0:
            line = n_above + data.count(b"\n", 0, fault) + 1
            raise InputError(f"{self.name}, line {line}: this is not {self.encoding} text.")
        if self.header:
            corpus = spice.parse_rows(data, self.name, n_above, self.header.n_symbols)
        elif self.reading.format == "fasta":
            corpus = fasta.parse_fasta([""] * n_above + data.decode().split("\n"), self.name)
        else:
            corpus = text.parse_lines(data, self.reading, self.name, n_above)
        corpus.reading = self.reading
        return corpus


class _Files(Stream):
    """Holds the folder of plain copies of what could not be cut as it is."""

    def __init__(self, reading: Reading, part_bytes: int) -> None:
        super().__init__([], reading)
        self.part_bytes = part_bytes
        self.folder: ScratchFolder | None = None
        self.origins: list[Origin] = []  # the copy of a pipe lasts as long as its origin

    def add(self, source: Source) -> None:
        self.origins.append(source.origin)
        path = source.origin.path
        format, header, encoding = str(self.reading.format), None, source.encoding
        is_on_disk = isinstance(source.stream, io.BufferedReader)
        has_byte_lines = "\n".encode(encoding) == b"\n"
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
                if format != "fasta" and cuts[-1] - cuts[-2] > self.part_bytes + LONGEST_LINE:
                    raise line_too_long(source.name)
        composes = source.origin.composes_accents
        whole = _FilePart(path, source.name, encoding, self.reading, composes, header)
        self.parts += [replace(whole, start=start, stop=stop) for start, stop in pairwise(cuts)]

    def _copy(self, source: Source) -> str:
        self.folder = self.folder or ScratchFolder()
        path = os.path.join(self.folder.path, str(len(self.parts)))
        with open(path, "w", encoding="utf-8", newline="") as copy:
            copy.writelines(source.blocks())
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


def stream_files(source: PathLike, layout: Layout, part_bytes: int = PART_BYTES) -> Stream:
    """The largest file decides the format. Tables are read together, so a case may span files."""
    paths = find_files(source)
    paths = [path for path in paths if len(paths) == 1 or os.path.getsize(path)] or paths[:1]
    origins = [origin_of(path, layout.encoding, layout.like) for path in paths]
    is_alone = paths == [os.fspath(source)]
    with max(origins, key=lambda origin: origin.stamp[0]).open() as largest:
        found = format_of(_head(largest), layout)
        if is_alone and found not in BOUNDARIES:
            return Stream.of(read_source(largest, layout))
        is_split = found in SPLIT_FORMATS
        reading = text.line_reading(largest.opening, found, layout) if is_split else Reading()
        reading = completed(reading, found, layout, largest)
    if found in TABLE_FORMATS:
        with open_database() as database:
            corpus = read_table(open_tables(origins, found, layout, database), database, layout)
        corpus.reading = completed(corpus.reading, found, layout, largest)
        return Stream.of(corpus)
    if found not in BOUNDARIES:
        return _each_whole(origins, layout.but(format=found), reading)
    stream = _Files(reading, part_bytes)
    for origin in origins:
        with origin.open() as each:
            if not (layout.format or is_alone) and each.head.strip():
                own = find_format(_head(each), layout.but(like=reading))
                require(
                    own == found or own in PLAIN_FORMATS,
                    f"{each.name} is {own}, and {largest.name} is {found}. Name the files with a "
                    "glob.",
                )
            stream.add(each)
    return stream


def _each_whole(origins: list[Origin], layout: Layout, reading: Reading) -> Stream:
    """The first file settles what the others might each settle otherwise, such as the symbols."""
    if layout.format == "xes":
        reading = _read_whole(origins[0], layout.but(where=None, since=None, until=None)).reading
        layout = layout if layout.like.symbol else layout.but(like=reading)
    if not layout.selects:
        return Stream([partial(_read_whole, origin, layout) for origin in origins], reading)
    parts, refusals = [], []
    for origin in origins:
        try:
            parts += Stream.of(_read_whole(origin, layout)).parts
        except NoCaseChosen as refusal:
            refusals.append(refusal)
    if not parts:
        raise InputError(f"{refusals[0]} No other file has one either.")
    return Stream(parts, reading)


def _read_whole(origin: Origin, layout: Layout) -> Corpus:
    with origin.open() as source:
        return read_source(source, layout)


def _head(source: Source) -> Source:
    """Some formats are told from a whole file, which here may be too large."""
    head = source.head
    if 20 * head.count(b"\0") < len(head):  # a damaged spot gets its own error, with its line
        head = head.replace(b"\0", b" ")
    return replace(source, stream=io.BytesIO(head))
