"""The estimator that rewrites a sequence as another of any length."""

from collections.abc import Mapping, Set
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from wfalearn.automata.iowfa import IOWFA
from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Alphabet
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus, Sequences, number_symbols, recode
from wfalearn.data.encoding import checked_weights, find_encoding
from wfalearn.data.strings import StringCheck
from wfalearn.data.vocabulary import DECLARE_CORPUS, check_vocabulary, has_declared_alphabet
from wfalearn.runtime.arrays import Array, log_shares, offsets_of, spans
from wfalearn.runtime.errors import InputError, LimitError, check_choice, check_count, require
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import parallel_map, threads
from wfalearn.tasks.lengths import refusing_lengths
from wfalearn.tasks.transduction.channel import N_CANDIDATES, Channel, find_candidates
from wfalearn.tasks.transduction.learner import EFFORTS, Ranked, Transduction, fit_transduction
from wfalearn.tasks.transduction.lexicon import MARGIN, Lexicon
from wfalearn.tasks.unsplit import SequenceReader

LONGEST = 2000
MOST_EDITS = 1e7
MOST_BEST = 1000

Guesses = list[tuple[list[Any], float]]


class Transducer(SequenceReader):
    """Rewrites a sequence as another, such as a word as its sounds. It finds its own alignments.

    Args:
        effort: `"quick"`, `"normal"` or `"thorough"`: at most seconds, under a minute, or minutes.
        random_state: The seed. It gives the same model at any `n_jobs`.
        n_jobs: The number of threads; -1 is every core.
    """

    task = "transduce"
    outputs_: Alphabet
    machine_: Transduction
    edit_odds_: Array

    def __init__(
        self, effort: str = "normal", *, random_state: Any = 0, n_jobs: int | None = -1
    ) -> None:
        self.effort = effort
        self.random_state = random_state
        self.n_jobs = n_jobs

    @refusing_lengths
    def fit(self, X: Sequences, Y: Sequences, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from inputs, and the output of each."""
        check_choice("effort", self.effort, EFFORTS)
        sides = [number_symbols(X), number_symbols(Y)]
        n_inputs, n_outputs = (batch.size for batch, _ in sides)
        require(n_inputs == n_outputs, f"There are {n_inputs} inputs but {n_outputs} outputs.")
        require(n_inputs, "There are no pairs to learn from.")
        weights = checked_weights(sample_weight, n_inputs)
        (encoding, inputs), (other, outputs) = (
            find_encoding(*side, None, False, weights) for side in sides
        )
        _check_lengths(inputs, "input")
        _check_lengths(outputs, "output")
        if len(encoding.codes) * len(other.codes) > MOST_EDITS:
            raise LimitError(
                f"{len(encoding.codes):,} input symbols times {len(other.codes):,} output symbols "
                f"is over the limit of {MOST_EDITS:,.0f}. For one tag to a word, use a tagger."
            )
        for given, side, what in zip((X, Y), sides, ("input", "output"), strict=True):
            if not has_declared_alphabet(given):
                check_vocabulary(*side, weights, what=f"{what} symbols", override=DECLARE_CORPUS)
        rows, copies = np.flatnonzero(weights), other.coded.encode(encoding.coded)
        data = inputs.take(rows), outputs.take(rows), weights[rows], copies, len(other.codes)
        with threads(self.n_jobs):
            learned = fit_transduction(*data, self.effort, self._generator(self.random_state))
        (self.machine_, self.edit_odds_), self.outputs_ = learned, other.coded
        self.encoding_, self.reading_ = encoding, X.reading if isinstance(X, Corpus) else {}
        return self

    def top_k(self, X: Sequences, k: int = 5, lexicon: Any = None) -> list[Guesses]:
        """Return for each input up to k outputs, best first, each with its probability.

        The probabilities are shares among the outputs that the search found.

        Args:
            lexicon: The outputs that are allowed, or a dict of how frequent each is.
        """
        known = self._encoding().coded
        require(check_count("k", k) <= MOST_BEST, f"k must be at most {MOST_BEST:,}.")
        batch, symbols = number_symbols(X)
        self.encoding_.check(symbols)
        _check_lengths(batch, "input")
        alphabet = Alphabet(dict.fromkeys([*known, *symbols]))
        inputs, inverse = recode(batch, symbols, alphabet).distinct()
        if lexicon is None:
            outputs, rank = self._freely(alphabet, k)
        else:
            outputs, rank = self._within(alphabet, lexicon, k)
        guesses: list[Guesses] = []
        runs = inputs.runs(max(8000 // k, 1), 1000)
        with threads(self.n_jobs):
            results = parallel_map(lambda run: rank(inputs.window(run)), runs)
            for run, ranked in zip(runs, track(results, "Rewriting", len(runs)), strict=True):
                guesses += _best(ranked, run.stop - run.start, k, outputs)
        return [[(list(y), p) for y, p in guesses[row]] for row in inverse.tolist()]

    def _freely(self, inputs: Alphabet, k: int) -> tuple[Alphabet, Any]:
        copied = inputs if self.machine_.is_copying else ()
        outputs = Alphabet(dict.fromkeys([*self.outputs_, *copied]))
        copies = outputs.encode(inputs)
        copies[copies == len(outputs)] = -1
        return outputs, lambda batch: self.machine_.rewrite(batch, copies, k)

    def _within(self, inputs: Alphabet, lexicon: Any, k: int) -> tuple[Alphabet, Any]:
        entries = sorted(lexicon, key=repr) if isinstance(lexicon, Set) else lexicon
        batch, symbols = number_symbols(list(entries) if isinstance(entries, Mapping) else entries)
        require(batch.size, "The lexicon is empty.")
        StringCheck(self.outputs_)(symbols)
        _check_lengths(batch, "lexicon's word")
        outputs = Alphabet(dict.fromkeys([*self.outputs_, *symbols]))
        words, _ = recode(batch, symbols, outputs).distinct()
        priors = np.zeros(words.size)
        if isinstance(lexicon, Mapping):
            require(words.size == batch.size, "The lexicon lists a word twice.")
            priors = _log_frequencies(list(lexicon.values()))
        machine, copies = self.machine_, outputs.encode(inputs)
        channel = machine.channel.widened(copies, len(outputs), machine.is_copying)
        return outputs, partial(_choose, channel, Lexicon.of(words), priors, k)

    def predict(self, X: Sequences, lexicon: Any = None) -> list[list[Any]]:
        """Return the likeliest output of each input: any at all, or one of the lexicon's."""
        return [guesses[0][0] for guesses in self.top_k(X, 1, lexicon)]

    @refusing_lengths
    def score(self, X: Sequences, Y: Sequences) -> float:
        """Return the share of the outputs that are wholly right."""
        guesses, (batch, symbols) = self.predict(X), number_symbols(Y)
        StringCheck(self.outputs_)(symbols)
        truth = batch.split([symbols[code] for code in batch.tokens.tolist()])
        require(
            len(guesses) == len(truth) > 0,
            f"There are {len(guesses)} inputs, {len(truth)} outputs.",
        )
        return float(np.mean([guess == y for guess, y in zip(guesses, truth, strict=True)]))

    @property
    def edits_(self) -> IOWFA:
        """The one-state transducer that aligned the pairs, with the probability of each edit."""
        inputs, outputs = [*self._encoding().coded, None], [*self.outputs_, None]
        odds = np.delete(np.delete(self.edit_odds_, -2, axis=0), -2, axis=1).ravel()
        pairs = [(a, b) for a in inputs for b in outputs]
        return IOWFA.from_pairs(WFA([1], odds[:-1, None, None], [1], pairs[:-1]))

    def summary(self) -> str:
        return (
            f"Transducer from {len(self._encoding().codes):,} symbols to {len(self.outputs_):,}, "
            f"which it writes in {self.machine_.chunks.size:,} kinds of chunk"
        )

    def _check_loaded(self) -> None:
        shape = len(self.encoding_.codes) + 2, len(self.outputs_) + 2
        require(self.machine_.channel.costs.shape == shape, "The alphabets do not fit.")


def _best(ranked: Ranked, n_inputs: int, k: int, alphabet: Alphabet) -> list[Guesses]:
    sizes = np.bincount(ranked.rows, minlength=n_inputs)
    kept = np.minimum(sizes, k)
    best = np.lexsort((-ranked.logs, ranked.rows))[spans(offsets_of(sizes)[:-1], kept)]
    outputs = ranked.outputs.take(best)
    spelled, chances = outputs.split(alphabet.decode(outputs.tokens)), np.exp(ranked.logs[best])
    return Batch(best, offsets_of(kept)).split(list(zip(spelled, chances.tolist(), strict=True)))


def _choose(channel: Channel, lexicon: Lexicon, priors: Array, k: int, inputs: Batch) -> Ranked:
    margin, n = MARGIN * min(k, 2) + np.ptp(priors) / 2, N_CANDIDATES + 2 * k - 2
    found = find_candidates(channel.costs, channel.copies, inputs, lexicon, n, margin)
    logs = log_shares(channel.scores(found) + priors[found.words], found.rows)
    return Ranked(lexicon.words.take(found.words), found.rows, logs)


def _log_frequencies(values: list[Any]) -> Array:
    try:
        counts = np.array(values, float)
    except (TypeError, ValueError):
        counts = np.array(np.nan)
    if counts.ndim != 1 or not (np.isfinite(counts) & (counts > 0)).all():
        raise InputError("A lexicon's frequencies must be positive numbers.")
    return np.log(counts)


def _check_lengths(batch: Batch, what: str) -> None:
    if batch.lengths.max(initial=0) > LONGEST:
        raise LimitError(
            f"The {what} at index {batch.lengths.argmax()} has {batch.lengths.max():,} symbols, "
            f"over the limit of {LONGEST:,}; cut it into pieces."
        )
