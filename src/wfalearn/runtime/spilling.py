"""Merging sorted lists that do not fit in memory together."""

import heapq
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

from wfalearn.runtime.scratch import scratch_space

BLOCK = 512


@contextmanager
def merged(runs: Iterable[list[Any]], key: Callable[[Any], Any]) -> Iterator[Iterator[Any]]:
    """Write each sorted run to a private file, and read them back a block at a time."""
    with scratch_space("sorting the results"), tempfile.TemporaryFile() as file:

        def write(block: list[Any]) -> int:
            place = file.tell()
            pickle.dump(block, file)
            return place

        def read(place: int) -> list[Any]:
            file.seek(place)
            return pickle.load(file)

        places = [[write(run[i : i + BLOCK]) for i in range(0, len(run), BLOCK)] for run in runs]
        file.flush()  # a full disk must show here, and not while the output is being written
        yield heapq.merge(*(chain.from_iterable(map(read, run)) for run in places), key=key)
