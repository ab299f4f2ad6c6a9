"""Threads. Work is cut into fixed chunks and merged in order, so results ignore their number."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import Any, NamedTuple, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads the BLAS that kernels call, so that it is limited too)
from threadpoolctl import ThreadpoolController

from wfalearn.runtime.errors import require

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Pool(NamedTuple):
    executor: ThreadPoolExecutor
    size: int


_pool: ContextVar[_Pool | None] = ContextVar("pool", default=None)
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)
_controller = cache(ThreadpoolController)
_cpu_count = cache(joblib.cpu_count)


class _SerialBlas:
    """Holds BLAS to one thread while any caller is inside: the setting is process-wide."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0
        self._restore = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._restore.enter_context(_controller().limit(limits=1, user_api="blas"))
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._restore.close()


_serial_blas = _SerialBlas()


@contextmanager
def threads(n_jobs: int | None = -1) -> Iterator[None]:
    """Let `parallel_map` use `n_jobs` threads inside the block: -1 is every core, None is one."""
    n_jobs = 1 if n_jobs is None else n_jobs
    require(
        isinstance(n_jobs, Integral) and n_jobs != 0,
        f"n_jobs must be a number of threads, or -1 for every core; got {n_jobs!r}.",
    )
    size = n_jobs if n_jobs > 0 else max(1, _cpu_count() + 1 + n_jobs)
    abandoned = threading.Event()
    executor = ThreadPoolExecutor(size, initializer=_abandoned.set, initargs=(abandoned,))
    token = _pool.set(_Pool(executor, size) if size > 1 else None)
    with _serial_blas:
        try:
            yield
        finally:
            _pool.reset(token)
            abandoned.set()
            executor.shutdown(cancel_futures=True)


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 4
) -> Iterator[Result]:
    """Yield `function(item)` in order, with up to `ahead` results a thread waiting.

    It is serial outside `threads`, and inside another map.
    """
    pool, items = _pool.get(), list(items)
    if pool is None or len(items) < 2:
        for item in items:
            stop_if_abandoned()
            yield function(item)
        return
    running: deque[Future[Result]] = deque()
    for item in items:
        running.append(pool.executor.submit(function, item))
        if len(running) > ahead * pool.size:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def parallel_do(function: Callable[[Item], object], items: Iterable[Item]) -> None:
    """Call `function` on every item, for its effect."""
    deque(parallel_map(function, items), maxlen=0)


def run_jobs(jobs: Iterable[Callable[[], Any]]) -> Iterator[Any]:
    """Run different jobs side by side, and yield their results in order."""
    return parallel_map(lambda job: job(), jobs)


def stop_if_abandoned() -> None:
    """End a worker's long job once its caller has failed or been interrupted."""
    abandoned = _abandoned.get()
    if abandoned is not None and abandoned.is_set():
        raise CancelledError


def slices(total: int, size: int) -> list[slice]:
    """Cut 0..total into slices of at most `size`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
