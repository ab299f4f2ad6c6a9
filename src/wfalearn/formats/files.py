"""Reading bytes and text, and writing files without ever leaving half of one."""

import codecs
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from wfalearn.runtime.errors import InputError

PathLike = str | os.PathLike[str]


def name_of(path: PathLike) -> str:
    """Return what to call a file in messages."""
    return "standard input" if os.fspath(path) == "-" else os.fspath(path)


def read_bytes(path: PathLike) -> bytes:
    """Return a file's contents. `-` is standard input."""
    return sys.stdin.buffer.read() if os.fspath(path) == "-" else Path(path).read_bytes()


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    """Turn bytes into text: UTF-8, UTF-16 or Windows-1252, unless an encoding is named."""
    from charset_normalizer import from_bytes

    try:
        codecs.lookup(encoding or "utf_8")
    except LookupError:
        raise InputError(f"There is no text encoding called {encoding!r}.") from None
    encodings = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
    match = from_bytes(data, cp_isolation=encodings, preemptive_behaviour=False).best()
    if match is None:
        raise InputError(
            f"{name} is not text in {' or '.join(encodings)}; name its encoding with --encoding."
        )
    return str(match)


def split_lines(text: str) -> list[str]:
    """Split at LF, CRLF and CR alone, so that line numbers are an editor's."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def read_lines(path: PathLike, encoding: str | None = None) -> list[str]:
    return split_lines(decode(read_bytes(path), name_of(path), encoding))


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Write to a temporary file that takes the path's place only once it is whole."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or device cannot be renamed over
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    temporary = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with open(temporary, "xb") as stream:
            if target.exists():
                shutil.copymode(target, temporary)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(temporary, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        temporary.unlink(missing_ok=True)
