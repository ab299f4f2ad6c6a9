"""Events from lines that are each a whole sequence."""

import json
from itertools import chain

import numpy as np

from wfalearn.data.alphabet import END
from wfalearn.formats.layout import Layout
from wfalearn.formats.live.events import Events
from wfalearn.formats.live.lines import DAMAGE, DAMAGED, LONGEST_LINE, TOO_LONG
from wfalearn.formats.live.problems import Problems
from wfalearn.formats.splitting import find_mark
from wfalearn.formats.tables.table import as_text
from wfalearn.runtime.errors import require


class SequenceRows:
    """Each line that is not blank is a case, numbered from 1, and ends with `END`."""

    def __init__(self, layout: Layout, problems: Problems) -> None:
        kind = layout.like.get("format")
        require(
            kind not in ("spice", "abbadingo", "stamina", "fasta", "fastq"),
            f"The {kind} format cannot be followed. Send a sequence a line, with --format words "
            "or --format characters.",
        )
        self._separator = layout.separator or layout.like.get("separator")
        self._is_separator_open = kind == "symbols" and not self._separator
        is_split = layout.like.get("split") == "characters"
        self._is_spelled = is_split or kind in (None, "characters", "text")
        self._problems, self._n_cases = problems, 0

    def parse(self, texts: list[str], first: int) -> Events:
        cases, lines, sequences = [], [], []
        for line, text in enumerate(texts, first):
            if not text.strip():
                continue
            self._n_cases += 1
            if len(text) > LONGEST_LINE:
                self._problems.skip(line, TOO_LONG)
            elif DAMAGE in text:
                self._problems.skip(line, DAMAGED)
            elif (symbols := self._symbols(text.strip())) is None:
                self._problems.skip(line, "it is not one whole JSON list")
            else:
                sequences.append([*symbols, END])
                cases += [self._n_cases] * len(sequences[-1])
                lines.append(line)
        lengths = np.fromiter(map(len, sequences), np.int64)
        joined = list(chain.from_iterable(sequences))
        return Events.of(cases, joined, None, np.repeat(lines, lengths))

    def _symbols(self, text: str) -> list[str] | None:
        if text.startswith('["'):
            try:
                return list(map(as_text, json.loads(text)))
            except ValueError, RecursionError:
                return None
        if self._is_spelled:
            return list(text)
        separator = find_mark([text]) if self._is_separator_open else self._separator
        if not separator:
            return text.split()
        return list(filter(None, map(str.strip, text.split(separator))))
