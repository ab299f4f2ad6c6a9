"""Temporary files and folders, listed so that a process that must end at once can remove them."""

import errno
import os
import secrets
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_paths: set[Path] = set()


@contextmanager
def scratch_space(purpose: str) -> Iterator[None]:
    """Name the temporary folder, and a purpose such as "reading log.csv", if it fills up."""
    try:
        yield
    except Exception as error:
        code = _lack_of_room(error)
        if code is None:
            raise
        problem = (
            f"{os.strerror(code)}, in a temporary file for {purpose}; free some space, or set "
            "TMPDIR to another folder."
        )
        raise OSError(code, problem, tempfile.gettempdir()) from error


def _lack_of_room(error: Exception) -> int | None:
    """Return the code of a write that found no room, unless its error names a file already."""
    if isinstance(error, OSError):
        return error.errno if error.errno in NO_ROOM and error.filename is None else None
    if "duckdb" in type(error).__module__:  # it passes on only the system's words
        return next((code for code in NO_ROOM if os.strerror(code) in str(error)), None)
    return None


@contextmanager
def temporary(path: Path) -> Iterator[Path]:
    """Remove whatever is at a path when the block ends, or the process does."""
    try:
        _paths.add(path)
        yield path
    finally:
        _remove(path)


class ScratchFolder:
    """A private folder that lasts until it is closed, or until nothing refers to this object."""

    def __init__(self) -> None:
        # It is listed before it is made, so that no moment is left in which a signal strands it.
        self.path = Path(tempfile.gettempdir(), f"wfalearn-{secrets.token_hex(8)}")
        _paths.add(self.path)
        self._finalizer = weakref.finalize(self, _remove, self.path)
        self.path.mkdir(mode=0o700)

    def close(self) -> None:
        self._finalizer()


def remove_all() -> None:
    """Remove every temporary path, in use or not. This is for a process's last moment."""
    for path in _paths.copy():
        _remove(path)


def _remove(path: Path) -> None:
    if os.path.isdir(path):
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()
    _paths.discard(path)
