"""Following one live sequence."""

import copy
import math
from typing import Any

import numpy as np

from wfalearn.data.alphabet import END, Symbol, is_missing
from wfalearn.data.encoding import Encoding
from wfalearn.predictors.protocol import Predictor, likeliest, one_each
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError, check_count, require


class Cursor:
    """The state of a model part-way through a sequence. Made by a model's `start()`.

    Examples:
        >>> cursor = wl.NGramModel().fit(["ab", "ac"] * 100).start()
        >>> [round(cursor.step(symbol)) for symbol in ("a", "b", wl.END)]
        [0, 1, 0]
    """

    def __init__(self, predictor: Predictor, encoding: Encoding) -> None:
        self._predictor, self._encoding = predictor, encoding
        self._state = predictor.start(1)
        self._token = one_each(np.zeros(1))

    def step(self, symbol: Symbol) -> float:
        """Read a symbol. After `END`, a new sequence begins.

        Args:
            symbol: Any symbol, or `END`.

        Returns:
            Its surprise in bits.
        """
        if symbol is END:
            require(self._encoding.ends, "This model was fitted with ends=False, so it has no END.")
            self._token.tokens[0] = self._predictor.n_outcomes - 1
        elif is_missing(symbol):
            raise InputError(f"{symbol!r} is a missing value, not a symbol.")
        else:
            self._token.tokens[0] = self._encoding.coded.code(symbol)
        probability = self._predictor.advance(self._state, self._token).probabilities[0]
        if symbol is END:
            self._state = self._predictor.start(1)
        return -math.log2(probability)

    def copy(self) -> Cursor:
        """Return a cursor at the same place, which moves on its own."""
        twin = copy.copy(self)
        twin._state = tuple(part.copy() for part in self._state)
        twin._token = one_each(np.zeros(1))
        return twin

    def predict_proba(self) -> Array:
        """Return the distribution of the next outcome, in the order of the model's `symbols_`."""
        return self._predictor.distribution(self._state)[0, self._encoding.columns]

    def top_k(self, k: int = 5) -> list[Any]:
        """Give the likeliest next symbols: maybe `END`, never `UNKNOWN`.

        Args:
            k: How many symbols to give.

        Returns:
            The symbols, likeliest first.
        """
        candidates = self._encoding.without_unknown(self.predict_proba()[None])
        columns = likeliest(candidates, min(check_count("k", k), len(self._encoding.outcomes) - 1))
        return self._encoding.alphabet.decode(columns[0])
