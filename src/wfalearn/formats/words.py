"""Rows of words as codes, without holding a Python string for every word."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, count

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import offsets_of


def number_words(rows: Iterable[list[str]]) -> tuple[Batch, list[str]]:
    """Return the rows as codes, and the word of each code."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    lengths: list[int] = []

    def measured() -> Iterator[list[str]]:
        for row in rows:
            lengths.append(len(row))
            yield row

    tokens = np.fromiter(map(numbers.__getitem__, chain.from_iterable(measured())), np.int32)
    return Batch(tokens, offsets_of(np.array(lengths, np.int64))), list(numbers)
