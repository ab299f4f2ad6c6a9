"""The input-output weighted automaton."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wfalearn.automata.core import Automaton, LogWeights, derived
from wfalearn.automata.epsilons import closure, without_epsilons
from wfalearn.automata.lockstep import by_position, per_token
from wfalearn.automata.operators import Arcs, joined, step
from wfalearn.automata.paths import heaviest_strings
from wfalearn.automata.rational import absolute, paired, rebuilt
from wfalearn.automata.recursions import backward, forward, step_each
from wfalearn.automata.sums import Sparse
from wfalearn.automata.wfa import WFA, as_wfa, from_arcs
from wfalearn.data.alphabet import Alphabet, Symbol, in_natural_order
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Sequences, number_symbols, recode
from wfalearn.runtime.arrays import Array, check_indices, spans
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.errors import DivergenceError, check_choice, check_count, require
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.tags import store_as

SIDES = ("input", "output")
Pair = tuple[Symbol | None, Symbol | None]


class IOWFA:
    """A weighted transducer: f(x, y) is the sum over the paths that read x and write y. Immutable.

    Args:
        initial, final: A weight per state.
        transitions: `{(input, output): matrix[from, to]}`. None on either side is epsilon.

    Attributes:
        pairs: The `WFA` over those pairs, which gives the weight of one alignment.

    Examples:
        >>> rewrite = IOWFA([1], {("a", "x"): [[0.75]], ("a", None): [[0.25]]}, [1])
        >>> round(rewrite("aa", "x"), 6)
        0.375
    """

    pairs: WFA

    def __init__(
        self, initial: ArrayLike, transitions: Mapping[Pair, ArrayLike], final: ArrayLike
    ) -> None:
        is_table = isinstance(transitions, Mapping) and transitions
        require(is_table, "transitions must be a dict, {(input, output): matrix}.")
        wfa = WFA(initial, list(transitions.values()), final, transitions)  # type: ignore[arg-type]
        self.pairs = self.from_pairs(wfa).pairs

    @classmethod
    def from_pairs(cls, wfa: Automaton) -> IOWFA:
        """Read an automaton over pairs as a transducer.

        Args:
            wfa: An automaton whose symbols are `(input, output)`, with None for epsilon.

        Returns:
            The transducer with the same paths.

        Examples:
            >>> IOWFA.from_pairs(wl.WFA([1], [[[1]]], [1], [("a", "x")]))("aa", "xx")
            1.0
        """
        for pair in wfa.alphabet:
            require(isinstance(pair, tuple) and len(pair) == 2, f"{pair!r} is not a pair.")
        if (None, None) in wfa.alphabet:
            kept = Alphabet(pair for pair in wfa.alphabet if pair != (None, None))
            wfa = _relabelled(wfa, _codes(kept, wfa.alphabet), kept)
        transducer = cls.__new__(cls)
        transducer.pairs = as_wfa(wfa)
        return transducer

    @property
    def n_states(self) -> int:
        return self.pairs.n_states

    @cached_property
    def _alphabets(self) -> list[Alphabet]:
        sides = (dict.fromkeys(pair[side] for pair in self.pairs.alphabet) for side in range(2))
        return [Alphabet(in_natural_order(s for s in side if s is not None)) for side in sides]

    @cached_property
    def codes(self) -> list[Array]:
        """The code of each pair's input, and of its output, with -1 for epsilon."""
        return [_codes(self._alphabets[i], [p[i] for p in self.pairs.alphabet]) for i in range(2)]

    @property
    def input_alphabet(self) -> Alphabet:
        return self._alphabets[0]

    @property
    def output_alphabet(self) -> Alphabet:
        return self._alphabets[1]

    def __repr__(self) -> str:
        sizes = f"{len(self.input_alphabet):,} inputs and {len(self.output_alphabet):,} outputs"
        return f"<IOWFA with {self.n_states:,} states, {sizes}>"

    def __call__(self, x: Iterable[Symbol], y: Iterable[Symbol]) -> float:
        """Return the weight of one pair, over all its alignments."""
        return float(self.weights([x], [y])[0])

    def weights(self, X: Sequences, Y: Sequences) -> Array:
        """Weigh pairs of sequences.

        Args:
            X: The inputs.
            Y: An output for each.

        Returns:
            The weight of each pair, summed over its alignments.

        Examples:
            >>> rewrite = IOWFA([1], {("a", "x"): [[0.75]], ("a", None): [[0.25]]}, [1])
            >>> rewrite.weights(["a", "aa"], ["x", ""]).round(6).tolist()
            [0.75, 0.0625]
        """
        return self.log_weights(X, Y).plain()

    def log_weights(self, X: Sequences, Y: Sequences) -> LogWeights:
        """Weigh pairs of any length, without underflow. A pair costs three steps times |x| |y|.

        Args:
            X: The inputs.
            Y: An output for each.

        Returns:
            The sign of each pair's weight, and the natural log of its size.

        Examples:
            >>> rewrite = IOWFA([1], {("a", "x"): [[0.75]], ("a", None): [[0.25]]}, [1])
            >>> round(rewrite.log_weights(["a" * 1000], [""]).logs[0])
            -1386
        """
        inputs, outputs = (self._encode(side, each) for side, each in enumerate((X, Y)))
        counts = f"{inputs.size} inputs, {outputs.size} outputs"
        require(inputs.size == outputs.size, f"There are {counts}.")
        shape = len(self.input_alphabet) + 1, len(self.output_alphabet) + 1
        check_memory(4.0 * shape[0] * shape[1], "The table of pairs", "trim it")
        table = np.full(shape, len(self.pairs.alphabet), np.int32)
        table[tuple(self.codes)] = np.arange(len(self.pairs.alphabet))
        states, scales = np.zeros((inputs.size, self.n_states)), np.zeros(inputs.size)
        states[:] = self.pairs.initial
        _weigh(self.pairs.operators, table, (*inputs, *outputs), states, scales)
        return LogWeights.of(states @ self.pairs.final, scales)

    def _encode(self, side: int, sequences: Sequences) -> Batch:
        return recode(*number_symbols(sequences), self._alphabets[side], strict=True)

    def invert(self) -> IOWFA:
        """Exchange inputs and outputs.

        Returns:
            The transducer for (y, x) -> f(x, y).

        Examples:
            >>> rewrite = IOWFA([1], {("a", "x"): [[0.75]], ("a", None): [[0.25]]}, [1])
            >>> round(rewrite.invert()("x", "a"), 6)
            0.75
        """
        return IOWFA.from_pairs(
            derived(self.pairs, alphabet=[(y, x) for x, y in self.pairs.alphabet])
        )

    def project(self, side: str = "output") -> WFA:
        """Keep one side, and sum over the other.

        Args:
            side: `"input"` or `"output"`.

        Returns:
            The automaton of that side.

        Examples:
            >>> rewrite = IOWFA([1], {("a", "x"): [[0.75]], ("a", None): [[0.25]]}, [1])
            >>> round(rewrite.project("input")("aaa"), 6)
            1.0
        """
        check_choice("side", side, SIDES)
        which = SIDES.index(side)
        return _relabelled(self.pairs, self.codes[which], self._alphabets[which])

    def compose(self, acceptor: WFA, side: str = "input") -> IOWFA:
        """Weigh one side by an automaton as well.

        Args:
            acceptor: The automaton, for g.
            side: `"input"` or `"output"`.

        Returns:
            The transducer for f(x, y) g(x) or, on the output side, f(x, y) g(y).

        Examples:
            >>> rewrite = IOWFA([1], {("a", "x"): [[0.75]], ("a", None): [[0.25]]}, [1])
            >>> round(rewrite.compose(wl.WFA([1], [[[0.5]]], [1], "a"))("a", "x"), 6)
            0.375
        """
        check_choice("side", side, SIDES)
        require(isinstance(acceptor, WFA), f"Expected a WFA; got {type(acceptor).__name__}.")
        which, n = SIDES.index(side), acceptor.n_states
        # The acceptor stands still on epsilon, which is one more symbol of its own.
        theirs = acceptor.with_alphabet(self._alphabets[which]).arcs()
        epsilon, still = len(self._alphabets[which]), np.arange(n)
        theirs = joined(theirs, Arcs(np.full(n, epsilon), still, still, np.ones(n)))
        ours, job = self.pairs.arcs(), "The composition"
        check_memory(50.0 * n * self.n_states, job, "use smaller automata")
        arcs = paired(ours, self.codes[which][ours.symbols] % (epsilon + 1), theirs, n, job)
        initial = np.kron(self.pairs.initial, acceptor.initial)
        final = np.kron(self.pairs.final, acceptor.final)
        return IOWFA.from_pairs(as_wfa(rebuilt(initial, arcs, final, self.pairs, acceptor)).trim())

    def outputs(self, x: Iterable[Symbol]) -> WFA:
        """Fix the input.

        Args:
            x: Symbols of the input alphabet.

        Returns:
            The automaton for y -> f(x, y).

        Examples:
            >>> rewrite = IOWFA([1], {("a", "x"): [[0.75]], ("a", None): [[0.25]]}, [1])
            >>> round(rewrite.outputs("aa")("xx"), 6)
            0.5625
        """
        return self._outputs(self._encode(0, [x]).tokens, 1.0)

    def _outputs(self, codes: Array, gain: float) -> WFA:
        places, n = np.arange(len(codes) + 1), len(codes)
        arcs = Arcs(codes, places[:-1], places[1:], np.full(n, gain))
        chain = from_arcs(places == 0, arcs, places == n, self.input_alphabet)
        return self.compose(chain).project()

    def best_outputs(self, x: Iterable[Symbol], k: int = 1) -> list[tuple[list[Symbol], float]]:
        """Find the outputs of largest weight for an input.

        Args:
            x: Symbols of the input alphabet.
            k: The most outputs to return.

        Returns:
            Each output with its weight, summed over its alignments, from the largest down.
            Negative weights come last, and outputs of weight zero are left out.

        Examples:
            >>> signed = IOWFA([1], {("a", "x"): [[0.1]], ("a", "y"): [[-0.5]]}, [1])
            >>> [(y, round(weight, 6)) for y, weight in signed.best_outputs("a", 2)]
            [(['x'], 0.1), (['y'], -0.5)]
        """
        k = check_count("k", k)
        batch, acceptor = self._encode(0, [x]), self._unsigned_input_side
        # The search runs at a scale where the outputs together weigh about 1.
        log_total = float(forward(acceptor.operators, batch, acceptor.initial).log_scales[0])
        if not np.isfinite(log_total):
            log_total = 0.0
        gain = np.exp(-log_total / max(len(batch.tokens), 1))
        found = heaviest_strings(self._outputs(batch.tokens, gain), k, by_size=False)
        with np.errstate(over="ignore"):
            return [(y, float(weight * np.exp(log_total))) for y, weight in found]

    @cached_property
    def _unsigned_input_side(self) -> WFA:
        """The input side without signs, since outputs that cancel say nothing of their scale."""
        if self.pairs.is_signed:
            with suppress(DivergenceError):
                return IOWFA.from_pairs(absolute(self.pairs)).project("input")
        return self._input_side[0]

    @cached_property
    def _input_side(self) -> tuple[WFA, Sparse]:
        """The automaton of the input side, and the sum over runs of arcs that read nothing."""
        insertions = closure(self.pairs.arcs().relabelled(self.codes[0]), self.n_states)
        return self.project("input"), insertions

    def marginals(self, x: Iterable[Symbol]) -> Array:
        """Find the posterior distribution of what each input symbol is rewritten as.

        Args:
            x: Symbols of the input alphabet.

        Returns:
            A row for each position, with its shares of Σ_y f(x, y), or zeros if that sum is zero.
            The columns are `output_alphabet` and then epsilon.

        Examples:
            >>> rewrite = IOWFA([1], {("a", "x"): [[0.75]], ("a", None): [[0.25]]}, [1])
            >>> rewrite.marginals("a").round(6).tolist()
            [[0.75, 0.25]]
        """
        return self.marginals_of(self._encode(0, [x]))

    def marginals_of(self, batch: Batch) -> Array:
        """Find the `marginals` of many inputs at once.

        Args:
            batch: The inputs, as positions in the input alphabet.

        Returns:
            A row for each token of the batch.

        Examples:
            >>> rewrite = IOWFA([1], {("a", "x"): [[0.75]], ("a", None): [[0.25]]}, [1])
            >>> rewrite.marginals_of(rewrite.project("input").encode(["a", "aa"])).shape
            (3, 2)
        """
        check_indices("inputs", batch.tokens, None, len(self.input_alphabet))
        (acceptor, insertions), (inputs, outputs) = self._input_side, self.codes
        order = np.argsort(inputs, kind="stable")
        bounds = np.searchsorted(inputs[order], np.arange(len(self.input_alphabet) + 1))

        def posteriors(chunk: Batch) -> Array:
            reached = forward(acceptor.operators, chunk, acceptor.initial, keep=True)
            totals = (reached.states @ acceptor.final)[:, None]
            finals = acceptor.final / np.where(totals, totals, np.inf)
            ahead = backward(acceptor.operators, chunk, reached, finals, keep=True).trellis
            places = by_position(chunk)
            sizes = np.diff(bounds)[chunk.tokens[places]]
            rows = np.arange(len(places)).repeat(sizes)
            pairs = order[spans(bounds[chunk.tokens[places]], sizes)]
            shares = np.zeros((len(places), len(self.output_alphabet) + 1))
            if len(rows):
                moved = step_each(self.pairs.operators, pairs, reached.trellis[rows])
                weights = (moved.states @ insertions * ahead[rows]).sum(axis=1)
                shares[places[rows], outputs[pairs]] = weights * np.exp(moved.log_scales)
            return shares

        return per_token(posteriors, batch, len(self.output_alphabet) + 1)


