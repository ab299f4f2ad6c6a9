"""An input file: on disk or standard input, compressed or not, as bytes or as text."""

import codecs
import io
import os
import re
import shutil
import sys
import unicodedata
import zipfile
from collections.abc import Iterator
from compression import bz2, gzip, lzma, zlib, zstd
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import chardet

from wfalearn.data.reading import UNREAD, Reading
from wfalearn.formats.files import NOT_DATA, PathLike
from wfalearn.runtime.errors import InputError, require
from wfalearn.runtime.scratch import ScratchFolder, scratch_space

HEAD_BYTES = 1 << 23
OPENING_CHARACTERS, BLOCK_CHARACTERS = 1 << 18, 1 << 22
BLOCK_BYTES = 1 << 18  # small enough to stay in the cache
LONGEST_LINE = 50_000_000
UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
COMPRESSIONS: dict[str, tuple[bytes, Any]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh\d(1AY&SY|\x17rE8P)", bz2.open),
    "xz": (rb"\xfd7zXZ", lzma.open),
    "Zstandard": (rb"\x28\xb5\x2f\xfd", zstd.open),
}
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
NOT_UNPACKED = {b"7z\xbc\xaf": "7-Zip", b"Rar!": "RAR"}
DAMAGE = EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile


@dataclass
class Source:
    """A stream that can be read again from its start, and what to call it in messages.

    Attributes:
        origin: From where it can be opened again.
        suffixes: Those of its name, and of the name of the file inside a zip archive.
    """

    name: str
    stream: IO[bytes]
    origin: Origin
    suffixes: set[str]

    def binary(self) -> IO[bytes]:
        self.stream.seek(0)
        return self.stream

    @cached_property
    def head(self) -> bytes:
        head = self.binary().read(HEAD_BYTES)
        return head if len(head) < HEAD_BYTES else head[: head.rfind(b"\n")]

    @cached_property
    def encoding(self) -> str:
        """The one named, or else Unicode or the legacy encoding, whichever fits."""
        legacy = self.origin.legacy_encoding
        found = self.origin.encoding or chardet.detect(
            self.head,
            include_encodings=[*UNICODE, legacy],
            no_match_encoding=legacy,
            max_bytes=HEAD_BYTES,
        ).get("encoding")
        # What follows a beginning in ASCII is likeliest UTF-8, and is refused if it is not.
        return (
            "utf-8"
            if found in (None, "ascii")
            else codecs.lookup(str(found)).name.removesuffix("-sig")
        )

    @property
    def noted_encoding(self) -> str | None:
        """The encoding that a model should remember: one that was named, or is not Unicode."""
        is_told = "encoding" not in vars(self) or self.encoding.startswith("utf")
        return self.origin.encoding or (None if is_told else self.encoding)

    @contextmanager
    def text(self) -> Iterator[io.TextIOWrapper]:
        """Open the text, with every kind of line end as LF and no byte order mark."""
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        reader = io.TextIOWrapper(self.binary(), encoding)
        try:
            yield reader
        except UnicodeError as error:
            raise InputError(
                f"{self.name} is not all {self.encoding} text ({error}); "
                "name its encoding with --encoding."
            ) from None
        finally:
            if not reader.closed:  # a generator may be left unfinished until after its file
                reader.detach()

    def composed(self, text: str) -> str:
        """Spell each accented letter one way: systems differ, and the eye cannot tell."""
        return unicodedata.normalize("NFC", text) if self.origin.composes_accents else text

    @cached_property
    def opening(self) -> list[str]:
        """The first lines, from which the format is told. A very long one is cut short."""
        with self.text() as reader:
            text = reader.read(OPENING_CHARACTERS) + reader.readline(BLOCK_CHARACTERS)
        return self.composed(text).removesuffix("\n").split("\n") if text else []

    def blocks(self) -> Iterator[str]:
        """Yield the text as the file spells it, in runs of whole lines."""
        with self.text() as reader:
            while block := reader.read(BLOCK_CHARACTERS):
                rest = reader.readline(LONGEST_LINE)
                if len(block) - block.rfind("\n") + len(rest) > LONGEST_LINE:
                    raise line_too_long(self.name)
                yield block + rest

    def utf8_blocks(self, n_skipped: int, longest: int) -> Iterator[bytes]:
        """Yield the lines below a header in runs, as UTF-8 with LF. None may pass `longest`."""
        # Decoding costs more than parsing does, so it is spared where it would change nothing.
        is_as_wanted = self.encoding == "utf-8" and not re.search(rb"\r[^\n]", self.head[: 1 << 16])
        with self.text() as text:
            reader: Any = text.buffer if is_as_wanted else text
            for _ in range(n_skipped):
                reader.readline(longest)
            while block := reader.read(BLOCK_BYTES):
                rest = reader.readline(longest)
                require(len(rest) < longest, f"{self.name} has a row of over {longest:,} bytes.")
                block = block + rest if is_as_wanted else (block + rest).encode()
                if is_as_wanted and not block.isascii():
                    block.decode()  # to refuse what is not UTF-8
                if b"\r" in block:
                    block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
                yield block

    def read(self) -> str:
        with self.text() as reader:
            return self.composed(reader.read())

    def lines(self) -> list[str]:
        return "".join(map(self.composed, self.blocks())).split("\n")


