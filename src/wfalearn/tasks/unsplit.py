"""What every estimator has, whatever its task."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from wfalearn.data.alphabet import Symbol, are_characters
from wfalearn.data.corpus import Corpus, Sequences, number_symbols
from wfalearn.data.encoding import Encoding
from wfalearn.data.stream import Stream
from wfalearn.runtime.seeds import as_generator


class Estimator(BaseEstimator, ABC):
    """An estimator with a summary, a seed and threads. `task` is its name on the command line."""

    task: ClassVar[str]
    random_state: Any
    n_jobs: int | None

    @abstractmethod
    def summary(self) -> str:
        """Return a short account of what was learned."""

    def _check_loaded(self) -> None:
        """Refuse fitted attributes from a file that do not belong together."""

    @staticmethod
    def _generator(seed: Any) -> np.random.Generator:
        return as_generator(seed)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags


class SequenceReader(Estimator):
    """An estimator whose input is sequences over the alphabet that it learned from."""

    encoding_: Encoding
    reading_: dict[str, Any]

    @property
    def encoding(self) -> Encoding:
        return self.encoding_

    @property
    def reading(self) -> dict[str, Any]:
        return self.reading_

    def _encoding(self) -> Encoding:
        check_is_fitted(self)
        return self.encoding_

    def read(self, source: Any, **options: Any) -> Corpus:
        """Read a file as the training data was read. Options are those of `read_sequences`."""
        from wfalearn.formats.sequences import read_sequences  # loads DuckDB, which fit never needs

        alphabet = self._encoding().alphabet
        return read_sequences(source, like=self._like(), **options).spelled_as(alphabet)

    def stream(self, source: Any, **options: Any) -> Stream:
        """Like `read`, in parts. Symbols keep the types that the files give them."""
        from wfalearn.formats.streams import stream_sequences

        self._encoding()
        return stream_sequences(source, like=self._like(), **options)

    def follow(self, source: Any, **options: Any) -> Iterator[tuple[Any, Symbol]]:
        """Yield `(case, symbol)` from a stream as its lines arrive. Options are as for `read`."""
        from wfalearn.formats.live import follow

        by_name = {str(symbol): symbol for symbol in self._encoding().alphabet}
        for case, symbol in follow(source, self._like(), **options):
            yield case, by_name.get(symbol, symbol)

    def _like(self) -> dict[str, Any]:
        is_text = are_characters(self.encoding_.alphabet)
        return self.reading_ or ({} if is_text else {"format": "symbols"})

    def unknown_symbols(self, X: Sequences) -> list[Symbol]:
        """Return the symbols of X that are outside the model's alphabet."""
        batch, symbols = number_symbols(X)
        self._encoding().check_strings(symbols)
        used = (symbols[code] for code in np.flatnonzero(np.bincount(batch.tokens)).tolist())
        alphabet = self._encoding().alphabet
        return [symbol for symbol in used if symbol not in alphabet]
