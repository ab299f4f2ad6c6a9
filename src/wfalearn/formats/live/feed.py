"""The stages of reading a live stream, joined."""

import os
import re
import threading
import warnings
from collections import OrderedDict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any

from wfalearn.data.reading import Reading, names_in
from wfalearn.formats.files import PathLike
from wfalearn.formats.layout import Layout
from wfalearn.formats.live.closing import Closer
from wfalearn.formats.live.events import SOUND, Events
from wfalearn.formats.live.lines import arriving_lines
from wfalearn.formats.live.ordering import Reorderer
from wfalearn.formats.live.parsing import Parser
from wfalearn.formats.live.problems import Problems
from wfalearn.formats.live.timing import Timer
from wfalearn.formats.source import check_encoding
from wfalearn.runtime.errors import InputError, check_choice, check_count, require

USUAL_WAIT = 1.0
MAX_OPEN_CASES = 1_000_000
UNITS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}


class Feed:
    """A stream's events in blocks: parsed, in order of time within each case, and with their ends.

    Args:
        path: A file, a named pipe, or `-`.
        like: The `reading` of the model's training data.
        report: Is given a message about each line that cannot be used, up to a limit.
        alphabet: The model's symbols as text. An activity of `end` that is not among them only
            marks the end, and is not an event.
        wait: How long a row is held for rows that belong before it: seconds, or such as `"2m"`.
        end: The activities that end a case.
        idle: How long after its last event a case counts as ended.
        max_open_cases: How many cases are remembered.
        options: As for `read_sequences`.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("live.csv").write_text("case,event,time\\nA,fix,10:01\\nA,open,10:00\\n")
        >>> [block.symbols.tolist() for block in Feed("live.csv", {}, report=print, end="fix")]
        [['open', 'fix', <end>]]
    """

    def __init__(
        self,
        path: PathLike,
        like: Mapping[str, Any],
        format: str | None = None,
        encoding: str | None = None,
        *,
        report: Callable[[str], None],
        alphabet: Container[str] | None = None,
        wait: float | str = USUAL_WAIT,
        end: str | Sequence[str] | None = None,
        idle: float | str | None = None,
        max_open_cases: int = MAX_OPEN_CASES,
        **options: Any,
    ) -> None:
        check_encoding(encoding)
        if format is not None:
            formats = "csv", "jsonl", "words", "characters"
            check_choice("A followed stream's format", format, formats)
        idle = None if idle is None else _seconds("The idle time", idle)
        require(idle != 0, "The idle time must be more than 0.")
        self.max_open_cases = check_count("The limit of open cases", max_open_cases)
        self._path, self._encoding, self._stop = path, encoding, threading.Event()
        self._layout = Layout(
            **options, like=Reading.of({**like, "format": format or like.get("format")})
        )
        name = "standard input" if os.fspath(path) == "-" else os.fspath(path)
        self.problems, self.n_lines = Problems(name, report), 0
        self._parser = Parser(self._layout, format, alphabet, self.problems)
        self._reorderer = Reorderer(_seconds("The wait", wait), max_open_cases, self.problems)
        ends = names_in(end)
        markers = [] if alphabet is None else [each for each in ends if each not in alphabet]
        self._closer = Closer(ends, markers, idle, max_open_cases) if ends or idle else None

    def stop(self) -> None:
        """From any thread, end the iteration once what has been read is passed on."""
        self._stop.set()

    def __iter__(self) -> Iterator[Events]:
        return filter(len, self._blocks())

    def _blocks(self) -> Iterator[Events]:
        clock = 0.0
        with ExitStack() as resources:
            timer = Timer(self._layout, self.problems, resources)
            blocks = arriving_lines(self._path, self._encoding, self._stop)
            try:
                for texts, first, clock in resources.enter_context(closing(blocks)):
                    self.n_lines += len(texts)
                    events = timer.timed(self._parser.parse(texts, first))
                    yield self._closed(self._reorderer.push(events, clock), clock)
            except GeneratorExit:
                raise
            except BaseException:  # such as Ctrl-C: the rows that are held may hold an alarm
                yield self._closed(self._reorderer.finish(), clock)
                raise
            yield self._closed(self._reorderer.push(self._parser.finish(), clock), clock)
            yield self._closed(self._reorderer.finish(), clock)
        if not self._stop.is_set():
            self._parser.check_understood()

    def _closed(self, events: Events, clock: float) -> Events:
        if self._parser.has_sequences:
            return events
        if not self._parser.has_cases:  # to give up the only case would be to stop watching
            events = events.take(events.statuses == SOUND)
        if self._closer is None:
            return events
        has_times = not self._parser.has_steps
        return self._closer.push(events, clock, has_times, self._reorderer.next_time())


def follow(
    path: PathLike,
    like: Mapping[str, Any],
    format: str | None = None,
    encoding: str | None = None,
    **options: Any,
) -> Iterator[tuple[Any, Any]]:
    """Yield `(case, symbol)` as lines arrive, with END where a case is known to be over.

    A line that cannot be used is skipped with a warning. The rest of its case would look odd
    without it, and is left out, unless `on_lost` is given.

    Args:
        path: A file, a named pipe, or `-`.
        like: The `reading` of the model's training data.
        options: Those of `Feed`, and `on_lost`, a function such as `Watch.ignore` that is called
            with each case that has lost an event.

    Returns:
        The events, each case's in order of time.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("live.csv").write_text("case,event,time\\nA,fix,10:01\\nA,open,10:00\\n")
        >>> list(follow("live.csv", {}))
        [('A', 'open'), ('A', 'fix')]
    """
    on_lost = options.pop("on_lost", None)
    feed = Feed(path, like, format, encoding, report=_warn, **options)
    left_out: OrderedDict[Any, None] = OrderedDict()
    for block in feed:
        statuses = block.statuses.tolist()
        for case, symbol, status in zip(block.cases, block.symbols, statuses, strict=True):
            if status == SOUND and case not in left_out:
                yield case, symbol
            elif on_lost:
                on_lost(case)
            else:
                left_out[case] = None
                left_out.move_to_end(case)
                if len(left_out) > feed.max_open_cases:
                    left_out.popitem(last=False)
    if feed.problems.n_skipped + feed.problems.n_late > 1:
        _warn(f"{feed.problems.name}: {feed.problems.summary()}.")


def _warn(message: str) -> None:
    """`warnings.warn` would remember every message, without end."""
    warnings.warn_explicit(message, UserWarning, __file__, 0, module=__name__)


def _seconds(name: str, duration: float | str) -> float:
    match = re.fullmatch(r"(\d*\.?\d+(?:e[-+]?\d+)?) *([a-z]*)", str(duration).strip().lower())
    if not match or match[2] not in UNITS:
        raise InputError(
            f"{name} must be seconds, or a time such as 90s, 15m, 2h or 7d; got {duration!r}."
        )
    return float(match[1]) * UNITS[match[2]]
