"""Between a stream and the learners: its alphabet, its codes and its even sample."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from wfalearn.data.alphabet import Alphabet, Symbol
from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import FEWEST_STARTS
from wfalearn.data.stream import Stream
from wfalearn.data.vocabulary import check_counts, check_vocabulary
from wfalearn.runtime.errors import require
from wfalearn.training.shards import LONGEST_DRAWN, Coder, Shards, draw

MOST_GATHERED = 3_000_000
SAMPLE_TOKENS, HELD_TOKENS = 1_500_000, 100_000


def as_stream(sequences: Any) -> Stream | None:
    """Return a stream itself, or one for a Dask collection."""
    if hasattr(type(sequences), "to_delayed"):
        from wfalearn.formats.collections import stream_collection

        return stream_collection(sequences)
    return sequences if isinstance(sequences, Stream) else None


def whole(sequences: Any) -> Any:
    """Return a stream's sequences all at once, and anything else as it is."""
    stream = as_stream(sequences)
    return stream.gathered() if stream else sequences


def as_shards(
    stream: Stream, symbols: Iterable[Symbol] | None, ends: bool, rng: np.random.Generator
) -> tuple[Encoding, Shards]:
    """Check a stream's symbols, give them codes, and draw its sample and its held-out part."""
    survey = stream.survey()
    alphabet = survey.alphabet if symbols is None else Alphabet(symbols)
    for symbol, count in survey.counts.items():
        require(not count or symbol in alphabet, f"The symbol {symbol!r} is not in the alphabet.")
    counts = np.array([survey.counts.get(symbol, 0) for symbol in alphabet])
    column = stream.reading.symbol
    if symbols is None:
        check_counts(alphabet, counts, counts == 1, column=column)
    codes = np.argsort(np.argsort(-counts, kind="stable"))  # in order of falling frequency
    encoding = Encoding(alphabet, codes.astype(np.int32), ends)
    is_cut = survey.n_tokens > LONGEST_DRAWN * survey.n_sequences
    coder = Coder(encoding.coded, ends, ends or survey.n_sequences >= FEWEST_STARTS)
    shares = [min(size / survey.n_tokens, 0.5) for size in (SAMPLE_TOKENS, HELD_TOKENS)]
    sample, held = map(coder.sample, draw(stream, coder, shares, rng))
    if symbols is None:  # counts alone miss an id that is repeated along its own sequence
        check_vocabulary(sample.batch, encoding.coded, sample.weights, column=column)
    return encoding, Shards(stream, coder, sample, held, is_cut)
