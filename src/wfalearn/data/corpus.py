"""A collection of sequences, and the encoding of Python's sequences as one."""

import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from copy import copy
from operator import attrgetter
from os import PathLike
from typing import Any

import numpy as np

from wfalearn.data.alphabet import Alphabet, Symbol, in_natural_order, is_missing
from wfalearn.data.batch import Batch
from wfalearn.data.details import NO_DETAILS, EventDetails
from wfalearn.data.numbering import number_array, number_values
from wfalearn.data.reading import Reading
from wfalearn.runtime.arrays import Array, row_offsets
from wfalearn.runtime.errors import InputError, require

Sequences = Iterable[Iterable[Symbol]]


class Corpus(Sequence[list[Symbol]]):
    """Sequences of symbols, stored as codes. Iteration and indexing give lists of symbols.

    A slice, a list of positions or a mask gives a smaller corpus, whose alphabet is the symbols
    that it holds.

    Args:
        sequences: Lists of symbols, or strings, which are split into characters.
        alphabet: The symbols, if they are to be declared. Any other is then an error.
        ids: A name for each sequence.
        labels: A label for each sequence.

    Attributes:
        alphabet: The symbols that occur, or those declared.
        ids: A name for each sequence; 1, 2, 3... by default.
        labels: A label for each sequence, or None.
        weights: How often each sequence occurred, or None. `fit` takes them as `sample_weight`.
        reading: How the file was read: the arguments of `read_sequences` that read one like it.
        is_alphabet_declared: If so, `fit` takes the symbols even if they look like identifiers.

    Examples:
        >>> corpus = wl.Corpus(["ab", "b", "c"])
        >>> corpus[0], corpus[1:].alphabet
        (['a', 'b'], Alphabet(['b', 'c']))
    """

    batch: Batch
    alphabet: Alphabet
    ids: list[Any]
    labels: list[Any] | None
    weights: Array | None = None
    details: EventDetails = NO_DETAILS
    reading: Reading
    is_alphabet_declared = False

    def __init__(
        self,
        sequences: Sequences,
        *,
        alphabet: Iterable[Symbol] | None = None,
        ids: Sequence[Any] | None = None,
        labels: Sequence[Any] | None = None,
    ) -> None:
        batch, symbols = number_symbols(sequences)
        known = Alphabet(in_natural_order(symbols) if alphabet is None else alphabet)
        known.is_from_text = getattr(symbols, "is_from_text", False)
        coded = self.from_codes(recode(batch, symbols, known, strict=True), known, ids, labels)
        vars(self).update(vars(coded))
        self.is_alphabet_declared = alphabet is not None

    @classmethod
    def from_codes(
        cls,
        batch: Batch,
        alphabet: Alphabet,
        ids: Sequence[Any] | None = None,
        labels: Sequence[Any] | None = None,
        reading: Mapping[str, Any] | None = None,
    ) -> Corpus:
        """Wrap sequences that are already encoded, without copying or checking the codes.

        Args:
            batch: The codes, as another corpus's `batch` holds them.
            alphabet: The symbol of each code.
            ids: A name for each sequence.
            labels: A label for each sequence.
            reading: How the sequences were read.

        Returns:
            The corpus.

        Examples:
            >>> list(wl.Corpus.from_codes(wl.Corpus(["aba"]).batch, wl.Alphabet([7, 8])))
            [[7, 8, 7]]
        """
        for name, values in (("ids", ids), ("labels", labels)):
            if values is not None and len(values) != batch.size:
                raise InputError(f"There are {batch.size} sequences but {len(values)} {name}.")
        corpus = cls.__new__(cls)
        corpus.batch, corpus.alphabet = batch, alphabet
        corpus.ids = list(range(1, batch.size + 1) if ids is None else ids)
        corpus.labels = None if labels is None else list(labels)
        corpus.reading = Reading.of(reading)
        return corpus

    def __len__(self) -> int:
        return self.batch.size

    @property
    def shape(self) -> tuple[int]:
        """The number of sequences. With it, scikit-learn's splitters cut a corpus as an array."""
        return (len(self),)

    @property
    def times(self) -> Array | None:
        """The time of each event, one sequence after another; None if the source has none.

        They are `datetime64` in UTC, or the log's own numbers.
        """
        if self.details.doubt:
            warnings.warn(self.details.doubt, stacklevel=2)
        return self.details.times

    @property
    def attributes(self) -> dict[str, Array]:
        """The source's other columns, each with a value for each event, as `times` has.

        Numbers are floats, dates `datetime64`, and categories objects. A missing value is NaN, NaT
        or None. The columns are read when they are first asked for.
        """
        return self.details.decoded

    def __iter__(self) -> Iterator[list[Symbol]]:
        for rows in self.batch.runs(1 << 20, 1 << 16):
            window = self.batch.window(rows)
            yield from window.split(self.alphabet.decode(window.tokens))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int | np.integer):
            row = range(len(self))[index]
            return self.alphabet.decode(self.batch.window(slice(row, row + 1)).tokens)
        rows = np.arange(len(self))[index]
        batch = self.batch.take(rows)
        used = np.flatnonzero(np.bincount(batch.tokens))
        alphabet = Alphabet(in_natural_order(self.alphabet.decode(used)))
        alphabet.is_from_text = self.alphabet.is_from_text
        batch = recode(batch, self.alphabet, alphabet)
        return part_of(self, rows, batch, alphabet)

    def summary(self) -> str:
        """Describe the corpus in a line.

        Returns:
            Its size, and how it was read.

        Examples:
            >>> wl.Corpus(["ab", "b"]).summary()
            '2 sequences: 3 symbols from an alphabet of 2'
        """
        return describe(len(self), len(self.batch.tokens), len(self.alphabet), self.reading)

    def __repr__(self) -> str:
        return f"<Corpus of {self.summary()}>"

    def spelled_as(self, alphabet: Alphabet) -> Corpus:
        """Replace each symbol by the one of an alphabet that is written alike.

        A file cannot tell the number 7 from the word "7", nor the eye a composed accent from one
        that is not. Letter case is ignored if no symbol with letters is known as it stands.

        Args:
            alphabet: The symbols to match, such as a model's.

        Returns:
            A corpus of the same sequences. Symbols without a match stay as they are.

        Examples:
            >>> list(wl.Corpus([["7", "x"]]).spelled_as(wl.Alphabet([7, 8])))
            [[7, 'x']]
        """
        by_name = {str(symbol): symbol for symbol in alphabet}
        by_name = {_composed(name): symbol for name, symbol in by_name.items()} | by_name
        lettered = [s for s in self.alphabet if isinstance(s, str) and s != s.swapcase()]
        if lettered and by_name.keys().isdisjoint(lettered):
            folded = {name.casefold(): symbol for name, symbol in by_name.items()}
            if len(set(folded.values())) == len(set(by_name.values())):
                by_name |= {s: folded.get(s.casefold(), s) for s in lettered}
        symbols = [s if s in alphabet else by_name.get(_composed(s), s) for s in self.alphabet]
        merged = Alphabet(dict.fromkeys(symbols))
        merged.is_from_text = self.alphabet.is_from_text
        respelled = copy(self)
        respelled.batch, respelled.alphabet = recode(self.batch, symbols, merged), merged
        return respelled


