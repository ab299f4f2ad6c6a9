"""Tagged sentences, as the readers of every format give them."""

from collections.abc import Iterable
from typing import NamedTuple

from wfalearn.data.reading import Reading

BARE = "fields"
"""The format of a model for which a line is only its fields: each is one word or tag, stripped of
every kind of space, and `global.columns` is a comment like any other."""


class Sentences(list[list[str]]):
    """Lists of words, with how they were read, which a tagger that is fitted on them stores."""

    def __init__(self, sentences: Iterable[list[str]], reading: Reading) -> None:
        super().__init__(sentences)
        self.reading = reading


class Tagged(NamedTuple):
    """Sentences of words, and their tags unless the file has none.

    Attributes:
        words: A list for each sentence. Its `reading` says how the file was read.
        lines: The lines of a CoNLL-U file, as it spells them; None for the other kinds.
    """

    words: Sentences
    tags: list[list[str]] | None
    lines: list[str] | None = None
