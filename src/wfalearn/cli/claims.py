"""Claiming an output before the work begins, so that commands run at once lose nothing."""

import glob
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from zlib import crc32

from wfalearn.runtime.errors import InputError
from wfalearn.runtime.scratch import temporary
from wfalearn.terminal.console import say

NAME_KEPT = 48  # characters of the output's name in its lock's, which must not be too long


@contextmanager
def claimed_output(
    output: Path | None, source: str | Path, suffix: str, wait: bool = False
) -> Iterator[Path]:
    """Yield the file to write, which no other command claims until the block ends.

    Args:
        output: The file that the user named, or None for a new one here.
        source: The input that a new file is named after.
        suffix: How a new file's name ends.
        wait: Take a turn after a command that holds `output`, in place of being refused.
    """
    with ExitStack() as stack:
        if output is None:
            output = _claim_new_name(stack, source, suffix)
        elif _is_replaced(output) and not _lock(stack, output):
            if not wait:
                raise InputError(
                    f"Another wfalearn command is writing {output}. Wait for it to finish, or "
                    "choose another name with -o."
                )
            say(f"Waiting for another command to finish with {output}")
            _lock(stack, output, wait=True)
        yield output


def _is_replaced(output: Path) -> bool:
    """Pipes and devices are shared by design, and a missing folder gets its own error."""
    return str(output) != "-" and (output.is_file() if output.exists() else output.parent.is_dir())


def _claim_new_name(stack: ExitStack, source: str | Path, suffix: str) -> Path:
    stem = "sequences" if source == "-" else Path(Path(source).name.removesuffix(".gz")).stem
    stem = "sequences" if not stem or glob.has_magic(stem) else stem
    names = (Path(f"{stem}{suffix}" if n == 1 else f"{stem}-{n}{suffix}") for n in count(1))
    # The second look finds a file whose writer has finished since the first.
    return next(n for n in names if not n.exists() and _lock(stack, n) and not n.exists())


def _lock(stack: ExitStack, output: Path, wait: bool = False) -> bool:
    """Lock an output until the stack closes, and tell whether that could be done.

    The system frees the lock when its process dies, so a file that a kill leaves blocks nobody.
    """
    from filelock import FileLock, Timeout  # only the commands that claim an output load it

    target = Path(os.path.realpath(output))
    digest = crc32(os.fsencode(target.name))
    path = target.with_name(f".{target.name[:NAME_KEPT]}.{digest:08x}.lock")
    try:
        stack.enter_context(FileLock(path).acquire(timeout=-1 if wait else 0))
    except Timeout:
        return False
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(output)) from error
    # The file is removed while it is still locked. FileLock lets go of one that has lost its name.
    stack.enter_context(temporary(path))
    return True
