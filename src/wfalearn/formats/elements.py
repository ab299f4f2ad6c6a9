"""The elements of an XML file as arrays, for files whose data is all in attributes.

A log repeats a few tags millions of times. So the text is cut before each `<`, and the XML parser
sees each distinct tag of a block once, which is twice as quick as showing it every one.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import count, repeat
from typing import Any, NamedTuple
from xml.parsers import expat

import numpy as np

from wfalearn.formats.source import BLOCK_CHARACTERS, LONGEST_LINE, Source
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError

DEEPEST = 100
OPENS, IS_EMPTY, CLOSES = 1, 0, -1
# Comments, instructions and CDATA, which may hold a `<`. One that is not closed runs to the end.
ASIDE = re.compile(r"<(?:!--.*?(-->|\Z)|\?.*?(\?>|\Z)|!\[CDATA\[.*?(\]\]>|\Z))", re.DOTALL)
END_TAG = re.compile(r"/([^\s>]+)\s*>")


class Elements(NamedTuple):
    """Arrays with an entry for each element, in the file's order.

    Attributes:
        names: Numbers of the `texts` that are the elements' names.
        depths: 1 for the root.
        keys: Numbers of the `texts` in the attribute `key`, one of which may be None.
        values: The attribute `value`, or None; all the attributes, if there is no `key`.
    """

    names: Array
    depths: Array
    lines: Array
    keys: Array
    values: Array
    texts: list[Any]

    def are_called(self, name: str) -> Array:
        """Mark the elements that have a name, in any namespace."""
        is_it = [text is not None and text.rpartition(":")[2] == name for text in self.texts]
        return np.array(is_it)[self.names]


class _Malformed(Exception):
    pass


def read_elements(source: Source) -> Elements:
    """Read a file that must be well formed, and have no DOCTYPE."""
    numbers: dict[str | None, int] = defaultdict(count().__next__)
    try:
        blocks = [_read_block(block, numbers) for block in _blocks(source)]
        steps, names, keys, values, n_breaks = map(np.concatenate, zip(*blocks, strict=True))
        depths = np.cumsum(steps, dtype=np.int32) + (steps != OPENS)
        _check_nesting(steps[1:], names[1:], depths[1:])
    except expat.ExpatError, _Malformed:
        raise _fault_in(source) from None
    lines = 1 + np.cumsum(n_breaks, dtype=np.int32) - n_breaks
    starts = np.flatnonzero(steps != CLOSES)[1:]
    if depths.max() > DEEPEST:
        line = lines[np.argmax(depths > DEEPEST)]
        raise InputError(f"{source.name}, line {line}: elements are nested over {DEEPEST} deep.")
    names, depths, lines, keys, values = (x[starts] for x in (names, depths, lines, keys, values))
    return Elements(names, depths, lines, keys, values, list(numbers))


def _blocks(source: Source) -> Iterator[str]:
    """Yield runs of whole tags. An empty element is put first, to own the text before the root."""
    rest = "<_/>"
    with source.text() as reader:
        while more := reader.read(BLOCK_CHARACTERS):
            text, rest = rest + more, ""
            if "<!" in text or "<?" in text:
                text = ASIDE.sub(_line_breaks, text)
                if unclosed := ASIDE.search(text):
                    text, rest = text[: unclosed.start()], text[unclosed.start() :]
            last = max(text[: -len("![CDATA[")].rfind("<"), 0)  # a later one may begin an aside
            text, rest = text[:last], text[last:] + rest
            if len(rest) > LONGEST_LINE:
                raise _Malformed
            yield text
    yield rest


def _line_breaks(aside: re.Match[str]) -> str:
    return "\n" * aside[0].count("\n") if any(aside.groups()) else aside[0]


def _read_block(text: str, numbers: dict[str | None, int]) -> tuple[Array, ...]:
    """Return each tag's step in depth, name, key and value, and the line breaks up to the next."""
    distinct: dict[str, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(distinct.__getitem__, text.split("<")[1:]), np.intp)
    tags = list(distinct)
    steps = np.array([_step(tag) for tag in tags], np.int8)
    parsed: list[tuple[str, dict[str, str]]] = []
    closed: list[str] = []
    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda *element: parsed.append(element)
    parser.EndElementHandler = closed.append
    parser.Parse("<".join(["", "_>", *(tag for tag in tags if tag[0] != "/")]), False)
    if len(parsed) != 1 + np.sum(steps != CLOSES) or len(closed) != np.sum(steps == IS_EMPTY):
        raise _Malformed
    del parsed[0]
    for place in np.flatnonzero(steps == CLOSES).tolist():
        name = END_TAG.match(tags[place])
        parsed.insert(place, (name[1] if name else "", {}))
    names = np.array([numbers[name] for name, _ in parsed], np.int32)
    keys = np.array([numbers[own.get("key")] for _, own in parsed], np.int32)
    values = np.fromiter((x.get("value") if "key" in x else x for _, x in parsed), object)
    n_breaks = np.fromiter(map(str.count, tags, repeat("\n"), strict=False), np.int32)
    return tuple(each[codes] for each in (steps, names, keys, values, n_breaks))


def _step(tag: str) -> int:
    if not tag:
        raise _Malformed
    return CLOSES if tag[0] == "/" else IS_EMPTY if tag.rstrip().endswith("/>") else OPENS


def _check_nesting(steps: Array, names: Array, depths: Array) -> None:
    """At each depth, every start tag must be followed by the end tag of its name."""
    if steps.sum() or np.count_nonzero((depths == 1) & (steps != CLOSES)) != 1 or depths.min() < 1:
        raise _Malformed
    paired = np.flatnonzero(steps)
    paired = paired[np.argsort(depths[paired], kind="stable")]
    if not np.array_equal(names[paired[::2]], names[paired[1::2]]):
        raise _Malformed


def _fault_in(source: Source) -> InputError:
    """Only a parser that reads the whole file can say where it goes wrong."""
    parser = expat.ParserCreate()

    def refuse_doctype(*_: object) -> None:
        problem = "an XES log has no DOCTYPE, and its XML entities are never expanded."
        raise InputError(f"{source.name}, line {parser.CurrentLineNumber}: {problem}")

    parser.StartDoctypeDeclHandler = refuse_doctype
    try:
        with source.text() as reader:
            while text := reader.read(BLOCK_CHARACTERS):
                parser.Parse(text, False)
        parser.Parse("", True)
    except expat.ExpatError as error:
        problem = f"truncated or malformed XML ({expat.errors.messages[error.code]})"
        return InputError(f"{source.name}, line {error.lineno}: {problem}.")
    return InputError(f"{source.name} has text between its tags, or a tag, that no XES log has.")
