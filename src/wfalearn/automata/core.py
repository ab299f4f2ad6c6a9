"""The weights of an automaton, and the weights that they give to strings.

The algorithms of this package take and return an `Automaton`. `WFA` extends it with a method for
each of them, so they never import `WFA`. They reach SciPy through `import scipy`, which loads a
submodule on first use, so that a command that only predicts does not wait for them.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wfalearn.automata.lockstep import map_chunks
from wfalearn.automata.operators import Arcs, DenseOperators, Operators, weights_of
from wfalearn.automata.recursions import forward
from wfalearn.automata.sparse_forward import is_worthwhile, sparse_forward
from wfalearn.data.alphabet import Alphabet, Symbol
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Sequences, number_symbols, recode
from wfalearn.runtime.arrays import Array, check_array, read_only
from wfalearn.runtime.errors import InputError, require
from wfalearn.runtime.threads import threads


class LogWeights(NamedTuple):
    """Weights as `signs * exp(logs)`. A weight of zero has sign 0 and log -inf."""

    signs: Array
    logs: Array

    @classmethod
    @np.errstate(divide="ignore")
    def of(cls, mantissas: Array, log_scales: Array) -> LogWeights:
        return cls(np.sign(mantissas), np.log(abs(mantissas)) + log_scales)

    @np.errstate(over="ignore")
    def plain(self) -> Array:
        return self.signs * np.exp(self.logs)


class Automaton:
    """Checked, immutable weights over an alphabet. `WFA` describes the arguments."""

    def __init__(
        self,
        initial: ArrayLike,
        transitions: ArrayLike | Operators,
        final: ArrayLike,
        alphabet: Iterable[Symbol] | None = None,
        has_paths: bool = True,
        is_rounded: bool | None = None,
    ) -> None:
        self._initial, self._final = as_floats("initial", initial), as_floats("final", final)
        check_array("initial", self._initial, np.float64, None)
        check_array("final", self._final, np.float64, self.n_states)
        if not isinstance(transitions, Operators):
            transitions = DenseOperators(as_floats("transitions", transitions))
        transitions.check(self.n_states)
        self._operators: Operators = transitions
        self._has_paths = bool(has_paths) and transitions.layout.has_paths and not is_rounded
        self._is_rounded = not self._has_paths if is_rounded is None else bool(is_rounded)
        n_symbols = transitions.n_symbols
        self._alphabet: Alphabet = Alphabet(range(n_symbols) if alphabet is None else alphabet)
        problem = f"The alphabet has {len(self._alphabet)} symbols, but there are transitions for"
        require(len(self._alphabet) == n_symbols, f"{problem} {n_symbols}.")

    @property
    def n_states(self) -> int:
        return len(self._initial)

    @property
    def alphabet(self) -> Alphabet:
        return self._alphabet

    @property
    def initial(self) -> Array:
        return read_only(self._initial)

    @property
    def final(self) -> Array:
        return read_only(self._final)

    @property
    def operators(self) -> Operators:
        """The transitions as they are stored."""
        return self._operators

    @property
    def transitions(self) -> Array:
        """The dense array `(symbols, states, states)`, built if it is not what is stored."""
        return read_only(self._operators.dense())

    @property
    def has_paths(self) -> bool:
        """Whether single paths mean something. After a change of basis only their sum does."""
        return self._has_paths

    @property
    def is_rounded(self) -> bool:
        """Whether its smallest weights may be only the rounding errors of its largest."""
        return self._is_rounded

    @property
    def is_signed(self) -> bool:
        """Whether any stored weight is negative."""
        parts = self._initial, self._final, *weights_of(self._operators).values()
        return any((part < 0).any() for part in parts)

    def __call__(self, sequence: Iterable[Symbol]) -> float:
        """Return the weight of one sequence."""
        return float(self.weights([sequence])[0])

    def weights(self, sequences: Sequences, n_jobs: int | None = -1) -> Array:
        """Weigh sequences. See `log_weights` for weights that are too small for a float.

        Args:
            sequences: Sequences over the automaton's alphabet.
            n_jobs: The number of threads; -1 for all.

        Returns:
            The weight of each sequence.

        Examples:
            >>> wl.WFA([1], [[[0.5]]], [1], "a").weights(["", "aa"]).round(6).tolist()
            [1.0, 0.25]
        """
        return self.log_weights(sequences, n_jobs).plain()

    def log_weights(self, sequences: Sequences, n_jobs: int | None = -1) -> LogWeights:
        """Weigh sequences of any length, without overflow or underflow.

        Args:
            sequences: Sequences over the automaton's alphabet.
            n_jobs: The number of threads; -1 for all.

        Returns:
            The sign of each sequence's weight, and the natural log of its size.

        Examples:
            >>> signs, logs = wl.WFA([1], [[[-0.5]]], [1], "a").log_weights(["a" * 2001])
            >>> int(signs[0]), round(logs[0])
            (-1, -1387)
        """
        batch = self.encode(sequences)
        result = LogWeights(np.empty(batch.size), np.empty(batch.size))

        def weigh(chunk: Batch) -> LogWeights:
            reached = forward(self._operators, chunk, self._initial)
            return LogWeights.of(reached.states @ self._final, reached.log_scales)

        with threads(n_jobs):
            if is_worthwhile(self._operators):
                parts = self._initial, self._operators, self._final
                return LogWeights.of(*sparse_forward(parts, batch, rescales=True))
            for rows, weights in map_chunks(weigh, batch):
                result.signs[rows], result.logs[rows] = weights
        return result

    def encode(self, sequences: Sequences) -> Batch:
        """Replace each symbol by its position in the alphabet.

        Args:
            sequences: Sequences over the alphabet. Any other symbol is an error.

        Returns:
            The codes end to end in `tokens`, and where each sequence starts in `offsets`.

        Examples:
            >>> wl.WFA([1], [[[1]], [[1]]], [1], "ab").encode(["ba", "a"]).tokens.tolist()
            [1, 0, 0]
        """
        return recode(*number_symbols(sequences), self._alphabet, strict=True)

    def arcs(self) -> Arcs:
        """List the transitions whose weight is not zero.

        Returns:
            The arrays `symbols` (as codes, in rising order), `sources`, `targets` and `values`.

        Examples:
            >>> wl.WFA([1, 0], [[[0, 0.5], [0, 0]]], [0, 1]).arcs().targets.tolist()
            [1]
        """
        arcs = self._operators.arcs()
        return arcs if arcs.values.all() else arcs.take(arcs.values != 0)


def derived(wfa: Automaton, *others: Automaton, **changes: Any) -> Automaton:
    """Return an automaton with some of its constructor's arguments changed.

    It has paths if it and all the `others` that went into it have, and is rounded if any is.
    """
    sources = wfa, *others
    parts: Any = {"initial": wfa.initial, "transitions": wfa.operators, "final": wfa.final}
    changes.setdefault("alphabet", wfa.alphabet)
    changes.setdefault("has_paths", all(source.has_paths for source in sources))
    changes["is_rounded"] = changes.get("is_rounded") or any(a.is_rounded for a in sources)
    return Automaton(**(parts | changes))


def as_floats(name: str, values: ArrayLike) -> Array:
    try:
        return np.asarray(values).astype(np.float64, order="C", casting="same_kind")
    except TypeError, ValueError:
        raise InputError(f"{name} must be a rectangular array of real numbers.") from None
