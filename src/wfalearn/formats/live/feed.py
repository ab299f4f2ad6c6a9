"""The stages of reading a live stream, joined."""

import os
import threading
import warnings
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any

from wfalearn.data.reading import NONE, Reading, names_in
from wfalearn.formats.durations import Duration
from wfalearn.formats.files import PathLike
from wfalearn.formats.layout import Layout
from wfalearn.formats.live.cells import EventMaker
from wfalearn.formats.live.choosing import Chooser
from wfalearn.formats.live.closing import Closer
from wfalearn.formats.live.conditions import Conditions
from wfalearn.formats.live.cutting import Cutter
from wfalearn.formats.live.decoding import Decoder, composed
from wfalearn.formats.live.events import SOUND, Events
from wfalearn.formats.live.lines import arriving_lines
from wfalearn.formats.live.ordering import Reorderer
from wfalearn.formats.live.parsing import Parser
from wfalearn.formats.live.problems import Problems
from wfalearn.formats.live.timing import Timer
from wfalearn.formats.source import check_encoding
from wfalearn.runtime.errors import check_choice, check_count, require

USUAL_WAIT = 1.0
MAX_OPEN_CASES = 1_000_000
NOT_FOR_STREAMS = {
    "weight": "each case is judged once, as it happens",
    "label": "its cases are judged without labels",
    "sequence": "a row must be an event; send a sequence a line, without a header",
    "sheet": "it cannot be a workbook",
}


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
        alphabet: Collection[str] | None = None,
        wait: float | str = USUAL_WAIT,
        end: str | Sequence[str] | None = None,
        idle: float | str | None = None,
        max_open_cases: int = MAX_OPEN_CASES,
        **options: Any,
    ) -> None:
        layout = _layout_of(like, format=format, encoding=encoding, **options)
        wait = Duration.of(wait, "The wait").seconds
        idle = None if idle is None else Duration.of(idle, "The idle time").seconds
        require(idle != 0, "The idle time must be more than 0.")
        limit = self.max_open_cases = check_count("The limit of open cases", max_open_cases)
        self._path, self._stop, self._resources = path, threading.Event(), ExitStack()
        name = "standard input" if os.fspath(path) == "-" else os.fspath(path)
        problems = self.problems = Problems(name, report)
        self.n_lines = 0

        self._decoder = Decoder(layout)
        conditions = Conditions(layout, self._resources)
        self._parser = Parser(EventMaker(layout, conditions, problems), alphabet)
        timer = self._timer = Timer(layout, problems, self._resources)
        self._reorderer = Reorderer(wait, limit, problems)
        self._cutter = Cutter(layout, timer, wait, limit, problems) if layout.cuts else None
        ends = [composed(each, layout) for each in names_in(end)]
        markers = [] if alphabet is None else [each for each in ends if each not in alphabet]
        self._closer = Closer(ends, markers, idle, limit) if ends or idle else None
        self._chooser = (
            Chooser(layout, conditions, timer, limit, problems) if layout.selects else None
        )

    @property
    def n_chosen(self) -> int | None:
        """How many cases `where`, `since` and `until` have chosen, if any of those is given."""
        return self._chooser.n_watched if self._chooser else None

    def stop(self) -> None:
        """From any thread, end the iteration once what has been read is passed on."""
        self._stop.set()

    def __iter__(self) -> Iterator[Events]:
        return filter(len, self._blocks())

    def _blocks(self) -> Iterator[Events]:
        clock = 0.0
        with self._resources as resources:
            blocks = arriving_lines(self._path, self._decoder, self._stop)
            try:
                for texts, first, clock in resources.enter_context(closing(blocks)):
                    self.n_lines += len(texts)
                    events = self._timer.timed(self._parser.parse(texts, first))
                    yield self._in_cases(self._reorderer.push(events, clock), clock)
            except GeneratorExit:
                raise
            except BaseException:  # such as Ctrl-C: the rows that are held may hold an alarm
                yield self._in_cases(self._reorderer.finish(), clock)
                raise
            events = self._timer.timed(self._parser.finish())
            yield self._in_cases(self._reorderer.push(events, clock), clock)
            yield self._in_cases(self._reorderer.finish(), clock)
        if not self._stop.is_set():
            self._parser.check_understood()

    def _in_cases(self, events: Events, clock: float) -> Events:
        """Divide events that are in order of time into cases, and keep those that are chosen."""
        parser, held = self._parser, self._reorderer
        if parser.has_sequences:
            return events
        if self._cutter:
            times = held.next_time(), held.earliest_time()
            events = self._cutter.push(events, clock, parser.has_cases, *times)
        elif not parser.has_cases:  # to give up the only case would be to stop watching
            events = events.take(events.statuses == SOUND)
        if self._closer:
            events = self._closer.push(events, clock, not parser.has_steps, held.next_time())
        return self._chooser.push(events) if self._chooser else events


def _layout_of(like: Mapping[str, Any], **options: Any) -> Layout:
    layout = Layout(**options, like=Reading.of(like).but(weight=None))
    check_encoding(layout.chosen("encoding"))
    if layout.format is not None:
        formats = "csv", "jsonl", "words", "characters"
        check_choice("A followed stream's format", layout.format, formats)
    for name, cause in NOT_FOR_STREAMS.items():
        is_unused = str(getattr(layout, name)).lower() == NONE
        require(is_unused, f"--{name} cannot apply to a followed stream, since {cause}.")
    return layout.but(weight=None, label=None, sequence=None)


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
    if feed.n_chosen == 0:
        _warn(f"{feed.problems.name} has had no case that was chosen.")
    if feed.problems.n_skipped + feed.problems.n_late > 1:
        _warn(f"{feed.problems.name}: {feed.problems.summary()}.")


def _warn(message: str) -> None:
    """`warnings.warn` would remember every message, without end."""
    warnings.warn_explicit(message, UserWarning, __file__, 0, module=__name__)
