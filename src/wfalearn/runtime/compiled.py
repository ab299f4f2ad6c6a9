"""The one way that kernels are compiled."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from subprocess import DEVNULL, Popen
from typing import Any, cast

import numpy as np
from numba import njit
from numba.core.caching import FunctionCache

# Serial and without the GIL: prange does not survive a fork or concurrent callers.
# These fastmath flags vectorise sums and keep NaN and infinity meaningful.
OPTIONS: Any = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}

# In a kernel, int() leaves an int32 as it is, and each callee would be compiled once more for it.
widened: Callable[[Any], int] = cast(Any, np.int64)


class _SharedCache(FunctionCache):
    """Numba numbers a kernel's files, so two processes could save two signatures under one name."""

    def save_overload(self, signature: Any, result: Any) -> None:
        from filelock import FileLock

        # On a full disk the kernel still runs, and is compiled again next time.
        with suppress(OSError), FileLock(os.path.join(self.cache_path, "kernels.lock")):
            super().save_overload(signature, result)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, and keep the result on disk where a folder is writable."""
    compiled: Any = njit(**OPTIONS)(function)
    with suppress(RuntimeError):
        compiled._cache = _SharedCache(function)
    return cast(Function, compiled)


@kernel
def _sentinel() -> None:
    """In the cache once `compiling_ahead` has run, and stale after an upgrade like any kernel."""


@contextmanager
def compiling_ahead(module: str | None) -> Iterator[None]:
    """The first time after an install, run a module that fills the cache, in a second process.

    Numba compiles under one lock, so another thread would not help.
    """
    from wfalearn.runtime.threads import n_threads  # loads SciPy, which a reader does not need

    sentinel: Any = _sentinel
    if module is None or n_threads() == 1 or getattr(sentinel, "signatures", True):
        yield
        return
    sentinel()
    if sentinel.stats.cache_hits or not sentinel.stats.cache_path:
        yield
        return
    command = [sys.executable, "-P", "-m", module]  # -P: never import from the current folder
    with Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL) as helper:
        try:
            yield
        finally:
            helper.terminate()
