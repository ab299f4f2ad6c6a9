"""Writing files without ever leaving half of one."""

import glob
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from wfalearn.runtime.errors import require
from wfalearn.runtime.scratch import NO_ROOM, temporary

PathLike = str | os.PathLike[str]
# Data tools leave such things as _SUCCESS and _temporary/ beside their shards.
NOT_DATA = re.compile(r"(^|/)(_|README|LICEN[CS]E)|\.(wfa|md)$", re.IGNORECASE)


@contextmanager
def naming(name: PathLike, *aliases: Path) -> Iterator[None]:
    """Put a name to the system's errors that have none, as a failed write has, or have an alias."""
    try:
        yield
    except OSError as error:
        if error.errno is None or error.filename not in (None, *map(os.fspath, aliases)):
            raise
        remedy = "; free some space, or write elsewhere." if error.errno in NO_ROOM else ""
        raise OSError(error.errno, f"{error.strerror}{remedy}", os.fspath(name)) from error


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Write to a temporary file that takes the path's place only once it is whole."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or device cannot be renamed over
        with naming(path), open(path, "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    with naming(path, partial), temporary(partial):
        with open(partial, "xb") as stream:
            if target.exists():
                shutil.copymode(target, partial)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(partial, target)


def find_files(source: PathLike) -> list[str]:
    """Return a file, the data files in and below a folder, or those that a glob matches."""
    name = os.fspath(source)
    is_folder = os.path.isdir(name)
    if not is_folder and (os.path.exists(name) or not glob.has_magic(name)):
        return [name]
    pattern = os.path.join(glob.escape(name), "**") if is_folder else name
    files = []
    for path in glob.glob(pattern, recursive=True):
        inside = Path(path).relative_to(name).as_posix() if is_folder else Path(path).name
        if os.path.isfile(path) and not NOT_DATA.search(inside):
            files.append(path)
    require(files, f"{name} holds no files." if is_folder else f"No file matches {name}.")
    return sorted(files, key=_in_natural_order)


def _in_natural_order(path: str) -> list[tuple[str, int]]:
    """Put `hour=9` before `hour=10`, and `part-2` before `part-10`."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"([^0-9]*)([0-9]*)", path)]