def _composed(symbol: Symbol) -> str:
    return unicodedata.normalize("NFC", str(symbol))


def part_of(corpus: Corpus, rows: Array | slice, batch: Batch, alphabet: Alphabet) -> Corpus:
    """Give the codes of some of a corpus's sequences their ids, labels, weights and details."""

    def chosen(values: list[Any]) -> list[Any]:
        return values[rows] if isinstance(rows, slice) else [values[row] for row in rows.tolist()]

    labels = None if corpus.labels is None else chosen(corpus.labels)
    part = Corpus.from_codes(batch, alphabet, chosen(corpus.ids), labels, corpus.reading)
    part.weights = None if corpus.weights is None else corpus.weights[rows]
    if corpus.details is NO_DETAILS:
        return part
    if isinstance(rows, slice):
        part.details = corpus.details.take(slice(*corpus.batch.offsets[[rows.start, rows.stop]]))
    else:
        part.details = corpus.details.take(corpus.batch.positions(rows))
    return part


def weights_for(sequences: Any, sample_weight: Any) -> Any:
    """Return the weights that were given, or else those of a corpus."""
    is_own = sample_weight is None and isinstance(sequences, Corpus)
    return sequences.weights if is_own else sample_weight


def describe(n_sequences: int, n_tokens: int, n_symbols: int, reading: Mapping[str, Any]) -> str:
    how = str(Reading.of(reading))
    if "symbol" in reading and "time" not in reading:
        how += ", no column of times: in the file's order"
    size = f"{n_sequences:,} sequences: {n_tokens:,} symbols from an alphabet of {n_symbols:,}"
    return f"{size} ({how})" if how else size


class Characters(list[Symbol]):
    """Symbols that came from splitting `strings`, and from any lists that were given with them."""

    is_from_text = True

    def __init__(self, symbols: Iterable[Symbol], strings: list[str]) -> None:
        super().__init__(symbols)
        self.strings = strings


