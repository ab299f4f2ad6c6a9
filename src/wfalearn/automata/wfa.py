"""The weighted finite automaton. Its methods are short calls into the modules beside it."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wfalearn import automata
from wfalearn.automata.lockstep import map_chunks
from wfalearn.automata.operators import (
    Arcs,
    DenseOperators,
    FactoredOperators,
    HMMOperators,
    Operators,
    SparseOperators,
    weights_of,
)
from wfalearn.automata.recursions import forward
from wfalearn.data.alphabet import Alphabet, Symbol
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Sequences, number_symbols, recode
from wfalearn.runtime.arrays import Array, check_array, read_only
from wfalearn.runtime.errors import InputError, check_count, require
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.seeds import as_generator
from wfalearn.runtime.tags import store_as
from wfalearn.runtime.threads import threads

MOST_SWEPT_STATES = 200


class LogWeights(NamedTuple):
    """Weights as `signs * exp(logs)`. A weight of zero has sign 0 and log -inf."""

    signs: Array
    logs: Array

    @classmethod
    def of(cls, mantissas: Array, log_scales: Array) -> "LogWeights":
        with np.errstate(divide="ignore"):
            return cls(np.sign(mantissas), np.log(abs(mantissas)) + log_scales)


class WFA:
    """A weighted automaton: `f(x) = initial @ A[x1] @ ... @ A[xn] @ final`. Immutable.

    Args:
        initial: A weight per state.
        transitions: `transitions[s][from, to]`, for each symbol in the alphabet's order.
        final: A weight per state.
        alphabet: The symbols; 0..k-1 by default.
        has_paths: False if the states are only coordinates in some basis, as after `minimize`
            or spectral learning. What reads single paths, such as `best_path`, is then refused.

    Examples:
        >>> round(WFA([1.0], [[[0.5]]], [0.5], "a")("aa"), 6)
        0.125
    """

    def __init__(
        self,
        initial: ArrayLike,
        transitions: ArrayLike | Operators,
        final: ArrayLike,
        alphabet: Iterable[Symbol] | None = None,
        has_paths: bool = True,
    ) -> None:
        self._initial, self._final = as_floats("initial", initial), as_floats("final", final)
        check_array("initial", self._initial, np.float64, None)
        check_array("final", self._final, np.float64, self.n_states)
        if not isinstance(transitions, Operators):
            transitions = DenseOperators(as_floats("transitions", transitions))
        transitions.check(self.n_states)
        self._operators = transitions
        # Factored operators are projections on singular vectors, whoever builds them.
        self._has_paths = bool(has_paths) and not isinstance(transitions, FactoredOperators)
        self._alphabet: Alphabet = Alphabet(
            range(transitions.n_symbols) if alphabet is None else alphabet
        )
        require(
            len(self._alphabet) == transitions.n_symbols,
            f"The alphabet has {len(self._alphabet)} symbols, "
            f"but there are transitions for {transitions.n_symbols}.",
        )

    @classmethod
    def from_hmm(
        cls,
        start: ArrayLike,
        transitions: ArrayLike,
        emissions: ArrayLike,
        alphabet: Iterable[Symbol] | None = None,
    ) -> "WFA":
        """Return the automaton for the chance that an HMM's output begins with x.

        Args:
            start: The distribution of the state that emits the first symbol.
            transitions: `[from, to]`, with a distribution in each row.
            emissions: `[state, symbol]`, with a distribution in each row.
            alphabet: The symbols; 0..k-1 by default.

        Returns:
            An automaton with the HMM's states, whose `best_path` is Viterbi's.

        Examples:
            >>> hmm = WFA.from_hmm([1, 0], [[0, 1], [1, 0]], [[0.9, 0.1], [0.2, 0.8]])
            >>> round(hmm([0, 1]), 6)
            0.72
        """
        by_symbol = np.ascontiguousarray(as_floats("emissions", emissions).T)
        operators = HMMOperators(by_symbol, as_floats("transitions", transitions))
        hmm = cls(start, operators, np.ones(np.shape(start)), alphabet)
        sums = [hmm.initial.sum(), *by_symbol.sum(axis=0), *operators.moves.sum(axis=1)]
        require(
            not hmm.is_signed and np.allclose(sums, 1, atol=1e-3),
            "The start, and each row of the transitions and emissions, must be a distribution.",
        )
        return hmm

    @classmethod
    def from_dfa(
        cls,
        transitions: Any,
        start: Any,
        accepting: Iterable[Any],
        alphabet: Iterable[Symbol] | None = None,
    ) -> "WFA":
        """Return the automaton that gives 1 to the strings that a DFA accepts, and 0 to others.

        `transitions` is `{(state, symbol): state}`, `{state: {symbol: state}}`, or a table
        `[state][symbol]` with -1 for no move. A missing move rejects.
        """
        return automata.algebra.from_dfa(transitions, start, accepting, alphabet)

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
    def has_paths(self) -> bool:
        """Whether single paths mean something. After a change of basis only their sum does."""
        return self._has_paths

    @property
    def transitions(self) -> Array:
        """The dense array `(symbols, states, states)`, built if it is not what is stored."""
        if not isinstance(self._operators, DenseOperators):
            needed = 8.0 * len(self._alphabet) * self.n_states**2
            check_memory(needed, "The dense array", "use .operators")
        return read_only(self._operators.dense())

    def __repr__(self) -> str:
        return f"<WFA with {self.n_states:,} states over {len(self._alphabet):,} symbols>"

    def __call__(self, sequence: Iterable[Symbol]) -> float:
        """Return the weight of one sequence."""
        return float(self.weights([sequence])[0])

    def weights(self, sequences: Sequences, n_jobs: int | None = -1) -> Array:
        """Return the weight of each sequence. See `log_weights` for those too small for a float."""
        signs, logs = self.log_weights(sequences, n_jobs)
        with np.errstate(over="ignore"):
            return signs * np.exp(logs)

    def log_weights(self, sequences: Sequences, n_jobs: int | None = -1) -> LogWeights:
        """Return the sign, and the log of the size, of each sequence's weight."""
        batch = self.encode(sequences)
        result = LogWeights(np.empty(batch.size), np.empty(batch.size))

        def weigh(chunk: Batch) -> LogWeights:
            reached = forward(self._operators, chunk, self._initial)
            return LogWeights.of(reached.states @ self._final, reached.log_scales)

        with threads(n_jobs):
            if self.n_states > MOST_SWEPT_STATES and self._is_nearly_deterministic:
                return automata.semirings.rescaled_weights(self, batch)
            for rows, weights in map_chunks(weigh, batch):
                result.signs[rows], result.logs[rows] = weights
        return result

    @property
    def _is_nearly_deterministic(self) -> bool:
        stored = self._operators
        return isinstance(stored, SparseOperators) and len(stored.values) < 2 * len(stored.sources)

    def encode(self, sequences: Sequences) -> Batch:
        """Return sequences as codes. A symbol outside the alphabet is an error."""
        return recode(*number_symbols(sequences), self._alphabet, strict=True)

    def arcs(self) -> Arcs:
        """Return the non-zero transitions, in order of symbol."""
        if isinstance(self._operators, SparseOperators):
            arcs = self._operators.arcs()
            return arcs.take(arcs.values != 0)
        cells = np.nonzero(transitions := self.transitions)
        return Arcs._make([*cells, transitions[cells]])

    @property
    def is_signed(self) -> bool:
        """Whether any stored weight is negative."""
        parts = self._initial, self._final, *weights_of(self._operators).values()
        return any((part < 0).any() for part in parts)

    def sample(
        self, n: int = 1, length: int | None = None, random_state: Any = 0
    ) -> list[list[Symbol]]:
        """Draw strings in proportion to their weights, which must not be negative.

        With `length`, the weights are read as those of a process that never stops, such as an
        HMM's, and the strings are its first `length` symbols.
        """
        require(not self.is_signed, "Sampling needs weights that are not negative.")
        require(
            length is None or automata.sums.is_endless(self),
            "This automaton is not a process that never stops, so leave out the length.",
        )
        steps = None if length is None else check_count("length", length, 0)
        n, rng = check_count("n", n, 0), as_generator(random_state)
        drawn = automata.walks.draw_strings(self, n, steps, rng)
        return drawn.split(self._alphabet.decode(drawn.tokens))

    __array_ufunc__ = None  # so that a NumPy number times an automaton comes to __rmul__

    def __add__(self, other: "WFA") -> "WFA":
        return automata.algebra.add(self, other) if isinstance(other, WFA) else NotImplemented

    def __sub__(self, other: "WFA") -> "WFA":
        return self + -other if isinstance(other, WFA) else NotImplemented

    def __neg__(self) -> "WFA":
        return self * -1

    def __mul__(self, other: "WFA | float") -> "WFA":
        """Multiply by a number or, string by string, by another automaton."""
        if isinstance(other, WFA):
            return automata.algebra.product(self, other)
        if not isinstance(other, Real):
            return NotImplemented
        initial = self._initial * float(other)
        return WFA(initial, self._operators, self._final, self._alphabet, self._has_paths)

    __rmul__ = __mul__

    def __truediv__(self, number: float) -> "WFA":
        return self * (1 / number)

    def concatenate(self, other: "WFA") -> "WFA":
        """Return the automaton for the sum of f(u) g(v) over the ways to split x as uv."""
        return automata.algebra.concatenate(self, other)

    def star(self) -> "WFA":
        """Return the automaton for the sum of every number of concatenations of this one."""
        return automata.algebra.star(self)

    def reverse(self) -> "WFA":
        """Return the automaton that reads strings backwards."""
        return automata.algebra.reverse(self)

    def change_basis(self, matrix: ArrayLike) -> "WFA":
        """Return the equivalent automaton whose state is `state @ matrix`."""
        return automata.algebra.change_basis(self, matrix)

    def with_alphabet(self, symbols: Iterable[Symbol]) -> "WFA":
        """Return the automaton over other symbols. A string with a new one has weight zero."""
        return automata.algebra.with_alphabet(self, symbols)

    def trim(self) -> "WFA":
        """Return the automaton without the states that lie on no path."""
        return automata.algebra.trim(self)

    def total(self) -> float:
        """Return the sum of the weights of all strings, taken in order of length."""
        return automata.sums.Series(self).total

    def converges(self, kind: str = "sum") -> bool:
        """Tell whether the `"sum"` of the weights converges, or that of their `"squares"`.

        For `"absolute"`, True proves that the sum of |f| converges, and False leaves it open.
        """
        return automata.norms.converges(self, kind)

    def expected_counts(self) -> dict[Symbol, float]:
        """Return the mean number of each symbol in a string, once the weights sum to 1."""
        return automata.sums.expected_counts(self)

    def expected_length(self) -> float:
        return sum(self.expected_counts().values())

    def probability_of(self, dfa: "WFA") -> float:
        """Return the share of the total weight on the strings that a DFA accepts."""
        require(total := self.total(), "The weights sum to zero, so they have no shares.")
        return (self * dfa.with_alphabet(self._alphabet)).total() / total

    def minimize(self, tolerance: float = 1e-10) -> "WFA":
        """Find an automaton for the same function with the fewest states.

        A part is kept however small its weights are, since it may grow with length or be all
        that some strings have. Costs O(symbols · states³).

        Args:
            tolerance: How nearly a state must be a combination of others to be removed. One
                above the default also drops parts that stay below that share of every string.

        Returns:
            This automaton, trimmed, if that is minimal. Otherwise one in another basis, whose
            weights may be signed and whose `has_paths` is False.

        Examples:
            >>> coin = WFA([1.0], [[[0.5]]], [0.5])
            >>> (coin + coin).minimize().n_states
            1
        """
        return automata.minimisation.minimize(self, tolerance)

    def counterexample(self, other: "WFA", tolerance: float = 1e-9) -> list[Symbol] | None:
        """Find a string that two automata weigh differently, trying short strings first.

        Args:
            other: An automaton over the same symbols.
            tolerance: The relative error allowed in each weight. A string is judged by its own
                weight, however small, or without `has_paths` by the size of the automaton's.

        Returns:
            The string, or None if the automata are equivalent.

        Examples:
            >>> WFA([1], [[[1e-17]]], [1], "a").counterexample(WFA([1], [[[8e-17]]], [1], "a"))
            ['a']
        """
        return automata.minimisation.counterexample(self, other, tolerance)

    def equivalent(self, other: "WFA", tolerance: float = 1e-9) -> bool:
        """Tell whether two automata compute the same function, to a relative tolerance."""
        return self.counterexample(other, tolerance) is None

    def inner(self, other: "WFA") -> float:
        """Return the sum of f(x) g(x) over all strings."""
        return automata.gramians.inner(self, other)

    def distance(self, other: "WFA") -> float:
        """Return the l2 norm of the difference of the two functions."""
        return automata.gramians.distance(self, other)

    def norm(self, p: float = 2) -> float:
        """Return the function's p-norm: p is even or inf, or whole if no weight is negative."""
        return automata.norms.language_norm(self, p)

    def weight_norm(self, p: float = 1, q: float | None = None) -> float:
        """Return the largest of the initial p-norm, the final q-norm and the induced q-norms."""
        return automata.norms.weight_norm(self, p, q)

    def schatten_norm(self, p: float = 1) -> float:
        """Return the p-norm of the Hankel singular values."""
        return automata.norms.schatten_norm(self, p)

    def singular_values(self) -> Array:
        """Return the non-zero singular values of the infinite Hankel matrix."""
        return automata.gramians.singular_value_form(self)[1]

    def singular_value_automaton(self) -> "WFA":
        """Return the minimal automaton whose Gramians are both the diagonal of singular values."""
        return automata.gramians.singular_value_form(self)[0]

    def truncate(self, n: int) -> "WFA":
        """Return the n leading states of the singular value automaton."""
        return automata.gramians.truncate(self, check_count("The number of states", n))

    def truncation_bound(self, n: int) -> float:
        """Bound the distance to `truncate(n)`: the l2 norm of the singular values dropped."""
        return float(
            np.linalg.norm(self.singular_values()[check_count("The number of states", n) :])
        )

    def evaluate(self, sequences: Sequences, semiring: str) -> Array:
        """Evaluate sequences in a semiring.

        Args:
            sequences: Sequences over the automaton's alphabet.
            semiring: `"real"` or `"log"` for the sum over paths or -ln of it; `"max-times"` or
                `"tropical"` for the weight of `best_path` or -ln of it; `"boolean"` for whether
                there is a path. The last three need `has_paths`.

        Returns:
            A value for each sequence.

        Examples:
            >>> WFA.from_dfa({(0, "a"): 1}, 0, [1]).evaluate(["a", "aa"], "boolean").tolist()
            [True, False]
        """
        with threads():
            return automata.semirings.evaluate(self, self.encode(sequences), semiring)

    def best_path(self, sequence: Iterable[Symbol]) -> "automata.paths.Path | None":
        """Find the heaviest path that reads a sequence (Viterbi). Costs O(length · states²).

        In an HMM, `states[i]` emits symbol i. If it never stops, the extra last state is the
        likeliest to come next, and the move to it does not count in the weight.

        Args:
            sequence: Symbols of the automaton's alphabet.

        Returns:
            The states, one more than the symbols, and the natural log of the path's weight; or
            None if there is no path.

        Examples:
            >>> WFA([1.0], [[[0.5]]], [0.5], "a").best_path("aa").states
            [0, 0, 0]
        """
        return automata.paths.best_path(self, self.encode([sequence]))

    def likeliest_strings(self, k: int = 5) -> list[tuple[list[Symbol], float]]:
        """Return the k strings whose weights are largest in size, with those weights."""
        return automata.paths.heaviest_strings(self, check_count("k", k))


def as_floats(name: str, values: ArrayLike) -> Array:
    try:
        return np.asarray(values).astype(np.float64, order="C", casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a rectangular array of real numbers.") from None


store_as(
    "WFA",
    WFA,
    lambda wfa: [wfa.initial, wfa.operators, wfa.final, wfa.alphabet, wfa.has_paths],
    lambda parts: WFA(*parts),
)
