"""Progress of long work. Silent unless a caller, such as the command line, installs a display."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Display = Callable[[Iterable[Any], str, int], Iterable[Any]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


def track[Item](items: Iterable[Item], description: str, total: int) -> Iterable[Item]:
    """Return the items, counted by the installed display if there is one."""
    display = _display.get()
    return items if display is None or total < 2 else display(items, description, total)


@contextmanager
def displayed_by(display: Display) -> Iterator[None]:
    """Send the progress of work in this block to `display`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