def line_too_long(name: str) -> InputError:
    return InputError(
        f"{name} has a line of over {LONGEST_LINE:,} characters, which is the limit. Break it into "
        "lines; if they are stretches of one process, fit them with --no-ends."
    )


@dataclass
class Origin:
    """Where a file is, and how to decode it. It may outlive the reading, and be pickled.

    Attributes:
        stamp: The file's size and time when it was found.
        held: Its bytes, once they are held in memory.
        spool: The folder of the copy of a pipe, which lasts as long as this does.
    """

    name: str
    path: str
    encoding: str | None
    legacy_encoding: str
    composes_accents: bool
    stamp: tuple[int, int] = (0, 0)
    held: bytes | None = field(default=None, repr=False)
    spool: ScratchFolder | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"spool": None}

    def hold(self, most_bytes: int) -> None:
        """Keep a small file in memory, so that it may be changed or removed."""
        if self.held is None and self.stamp[0] <= most_bytes and self.stamp == _stamp(self.path):
            self.held, self.spool = Path(self.path).read_bytes(), None

    def _opened(self) -> IO[bytes]:
        if self.held is not None:
            return io.BufferedReader(io.BytesIO(self.held))
        return open(self.path, "rb")

    def check_unchanged(self) -> None:
        require(
            self.held is not None
            or (os.path.exists(self.path) and self.stamp == _stamp(self.path)),
            f"{self.name} has changed or gone since its symbols were read, so its attributes "
            "cannot be. Read it again.",
        )

    @contextmanager
    def open(self) -> Iterator[Source]:
        with ExitStack() as stack:
            stream: Any = stack.enter_context(self._opened())
            start, names, kind = stream.peek(10)[:10], [self.name], None
            for name, (signature, unpacker) in COMPRESSIONS.items():
                if re.match(signature, start):
                    kind, stream = name, stack.enter_context(unpacker(stream, "rb"))
            if member := start.startswith(b"PK\3\4") and _only_member(stream):
                kind, stream = "zip", stack.enter_context(member)
                names.append(stream.name)
            if packer := NOT_UNPACKED.get(start[:4]):
                raise InputError(f"{self.name} is packed by {packer}. Unpack it, or use gzip.")
            suffixes = {suffix.lower() for name in names for suffix in Path(name).suffixes}
            try:
                with scratch_space(f"reading {self.name}"):
                    yield Source(self.name, stream, self, suffixes)
            except DAMAGE as error:
                if kind is None or getattr(error, "errno", None):
                    raise
                raise InputError(
                    f"{self.name} is a truncated or damaged {kind} file, near line "
                    f"{_whole_lines(stream) + 1} ({error})."
                ) from None


def _stamp(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def _only_member(stream: IO[bytes]) -> IO[bytes] | None:
    """Open the one file of data in a zip archive. Workbooks and models have several."""
    with suppress(*DAMAGE, RuntimeError, ValueError):  # the format's own reader names the fault
        archive = zipfile.ZipFile(stream)
        files = [each for each in archive.infolist() if not each.is_dir()]
        files = [each for each in files if not NOT_DATA.search(each.filename)]
        if len(files) == 1 and files[0].filename != "header.json":
            return archive.open(files[0])
    return None


def check_encoding(encoding: str | None) -> None:
    try:
        "".encode(encoding or "utf-8")
        codecs.lookup(encoding or "utf-8")
    except LookupError:
        raise InputError(f"There is no text encoding called {encoding!r}.") from None


def origin_of(path: PathLike, encoding: str | None = None, like: Reading = UNREAD) -> Origin:
    """Find a file, or `-`. The encoding of `like` takes the place of Windows-1252."""
    check_encoding(encoding)
    require(isinstance(path, str | os.PathLike), f"Expected a path or a table; got {path!r:.60}.")
    is_input = os.fspath(path) == "-"
    name = "standard input" if is_input else os.fspath(path)
    legacy = like.encoding or "cp1252"
    origin = Origin(name, os.path.abspath(path), encoding, legacy, like.unicode != "verbatim")
    if is_input or not os.path.isfile(path):  # a pipe can be read only once
        with scratch_space(f"reading {name}"), ExitStack() as stack:
            pipe = sys.stdin.buffer if is_input else stack.enter_context(open(path, "rb"))
            origin.spool = ScratchFolder()
            origin.path = os.path.join(origin.spool.path, "input")
            shutil.copyfileobj(pipe, stack.enter_context(open(origin.path, "wb")))
    origin.stamp = _stamp(origin.path)
    return origin


def open_source(
    path: PathLike, encoding: str | None = None, like: Reading = UNREAD
) -> AbstractContextManager[Source]:
    """Return a context manager that opens a file as a `Source`."""
    return origin_of(path, encoding, like).open()


def _whole_lines(stream: Any) -> int:
    n_lines = 0
    with suppress(*DAMAGE):
        stream.seek(0)
        while block := stream.read(1 << 12):
            n_lines += block.count(b"\n")
    return n_lines
