"""Threads. Work is cut into fixed chunks and merged in order, so results ignore their number."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import Any

import joblib
import scipy.linalg  # noqa: F401  (loads the BLAS that kernels call, so that it is limited too)
from threadpoolctl import ThreadpoolController

from wfalearn.runtime.errors import require


class _Pool:
    """Workers, which may hand their own chunks to any among them that is idle."""

    def __init__(self, size: int) -> None:
        self.size, self.abandoned = size, threading.Event()
        self._executor = ThreadPoolExecutor(size, initializer=self._enlist)
        self._lock, self._n_unfinished = threading.RLock(), 0

    def _enlist(self) -> None:
        _pool.set(self)
        _employer.set(self)

    def submit[Item, Result](
        self, function: Callable[[Item], Result], item: Item
    ) -> Future[Result]:
        with self._lock:
            future = self._executor.submit(function, item)
            self._n_unfinished += 1
        future.add_done_callback(self._count_out)
        return future

    def _count_out(self, _: Future) -> None:
        with self._lock:
            self._n_unfinished -= 1

    def share[Item, Result](
        self, function: Callable[[Item], Result], item: Item, may_hand_over: bool
    ) -> Future[Result]:
        """Hand an item to an idle worker, or do it here. A worker never waits for a queue."""
        with self._lock:
            if may_hand_over and self._n_unfinished < self.size:
                return self.submit(function, item)
        done: Future[Result] = Future()
        done.set_result(function(item))
        return done

    def close(self) -> None:
        self.abandoned.set()
        self._executor.shutdown(cancel_futures=True)


_pool: ContextVar[_Pool | None] = ContextVar("pool", default=None)
_employer: ContextVar[_Pool | None] = ContextVar("employer", default=None)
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
    pool = _Pool(size)
    token = _pool.set(pool if size > 1 else None)
    with _serial_blas:
        try:
            yield
        finally:
            _pool.reset(token)
            pool.close()


def n_threads() -> int:
    """Return the number of threads that the caller has opened."""
    pool = _pool.get()
    return pool.size if pool else 1


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 4
) -> Iterator[Result]:
    """Yield `function(item)` in order, with up to `ahead` results a thread waiting.

    It is serial outside `threads`. Inside another map it uses only threads that are idle.
    """
    pool, items = _pool.get(), list(items)
    if pool is None or len(items) < 2:
        for item in items:
            stop_if_abandoned()
            yield function(item)
        return
    running: deque[Future[Result]] = deque()
    is_nested = _employer.get() is pool
    for number, item in enumerate(items, 1):
        stop_if_abandoned()
        running.append(
            pool.share(function, item, number < len(items))
            if is_nested
            else pool.submit(function, item)
        )
        while len(running) > ahead * pool.size or (is_nested and running and running[0].done()):
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def parallel_do[Item](function: Callable[[Item], object], items: Iterable[Item]) -> None:
    """Call `function` on every item, for its effect."""
    deque(parallel_map(function, items), maxlen=0)


def run_jobs(jobs: Iterable[Callable[[], Any]]) -> Iterator[Any]:
    """Run different jobs side by side, and yield their results in order."""
    return parallel_map(lambda job: job(), jobs)


def stop_if_abandoned() -> None:
    """End a worker's long job once its caller has failed or been interrupted."""
    employer = _employer.get()
    if employer is not None and employer.abandoned.is_set():
        raise CancelledError


def slices(total: int, size: int) -> list[slice]:
    """Cut 0..total into slices of at most `size`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
