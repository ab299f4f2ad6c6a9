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
from wfalearn.runtime.scratch import temporary

PathLike = str | os.PathLike[str]
# Data tools leave such things as _SUCCESS and _temporary/ beside their shards.
NOT_DATA = re.compile(r"(^|/)(_|README|LICEN[CS]E)|\.(wfa|md)$", re.IGNORECASE)


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Write to a temporary file that takes the path's place only once it is whole."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or device cannot be renamed over
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    try:
        with temporary(target.with_name(f".{secrets.token_hex(8)}.partial")) as partial:
            with open(partial, "xb") as stream:
                if target.exists():
                    shutil.copymode(target, partial)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            os.replace(partial, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error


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
    return sorted(files)
