"""Events from lines that are each a whole sequence."""

from itertools import chain
from typing import Any

import numpy as np

from wfalearn.data.alphabet import END
from wfalearn.data.reading import Reading
from wfalearn.formats.detection import PLAIN_FORMATS, plain_format
from wfalearn.formats.layout import Layout
from wfalearn.formats.live.decoding import DAMAGE, DAMAGED
from wfalearn.formats.live.events import Events
from wfalearn.formats.live.lines import LONGEST_LINE, TOO_LONG
from wfalearn.formats.live.problems import Problems
from wfalearn.formats.markup import COMMENT, has_comments, uncommented
from wfalearn.formats.splitting import LIST_SPLITS
from wfalearn.formats.text import FIRST_FIELD, line_reading, parse_lines
from wfalearn.runtime.errors import InputError, require

LINES_INSPECTED, CHARACTERS_INSPECTED = 200, 5000
JSON_LISTS = Reading(format="words", split="literals")
# A line's id if it has one, and its symbols; or None if it should be a list and is not.
type Parsed = tuple[Any, list[str]] | None


class SequenceRows:
    """Each line that is not blank is a case, named by its first field or numbered from 1.

    What the options and the model leave open is guessed anew until enough lines have come.
    """

    def __init__(self, layout: Layout, problems: Problems) -> None:
        kind = layout.format or layout.like.format
        require(
            kind not in ("spice", "abbadingo", "stamina", "fasta", "fastq"),
            f"The {kind} format cannot be followed. Send a sequence a line, with --format words "
            "or --format characters.",
        )
        require(
            not layout.needs_table,
            f"{problems.name} is read as a sequence a line, which has no columns or times.",
        )
        self._layout, self._problems, self._n_cases = layout, problems, 0
        self._opening: list[str] = []
        self._reading = Reading()

    def parse(self, texts: list[str], first: int) -> Events:
        filled = [(line, text.strip()) for line, text in enumerate(texts, first) if text.strip()]
        sound = [text for _, text in filled if len(text) <= LONGEST_LINE and DAMAGE not in text]
        self._inspect(sound)
        if has_comments(self._reading.markup):
            filled = [(line, text) for line, text in filled if not COMMENT.match(text)]
            sound = uncommented(sound)
        parsed = dict(zip(sound, self._parsed(sound), strict=True))
        cases, lines, sequences = [], [], []
        for line, text in filled:
            self._n_cases += 1
            if text not in parsed:
                self._problems.skip(line, TOO_LONG if len(text) > LONGEST_LINE else DAMAGED)
            elif (found := parsed[text]) is None:
                self._problems.skip(line, "it is not one whole list of symbols")
            elif not (found[1] or self._reading.split):
                self._n_cases -= 1  # as in a file, a line of separators is blank
            else:
                sequences.append([*found[1], END])
                cases += [self._n_cases if found[0] is None else found[0]] * len(sequences[-1])
                lines.append(line)
        lengths = np.fromiter(map(len, sequences), np.int64)
        joined = list(chain.from_iterable(sequences))
        return Events.of(cases, joined, None, np.repeat(lines, lengths))

    def _inspect(self, texts: list[str]) -> None:
        if texts and (room := LINES_INSPECTED - len(self._opening)) > 0:
            self._opening += [text[:CHARACTERS_INSPECTED] for text in texts[:room]]
            self._reading = _reading_of(self._opening, self._layout)

    def _parsed(self, texts: list[str]) -> list[Parsed]:
        if not texts:
            return []
        reading = self._reading
        if reading.split in LIST_SPLITS:
            # One comma shows that spaces do not part the items, in this block too.
            example = [text for text in uncommented(self._opening) if "," in text][:1]
            return _split([*example, *texts], reading)[len(example) :]
        split = reading.split or reading.separator or reading.format
        parsed = _split(texts, reading.but(split=split))
        for place, text in enumerate(texts):
            if text.startswith('["'):
                (parsed[place],) = _split([text], JSON_LISTS)
        return parsed


def _reading_of(opening: list[str], layout: Layout) -> Reading:
    like = layout.like
    if like.split and like.format not in PLAIN_FORMATS:  # the model's cells were split so
        is_open = not (layout.split or layout.separator or layout.format)
        layout = layout.but(split=like.split) if is_open else layout
    format = layout.format or ("words" if layout.case == FIRST_FIELD else None)
    format = format or plain_format(opening, layout)
    return line_reading(opening, "characters" if format == "text" else format, layout)


def _split(texts: list[str], reading: Reading) -> list[Parsed]:
    """Read lines at once, or else by halves, so that a bad one costs no other."""
    try:
        corpus = parse_lines(texts, reading, "")
    except InputError, TypeError:
        half = len(texts) // 2
        return _split(texts[:half], reading) + _split(texts[half:], reading) if half else [None]
    ids = corpus.ids if reading.case else [None] * len(texts)
    return [(name, list(map(str, each))) for name, each in zip(ids, corpus, strict=True)]
