"""Messages and progress bars, on standard error."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from time import monotonic
from typing import TYPE_CHECKING, Any

from wfalearn.runtime.progress import displayed_by

if TYPE_CHECKING:
    from rich.progress import Progress

QUIET_SECONDS = 0.3


def say(message: str) -> None:
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)


@cache
def _bars() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), "{task.description}", BarColumn(), TimeElapsedColumn()
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)


@contextmanager
def _task(description: str, total: int | None) -> Iterator[Any]:
    bars = _bars()
    bars.start()
    task = bars.add_task(description, total=total, visible=total is None)
    try:
        yield task
    finally:
        bars.remove_task(task)
        if not bars.tasks:
            bars.stop()


def _display(items: Iterable[Any], description: str, total: int) -> Iterator[Any]:
    began = monotonic()
    with _task(description, total) as task:
        for item in items:
            _bars().update(task, visible=monotonic() - began > QUIET_SECONDS)
            yield item
            _bars().advance(task)


def showing_progress() -> AbstractContextManager[Any]:
    """Show bars for the library's long work, if a person is watching."""
    return displayed_by(_display) if sys.stderr.isatty() else nullcontext()


def working(description: str) -> AbstractContextManager[Any]:
    """Show that work of unknown length is going on."""
    return _task(description, None) if sys.stderr.isatty() else nullcontext()


def printable(text: str) -> str:
    """Spell out control characters, so that a symbol cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
