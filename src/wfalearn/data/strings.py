"""Whether a model can take a string, which is read as a sequence of characters."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from wfalearn.data.alphabet import Alphabet, Symbol, are_characters, is_character
from wfalearn.data.corpus import Characters
from wfalearn.runtime.errors import InputError

# A model of characters may also have a few such symbols as <s> and [PAD].
_MARKER = re.compile(r"<.+>|\[.+\]")


class StringCheck:
    """Refuses strings whose characters are not what an alphabet's symbols are.

    That an alphabet has some characters proves nothing: "a" and "I" are words too.
    """

    def __init__(self, alphabet: Alphabet) -> None:
        self._alphabet = alphabet
        others = [symbol for symbol in alphabet if not is_character(symbol)]
        self._words = {s for s in others if not (isinstance(s, str) and _MARKER.fullmatch(s))}
        self._has_characters = len(others) < len(alphabet)
        self._is_mostly_words = len(self._words) >= len(alphabet) - len(others)
        self._example = others[:2]

    def __call__(self, symbols: Sequence[Symbol]) -> None:
        """Check the symbols that `number_symbols` found. Those of plain lists always pass."""
        if self._alphabet and self._are_misread(symbols):
            raise _misread(self._example)

    def _are_misread(self, symbols: Sequence[Symbol]) -> bool:
        has_unknown_space = " " not in self._alphabet and " " in symbols
        if isinstance(symbols, Alphabet):  # a corpus, which has split any text already
            is_text = has_unknown_space and len(symbols) > 2 and are_characters(symbols)
            return is_text and symbols.is_from_text and self._is_mostly_words
        if not isinstance(symbols, Characters):
            return False
        if not self._has_characters:
            return any(symbols.strings)
        if self._is_mostly_words:
            return any(len(text) > 1 for text in symbols.strings)
        # A few longer symbols among characters, as in phonemes, must be given apart.
        is_spaced = bool(self._words) and any(" " in text for text in symbols.strings)
        return (is_spaced and has_unknown_space) or not self._words.isdisjoint(symbols.strings)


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
