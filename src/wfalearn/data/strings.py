"""Whether a model can take a string, which is read as a sequence of characters."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from wfalearn.data.alphabet import Alphabet, Symbol, are_characters, is_character
from wfalearn.data.corpus import Characters
from wfalearn.runtime.errors import InputError

# A model of characters may also have a few such symbols as <s> and [PAD].
_MARKER = re.compile(r"<.+>|\[.+\]")
_SPACED_LETTERS = re.compile(r"\S( \S)*")


class StringCheck:
    """Refuses strings whose characters are not what an alphabet's symbols are.

    That an alphabet has some characters proves nothing: "a" and "I" are words too.
    """

    def __init__(self, alphabet: Alphabet) -> None:
        self._alphabet = alphabet
        others = [symbol for symbol in alphabet if not is_character(symbol)]
        self._n_characters = len(alphabet) - len(others)
        self._words = {s for s in others if not (isinstance(s, str) and _MARKER.fullmatch(s))}
        self._example = others[:2] or alphabet[:2]

    def __call__(self, symbols: Sequence[Symbol]) -> None:
        """Check the symbols that `number_symbols` found."""
        if not self._alphabet:
            return
        has_strange_space = " " not in self._alphabet and " " in symbols
        if isinstance(symbols, Characters):
            if self._are_misread(symbols.strings, has_strange_space):
                raise _misread(self._example)
        elif has_strange_space and self._has_words and len(symbols) > 2 and are_characters(symbols):
            raise _misread(self._example)  # text that was split already, as a Corpus does

    @property
    def _has_words(self) -> bool:
        return len(self._words) >= self._n_characters

    def _are_misread(self, strings: list[str], has_strange_space: bool) -> bool:
        if not self._n_characters:
            return any(strings)
        if self._has_words:
            return any(len(text) > 1 for text in strings)
        if self._words:  # mostly characters, as phonemes are
            return has_strange_space or not self._words.isdisjoint(strings)
        # Every symbol is one character, so only text such as "a b c" gives itself away.
        return (
            has_strange_space
            and all(_SPACED_LETTERS.fullmatch(text) for text in strings if text)
            and any(text.count(" ") > 1 for text in strings)
        )


def check_strings(symbols: Sequence[Symbol], has_characters: bool, example: Iterable[Any]) -> None:
    """Refuse strings, for a model that keeps no alphabet and knows only what it was fitted on."""
    if isinstance(symbols, Characters) and any(symbols.strings) and not has_characters:
        raise _misread(example)


def _misread(example: Iterable[Any]) -> InputError:
    return InputError(
        "A string is read as a sequence of characters, and this model's symbols are not "
        f"characters of such text. Give each sequence as a list, such as {list(example)!r} or "
        "text.split()."
    )
