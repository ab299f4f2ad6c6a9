"""Temporary files and folders, listed so that a process that must end at once can remove them."""

import os
import secrets
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_paths: set[Path] = set()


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