def recode(
    batch: Batch, symbols: Sequence[Symbol], alphabet: Alphabet, strict: bool = False
) -> Batch:
    """Change codes that index `symbols` into the alphabet's. `strict` refuses other symbols."""
    tokens = alphabet.encode(symbols).take(batch.tokens)
    if strict and len(tokens) and tokens.max() == len(alphabet):
        position = int(tokens.argmax())
        symbol = symbols[batch.tokens[position]]
        raise InputError(f"{_place(batch, position)} is {symbol!r}, which is not in the alphabet.")
    return Batch(tokens, batch.offsets)


def number_symbols(sequences: Sequences) -> tuple[Batch, Sequence[Symbol]]:
    """Encode sequences with codes of their own, and return the symbol of each code."""
    if isinstance(sequences, Corpus):
        return sequences.batch, sequences.alphabet
    rows = _rows(sequences)
    kinds = set(map(type, rows))
    if kinds == {str}:
        points = np.frombuffer("".join(rows).encode("utf-32-le", "surrogatepass"), np.int32)
        tokens, distinct = number_array(points)
        return Batch(tokens, row_offsets(rows)), Characters(map(chr, distinct.tolist()), rows)
    if kinds == {np.ndarray} and _are_integers(rows):
        tokens, distinct = number_array(np.concatenate(rows))
        return Batch(tokens, row_offsets(rows)), distinct.tolist()
    if not kinds <= {list, tuple, str}:
        rows = [_row(row, number) for number, row in enumerate(rows)]
    try:
        batch, symbols = number_values(rows)
    except TypeError:
        raise _unhashable(rows) from None
    for code, symbol in enumerate(symbols):
        if is_missing(symbol):
            place = _place(batch, int(np.argmax(batch.tokens == code)))
            raise InputError(f"{place} is {symbol!r}, a missing value. Drop it, or give it a name.")
    if any(issubclass(kind, str) for kind in kinds):
        return batch, Characters(symbols, [row for row in rows if isinstance(row, str)])
    return batch, symbols


def _are_integers(rows: list[Array]) -> bool:
    (dtype, ndim), *others = set(map(attrgetter("dtype", "ndim"), rows))
    return not others and dtype.kind in "iu" and ndim == 1


def _rows(sequences: Any) -> list[Any]:
    require(
        not isinstance(sequences, str | bytes | PathLike),
        "Expected a list of sequences but got one string or path. Write [text] for a single "
        "sequence, or read a file with read_sequences(path).",
    )
    require(
        not hasattr(sequences, "columns"),
        "Expected a list of sequences but got a table. Pass its column of sequences, "
        "or read_sequences(table).",
    )
    if not isinstance(sequences, Iterable) or isinstance(sequences, Mapping):
        raise InputError(f"Expected a list of sequences but got {type(sequences).__name__}.")
    if isinstance(sequences, np.ndarray) and sequences.ndim == 2 and sequences.dtype.kind in "if":
        _warn_if_padded(sequences == -1)
    return list(sequences)


def _warn_if_padded(is_pad: Array) -> None:
    """scikit-splearn's arrays look so. Yet -1 is a symbol like any other, and may be meant."""
    if is_pad.sum() > 3 and not is_pad.all() and (is_pad[:, :-1] <= is_pad[:, 1:]).all():
        warnings.warn(
            "The rows end in runs of -1, which are read as symbols. If that is padding, pass "
            "[row[row >= 0] for row in X].",
            stacklevel=2,
        )


def _row(row: Any, number: int) -> Any:
    if not isinstance(row, Iterable) or isinstance(row, Set | Mapping):
        hint = " Write [X] if X is a single sequence." if not number and np.isscalar(row) else ""
        raise InputError(f"The item at index {number} is {row!r}, which is not a sequence.{hint}")
    if isinstance(row, np.ndarray) and row.ndim and row.dtype.kind not in "mM":
        return row.tolist()
    return str(row) if isinstance(row, str) else list(row)


def _unhashable(rows: list[Any]) -> InputError:
    for number, row in enumerate(rows):
        for place, symbol in enumerate(row):
            try:
                hash(symbol)
            except TypeError:
                return InputError(
                    f"The symbol at index {place} of the sequence at index {number} is a "
                    f"{type(symbol).__name__}, which is not hashable. Use a tuple or a string."
                )
    return InputError("The symbols cannot be compared with each other.")


def _place(batch: Batch, position: int) -> str:
    row = np.searchsorted(batch.offsets, position, "right") - 1
    return f"The symbol at index {position - batch.offsets[row]} of the sequence at index {row}"
