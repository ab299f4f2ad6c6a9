"""A stream as learners see it: an even sample, a held-out part, and sums over everything."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from wfalearn.data.alphabet import Alphabet
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus, recode
from wfalearn.data.sample import Sample
from wfalearn.data.stream import Stream
from wfalearn.runtime.arrays import Array

RUN_TOKENS = 1 << 20
LONGEST_DRAWN, DRAWN_PIECE = 5000, 1000


class Coder(NamedTuple):
    """Turns a part into learners' codes. It is small, since it travels to every worker."""

    alphabet: Alphabet
    ends: bool
    has_starts: bool

    def tokens(self, corpus: Corpus) -> Batch:
        batch = recode(corpus.batch, corpus.alphabet, self.alphabet, strict=True)
        return batch.followed_by(len(self.alphabet) + 1) if self.ends else batch

    def sample(self, batch: Batch) -> Sample:
        batch = batch if batch.lengths.all() else batch.take(np.flatnonzero(batch.lengths))
        batch, copy = batch.without_heavy_repeats()
        weights = np.bincount(copy).astype(float)
        return Sample(batch, weights, len(self.alphabet), self.ends, self.has_starts)


def in_drawable_pieces(batch: Batch) -> tuple[Batch, Array]:
    """Return the batch with its very long sequences cut, and the source of each piece."""
    return batch.cut(np.where(batch.lengths > LONGEST_DRAWN, DRAWN_PIECE, LONGEST_DRAWN))


def _draw(coder: Coder, shares: Array, seed: int, number: int, corpus: Corpus) -> list[Batch]:
    """Return disjoint shares of a part's sequences. The very long are first cut into pieces."""
    batch = in_drawable_pieces(coder.tokens(corpus))[0]
    rng = np.random.default_rng([seed, number])
    # Evenly spaced numbers in a random order give each share its exact size.
    uniforms = (rng.permutation(batch.size) + rng.random()) / max(batch.size, 1)
    groups = np.searchsorted(np.cumsum(shares), uniforms)
    return [batch.take(np.flatnonzero(groups == group)) for group in range(len(shares))]


def draw(
    stream: Stream, coder: Coder, shares: list[float], rng: np.random.Generator
) -> list[Batch]:
    """Return disjoint random shares of a stream's sequences, in one pass."""
    work = partial(_draw, coder, np.array(shares), int(rng.integers(1 << 62)))
    return [Batch.joined(list(each)) for each in zip(*stream.each(work, "Sampling"), strict=True)]


def _summed(coder: Coder, count: Callable, add: Callable, _: int, corpus: Corpus) -> Any:
    """Count a part in runs of even size, so that memory does not grow with the part."""
    batch = coder.tokens(corpus).cut(RUN_TOKENS)[0]
    n_runs = math.ceil(len(batch.tokens) / RUN_TOKENS)
    runs = batch.runs(len(batch.tokens) // max(n_runs, 1) + LONGEST_DRAWN, RUN_TOKENS)
    samples = (coder.sample(batch.window(run)) for run in runs)
    return reduce(partial(_plus, add), (count(each) for each in samples if each.n_tokens), None)


def _plus(add: Callable, first: Any, second: Any) -> Any:
    """None is the sum of an empty part."""
    if first is None or second is None:
        return second if first is None else first
    return add(first, second)


@dataclass(frozen=True)
class Shards:
    """`sample` and `held` share no sequence, and both are also in the stream.

    Attributes:
        is_cut: Whether most of their sequences are pieces of longer ones.
    """

    stream: Stream
    coder: Coder
    sample: Sample
    held: Sample
    is_cut: bool

    def total(self, count: Callable[[Sample], Any], add: Callable, description: str) -> Any:
        """Return the sum of a statistic over everything. Both functions must be picklable."""
        work = partial(_summed, self.coder, count, add)
        return self.stream.total(work, partial(_plus, add), description)
