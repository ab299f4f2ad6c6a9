"""The weighted finite automaton."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wfalearn.automata.filtering import Filter
from wfalearn.automata.lockstep import map_chunks
from wfalearn.automata.operators import DenseOperators, HMMOperators, Operators, weights_of
from wfalearn.automata.predictor import draw_sequences
from wfalearn.automata.recursions import forward
from wfalearn.data.alphabet import Alphabet, Symbol
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Sequences, number_symbols, recode
from wfalearn.runtime.arrays import Array, check_array, read_only
from wfalearn.runtime.errors import InputError, check_count, check_memory, require
from wfalearn.runtime.threads import threads

MOST_DENSE_BYTES = 4e9


class LogWeights(NamedTuple):
    """Weights as `signs * exp(logs)`. A weight of zero has sign 0 and log -inf."""

    signs: Array
    logs: Array


class WFA:
    """A weighted automaton: `f(x) = initial @ A[x1] @ ... @ A[xn] @ final`. Immutable.

    Args:
        initial: A weight per state.
        transitions: `transitions[s][from, to]`, for each symbol in the alphabet's order.
        final: A weight per state.
        alphabet: The symbols; 0..k-1 by default.
    """

    def __init__(
        self,
        initial: ArrayLike,
        transitions: ArrayLike | Operators,
        final: ArrayLike,
        alphabet: Iterable[Symbol] | None = None,
    ) -> None:
        self._initial, self._final = _floats("initial", initial), _floats("final", final)
        check_array("initial", self._initial, np.float64, None)
        check_array("final", self._final, np.float64, self.n_states)
        if not isinstance(transitions, Operators):
            transitions = DenseOperators(_floats("transitions", transitions))
        transitions.check(self.n_states)
        self._operators = transitions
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

        `transitions[from, to]` and `emissions[state, symbol]` have a distribution in each row.
        """
        by_symbol = np.ascontiguousarray(_floats("emissions", emissions).T)
        operators = HMMOperators(by_symbol, _floats("transitions", transitions))
        return cls(start, operators, np.ones(np.shape(start)), alphabet)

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
        if not isinstance(self._operators, DenseOperators):
            needed = 8.0 * len(self._alphabet) * self.n_states**2
            check_memory(needed, MOST_DENSE_BYTES, "The dense array", "use .operators")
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
        batch = recode(*number_symbols(sequences), self._alphabet, strict=True)
        result = LogWeights(np.empty(batch.size), np.empty(batch.size))

        def weigh(chunk: Batch) -> LogWeights:
            reached = forward(self._operators, chunk, self._initial)
            mantissas = reached.states @ self._final
            with np.errstate(divide="ignore"):
                return LogWeights(np.sign(mantissas), np.log(abs(mantissas)) + reached.log_scales)

        with threads(n_jobs):
            for rows, weights in map_chunks(weigh, batch):
                result.signs[rows], result.logs[rows] = weights
        return result

    def star_matrix(self) -> Array:
        """Return the sum of A[x] over all strings x, (I - Σ A[s])⁻¹. Costs O(states³)."""
        total = self._operators.total()
        radius = np.abs(np.linalg.eigvals(total)).max(initial=0.0)
        require(
            radius < 1 - 1e-12,
            f"The sum over all strings diverges: the summed transitions have spectral radius "
            f"{radius:.6g}, which is not below 1.",
        )
        return np.linalg.inv(np.eye(self.n_states) - total)

    def total(self) -> float:
        """Return the sum of the weights of all strings."""
        return float(self._initial @ self.star_matrix() @ self._final)

    def sample(
        self, n: int = 1, length: int | None = None, random_state: Any = 0
    ) -> list[list[Symbol]]:
        """Draw strings in proportion to their weights, which must not be negative.

        With `length`, the weights are read as those of a process that never stops, such as an
        HMM's, and the strings are its first `length` symbols.
        """
        k, ends = len(self._alphabet), length is None
        parts = self._initial, self._final, *weights_of(self._operators).values()
        require(
            all((part >= 0).all() for part in parts),
            "Sampling needs weights that are not negative.",
        )
        ahead = self.star_matrix() @ self._final if ends else self._final
        readout = np.vstack([self._operators.times(ahead), 0 * ahead, self._final][: 2 + ends])
        require(
            np.allclose(readout.sum(axis=0), ahead),
            "This automaton is not a process that never stops, so leave out the length.",
        )
        require(self._initial @ ahead > 0, "Every weight is zero, so there is nothing to sample.")
        start = self._initial / (self._initial @ ahead)
        restarts, uniform = (
            np.tile(start, (len(readout), 1)),
            np.full(len(readout), 1 / len(readout)),
        )
        exact = Filter(start, self._operators, readout, restarts, uniform, 1e-60, 1e-60, False)
        empty = Batch(np.empty(0, np.int32), np.zeros(2, np.int64))
        steps = None if ends else check_count("length", length, 0)
        rng = np.random.default_rng(random_state)
        drawn = draw_sequences(exact, empty, check_count("n", n, 0), k, steps, rng)
        return drawn.split(self._alphabet.decode(drawn.tokens))


def _floats(name: str, values: ArrayLike) -> Array:
    try:
        return np.asarray(values).astype(np.float64, order="C", casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a rectangular array of real numbers.") from None