def _codes(alphabet: Alphabet, symbols: Iterable[Any]) -> Array:
    codes = alphabet.encode(symbols)
    return np.where(codes == len(alphabet), -1, codes)


def _relabelled(wfa: Automaton, codes: Array, alphabet: Alphabet) -> WFA:
    """Replace each symbol by its entry of `codes`, of which -1 is epsilon."""
    plain = without_epsilons(wfa.initial, wfa.arcs().relabelled(codes), wfa.final, alphabet)
    return as_wfa(derived(plain, wfa))


@kernel
def _weigh(operators: Any, table: Array, pairs: tuple, states: Array, log_scales: Array) -> None:
    """Fill each pair's grid a row at a time. Every cell has a state, and a scale of its own."""
    inputs, input_offsets, outputs, output_offsets = pairs
    n_states = states.shape[1]
    symbols, logs = np.empty(3, np.int32), np.empty(3)
    before, after = np.empty((3, n_states)), np.empty((3, n_states))
    for pair in range(len(states)):
        x = inputs[input_offsets[pair] : input_offsets[pair + 1]]
        y = outputs[output_offsets[pair] : output_offsets[pair + 1]]
        cells, scales = np.zeros((2, len(y) + 1, n_states)), np.zeros((2, len(y) + 1))
        for q in range(n_states):
            cells[0, 0, q] = states[pair, q]
        for i in range(len(x) + 1):
            for j in range(1 if i == 0 else 0, len(y) + 1):
                for move in range(3):  # a deletion, an insertion, a substitution
                    reads, writes = int(move != 1), int(move != 0)
                    symbols[move] = table[-1, -1]
                    if i >= reads and j >= writes:
                        symbols[move] = table[x[i - 1] if reads else -1, y[j - 1] if writes else -1]
                    logs[move] = scales[(i - reads) % 2, j - writes]
                    for q in range(n_states):
                        before[move, q] = cells[(i - reads) % 2, j - writes, q]
                step(operators, symbols, before, after, 0.0)
                top = -np.inf
                for move in range(3):
                    size = 0.0
                    for q in range(n_states):
                        size += abs(after[move, q])
                    logs[move] = logs[move] if size else -np.inf
                    top = max(top, logs[move] + np.log(size))
                scales[i % 2, j] = top = top if top > -np.inf else 0.0
                a, b, c = np.exp(logs[0] - top), np.exp(logs[1] - top), np.exp(logs[2] - top)
                for q in range(n_states):
                    cells[i % 2, j, q] = a * after[0, q] + b * after[1, q] + c * after[2, q]
        log_scales[pair] = scales[len(x) % 2, -1]
        for q in range(n_states):
            states[pair, q] = cells[len(x) % 2, -1, q]


store_as("IOWFA", IOWFA, lambda machine: machine.pairs, IOWFA.from_pairs)
