"""How near outputs are to the true ones."""

from typing import Any

import numpy as np

from wfalearn.data.corpus import number_symbols
from wfalearn.runtime.errors import require
from wfalearn.tasks.transduction.edits import align


def rewriting_measures(guesses: list[list[Any]], truth: list[list[Any]]) -> dict[str, float]:
    """Return the share of outputs with any mistake, and the edits needed per true symbol."""
    batch, symbols = number_symbols([*guesses, *truth])
    require(len(symbols) <= 20_000, "There are too many symbols to compare.")
    halves = slice(0, len(guesses)), slice(len(guesses), batch.size)
    distances = align(1 - np.eye(len(symbols) + 1), *map(batch.window, halves)).costs
    return {
        "word_error": float(np.mean(distances > 0)),
        "symbol_error": float(distances.sum() / max(sum(map(len, truth)), 1)),
    }
