"""The weighted finite automaton. Its methods are short calls into the modules beside it."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wfalearn.automata import basis, gramians, norms, paths, rational, semirings, sums
from wfalearn.automata.core import Automaton, as_floats, derived
from wfalearn.automata.dfa import from_dfa
from wfalearn.automata.equivalence import counterexample
from wfalearn.automata.minimisation import minimize
from wfalearn.automata.operators import Arcs, HMMOperators, operators_for
from wfalearn.automata.walks import draw_strings
from wfalearn.data.alphabet import Symbol
from wfalearn.data.corpus import Sequences
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import DivergenceError, InputError, check_choice, check_count, require
from wfalearn.runtime.seeds import as_generator
from wfalearn.runtime.tags import store_as
from wfalearn.runtime.threads import threads


class WFA(Automaton):
    """A weighted automaton: `f(x) = initial @ A[x1] @ ... @ A[xn] @ final`. Immutable.

    Args:
        initial: A weight per state.
        transitions: `transitions[s][from, to]`, for each symbol in the alphabet's order.
        final: A weight per state.
        alphabet: The symbols; 0..k-1 by default.
        has_paths: False if the states are only coordinates in some basis, as after `minimize`
            or spectral learning. What reads single paths, such as `best_path`, is then refused.
        is_rounded: Whether the smallest weights may be only the rounding errors of the largest,
            which `equivalent` then excuses. By default, True unless `has_paths`.

    Examples:
        >>> round(WFA([1.0], [[[0.5]]], [0.5], "a")("aa"), 6)
        0.125
    """

    @classmethod
    def from_hmm(
        cls,
        start: ArrayLike,
        transitions: ArrayLike,
        emissions: ArrayLike,
        alphabet: Iterable[Symbol] | None = None,
    ) -> WFA:
        """Return the automaton for the probability that an HMM's output begins with x.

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
        totals = [hmm.initial.sum(), *by_symbol.sum(axis=0), *operators.moves.sum(axis=1)]
        require(
            not hmm.is_signed and np.allclose(totals, 1, atol=1e-3),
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
    ) -> WFA:
        """Build the automaton of a deterministic finite automaton.

        Args:
            transitions: `{(state, symbol): state}`, `{state: {symbol: state}}`, or a table
                `[state][symbol]` with -1 for no move. A missing move rejects.
            start: The initial state.
            accepting: The accepting states.
            alphabet: The symbols; by default those that the transitions name.

        Returns:
            An automaton that gives 1 to the accepted strings, and 0 to the others.

        Examples:
            >>> even = WFA.from_dfa({(0, "a"): 1, (1, "a"): 0}, 0, [0])
            >>> even("aa"), even("aaa")
            (1.0, 0.0)
        """
        return as_wfa(from_dfa(transitions, start, accepting, alphabet))

    def __repr__(self) -> str:
        return f"<WFA with {self.n_states:,} states over {len(self._alphabet):,} symbols>"

    def sample(
        self, n: int = 1, length: int | None = None, random_state: Any = 0
    ) -> list[list[Symbol]]:
        """Draw strings in proportion to their weights, which must not be negative.

        Args:
            n: The number of strings.
            length: Read the weights as those of a process that never stops, such as an HMM's, and
                draw its first `length` symbols.
            random_state: A seed or a NumPy generator.

        Returns:
            A list of symbols for each string.

        Examples:
            >>> WFA.from_dfa({(0, "a"): 1, (1, "b"): 2}, 0, [2]).sample(2)
            [['a', 'b'], ['a', 'b']]
        """
        require(not self.is_signed, "Sampling needs weights that are not negative.")
        if length is not None and not sums.is_endless(self):
            raise InputError("This automaton is not a process that never stops; give no length.")
        steps = None if length is None else check_count("length", length, 0)
        n, rng = check_count("n", n, 0), as_generator(random_state)
        drawn = draw_strings(self, n, steps, rng)
        return drawn.split(self._alphabet.decode(drawn.tokens))

    __array_ufunc__ = None  # so that a NumPy number times an automaton comes to __rmul__

    def __add__(self, other: WFA) -> WFA:
        return as_wfa(rational.add(self, other)) if isinstance(other, WFA) else NotImplemented

    def __sub__(self, other: WFA) -> WFA:
        return self + -other if isinstance(other, WFA) else NotImplemented

    def __neg__(self) -> WFA:
        return self * -1

    def __mul__(self, other: WFA | float) -> WFA:
        """Multiply by a number or, string by string, by another automaton."""
        if isinstance(other, WFA):
            return as_wfa(rational.product(self, other))
        if not isinstance(other, Real):
            return NotImplemented
        return as_wfa(derived(self, initial=self._initial * float(other)))

    __rmul__ = __mul__

    def __truediv__(self, number: float) -> WFA:
        return self * (1 / number)

    def concatenate(self, other: WFA) -> WFA:
        """Concatenate with another automaton (the Cauchy product).

        Args:
            other: An automaton over the same symbols.

        Returns:
            The automaton for the sum of f(u) g(v) over the ways to split x as uv.

        Examples:
            >>> halving = WFA([1], [[[0.5]]], [1], "a")
            >>> round(halving.concatenate(halving)("aa"), 6)
            0.75
        """
        return as_wfa(rational.concatenate(self, other))

    def star(self) -> WFA:
        """Take the Kleene star. The empty string's weight must be below 1 in size.

        Returns:
            The automaton for the sum of every number of concatenations of this one.

        Examples:
            >>> ab = WFA.from_dfa({(0, "a"): 1, (1, "b"): 2}, 0, [2])
            >>> ab.star().weights(["abab", "aba"]).round(6).tolist()
            [1.0, 0.0]
        """
        return as_wfa(rational.star(self))

    def reverse(self) -> WFA:
        """Turn every path around.

        Returns:
            The automaton that gives each string the weight of its reverse.

        Examples:
            >>> WFA.from_dfa({(0, "a"): 1, (1, "b"): 2}, 0, [2]).reverse()("ba")
            1.0
        """
        return as_wfa(rational.reverse(self))

    def change_basis(self, matrix: ArrayLike) -> WFA:
        """Express the same function in other states.

        Args:
            matrix: An invertible matrix; the new state is `state @ matrix`.

        Returns:
            An equivalent automaton. It has paths only if the matrix just renumbers and rescales.

        Examples:
            >>> two = WFA([1, 1], [[[0.5, 0], [0, 0.1]]], [1, 1])
            >>> two.change_basis([[1, 1], [0, 1]]).equivalent(two)
            True
        """
        return as_wfa(basis.change_basis(self, matrix))

    def with_alphabet(self, symbols: Iterable[Symbol]) -> WFA:
        """Add, drop or reorder symbols.

        Args:
            symbols: The new alphabet.

        Returns:
            An automaton over those symbols. A string with a new one has weight zero.

        Examples:
            >>> WFA([1], [[[0.5]]], [1], "a").with_alphabet("ab")("ab")
            0.0
        """
        return as_wfa(rational.with_alphabet(self, symbols))

    def trim(self) -> WFA:
        """Drop the states that lie on no path from an initial state to a final one.

        Returns:
            An equivalent automaton; this one, if every state is useful.

        Examples:
            >>> WFA([1, 0], [[[0.5, 0], [0, 0.1]]], [1, 1]).trim().n_states
            1
        """
        return as_wfa(basis.trim(self))

    def total(self) -> float:
        """Sum the weights of all strings, in order of length. Costs O(states³) at most.

        Returns:
            `initial @ inv(I - Σ A[s]) @ final`.

        Raises:
            DivergenceError: If the sum diverges.

        Examples:
            >>> WFA([1], [[[0.5]]], [1]).total()
            2.0
        """
        return sums.Series(self).total

    def converges(self, kind: str = "sum") -> bool:
        """Tell whether a sum over all strings converges.

        Args:
            kind: `"sum"` for the weights, `"squares"` for their squares, or `"absolute"` for |f|.

        Returns:
            Whether it does. For `"absolute"`, True is a proof, and False leaves it open.

        Examples:
            >>> wide = WFA([1], [[[0.6]], [[0.6]]], [1])
            >>> wide.converges("sum"), wide.converges("squares")
            (False, True)
        """
        check_choice("kind", kind, ("sum", "squares", "absolute"))
        try:
            if kind == "squares":
                gramians.norm(self)
            else:
                sums.Series(rational.absolute(self) if kind == "absolute" else self)
        except DivergenceError:
            return False
        return True

    def expected_counts(self) -> dict[Symbol, float]:
        """Find how often each symbol occurs in a string, once the weights are scaled to sum to 1.

        Returns:
            The mean count of each symbol.

        Examples:
            >>> coin = WFA([1], [[[0.3]], [[0.2]]], [0.5], "ht")
            >>> round(coin.expected_counts()["h"], 6)
            0.6
        """
        return sums.expected_counts(self)

    def expected_length(self) -> float:
        """Find how long a string is, once the weights are scaled to sum to 1.

        Returns:
            The mean number of symbols.

        Examples:
            >>> round(WFA([1], [[[0.75]]], [0.25]).expected_length(), 6)
            3.0
        """
        return sum(self.expected_counts().values())

    def probability_of(self, dfa: WFA) -> float:
        """Find the probability of a regular language.

        Args:
            dfa: The language, as from `from_dfa`.

        Returns:
            The share of the total weight on the strings that it accepts.

        Examples:
            >>> coin = WFA([1], [[[0.3]], [[0.2]]], [0.5], "ht")
            >>> round(coin.probability_of(WFA.from_dfa({(0, "h"): 0}, 0, [0])), 4)
            0.7143
        """
        require(total := self.total(), "The weights sum to zero, so they have no shares.")
        return (self * dfa.with_alphabet(self._alphabet)).total() / total

    def minimize(self, tolerance: float = 1e-10) -> WFA:
        """Find an automaton for the same function with the fewest states.

        A part is kept however small its weights are, since it may grow with length or be all
        that some strings have. Costs O(symbols · states³).

        Args:
            tolerance: How nearly a state must be a combination of others to be removed. One
                above the default also drops parts that stay below that share of every string.

        Returns:
            This automaton, trimmed, if that is minimal. Otherwise one in another basis, whose
            weights may be signed and whose `has_paths` is False. It `is_rounded` unless each
            string was found to have kept its own weight.

        Examples:
            >>> coin = WFA([1.0], [[[0.5]]], [0.5])
            >>> (coin + coin).minimize().n_states
            1
        """
        return as_wfa(minimize(self, tolerance))

    def counterexample(self, other: WFA, tolerance: float = 1e-9) -> list[Symbol] | None:
        """Find a string that two automata weigh differently, trying short strings first.

        Args:
            other: An automaton over the same symbols.
            tolerance: The relative error allowed in each weight. A string is judged by its own
                weight, however small, or if `is_rounded` by the size of the automaton's.

        Returns:
            The string, or None if the automata are equivalent.

        Examples:
            >>> WFA([1], [[[1e-17]]], [1], "a").counterexample(WFA([1], [[[8e-17]]], [1], "a"))
            ['a']
        """
        return counterexample(self, other, tolerance)

    def equivalent(self, other: WFA, tolerance: float = 1e-9) -> bool:
        """Tell whether two automata compute the same function. Costs O(symbols · states³).

        Args:
            other: An automaton over the same symbols.
            tolerance: The relative error allowed in each weight, as in `counterexample`.

        Returns:
            True if there is no counterexample.

        Examples:
            >>> halving = WFA([1], [[[0.5]]], [1], "a")
            >>> (halving + halving).equivalent(2 * halving)
            True
        """
        return self.counterexample(other, tolerance) is None

    def inner(self, other: WFA) -> float:
        """Take the inner product of two functions.

        Args:
            other: An automaton over the same symbols.

        Returns:
            The sum of f(x) g(x) over all strings.

        Raises:
            DivergenceError: If the sum diverges.

        Examples:
            >>> halving = WFA([1], [[[0.5]]], [1], "a")
            >>> round(halving.inner(halving), 4)
            1.3333
        """
        return gramians.inner(self, other)

    def distance(self, other: WFA) -> float:
        """Measure how far apart two functions are.

        Args:
            other: An automaton over the same symbols.

        Returns:
            The l2 norm of f - g over all strings.

        Raises:
            DivergenceError: If the sum diverges.

        Examples:
            >>> halving = WFA([1], [[[0.5]]], [1], "a")
            >>> round(halving.distance(2 * halving), 4)
            1.1547
        """
        return gramians.distance(self, other)

    def norm(self, p: float = 2) -> float:
        """Measure the size of the function.

        Args:
            p: Even or infinite; or any whole number, if no weight is negative.

        Returns:
            The p-norm of the weights of all strings.

        Raises:
            DivergenceError: If the sum diverges.

        Examples:
            >>> halving = WFA([1], [[[0.5]]], [1], "a")
            >>> halving.norm(1), halving.norm(np.inf)
            (2.0, 1.0)
        """
        return norms.language_norm(self, p)

    def weight_norm(self, p: float = 1, q: float | None = None) -> float:
        """Measure the size of the automaton's own weights.

        Args:
            p: 1, 2 or infinity.
            q: The conjugate of p, which is the default.

        Returns:
            The largest of the initial p-norm, the final q-norm and the matrices' induced q-norms.

        Examples:
            >>> WFA([3, -4], [[[1, -8], [0, 2]]], [1, 1]).weight_norm(1)
            9.0
        """
        return norms.weight_norm(self, p, q)

    def schatten_norm(self, p: float = 1) -> float:
        """Measure the size of the Hankel matrix.

        Args:
            p: At least 1; 1 gives the nuclear norm.

        Returns:
            The p-norm of its singular values.

        Examples:
            >>> round(WFA([1], [[[0.5]]], [1]).schatten_norm(), 4)
            1.3333
        """
        require(p >= 1, f"p must be at least 1; got {p}.")
        return float(np.linalg.norm(np.append(self.singular_values(), 0), p))

    def singular_values(self) -> Array:
        """Find the singular values of the infinite Hankel matrix.

        Returns:
            Those that are not zero, from the largest down.

        Raises:
            DivergenceError: If the sum of the squared weights diverges.

        Examples:
            >>> two = WFA([1, 1], [[[0.5, 0], [0, 0.1]]], [1, 1])
            >>> two.singular_values().round(2).tolist()
            [2.24, 0.11]
        """
        return gramians.singular_value_form(self)[1]

    def singular_value_automaton(self) -> WFA:
        """Find the singular value automaton (Balle, Panangaden and Precup 2015).

        Returns:
            The minimal automaton whose two Gramians are the diagonal of the singular values.

        Examples:
            >>> two = WFA([1, 1], [[[0.5, 0], [0, 0.1]]], [1, 1])
            >>> two.singular_value_automaton().equivalent(two)
            True
        """
        return as_wfa(gramians.singular_value_form(self)[0])

    def truncate(self, n: int) -> WFA:
        """Approximate the function with fewer states.

        Args:
            n: The most states to keep.

        Returns:
            The n leading states of the singular value automaton.

        Examples:
            >>> two = WFA([1, 1], [[[0.5, 0], [0, 0.1]]], [1, 1])
            >>> round(two.truncate(1).distance(two), 1)
            0.1
        """
        kept, full = slice(check_count("The number of states", n)), self.singular_value_automaton()
        parts = full.initial[kept], full.transitions[:, kept, kept], full.final[kept]
        return WFA(*parts, self._alphabet, has_paths=False)

    def truncation_bound(self, n: int) -> float:
        """Bound the distance to `truncate(n)`.

        Args:
            n: The number of states kept.

        Returns:
            The l2 norm of the singular values that are dropped.

        Examples:
            >>> two = WFA([1, 1], [[[0.5, 0], [0, 0.1]]], [1, 1])
            >>> round(two.truncation_bound(1), 2)
            0.11
        """
        dropped = self.singular_values()[check_count("The number of states", n) :]
        return float(np.linalg.norm(dropped))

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
            return semirings.evaluate(self, self.encode(sequences), semiring)

    def best_path(self, sequence: Iterable[Symbol]) -> paths.Path | None:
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
        return paths.best_path(self, self.encode([sequence]))

    def likeliest_strings(self, k: int = 5) -> list[tuple[list[Symbol], float]]:
        """Find the strings whose weights are largest in size, by an exact best-first search.

        Args:
            k: The most strings to return.

        Returns:
            Each string with its weight, from the largest down.

        Examples:
            >>> coin = WFA([1], [[[0.3]], [[0.2]]], [0.5], "ht")
            >>> [string for string, _ in coin.likeliest_strings(3)]
            [[], ['h'], ['t']]
        """
        return paths.heaviest_strings(self, check_count("k", k))


def as_wfa(automaton: Automaton) -> WFA:
    """Give an algorithm's result the methods of a `WFA`. Its arrays are shared, and not checked."""
    if isinstance(automaton, WFA):
        return automaton
    wfa = WFA.__new__(WFA)
    vars(wfa).update(vars(automaton))
    return wfa


def _stored_parts(wfa: WFA) -> list[Any]:
    """Return the constructor's arguments, without the last where its default is right."""
    parts = [wfa.initial, wfa.operators, wfa.final, wfa.alphabet, wfa.has_paths]
    return parts if wfa.has_paths or wfa.is_rounded else [*parts, wfa.is_rounded]


def from_arcs(initial: Array, arcs: Arcs, final: Array, alphabet: Sequence[Symbol]) -> WFA:
    """Return an automaton with whichever storage suits the number of arcs."""
    return WFA(initial, operators_for(arcs, len(alphabet), len(initial)), final, alphabet)


store_as("WFA", WFA, _stored_parts, lambda parts: WFA(*parts))
