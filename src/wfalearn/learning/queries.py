"""Learning an automaton from a black box that gives the value of any string."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Alphabet, Symbol
from wfalearn.hankel.exact import HankelBlock, reconstruct
from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.runtime.errors import InputError, check_count, count_or_auto, require
from wfalearn.runtime.threads import slices

String = tuple[int, ...]
Function = Callable[[list[list[Any]]], ArrayLike]

N_CHECKS, MOST_CHECK_ROUNDS, CLEAN_ROUNDS = 1000, 100, 9
AGREEMENT, ROUNDING = 1e-6, 1e-10
INDEPENDENCE = 1e-9
LONGEST_CHECK, LONGEST_DETOUR = 64, 3
GROWTH = 0.2
QUERIES_AT_ONCE = 100_000


class LearnedWFA(WFA):
    """An automaton from `learn_function`.

    Attributes:
        error: The relative l2 error on random strings that had no part in choosing it.
        is_exact: Whether it agreed with the function on every one of them.
        n_queries: The number of distinct strings asked about.
    """

    error: float
    is_exact: bool
    n_queries: int

    @classmethod
    def of(cls, wfa: WFA, error: float, is_exact: bool, n_queries: int) -> "LearnedWFA":
        learned = cls(wfa.initial, wfa.operators, wfa.final, wfa.alphabet)
        learned.error, learned.is_exact, learned.n_queries = error, is_exact, n_queries
        return learned


class _Table:
    """A basis, and every answer so far. No string is asked about twice."""

    def __init__(self, function: Function, alphabet: Alphabet, rng: np.random.Generator) -> None:
        self.function, self.alphabet, self.rng = function, alphabet, rng
        self.answers: dict[String, float] = {}
        self.largest: dict[int, float] = {}  # by length
        self.prefixes: list[String] = [()]
        self.suffixes: list[String] = [()]

    def ask(self, strings: list[String]) -> Array:
        new, symbols = (
            [x for x in dict.fromkeys(strings) if x not in self.answers],
            tuple(self.alphabet),
        )
        for part in slices(len(new), QUERIES_AT_ONCE):
            asked = [[symbols[code] for code in x] for x in new[part]]
            values = np.asarray(self.function(asked), float)
            require(
                values.shape == (len(asked),),
                f"f must return a value for each of {len(asked)} sequences; got {values.shape}.",
            )
            if not np.isfinite(values).all():
                raise InputError(
                    f"f is not finite at {asked[np.isfinite(values).argmin()]!r:.200}."
                )
            for string, value in zip(new[part], values.tolist(), strict=True):
                self.answers[string] = value
                if abs(value) > self.largest.get(len(string), 0):
                    self.largest[len(string)] = abs(value)
        return np.fromiter(map(self.answers.__getitem__, strings), float, len(strings))

    def block(self) -> HankelBlock:
        middles = [(), *((code,) for code in range(len(self.alphabet)))]
        strings = [
            p + middle + s for middle in middles for p in self.prefixes for s in self.suffixes
        ]
        values, *shifted = self.ask(strings).reshape(len(middles), len(self.prefixes), -1)
        return HankelBlock(
            list(self.prefixes), list(self.suffixes), values, dict(enumerate(shifted))
        )

    def checks(self, n: int, wfa: WFA | None = None) -> list[String]:
        """Return random strings. Most follow the automaton, since others may all weigh zero."""
        k, rng = len(self.alphabet), self.rng
        longest = max(
            LONGEST_CHECK, 2 * max(map(len, self.prefixes)) + 2 * max(map(len, self.suffixes))
        )
        walks = rng.integers(k, size=(n, longest))
        if wfa is not None and wfa.n_states:
            states, guided = np.tile(wfa.initial, (n, 1)), np.arange(n) % 3 > 0
            for position in range(longest):
                onward = states @ wfa.transitions
                sizes = np.linalg.norm(onward, axis=2) + 1e-300
                likely = (sizes**0.2 / rng.exponential(size=sizes.shape)).argmax(axis=0)
                walks[:, position] = np.where(
                    guided & (rng.random(n) > 0.03), likely, walks[:, position]
                )
                taken = walks[:, position], np.arange(n)
                states = onward[taken] / sizes[taken][:, None]
        lengths = (longest * rng.random(n) ** 3).round().astype(int).tolist()
        endings = [self.suffixes[i] for i in rng.integers(len(self.suffixes), size=n)]
        return [
            (*walk[:size], *end)
            for walk, size, end in zip(walks.tolist(), lengths, endings, strict=True)
        ]

    def detours(self, n: int) -> list[String]:
        """Return strings that leave the block by a few symbols, where a missed state would show."""
        rng, k = self.rng, len(self.alphabet)
        middles = rng.integers(k, size=(n, LONGEST_DETOUR)).tolist()
        lengths = rng.integers(2, LONGEST_DETOUR + 1, n).tolist()
        starts, ends = (
            [side[i] for i in rng.integers(len(side), size=n)]
            for side in (self.prefixes, self.suffixes)
        )
        parts = zip(starts, middles, lengths, ends, strict=True)
        return [(*start, *middle[:size], *end) for start, middle, size, end in parts]

    def compare(self, wfa: WFA, strings: list[String]) -> tuple[float, String | None]:
        """Return the relative error, and the shortest string on which the two disagree."""
        truth, lengths = self.ask(strings), np.array([len(x) for x in strings])
        with np.errstate(over="ignore", invalid="ignore"):
            errors = np.nan_to_num(np.abs(wfa.weights(strings) - truth), nan=np.inf)
            error = float(np.linalg.norm(errors) / (np.linalg.norm(truth) or 1))
        # Values shrink or grow with length, so each is judged against those of its own length.
        typical = sum_by(lengths, np.abs(truth), lengths.max() + 1)[lengths]
        largest = np.maximum.accumulate([self.largest.get(n, 0) for n in range(lengths.max() + 1)])
        overall = np.maximum(largest[lengths], largest[largest > 0][:1].sum())
        nearby = np.where(typical > 0, typical + 1e-4 * overall, overall)
        allowed = AGREEMENT * np.abs(truth) + ROUNDING * nearby
        wrong = [x for x, is_wrong in zip(strings, errors > allowed, strict=True) if is_wrong]
        return error, min(wrong, key=len, default=None)

    def grow(self, block: HankelBlock, witness: String | None, most: int) -> None:
        """Add the one-symbol extensions that say most, or else the parts of a counterexample."""
        shifted, codes = np.array(list(block.shifted.values())), range(len(self.alphabet))
        rows = [(*p, code) for code in codes for p in self.prefixes]
        columns = [(code, *s) for code in codes for s in self.suffixes]
        n_new = max(2, int(GROWTH * len(self.prefixes)))
        new_rows, row_gain = _most_telling(
            block.values, np.concatenate(shifted), rows, set(self.prefixes), n_new
        )
        turned = np.concatenate(shifted.transpose(0, 2, 1))
        new_columns, column_gain = _most_telling(
            block.values.T, turned, columns, set(self.suffixes), n_new
        )
        if witness is not None and not (row_gain or column_gain):
            new_rows = [witness[:i] for i in range(len(witness) + 1)]
            new_columns = [witness[i:] for i in reversed(range(len(witness) + 1))]
        self.prefixes = list(dict.fromkeys(self.prefixes + new_rows))[:most]
        self.suffixes = list(dict.fromkeys(self.suffixes + new_columns))[:most]


def _most_telling(
    known: Array, candidates: Array, names: list[String], taken: set[String], n: int
) -> tuple[list[String], bool]:
    """Pick rows outside the span of those known, then the heaviest. Say if any was outside."""
    is_free = np.array([name not in taken for name in names])
    both = np.vstack([known, candidates])
    both = both / np.maximum(np.linalg.norm(both, axis=0), 1e-13 * np.abs(both).max() + 1e-300)
    sizes = np.linalg.norm(both, axis=1)
    units = both / np.maximum(sizes, 1e-13 * sizes.max() + 1e-300)[:, None]
    span = linalg.orth(units[: len(known)].T, INDEPENDENCE / 10)
    outside = units[len(known) :] - units[len(known) :] @ span @ span.T
    weights = np.sqrt(sizes[len(known) :]) * is_free
    outside *= (np.linalg.norm(outside, axis=1) > INDEPENDENCE)[:, None] * weights[:, None]
    core, order = linalg.qr(outside.T, mode="r", pivoting=True)
    n_outside = int((np.abs(core.diagonal()) > INDEPENDENCE * np.abs(core[0, 0])).sum())
    heaviest = np.argsort(-weights - is_free, kind="stable")
    chosen = list(dict.fromkeys([*order[:n_outside].tolist(), *heaviest.tolist()]))
    return [names[i] for i in chosen[:n]], n_outside > 0


def learn_function(
    f: Function,
    alphabet: Iterable[Symbol],
    n_states: int | str = "auto",
    *,
    max_queries: int = 300_000,
    random_state: Any = 0,
) -> LearnedWFA:
    """Learn an automaton for a function that takes a list of sequences and returns their values.

    The basis grows until the automaton agrees with `f` on random strings, which it does once it has
    the rank of a rational function. If that takes more than `max_queries`, or more than `n_states`,
    the result is an approximation: see its `error` and `is_exact`.
    """
    symbols, wanted = Alphabet(alphabet), count_or_auto("n_states", n_states)
    require(symbols, "The alphabet is empty.")
    check_count("max_queries", max_queries, 8 * (len(symbols) + 1))
    table = _Table(f, symbols, np.random.default_rng(random_state))
    n_checks, cell_cost = min(N_CHECKS, max_queries // 8), len(symbols) + 1
    n_round = n_checks // 3 + 2
    spare = min(MOST_CHECK_ROUNDS, max(1, max_queries // (8 * n_round)))
    most = int(((max_queries - spare * n_round - 3 * n_checks) / cell_cost) ** 0.5)
    most = most if wanted is None else min(most, 8 * wanted + 40)
    checks = table.checks(n_checks)
    while True:
        block = table.block()
        wfa = reconstruct(block)
        _, witness = table.compare(wfa, checks)
        # Agreement must survive strings that suit this automaton, and strings next to its block.
        for _ in range(CLEAN_ROUNDS):
            if witness is None and spare:
                fresh = table.checks(n_round // 2, wfa) + table.detours(n_round // 2)
                checks, witness, spare = checks + fresh, table.compare(wfa, fresh)[1], spare - 1
        if witness is None or min(block.values.shape) >= most:
            break
        table.grow(block, witness, most)
        if (len(table.prefixes), len(table.suffixes)) == block.values.shape:
            break
    if witness is not None or wfa.n_states > (wanted or wfa.n_states):
        wfa = _approximation(table, block, wanted, table.checks(n_checks, wfa))
    error, witness = table.compare(wfa, table.checks(n_checks, wfa))
    named = WFA(wfa.initial, wfa.operators, wfa.final, symbols)
    return LearnedWFA.of(named, error, witness is None, len(table.answers))


def _approximation(
    table: _Table, block: HankelBlock, wanted: int | None, checks: list[String]
) -> WFA:
    """Return the truncation with the least error on the checks."""
    highest = min(block.values.shape)
    ranks = (
        [wanted] if wanted else np.unique(np.geomspace(1, highest, 12).round().astype(int)).tolist()
    )
    candidates = [
        reconstruct(block, rank, evening=power) for rank in ranks for power in (0.25, 0.5)
    ]
    return min(candidates, key=lambda wfa: table.compare(wfa, checks)[0])
