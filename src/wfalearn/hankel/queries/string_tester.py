"""Strings on which to check an automaton."""

from collections.abc import Sequence
from itertools import groupby, product

import numpy as np

from wfalearn.automata.wfa import WFA
from wfalearn.hankel.queries.importance import importance_sample
from wfalearn.hankel.queries.report import WeightedInputs
from wfalearn.hankel.queries.settings import SETTINGS
from wfalearn.hankel.queries.string_table import String, StringTable
from wfalearn.runtime.arrays import Array

LARGEST_FAR_VALUE = 1e30
# Limits of the sweep: every word that is shorter than a pattern, and more while they are few.
FEW_WORDS, LONGEST_WORD, SWEEP_LENGTH = 1000, 8, 128


class StringTester:
    """The `Tester` for strings of codes."""

    noun = "string"

    def __init__(self, table: StringTable, rng: np.random.Generator) -> None:
        self.table, self.n_symbols, self.rng = table, table.n_symbols, rng

    def weigh(self, automaton: WFA, inputs: Sequence[String]) -> Array:
        return automaton.weights(inputs)

    @property
    def _longest(self) -> int:
        in_block = max(map(len, self.table.prefixes)) + max(map(len, self.table.suffixes))
        return max(SETTINGS.check_size, 2 * in_block)

    def random(self, n: int) -> list[String]:
        return self._cut_short(self.rng.integers(self.n_symbols, size=(n, self._longest)).tolist())

    def guided(self, automaton: WFA, n: int) -> list[String]:
        n_walks = (n + 2) // 3
        walks = self._cut_short(self._walks(automaton, n_walks, self._longest))
        endings = self._pick(self.table.suffixes, n_walks)
        completed = [walk + ending for walk, ending in zip(walks, endings, strict=True)]
        return completed + self._detours(n - n_walks)

    def _walks(self, wfa: WFA, n: int, length: int) -> list[list[int]]:
        """Return random strings. Most follow the automaton, since others may all weigh zero."""
        walks = self.rng.integers(self.n_symbols, size=(n, length))
        states, is_guided = np.tile(wfa.initial, (n, 1)), np.arange(n) % 3 > 0
        for position in range(length if wfa.n_states else 0):
            successors = states @ wfa.transitions
            sizes = np.linalg.norm(successors, axis=2) + 1e-300
            likely = (sizes**0.2 / self.rng.exponential(size=sizes.shape)).argmax(axis=0)
            follows = is_guided & (self.rng.random(n) > 2 / length)
            walks[follows, position] = likely[follows]
            taken = walks[:, position], np.arange(n)
            states = successors[taken] / sizes[taken][:, None]
        return list(walks.tolist())

    def _cut_short(self, walks: list[list[int]]) -> list[String]:
        shares = self.rng.random(len(walks)) ** 3
        return [tuple(x[: round(len(x) * share)]) for x, share in zip(walks, shares, strict=True)]

    def _pick(self, strings: Sequence[String], n: int) -> list[String]:
        return [strings[i] for i in self.rng.integers(len(strings), size=n)]

    def _detours(self, n: int) -> list[String]:
        """Return strings that leave the block by a few symbols, where a missed state would show."""
        middles = self.rng.integers(self.n_symbols, size=(n, SETTINGS.longest_detour)).tolist()
        lengths = self.rng.integers(2, SETTINGS.longest_detour + 1, n).tolist()
        # A suffix that has a value after many states is likely to have one after a new state.
        reach = (self.table.values != 0).sum(axis=0) + 0.1
        columns = self.rng.choice(len(reach), n, p=reach / reach.sum())
        starts, ends = self._pick(self.table.prefixes, n), [self.table.suffixes[j] for j in columns]
        parts = zip(starts, middles, lengths, ends, strict=True)
        return [(*start, *middle[:length], *end) for start, middle, length, end in parts]

    def variants(self, known: Sequence[String], n: int) -> list[String]:
        changes = (self._stretched, self._pumped, self._edited)
        made = [changes[i % 3](string) for i, string in enumerate(self._pick(known, n - n // 4))]
        for first, second in zip(self._pick(known, n // 4), self._pick(known, n // 4), strict=True):
            stop, start = self.rng.integers([len(first) + 1, len(second) + 1])
            made.append(first[:stop] + second[start:])
        longest = self._longest
        return [string[:longest] for string in made]

    def _stretched(self, string: String) -> String:
        """Lengthen every run alike. This keeps a string in a language that compares counts."""
        runs = [(code, len(list(run))) for code, run in groupby(string)]
        extra = int(self.rng.integers(1, SETTINGS.most_repeats))
        is_scaled = self.rng.random() < 0.5
        return tuple(code for code, n in runs for _ in range(n + extra * (n if is_scaled else 1)))

    def _pumped(self, string: String) -> String:
        """Repeat two parts equally often, as in the pumping lemma for context-free languages."""
        a, b, c, d = np.sort(self.rng.integers(len(string) + 1, size=4))
        times = int(self.rng.integers(2, SETTINGS.most_repeats + 1))
        return string[:a] + string[a:b] * times + string[b:c] + string[c:d] * times + string[d:]

    def _edited(self, string: String) -> String:
        place, n_dropped, n_added = self.rng.integers([len(string) + 1, 2, 2])
        added = tuple(self.rng.integers(self.n_symbols, size=n_added).tolist())
        return string[:place] + added + string[place + n_dropped :]

    def far(self, automaton: WFA) -> list[String]:
        found: list[String] = []
        for length in SETTINGS.far_lengths:
            strings = [tuple(walk) for walk in self._walks(automaton, SETTINGS.n_far, length)]
            periods = self.all_of_size(1)[: SETTINGS.n_far]
            periods += [x[: 2 + i % 3] for i, x in enumerate(strings)]
            strings += [(period * length)[:length] for period in periods]
            # A function that grows fast is not asked for values that it may be unable to hold.
            if automaton.log_weights(strings).logs.max() > np.log(LARGEST_FAR_VALUE):
                break
            found += strings
        return found

    def sweep(self, most: int) -> list[String]:
        n_patterns = self.count_of_size(SETTINGS.swept_pattern)
        most_words = min(most, max(FEW_WORDS, n_patterns // self.n_symbols))
        lengths = [n for n in range(LONGEST_WORD + 1) if self.count_of_size(n) <= most_words]
        words = [word for length in lengths for word in self.all_of_size(length)]
        n_texts = min(most, SETTINGS.sweep_coverage * n_patterns // SWEEP_LENGTH)
        texts = self.rng.integers(self.n_symbols, size=(n_texts, SWEEP_LENGTH)).tolist()
        return words + [tuple(text) for text in texts]

    def count_of_size(self, size: int) -> int:
        return int(self.n_symbols**size)

    def all_of_size(self, size: int) -> list[String]:
        return list(product(range(self.n_symbols), repeat=size))

    def conclusive_size(self, n_states: int, is_varied: bool) -> float:
        """Automata of n and m states that agree on all strings shorter than n + m are equal.

        Less is asked where guided checks have already tried the function in many places.
        """
        return SETTINGS.swept_pattern if is_varied else 2 * n_states + 2

    def smaller(self, witness: String) -> list[String]:
        n, found = len(witness), []
        gaps = [int(max(n // parts, 1)) for parts in (1.25, 2, 4, SETTINGS.n_string_cuts)]
        for gap in dict.fromkeys([*gaps, 1]):
            starts = np.unique(np.linspace(0, max(n - gap, 0), SETTINGS.n_string_cuts, dtype=int))
            found += [witness[:start] + witness[start + gap :] for start in starts]
        return [string for string in found if len(string) < n]

    def weighted(self, guide: WFA, n: int) -> WeightedInputs | None:
        return importance_sample(guide, n, self.rng)
