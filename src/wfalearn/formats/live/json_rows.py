"""Events from JSON Lines. Objects may order, add and leave out keys as they like."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import count
from operator import itemgetter
from typing import Any

from wfalearn.data.reading import NONE, names_in
from wfalearn.formats.live.cells import Columns, EventMaker, lost_events
from wfalearn.formats.live.decoding import composed
from wfalearn.formats.live.events import Events
from wfalearn.formats.live.lines import LONGEST_LINE, TOO_LONG
from wfalearn.formats.tables.columns import Finder
from wfalearn.formats.tables.header import plain
from wfalearn.formats.tables.roles import Roles
from wfalearn.formats.tables.sources import parse_objects_at_once
from wfalearn.formats.tables.table import PREVIEW_ROWS, as_text
from wfalearn.runtime.errors import InputError

KEY_SETS_REMEMBERED = 256
LINES_AT_ONCE = 64
# A key and its value, if that is whole: a number may have been cut unless something follows it.
PAIR = re.compile(r'"([^"\\]{1,200})"\s*:\s*("(?:[^"\\]|\\.){0,1000}"|-?[\d.]{1,50}(?=\s*[,}]))')
# Not strict, so that damage to a value that is not needed costs no event.
_decode = json.JSONDecoder(strict=False).raw_decode
Record = dict[str, Any]
# For each list of keys, the objects that have it, with their lines.
Groups = dict[tuple[str, ...], list[tuple[int, Record]]]


def parse_object(text: str) -> Record | None:
    """Return the object that a line holds, or None if it holds anything else."""
    text = text.strip()
    try:
        value, end = _decode(text)
    except ValueError, RecursionError:
        return None
    return value if end == len(text) and type(value) is dict else None


def _parse_objects(texts: list[str]) -> Iterator[Record | None]:
    """Several lines in one call are twice as fast. Only those near a bad one are parsed singly."""
    for start in range(0, len(texts), LINES_AT_ONCE):
        some = texts[start : start + LINES_AT_ONCE]
        yield from parse_objects_at_once(some) or map(parse_object, some)


class JsonRows:
    """Reads objects. `columns` are those of the ones read last."""

    def __init__(self, maker: EventMaker) -> None:
        self._maker, self._layout, self._problems = maker, maker.layout, maker.problems
        self.columns = Columns([], Roles(), [])
        self._known: dict[tuple[str, ...], Columns | None] = {}
        self._n_by_activity_key: Counter[str] = Counter()
        self._case_key = lru_cache(KEY_SETS_REMEMBERED)(self._find_case_key)

    def parse(self, texts: list[str], first: int) -> Events:
        groups: Groups = defaultdict(list)
        bad: list[tuple[int, str]] = []
        for line, text, record in zip(count(first), texts, _parse_objects(texts)):
            if len(text) > LONGEST_LINE:
                bad.append((line, TOO_LONG))
            elif record is not None:
                groups[tuple(record)].append((line, record))
            elif text.strip():
                bad.append((line, "it is not one whole JSON object"))
        blocks, activity_key = [], self._choose_activity_key(groups)
        for keys, group in groups.items():
            lines, records = zip(*group, strict=True)
            found = self._columns_of(keys, records)
            if found and _activity_key(found) == activity_key:
                self.columns = found
                column = partial(self._column, records)
                blocks.append(self._maker.events(column, found, lines))
            else:
                bad += [(line, "it lacks the key for the case or the activity") for line in lines]
        losses = []
        for line, problem in sorted(bad):
            self._problems.skip(line, problem)
            losses += [(line, case) for case in self.cases_in(texts[line - first])]
        return Events.joined([*blocks, lost_events(losses)])

    def cases_in(self, text: str) -> list[str]:
        """Return the cases of a bad line: several, if a line end was lost."""
        pairs = PAIR.findall(text[:LONGEST_LINE])
        case_key, cases = self._case_key(tuple(dict(pairs))), []
        for key, value in pairs:
            if key == case_key:
                with suppress(ValueError):
                    cases.append(self._cell(json.loads(value)))
        return cases

    def _choose_activity_key(self, groups: Groups) -> str | None:
        """Return the model's key if the stream uses it, or else the one that it uses most.

        Other objects may have a usual name, such as "event", and yet be no events of the process.
        """
        counts = self._n_by_activity_key
        for keys, group in groups.items():
            if found := self._columns_of(keys, [record for _, record in group[:PREVIEW_ROWS]]):
                counts[_activity_key(found)] += len(group)
        own = map(plain, names_in(self._layout.like.symbol)[:1])
        return next(filter(counts.get, own), max(counts, key=counts.__getitem__, default=None))

    def _columns_of(self, keys: tuple[str, ...], records: Sequence[Record]) -> Columns | None:
        if keys not in self._known:
            if len(self._known) >= KEY_SETS_REMEMBERED:
                del self._known[next(iter(self._known))]
            self._known[keys] = self.find_columns(keys, records[:PREVIEW_ROWS])
        return self._known[keys]

    def find_columns(self, keys: tuple[str, ...], records: Sequence[Record]) -> Columns | None:
        """A writer leaves out keys that have no value, so only case and activity are needed."""
        layout = self._layout
        details = layout.symbol
        if isinstance(details, str):
            details = re.split("[,+]", details)
        optional = [*names_in(details or layout.like.symbol)[1:], *self._maker.conditions.names]
        own = Finder(self._problems.name, list(keys), [], layout)
        names = list(dict.fromkeys([*keys, *(x for x in optional if not own.by_name(x))]))
        preview = [[self._cell(record.get(name)) for name in names] for record in records]
        for each in layout, layout.but(time=NONE):
            with suppress(InputError):
                return self._maker.columns(names, preview, each)
        return None

    def _find_case_key(self, keys: tuple[str, ...]) -> str | None:
        with suppress(InputError):
            column = Finder(self._problems.name, list(keys), [], self._layout).one("case")
            return None if column is None else keys[column]
        return None

    def _column(self, records: tuple[Record, ...], number: int) -> list[str]:
        key = self.columns.names[number]
        values = list(map(itemgetter(key), records)) if key in records[0] else [""] * len(records)
        if set(map(type, values)) == {str} and "".join(values).isascii():
            return list(map(str.strip, values))
        return list(map(self._cell, values))

    def _cell(self, value: Any) -> str:
        """What is nested is no name, though a flat list is one, as it is in a file."""
        parts = value if isinstance(value, list) else ()
        is_nested = isinstance(value, dict) or any(isinstance(part, list | dict) for part in parts)
        return "" if is_nested else composed(as_text(value), self._layout)


def _activity_key(columns: Columns) -> str:
    return plain(columns.names[columns.roles.symbol[0]])
