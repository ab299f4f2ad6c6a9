"""The fitted transducer."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from wfalearn.automata.iowfa import IOWFA
from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Alphabet
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Sequences, number_symbols, recode
from wfalearn.data.strings import StringCheck
from wfalearn.runtime.arrays import Array, check_array, log_shares
from wfalearn.runtime.errors import LimitError, check_count, require
from wfalearn.runtime.progress import track
from wfalearn.runtime.tags import stored
from wfalearn.runtime.threads import parallel_map
from wfalearn.tasks.model import SequenceReader
from wfalearn.tasks.transduction.channel import find_candidates
from wfalearn.tasks.transduction.ensemble import Ensemble, Ranked
from wfalearn.tasks.transduction.lexicon import Lexicon
from wfalearn.tasks.transduction.rewriter import best_of_each
from wfalearn.tasks.transduction.settings import SETTINGS

LONGEST = 2000
MOST_BEST = 1000


@stored("FittedTransducer")
@dataclass(frozen=True, eq=False)
class FittedTransducer(SequenceReader):
    """A transducer. `edit_odds` has the probability of each edit, as `fit_edits` lays them out."""

    task = "transduce"
    outputs: Alphabet
    machine: Ensemble
    edit_odds: Array

    def __post_init__(self) -> None:
        shape = len(self.encoding.codes) + 2, len(self.outputs) + 2
        require(self.machine.channel.costs.shape == shape, "The alphabets do not fit.")
        check_array("edits", self.edit_odds, np.float64, *shape)

    def summary(self) -> str:
        return (
            f"Transducer from {len(self.encoding.codes):,} symbols to {len(self.outputs):,}, "
            f"which it writes in {self.machine.chunks.size:,} kinds of chunk"
        )

    @property
    def edits(self) -> IOWFA:
        """The one-state transducer that aligned the pairs, with the probability of each edit."""
        known = np.delete(np.delete(self.edit_odds, -2, axis=0), -2, axis=1).ravel()
        pairs = [(a, b) for a in [*self.encoding.coded, None] for b in [*self.outputs, None]]
        return IOWFA.from_pairs(WFA([1], known[:-1, None, None], [1], pairs[:-1]))

    def top_k(self, X: Sequences, k: int = 5, lexicon: Any = None) -> list[list[tuple]]:
        """Give the likeliest outputs of each input.

        Args:
            X: Inputs.
            k: The most outputs to give for each.
            lexicon: The outputs that are allowed, or a dict of how frequent each is.

        Returns:
            For each input, pairs of an output and its probability, best first. The probabilities
            are shares among the outputs that the search found.

        Examples:
            >>> model = wl.Transducer("quick").fit(["ab", "ba"], ["AB", "BA"])
            >>> [(output, round(share)) for output, share in model.top_k(["ab"], 1)[0]]
            [(['A', 'B'], 1)]
        """
        require(check_count("k", k) <= MOST_BEST, f"k must be at most {MOST_BEST:,}.")
        batch, symbols = number_symbols(X)
        self.encoding.check(symbols)
        check_lengths(batch, "input")
        alphabet = Alphabet(dict.fromkeys([*self.encoding.coded, *symbols]))
        inputs, inverse = recode(batch, symbols, alphabet).distinct()
        if lexicon is None:
            outputs, search = self._free_search(alphabet, k)
        else:
            outputs, search = self._lexicon_search(alphabet, lexicon, k)
        guesses: list[list[tuple]] = [[] for _ in range(inputs.size)]
        runs = inputs.runs(max(8000 // k, 1), 1000)
        results = parallel_map(lambda run: search(inputs.window(run)), runs)
        for run, ranked in zip(runs, track(results, "Rewriting", len(runs)), strict=True):
            best = best_of_each(ranked.logs, ranked.rows, k)
            found, shares = ranked.outputs.take(best), np.exp(ranked.logs[best]).tolist()
            spelled = found.split(outputs.decode(found.tokens))
            for row, output, share in zip(ranked.rows[best].tolist(), spelled, shares, strict=True):
                guesses[run.start + row].append((output, share))
        return [[(list(y), share) for y, share in guesses[row]] for row in inverse.tolist()]

    def predict(self, X: Sequences, lexicon: Any = None) -> list[list[Any]]:
        """Give the likeliest output of each input.

        Args:
            X: Inputs.
            lexicon: The outputs that are allowed, or a dict of how frequent each is.

        Returns:
            A list of symbols for each.

        Examples:
            >>> model = wl.Transducer("quick").fit(["ab", "ba"], ["AB", "BA"])
            >>> model.predict(["ab"]), model.predict(["ab"], lexicon=["ABB", "BBBB"])
            ([['A', 'B']], [['A', 'B', 'B']])
        """
        return [guesses[0][0] for guesses in self.top_k(X, 1, lexicon)]

    def score(self, X: Sequences, Y: Sequences) -> float:
        """Say how accurate the transducer is on whole outputs.

        Args:
            X: Inputs.
            Y: The true output of each.

        Returns:
            The share of the outputs that are wholly right.

        Examples:
            >>> wl.Transducer("quick").fit(["ab", "ba"], ["AB", "BA"]).score(["ab"], ["AB"])
            1.0
        """
        guesses, (batch, symbols) = self.predict(X), number_symbols(Y)
        StringCheck(self.outputs)(symbols)
        truth = batch.split([symbols[code] for code in batch.tokens.tolist()])
        n_inputs = len(guesses)
        require(n_inputs == len(truth) > 0, f"There are {n_inputs} inputs, {len(truth)} outputs.")
        return float(np.mean([guess == y for guess, y in zip(guesses, truth, strict=True)]))

    def _free_search(self, inputs: Alphabet, k: int) -> tuple[Alphabet, Callable]:
        """Return the outputs' alphabet, and a function from a batch of inputs to its `Ranked`."""
        copied = inputs if self.machine.is_copying else ()
        outputs = Alphabet(dict.fromkeys([*self.outputs, *copied]))
        copies = outputs.encode(inputs)
        copies[copies == len(outputs)] = -1
        return outputs, lambda batch: self.machine.rewrite(batch, copies, k)

    def _lexicon_search(self, inputs: Alphabet, lexicon: Any, k: int) -> tuple[Alphabet, Callable]:
        """Like `_free_search`, among the words of a lexicon."""
        entries = sorted(lexicon, key=repr) if isinstance(lexicon, Set) else lexicon
        batch, symbols = number_symbols(list(entries) if isinstance(entries, Mapping) else entries)
        require(batch.size, "The lexicon is empty.")
        StringCheck(self.outputs)(symbols)
        check_lengths(batch, "lexicon's word")
        outputs = Alphabet(dict.fromkeys([*self.outputs, *symbols]))
        words, _ = recode(batch, symbols, outputs).distinct()
        priors = np.zeros(words.size)
        if isinstance(lexicon, Mapping):
            require(words.size == batch.size, "The lexicon lists a word twice.")
            priors = _log_frequencies(list(lexicon.values()))
        copies, index = outputs.encode(inputs), Lexicon.of(words)
        channel = self.machine.channel.widened(copies, len(outputs), self.machine.is_copying)
        n_candidates = SETTINGS.n_candidates + 2 * (k - 1)
        # A farther word may still win if it is much the commoner.
        margin = SETTINGS.lexicon_margin * min(k, 2) + np.ptp(priors) / 2

        def search(batch: Batch) -> Ranked:
            found = find_candidates(channel.costs, copies, batch, index, n_candidates, margin)
            logs = log_shares(channel.scores(found) + priors[found.words], found.rows)
            return Ranked(words.take(found.words), found.rows, logs)

        return outputs, search


def _log_frequencies(values: list[Any]) -> Array:
    try:
        counts = np.array(values, float)
    except TypeError, ValueError:
        counts = np.array(np.nan)
    are_positive = counts.ndim == 1 and (np.isfinite(counts) & (counts > 0)).all()
    require(are_positive, "A lexicon's frequencies must be positive numbers.")
    return np.log(counts)


def check_lengths(batch: Batch, what: str) -> None:
    """Refuse a sequence whose grid of alignments would be too large."""
    if batch.lengths.max(initial=0) > LONGEST:
        raise LimitError(
            f"The {what} at index {batch.lengths.argmax()} has {batch.lengths.max():,} symbols, "
            f"over the limit of {LONGEST:,}; cut it into pieces."
        )
