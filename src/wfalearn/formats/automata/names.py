"""Symbols as other tools name them: by number, or by a word without white space."""

import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Symbol
from wfalearn.runtime.errors import require

LARGEST_NUMBER = 100_000
UNSAFE = re.compile(r"\s|%(?=[0-9A-F]{2})")  # white space, and what would be read as an escape


def keeps_its_numbers(wfa: WFA) -> bool:
    return all(type(symbol) is int and 0 <= symbol <= LARGEST_NUMBER for symbol in wfa.alphabet)


def numbered(wfa: WFA) -> WFA:
    """Put whole-number symbols at their own positions. Others are numbered as they come."""
    if not keeps_its_numbers(wfa):
        return wfa
    return wfa.with_alphabet(range(max(map(int, map(str, wfa.alphabet)), default=-1) + 1))


def words_for(symbols: Iterable[Symbol], reserved: Iterable[str]) -> list[str]:
    """Write white space as in a URL: a space is %20."""
    words = [UNSAFE.sub(lambda found: quote(found[0]), str(symbol)) for symbol in symbols]
    seen = {"", *reserved}
    for word in words:
        require(word not in seen, f"The symbol {word!r} has no name of its own in this format.")
        seen.add(word)
    return words


def symbols_for(words: list[str]) -> list[Symbol]:
    """Undo `words_for`. Words that are all integers become integers."""
    if all(re.fullmatch(r"0|-?[1-9]\d{0,30}", word) for word in words):
        return list(map(int, words))
    return [re.sub("(?:%[0-9A-F]{2})+", lambda code: unquote(code[0]), word) for word in words]
