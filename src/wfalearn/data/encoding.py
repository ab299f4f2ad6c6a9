"""Between a user's symbols and the codes that learners and predictors use."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wfalearn.data.alphabet import END, UNKNOWN, Alphabet, Symbol, in_natural_order
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Sequences, number_symbols, recode, weights_for
from wfalearn.data.sample import FEWEST_STARTS, Sample
from wfalearn.data.strings import StringCheck
from wfalearn.runtime.arrays import Array, check_indices, sum_by
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.errors import InputError, require
from wfalearn.runtime.tags import stored

HEAVIEST = 1e12


@stored("Encoding")
@dataclass(frozen=True, eq=False)
class Encoding:
    """An alphabet in the user's order, and the code of each of its symbols."""

    alphabet: Alphabet
    codes: Array
    ends: bool

    def __post_init__(self) -> None:
        check_indices("codes", self.codes, len(self.alphabet), len(self.alphabet))

    @cached_property
    def coded(self) -> Alphabet:
        """The alphabet in order of code."""
        return Alphabet(self.alphabet.decode(np.argsort(self.codes)))

    @cached_property
    def outcomes(self) -> list[Any]:
        return [*self.alphabet, UNKNOWN, END] if self.ends else [*self.alphabet, UNKNOWN]

    @cached_property
    def columns(self) -> Array:
        """The code of each outcome."""
        return np.append(self.codes, np.arange(len(self.alphabet), len(self.outcomes)))

    @cached_property
    def check_strings(self) -> StringCheck:
        return StringCheck(self.alphabet)

    def without_unknown(self, distributions: Array) -> Array:
        """Rule UNKNOWN out of a ranking, in place."""
        distributions[:, len(self.alphabet)] = -1
        return distributions

    def prefixes(self, sequences: Sequences) -> Batch:
        batch, symbols = number_symbols(sequences)
        self.check(symbols)
        return recode(batch, symbols, self.coded)

    def check(self, symbols: Sequence[Symbol]) -> None:
        """Refuse symbols that show that the sequences were not given as they were meant."""
        self.check_strings(symbols)
        require(END not in symbols, "wl.END cannot be part of a sequence: the end is implied.")

    def closed(self, batch: Batch) -> Batch:
        """Return whole sequences: with END after each, if sequences end."""
        return batch.followed_by(len(self.alphabet) + 1) if self.ends else batch


def find_encoding(
    batch: Batch,
    symbols: Sequence[Symbol],
    alphabet: Iterable[Symbol] | None,
    ends: bool,
    weights: Array,
) -> tuple[Encoding, Batch]:
    """Recode numbered sequences in order of frequency, and then of first appearance."""
    if alphabet is None:
        alphabet = symbols if isinstance(symbols, Alphabet) else in_natural_order(symbols)
    alphabet = Alphabet(alphabet)
    batch = recode(batch, symbols, alphabet, strict=True)
    counts, first_seen = np.zeros(len(alphabet)), np.full(len(alphabet), len(batch.tokens))
    _tally(*batch, weights, counts, first_seen)
    codes = np.argsort(np.lexsort((first_seen, -counts))).astype(np.int32)
    return Encoding(alphabet, codes, ends), Batch(codes.take(batch.tokens), batch.offsets)


@kernel
def _tally(tokens: Array, offsets: Array, weights: Array, counts: Array, first_seen: Array) -> None:
    for row in range(len(weights)):
        for place in range(offsets[row], offsets[row + 1] if weights[row] else 0):
            counts[tokens[place]] += weights[row]
            first_seen[tokens[place]] = min(first_seen[tokens[place]], place)


def encode_sample(
    sequences: Sequences,
    alphabet: Iterable[Symbol] | None,
    ends: bool,
    sample_weight: ArrayLike | None = None,
) -> tuple[Encoding, Sample]:
    """Encode training data, with each distinct sequence once."""
    batch, symbols = number_symbols(sequences)
    require(batch.size, "There are no sequences to learn from.")
    weights = checked_weights(weights_for(sequences, sample_weight), batch.size)
    encoding, batch = find_encoding(batch, symbols, alphabet, ends, weights)
    if not weights.all():
        batch, weights = batch.take(np.flatnonzero(weights)), weights[weights > 0]
    batch, inverse = batch.distinct()
    weights = sum_by(inverse, weights, batch.size)
    require(ends or len(batch.tokens), "Every sequence is empty, so there is nothing to learn.")
    batch = encoding.closed(batch)
    has_starts = ends or weights.sum() >= FEWEST_STARTS
    sample = Sample(batch, weights, len(encoding.codes), ends, has_starts)
    return encoding, sample if batch.lengths.all() else sample.take(np.flatnonzero(batch.lengths))


def checked_weights(sample_weight: ArrayLike | None, n_sequences: int) -> Array:
    if sample_weight is None:
        return np.ones(n_sequences)
    try:
        weights = np.array(sample_weight, np.float64)
    except TypeError, ValueError:
        raise InputError("sample_weight must be a list of numbers.") from None
    require(
        weights.shape == (n_sequences,),
        f"There are {n_sequences} sequences, but sample_weight has shape {weights.shape}.",
    )
    bad = ~(np.isfinite(weights) & (weights >= 0))
    require(not bad.any(), f"sample_weight[{bad.argmax()}] is negative or not finite.")
    require(weights.any(), "Every sample_weight is zero.")
    require(
        weights.max() <= HEAVIEST, f"sample_weight counts copies, and cannot pass {HEAVIEST:g}."
    )
    # Weights are counts. Ones that are shares of a whole would read as almost no data.
    return weights / min(1.0, weights[weights > 0].mean())
