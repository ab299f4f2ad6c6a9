"""Sequences that are read a part at a time, here or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial, reduce
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from wfalearn.data.alphabet import Alphabet, in_natural_order
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus, part_of, recode
from wfalearn.data.details import EventDetails
from wfalearn.data.reading import NONE, Reading
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import parallel_map, threads

Work = Callable[[int, Corpus], Any]

PART_TOKENS = 1 << 21
FAN_IN = 8


class Survey(NamedTuple):
    """How often each symbol occurs, and the number of sequences in each part."""

    counts: dict[Any, int]
    sizes: list[int]

    @classmethod
    def of(cls, _: int, corpus: Corpus) -> Survey:
        counts = np.bincount(corpus.batch.tokens, minlength=len(corpus.alphabet))
        return cls(dict(zip(corpus.alphabet, counts.tolist(), strict=True)), [len(corpus)])

    def plus(self, other: Survey) -> Survey:
        added = {symbol: n + self.counts.get(symbol, 0) for symbol, n in other.counts.items()}
        return Survey(self.counts | added, self.sizes + other.sizes)

    @property
    def n_tokens(self) -> int:
        return sum(self.counts.values())

    @property
    def n_sequences(self) -> int:
        return sum(self.sizes)

    @property
    def alphabet(self) -> Alphabet:
        return Alphabet(in_natural_order(self.counts))


class Stream:
    """Sequences in parts that are read again for each pass. Every model of sequences takes one.

    Args:
        parts: For each, a function that returns its `Corpus`, or a Dask `Delayed` of one.
        reading: How the parts are read, as a `Corpus` has it.
        on_cluster: Whether Dask's current scheduler runs the parts.

    Attributes:
        is_in_order: False if the sequences' ids, and not the parts, give their order.

    Examples:
        >>> stream = wl.Stream([lambda: wl.Corpus(["ab", "b"]), lambda: wl.Corpus(["c"])])
        >>> list(stream)
        [['a', 'b'], ['b'], ['c']]
    """

    is_in_order = True
    _survey: Survey | None = None
    _whole: Corpus | None = None

    def __init__(
        self, parts: Sequence[Any], reading: Mapping | None = None, on_cluster: bool = False
    ) -> None:
        self.parts, self.reading, self.on_cluster = list(parts), Reading.of(reading), on_cluster

    @classmethod
    def of(cls, corpus: Corpus) -> Stream:
        """Cut a corpus into parts that share its memory.

        Args:
            corpus: The sequences.

        Returns:
            A stream whose parts have about two million symbols each, at most.

        Examples:
            >>> list(wl.Stream.of(wl.Corpus(["ab"])))
            [['a', 'b']]
        """
        runs = corpus.batch.runs(PART_TOKENS, PART_TOKENS // 8)
        parts = (part_of(corpus, rows, corpus.batch.window(rows), corpus.alphabet) for rows in runs)
        stream = cls([partial(copy, part) for part in parts], corpus.reading)
        stream._whole = corpus
        return stream

    @property
    def is_weighted(self) -> bool:
        """Whether its sequences have weights. Only a fit in memory can use those."""
        has_own = self._whole is not None and self._whole.weights is not None
        return has_own or self.reading.weight not in (None, NONE)

    def __repr__(self) -> str:
        return f"<Stream of {len(self.parts):,} parts>"

    def check_sizes(self, sizes: list[int]) -> None:
        """Refuse a pass that missed some sequences. Only files that declare a count can tell.

        Args:
            sizes: The number of sequences that each part gave.

        Examples:
            >>> wl.Stream.of(wl.Corpus(["ab"])).check_sizes([1])
        """

    def corpora(self) -> Iterator[Corpus]:
        """Read the parts in this process, one at a time.

        Returns:
            Each part in order. Sequences without names are numbered across the parts.

        Examples:
            >>> stream = wl.Stream([lambda: wl.Corpus(["ab", "b"]), lambda: wl.Corpus(["c"])])
            >>> [corpus.ids for corpus in stream.corpora()]
            [[1, 2], [3]]
        """
        parts = track(self.parts, "Reading", len(self.parts))
        return self._numbered(part.compute() if hasattr(part, "dask") else part() for part in parts)

    def _numbered(self, corpora: Iterable[Corpus]) -> Iterator[Corpus]:
        sizes: list[int] = []
        for corpus in corpora:
            if self.is_in_order and corpus.ids == list(range(1, len(corpus) + 1)):
                corpus.ids = list(range(sum(sizes) + 1, sum(sizes) + len(corpus) + 1))
            sizes.append(len(corpus))
            yield corpus
        self.check_sizes(sizes)

    def __iter__(self) -> Iterator[list[Any]]:
        for corpus in self.corpora():
            yield from corpus

    def total(self, work: Work, add: Callable[[Any, Any], Any], description: str) -> Any:
        """Map a function over the parts, and reduce its results.

        The parts are summed in a fixed order, so the result is the same on any cluster, even if
        `add` rounds or prunes.

        Args:
            work: Takes a part's number and its corpus.
            add: Joins two results.
            description: What the progress bar says.

        Returns:
            The sum of the results.

        Examples:
            >>> stream = wl.Stream([lambda: wl.Corpus(["ab", "b"]), lambda: wl.Corpus(["c"])])
            >>> stream.total(lambda _, corpus: len(corpus), lambda a, b: a + b, "Counting")
            3
        """
        if self.on_cluster:
            return self._total_on_cluster(work, add)
        results = parallel_map(lambda job: work(job[0], job[1]()), enumerate(self.parts), ahead=1)
        tracked = track(results, description, len(self.parts))
        return _tree_reduce(tracked, len(self.parts), partial(reduce, add))

    def survey(self) -> Survey:
        """Count the symbols and the sequences, once.

        Returns:
            The `counts` of the symbols, and the `sizes` of the parts.

        Examples:
            >>> stream = wl.Stream([lambda: wl.Corpus(["ab", "b"]), lambda: wl.Corpus(["c"])])
            >>> stream.survey().counts
            {'a': 1, 'b': 2, 'c': 1}
        """
        if self._survey is None:
            survey = self.total(Survey.of, Survey.plus, "Counting symbols")
            self.check_sizes(survey.sizes)
            self._survey = survey
        return self._survey

    def gathered(self) -> Corpus:
        """Read all the sequences into memory.

        Returns:
            One corpus, in the sequences' order.

        Examples:
            >>> stream = wl.Stream([lambda: wl.Corpus(["ab", "b"]), lambda: wl.Corpus(["c"])])
            >>> stream.gathered()
            <Corpus of 3 sequences: 4 symbols from an alphabet of 3>
        """
        if self._whole is not None:
            return copy(self._whole)
        parts = self.each(_itself, "Reading")
        alphabet = Alphabet(in_natural_order(dict.fromkeys(s for p in parts for s in p.alphabet)))
        alphabet.is_from_text = any(part.alphabet.is_from_text for part in parts)
        batch = Batch.joined([recode(part.batch, part.alphabet, alphabet) for part in parts])
        ids = [name for part in self._numbered(parts) for name in part.ids]
        filled = [part for part in parts if len(part)]
        has_labels = filled and all(part.labels is not None for part in filled)
        labels = [label for part in filled for label in part.labels or ()] if has_labels else None
        whole = Corpus.from_codes(batch, alphabet, ids, labels, self.reading)
        if weights := [part.weights for part in filled if part.weights is not None]:
            whole.weights = np.concatenate(weights)
        whole.details = EventDetails.joined([part.details for part in filled])
        if not self.is_in_order:
            rows = np.argsort(ids, kind="stable")
            whole = part_of(whole, rows, batch.take(rows), alphabet)
            whole.ids = list(range(1, len(ids) + 1))
        return whole

    def in_order(self, ids: Sequence[list[Any]], values: Sequence[Array]) -> Array:
        """Join a value for each sequence of each part.

        Args:
            ids: The ids of each part's sequences.
            values: An array for each part, with a row for each sequence.

        Returns:
            The rows of all parts, in the sequences' order.

        Examples:
            >>> stream = wl.Stream([lambda: wl.Corpus(["ab", "b"]), lambda: wl.Corpus(["c"])])
            >>> stream.in_order([[1, 2], [3]], [np.array([5, 6]), np.array([7])]).tolist()
            [5, 6, 7]
        """
        joined = np.concatenate(values)
        return joined if self.is_in_order else joined[np.argsort(np.concatenate(ids))]

    def each(self, work: Work, description: str) -> list[Any]:
        """Map a function over the parts.

        Args:
            work: Takes a part's number and its corpus.
            description: What the progress bar says.

        Returns:
            The result for each part.

        Examples:
            >>> stream = wl.Stream([lambda: wl.Corpus(["ab", "b"]), lambda: wl.Corpus(["c"])])
            >>> stream.each(lambda _, corpus: len(corpus), "Counting")
            [2, 1]
        """
        return self.total(partial(_listed, work), list.__add__, description)

    def _total_on_cluster(self, work: Work, add: Callable[[Any, Any], Any]) -> Any:
        from dask import delayed

        shared = delayed([work], traverse=False)  # one copy in the graph, however many parts
        # A part that is a function is called in the task that uses it, so its data never travels.
        parts = (p if hasattr(p, "dask") else delayed([p], traverse=False) for p in self.parts)
        results = (delayed(_on_worker)(shared, n, part) for n, part in enumerate(parts))
        tree = _tree_reduce(
            results, len(self.parts), lambda group: delayed(reduce)(add, list(group))
        )
        return tree.compute()


def _tree_reduce(items: Iterable[Any], size: int, fold: Callable[[Iterator[Any]], Any]) -> Any:
    """Fold in groups, and groups of groups. Only one partial sum is held at each level."""

    def folded(rest: Iterator[Any], n_groups: int) -> Iterator[Any]:
        return (fold(islice(rest, FAN_IN)) for _ in range(n_groups))

    remaining = iter(items)
    while size > 1:
        size = -(-size // FAN_IN)
        remaining = folded(remaining, size)
    (result,) = remaining
    return result


def _itself(_: int, corpus: Corpus) -> Corpus:
    return corpus


def _listed(work: Work, number: int, corpus: Corpus) -> list[Any]:
    return [work(number, corpus)]


def _on_worker(shared: list[Work], number: int, part: Any) -> Any:
    with threads(1):
        return shared[0](number, part if isinstance(part, Corpus) else part[0]())
