"""Reading a command's data as its model's own was read."""

import glob
import os
from collections.abc import Iterable, Iterator
from itertools import chain

from wfalearn.data.corpus import Corpus
from wfalearn.formats.source import COMPRESSED_SUFFIXES
from wfalearn.tasks.model import SequenceReader
from wfalearn.terminal.console import say
from wfalearn.terminal.options import ReadOptions

SMALL_BYTES = 1 << 22


def read_for(
    model: SequenceReader, data: str, options: ReadOptions, labelled: bool = False
) -> Corpus:
    """Read all the data as the model's own was read."""
    settings = options.for_sequences()
    if labelled or is_small_file(data):
        corpus = model.read(data, labelled=labelled, **settings)
    else:
        corpus = model.stream(data, **settings).gathered().spelled_as(model.encoding.alphabet)
    return next(_announced(model, [corpus]))


def parts_for(model: SequenceReader, data: str, options: ReadOptions) -> Iterator[Corpus]:
    """Like `read_for`, a part at a time. The first is read now, before any output is begun."""
    if is_small_file(data):
        return iter([read_for(model, data, options)])
    corpora = model.stream(data, **options.for_sequences()).corpora()
    parts = _announced(model, (part.spelled_as(model.encoding.alphabet) for part in corpora))
    return chain([next(parts)], parts)


def is_small_file(data: str) -> bool:
    """Such a file is read whole. A missing one is too, which reports it."""
    if os.path.isfile(data):
        return os.path.getsize(data) < SMALL_BYTES / (
            1 + 9 * data.lower().endswith(COMPRESSED_SUFFIXES)
        )
    return data != "-" and not os.path.exists(data) and not glob.has_magic(data)


def _announced(model: SequenceReader, parts: Iterable[Corpus]) -> Iterator[Corpus]:
    """Say once if the data is read otherwise than the model's, and if it has unknown symbols."""
    is_told = False
    for number, corpus in enumerate(parts):
        roles = ("case", "symbol", "time") * (not number)
        if any(corpus.reading.get(role) != model.reading.get(role) for role in roles):
            say(f"Read {corpus.summary()}")
        if not is_told and (unknown := model.unknown_symbols(corpus)):
            shown, is_told = ", ".join(f"{symbol!r:.40}" for symbol in unknown[:3]), True
            say(f"Symbols that the model does not know: {len(unknown):,}, such as {shown}.")
        yield corpus
