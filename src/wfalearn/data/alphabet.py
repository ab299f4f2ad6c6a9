"""Symbols and their codes."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence, Set
from contextlib import suppress
from enum import Enum
from itertools import count, repeat
from typing import Any

import numpy as np

from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError
from wfalearn.runtime.tags import store_as

Symbol = Hashable


class Marker(Enum):
    """The two outcomes that are not in an alphabet."""

    UNKNOWN = "<unknown>"
    END = "<end>"

    def __repr__(self) -> str:
        return self.value

    __str__ = __repr__


UNKNOWN = Marker.UNKNOWN
END = Marker.END


def is_missing(symbol: Any) -> bool:
    """Tell whether a value is None, NaN or a data frame's missing value."""
    try:
        return symbol is None or bool(symbol != symbol)
    except TypeError:  # pandas.NA has no truth value
        return True


def is_character(symbol: Any) -> bool:
    return isinstance(symbol, str) and len(symbol) == 1


def are_characters(symbols: Iterable[Any]) -> bool:
    return all(map(is_character, symbols))


def in_natural_order(symbols: Iterable[Any]) -> list[Symbol]:
    """Sort symbols where they can be compared, and keep their order otherwise."""
    symbols = list(symbols)
    with suppress(TypeError):
        return sorted(symbols)
    return symbols


class Alphabet(Sequence[Symbol]):
    """An ordered set of hashable symbols. A symbol's code is its position.

    With k symbols, the code k stands for `UNKNOWN` and k + 1 for `END`.

    Args:
        symbols: Distinct hashable values. A set is sorted; anything else keeps its order.

    Examples:
        >>> alphabet = wl.Alphabet(["open", "close"])
        >>> alphabet[1], "open" in alphabet
        ('close', True)
    """

    is_from_text = False  # set by a corpus that split strings into these symbols

    def __init__(self, symbols: Iterable[Symbol]) -> None:
        if not isinstance(symbols, Iterable):
            raise InputError(f"An alphabet is a list of symbols; got {symbols!r}.")
        if isinstance(symbols, Set):
            symbols = in_natural_order(sorted(symbols, key=repr))
        self._symbols = tuple(symbols)
        is_plain = set(map(type, self._symbols)) <= {str, int}
        if not is_plain:
            scalars = (np.inexact, np.integer, np.str_, np.bytes_, np.bool_)
            self._symbols = tuple(s.item() if isinstance(s, scalars) else s for s in self._symbols)
        try:
            self._codes = dict(zip(self._symbols, count()))
        except TypeError as error:
            raise InputError(f"An alphabet's symbols must be hashable: {error}.") from None
        if len(self._codes) < len(self._symbols):
            repeated = Counter(self._symbols).most_common(1)[0][0]
            raise InputError(f"The alphabet lists {repeated!r} more than once.")
        for symbol in () if is_plain else self._symbols:
            if is_missing(symbol) or isinstance(symbol, Marker):
                raise InputError(f"{symbol!r} cannot be a symbol of an alphabet.")

    def __len__(self) -> int:
        return len(self._symbols)

    def __getitem__(self, code: Any) -> Any:
        return self._symbols[code]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._symbols)

    def __contains__(self, symbol: object) -> bool:
        return symbol in self._codes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Alphabet | list | tuple) and self._symbols == tuple(other)

    def __hash__(self) -> int:
        return hash(self._symbols)

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self._symbols[:12]))
        return f"Alphabet([{shown}{', ...' if len(self) > 12 else ''}])"

    def code(self, symbol: Symbol) -> int:
        """Look up one symbol.

        Args:
            symbol: Any hashable value.

        Returns:
            Its code, which is that of `UNKNOWN` if it is not in the alphabet.

        Examples:
            >>> wl.Alphabet("ab").code("b")
            1
        """
        return self._codes.get(symbol, len(self._symbols))

    def encode(self, symbols: Iterable[Symbol]) -> Array:
        """Look up several symbols.

        Args:
            symbols: Any hashable values.

        Returns:
            Their codes, as int32.

        Examples:
            >>> wl.Alphabet("ab").encode("baz").tolist()
            [1, 0, 2]
        """
        return np.fromiter(map(self._codes.get, symbols, repeat(len(self))), np.int32)

    def decode(self, codes: Array) -> list[Any]:
        """Turn codes back into symbols.

        Args:
            codes: An array of any shape.

        Returns:
            The symbols, in lists that are nested as the array is.

        Examples:
            >>> wl.Alphabet("ab").decode(np.array([1, 2, 3]))
            ['b', <unknown>, <end>]
        """
        if codes.ndim == 1 and len(codes) < len(self) and (codes < len(self)).all():
            return [self._symbols[code] for code in codes.tolist()]
        table = np.fromiter((*self._symbols, UNKNOWN, END), object, len(self) + 2)
        return table[codes].tolist()


store_as("Alphabet", Alphabet, list, Alphabet)
store_as("marker", Marker, str, Marker)
