"""An input file: on disk or standard input, gzipped or not, as bytes or as text."""

import codecs
import gzip
import io
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from charset_normalizer import from_bytes

from wfalearn.formats.files import PathLike
from wfalearn.runtime.errors import InputError, require

HEAD_BYTES = 1 << 23
OPENING_CHARACTERS = 1 << 18


@dataclass
class Source:
    """A stream that can be read again from its start, and what to call it in messages."""

    name: str
    stream: IO[bytes]
    named_encoding: str | None
    legacy_encoding: str

    @property
    def suffixes(self) -> set[str]:
        return {suffix.lower() for suffix in Path(self.name).suffixes}

    def binary(self) -> IO[bytes]:
        self.stream.seek(0)
        return self.stream

    @cached_property
    def head(self) -> bytes:
        head = self.binary().read(HEAD_BYTES)
        return head if len(head) < HEAD_BYTES else head[: head.rfind(b"\n")]

    @cached_property
    def encoding(self) -> str:
        return self.named_encoding or find_encoding(self.head, self.name, self.legacy_encoding)

    @contextmanager
    def text(self) -> Iterator[io.TextIOWrapper]:
        """Open the text, with every kind of line end as LF and no byte order mark."""
        encoding = "utf-8-sig" if codecs.lookup(self.encoding).name == "utf-8" else self.encoding
        reader = io.TextIOWrapper(self.binary(), encoding)
        try:
            yield reader
        except UnicodeError as error:
            raise InputError(
                f"{self.name} is not all {self.encoding} text ({error}); "
                "name its encoding with --encoding."
            ) from None
        finally:
            reader.detach()

    @cached_property
    def opening(self) -> list[str]:
        """The first lines, from which the format is told."""
        with self.text() as reader:
            return [line.rstrip("\n") for line in reader.readlines(OPENING_CHARACTERS)]

    def read(self) -> str:
        with self.text() as reader:
            return reader.read()

    def lines(self) -> list[str]:
        return self.read().split("\n")


def find_encoding(data: bytes, name: str, legacy: str) -> str:
    matches = from_bytes(data, cp_isolation=["utf_8", "utf_16", legacy], preemptive_behaviour=False)
    # Other text is hardly ever valid UTF-8, however odd its characters may look.
    match = min(matches, key=lambda each: each.encoding != "utf_8" or b"\0" in data, default=None)
    if match is None:
        raise InputError(
            f"{name} is not text in UTF-8, UTF-16 or {legacy}; name its encoding with --encoding."
        )
    return match.encoding


def check_encoding(encoding: str | None) -> None:
    try:
        "".encode(encoding or "utf-8")
        codecs.lookup(encoding or "utf-8")
    except LookupError:
        raise InputError(f"There is no text encoding called {encoding!r}.") from None


@contextmanager
def open_source(
    path: PathLike, encoding: str | None = None, legacy_encoding: str | None = None
) -> Iterator[Source]:
    """Open a file, or `-`. `legacy_encoding` takes the place of Windows-1252 among those tried."""
    check_encoding(encoding)
    require(isinstance(path, str | os.PathLike), f"Expected a path or a table; got {path!r:.60}.")
    is_input = os.fspath(path) == "-"
    name = "standard input" if is_input else os.fspath(path)
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer if is_input else stack.enter_context(open(path, "rb"))
        if is_input or not stream.seekable():
            pipe, stream = stream, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, stream)
            stream.seek(0)
        if stream.peek(2)[:2] == b"\x1f\x8b":
            stream = stack.enter_context(gzip.GzipFile(fileobj=stream, mode="rb"))
        try:
            yield Source(name, stream, encoding, legacy_encoding or "cp1252")
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(
                f"{name} is a truncated or damaged gzip file, near line {_whole_lines(stream) + 1} "
                f"({error})."
            ) from None


def _whole_lines(stream: Any) -> int:
    n_lines = 0
    with suppress(EOFError, OSError, zlib.error):
        stream.seek(0)
        for _ in stream:
            n_lines += 1
    return n_lines
