"""Fitted models: frozen values that predict, and need no scikit-learn."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import wraps
from typing import Any, ClassVar, Concatenate

import numpy as np

from wfalearn.data.alphabet import Symbol, are_characters
from wfalearn.data.corpus import Corpus, Sequences, number_symbols
from wfalearn.data.encoding import Encoding
from wfalearn.data.reading import UNREAD, Reading, names_in
from wfalearn.data.stream import Stream
from wfalearn.runtime.errors import InputError
from wfalearn.runtime.threads import threads


class Model(ABC):
    """What an estimator has learned. It uses the threads that its caller has opened."""

    task: ClassVar[str]
    """The name of its task on the command line."""

    refusal: ClassVar[str] = "This needs another kind of model; got {}."
    """What a function for this kind of model says when it is given something else."""

    @abstractmethod
    def summary(self) -> str:
        """Return a short account of what was learned.

        Returns:
            A few lines of text.

        Examples:
            >>> print(wl.NGramModel(2).fit(["ab"]).summary())
            Kneser-Ney 2-gram with ... arcs
        """


class HasModel:
    """An estimator, as far as code that must not import scikit-learn needs to know it."""

    model_: Any
    n_jobs: int | None


def on_model[**Arguments, Result](
    function: Callable[Concatenate[Any, Arguments], Result],
) -> Callable[Concatenate[Any, Arguments], Result]:
    """Let a function of a model take an estimator in its place, and then use that one's threads.

    This also makes an estimator's method of its model's: `predict = on_model(Fitted.predict)`.
    """
    first, parameter = next(iter(inspect.signature(function).parameters.items()))
    wanted = parameter.annotation
    is_for_one_task = isinstance(wanted, type) and issubclass(wanted, Model)

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Result:
        if not arguments and first in keywords:
            arguments = (keywords.pop(first),)
        if not arguments:
            return function(*arguments, **keywords)
        given = arguments[0]
        model = given.model_ if _has_model(given) else given
        if is_for_one_task and not isinstance(model, wanted):
            raise InputError(wanted.refusal.format(type(given).__name__))
        with nullcontext() if model is given else threads(given.n_jobs):
            return function(model, *arguments[1:], **keywords)

    return call


def _has_model(given: Any) -> bool:
    """Whether it is an estimator, or a wrapper that stands for one, such as `FrozenEstimator`."""
    return isinstance(given, HasModel) or isinstance(getattr(given, "model_", None), Model)


@dataclass(frozen=True, eq=False, kw_only=True)
class SequenceReader(Model):
    """A model whose input is sequences over the alphabet that it learned from."""

    encoding: Encoding
    reading: Reading = UNREAD

    @property
    def layout(self) -> Reading:
        """How to read a file for this model, where the file leaves it open."""
        is_text = are_characters(self.encoding.alphabet)
        return self.reading or (UNREAD if is_text else Reading(format="symbols"))

    def read(self, source: Any, **options: Any) -> Corpus:
        """Read a file as the training data was read.

        Args:
            source: A path, or anything else that `read_sequences` takes.
            **options: Those of `read_sequences`.

        Returns:
            The sequences, with symbols of the model's own types.

        Examples:
            >>> _ = Path("new.txt").write_text("1 2 2")
            >>> wl.NGramModel().fit([[1, 2]]).read("new.txt")[0]
            [1, 2, 2]
        """
        from wfalearn.formats.sequences import read_sequences  # loads DuckDB, which fit never needs

        corpus = read_sequences(source, like=self.layout, **options)
        return corpus.spelled_as(self.encoding.alphabet)

    def stream(self, source: Any, **options: Any) -> Stream:
        """Like `read`, in parts. Symbols keep the types that the files give them.

        Args:
            source: A file, a glob or a folder.
            **options: Those of `stream_sequences`.

        Returns:
            The sequences, not yet read.

        Examples:
            >>> _ = Path("new.txt").write_text("open close")
            >>> model = wl.NGramModel().fit([["open", "close"]])
            >>> len(model.score_samples(model.stream("new.txt")))
            1
        """
        from wfalearn.formats.streams import stream_sequences

        return stream_sequences(source, like=self.layout, **options)

    def follow(self, source: Any, **options: Any) -> Iterator[tuple[Any, Symbol]]:
        """Read a stream as its lines arrive.

        Args:
            source: A path, or `-` for standard input.
            **options: Those of `read`, and `wait`, `end`, `idle`, `max_open_cases` and `on_lost`.

        Returns:
            An iterator of `(case, symbol)`, with `END` where a case is over.

        Examples:
            >>> _ = Path("live.txt").write_text("open close")
            >>> list(wl.NGramModel().fit([["open", "close"]]).follow("live.txt"))
            [(1, 'open'), (1, 'close'), (1, <end>)]
        """
        from wfalearn.formats.live import follow

        by_name = {str(symbol): symbol for symbol in self.encoding.alphabet}
        alphabet = {*by_name, *names_in(options.get("end"))}  # so that every end is an event too
        for case, symbol in follow(source, self.layout, alphabet=alphabet, **options):
            yield case, by_name.get(symbol, symbol)

    def unknown_symbols(self, X: Sequences) -> list[Symbol]:
        """Find the symbols that are outside the model's alphabet.

        Args:
            X: Sequences.

        Returns:
            Each such symbol once.

        Examples:
            >>> wl.NGramModel().fit(["ab"]).unknown_symbols(["abc"])
            ['c']
        """
        batch, symbols = number_symbols(X)
        self.encoding.check_strings(symbols)
        used = (symbols[code] for code in np.flatnonzero(np.bincount(batch.tokens)).tolist())
        return [symbol for symbol in used if symbol not in self.encoding.alphabet]
