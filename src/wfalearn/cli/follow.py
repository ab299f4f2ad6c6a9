"""wfalearn anomalies --follow"""

import threading
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import wfalearn as wl
from wfalearn.terminal.console import say
from wfalearn.terminal.options import ReadOptions, given
from wfalearn.terminal.tables import stream_table

if TYPE_CHECKING:
    from wfalearn.analysis.anomalies.judgement import Anomaly
    from wfalearn.formats.live.events import Events
    from wfalearn.tasks.sequences.model import FittedSequences

WAKING_SECONDS = 0.2


@Parameter(name="*", group="Following")
@dataclass(frozen=True)
class FollowOptions:
    """How to watch a live stream.

    Args:
        wait: How long an alarm waits for rows that belong before it. 1s by default.
        end: The activity that ends a case, or several as A,B.
        idle: A case counts as ended this long after its last event, such as 90s, 15m, 2h or 7d.
        max_open_cases: Past this many, the longest idle case is forgotten. 1,000,000 by default.
    """

    wait: str | None = None
    end: Annotated[tuple[str, ...], Parameter(consume_multiple=False, show_default=False)] = ()
    idle: str | None = None
    max_open_cases: int | None = None


DEFAULT_FOLLOWING = FollowOptions()


class Monitor:
    """Judges a stream as it arrives, and writes each alarm to standard output."""

    def __init__(
        self,
        model: FittedSequences,
        data: str,
        reading: ReadOptions,
        following: FollowOptions,
        *,
        rate: float,
        normal: wl.Corpus | None,
        unfinished: bool,
    ) -> None:
        from wfalearn.formats.layout import Layout
        from wfalearn.formats.live import Feed
        from wfalearn.formats.live.decoding import composed

        layout = Layout(like=model.layout)
        self._symbols = {str(symbol): symbol for symbol in model.encoding.alphabet}
        options = given(**vars(following), **reading.for_sequences())
        if normal is not None:  # these were for its file
            options = {name: x for name, x in options.items() if name not in ("sheet", "weight")}
        options["end"] = _activities([composed(x, layout) for x in following.end], self._symbols)
        self._feed = Feed(data, model.layout, report=say, alphabet=self._symbols, **options)
        self._watch = wl.Watch(model, rate, normal=normal, max_open_cases=self._feed.max_open_cases)
        self._unfinished, self._n_alarms = unfinished, 0

    def run(self, columns: Sequence[str], as_row: Callable[[Anomaly], Sequence[Any]]) -> None:
        """Watch until the stream ends or a signal comes, and then sum up."""
        rows = ((*as_row(alarm), time, line) for alarm, time, line in self._alarms())
        _shielded(lambda: stream_table([*columns, "time", "line"], rows), self._feed.stop)

    def _alarms(self) -> Iterator[tuple[Anomaly, str, int]]:
        has_forgotten = False
        for events in self._feed:
            for row, alarm in self._judge(events):
                if not (self._unfinished and events.symbols[row] is wl.END):
                    self._n_alarms += 1
                    yield alarm, events.spelled_times[row] or "", int(events.lines[row])
            if self._watch.n_forgotten and not has_forgotten:
                has_forgotten = True
                say(
                    f"Over {self._feed.max_open_cases:,} cases are open, so the longest idle are "
                    "no longer judged. End cases with --end or --idle, or raise --max-open-cases."
                )
        say(self._summary())

    def _judge(self, events: Events) -> Iterator[tuple[int, Anomaly]]:
        """Step through the runs of sound events. Between two runs, a case has lost an event."""
        cases, names = events.cases.tolist(), events.symbols.tolist()
        symbols, start = list(map(self._symbols.get, names, names, strict=True)), 0
        for stop in [*events.unsound_rows(), len(events)]:
            if start < stop:
                for offset, alarm in self._watch.step_many(cases[start:stop], symbols[start:stop]):
                    yield start + offset, alarm
            if stop < len(events):
                self._watch.ignore(cases[stop])
            start = stop + 1

    def _summary(self) -> str:
        summary = f"Lines: {self._feed.n_lines:,} read, {self._feed.problems.summary()}."
        summary += f" Alarms: {self._n_alarms:,}."
        if self._feed.n_chosen is not None:
            summary += f" Cases chosen: {self._feed.n_chosen:,}."
        if self._watch.n_forgotten:
            summary += f" Cases forgotten: {self._watch.n_forgotten:,}."
        return summary


def _activities(values: Sequence[str], known: Container[str]) -> list[str]:
    """Divide each value at its commas, unless it is an activity as it stands."""
    parts = ([value] if value in known else value.split(",") for value in values)
    names = [name.strip() for part in parts for name in part if name.strip()]
    for name in names:
        if name not in known:
            say(
                f"The model has no activity {name!r}, so such a row only marks the end of its case."
            )
    return names


def _shielded(work: Callable[[], None], stop: Callable[[], None]) -> None:
    """Work in a thread, so that a signal asks for a stop and cannot land inside a block of events.

    The signal's exception passes on when the work is done, or at once if there is a second.
    """
    is_done, errors = threading.Event(), list[BaseException]()

    def run() -> None:
        try:
            work()
        except BaseException as error:
            errors.append(error)
        finally:
            is_done.set()

    def wait() -> None:
        while not is_done.wait(WAKING_SECONDS):  # on Windows, a signal does not end a wait
            pass

    threading.Thread(target=run, daemon=True).start()
    try:
        wait()
    except BaseException:
        stop()
        wait()
        raise
    if errors:
        raise errors[0]
