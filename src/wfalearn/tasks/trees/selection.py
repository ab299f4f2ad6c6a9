"""Choosing, on held-out trees, between the counted grammar and spectral automata of each rank."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wfalearn.automata.trees.tensors import as_dense
from wfalearn.automata.trees.wta import WTA
from wfalearn.data.forest import Forest
from wfalearn.data.sample import Sample
from wfalearn.data.substrings import SubstringTrie
from wfalearn.predictors.backoff import BackoffAutomaton
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import DivergenceError
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.progress import track
from wfalearn.tasks.sequences.ngram.learner import kneser_ney
from wfalearn.tasks.trees.counted import RankedSymbols, count_grammar
from wfalearn.tasks.trees.reader import N_UNKNOWN, TreeReader, surroundings
from wfalearn.tasks.trees.spectral import (
    USUAL_SHARE,
    leading_states,
    spectral_bytes,
    spectral_reader,
)
from wfalearn.training.mixing import constant_weights

RANKS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48)
PATIENCE = 4  # ranks without a gain before the search ends
FEWEST_TREES, HELD_SHARE, MOST_HELD_NODES = 10, 0.15, 20_000
LEAST_SHARE = 1e-4
FALLBACK_SHARE = 0.02  # keeps an automaton's own loss finite where it gives a node nothing
STATE_COST = 1e-4  # as a share of the loss
STANDARD_ERRORS = 1.5
TOTAL_TOLERANCE = 0.1
SEARCH_BYTES = 1e9


class Fold(NamedTuple):
    """Some trees set aside, and the rest with their counts."""

    held: Forest
    train: Forest
    counts: BackoffAutomaton


class Trial(NamedTuple):
    """How one kind of automaton did on the held-out trees.

    Attributes:
        own_losses: Each tree's loss under the automaton nearly alone. Automata are compared on
            this, since in the mixture the counts would hide a poor one.
        share: The best weight for the counts.
        mixed_loss: The loss of a node with that weight.
    """

    n_states: int
    own_losses: Array
    share: float
    mixed_loss: float

    @classmethod
    def of(cls, readers: list[TreeReader], folds: list[Fold]) -> "Trial":
        parts = [reader.chances(fold.held) for reader, fold in zip(readers, folds, strict=True)]
        own_losses = [
            fold.held.batch.sums(-np.log([1 - FALLBACK_SHARE, FALLBACK_SHARE] @ part))
            for part, fold in zip(parts, folds, strict=True)
        ]
        chances = np.hstack(parts)
        best = constant_weights(chances + 1e-300, np.ones(chances.shape[1]))
        share = max(float(best[1]), LEAST_SHARE)
        mixed_loss = float(-np.log([1 - share, share] @ chances).mean())
        n_states = max(len(reader.root) for reader in readers)
        return cls(n_states, np.concatenate(own_losses), share, mixed_loss)

    def cost(self) -> float:
        return float(self.own_losses.mean() * (1 + STATE_COST * self.n_states))

    def beats(self, other: "Trial") -> bool:
        """Tell whether the gain over another automaton is more than chance."""
        gains = other.own_losses - self.own_losses
        return bool(gains.mean() > STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)))


def fit_trees(
    forest: Forest, symbols: RankedSymbols, rank: int | None, rng: np.random.Generator
) -> tuple[TreeReader, float | None]:
    """Choose the automaton and the counts' share. Also return the held-out loss of a node."""
    arities = symbols.arities
    ranks = [r for r in RANKS if r == 1 or spectral_bytes(forest, arities, r) < SEARCH_BYTES]
    highest = rank or ranks[-1]
    needed = spectral_bytes(forest, arities, highest)
    check_memory(needed, f"A tree automaton of {highest} states", "use fewer")
    counts = _counts(forest, len(arities))
    if forest.batch.size < FEWEST_TREES:
        if rank:
            return spectral_reader(forest, arities, rank, counts, rng), None
        return _grammar_reader(forest, symbols, counts), None

    folds = _folds(forest, len(arities), 1 if rank else int(SEARCH_BYTES / needed), rng)
    widest = [spectral_reader(fold.train, arities, highest, fold.counts, rng) for fold in folds]
    if rank:
        return _mixed(spectral_reader(forest, arities, rank, counts, rng), Trial.of(widest, folds))

    # The grammar wins a tie: its weights are not negative, and impossible trees get none.
    grammar = Trial.of([_grammar_reader(fold.train, symbols, fold.counts) for fold in folds], folds)
    rivals = [trial for trial in _try_ranks(widest, ranks, folds) if trial.beats(grammar)]
    if rivals:
        whole = spectral_reader(forest, arities, max(t.n_states for t in rivals), counts, rng)
        for trial in sorted(rivals, key=Trial.cost):
            reader = leading_states(whole, trial.n_states)
            if _sums_to_one(reader):
                return _mixed(reader, trial)
    return _mixed(_grammar_reader(forest, symbols, counts), grammar)


def _folds(forest: Forest, n_symbols: int, most: int, rng: np.random.Generator) -> list[Fold]:
    """Hold out one part of a large sample, and each part in turn of a small one."""
    order, wanted_share = rng.permutation(forest.batch.size), MOST_HELD_NODES / len(forest.symbols)
    n_held = int(len(order) * min(HELD_SHARE, wanted_share)) or 1
    folds = []
    for number in range(max(1, min(most, int(min(wanted_share, 1) / HELD_SHARE)))):
        rows = np.roll(order, -number * n_held)
        train = forest.take(rows[n_held:])
        folds.append(Fold(forest.take(rows[:n_held]), train, _counts(train, n_symbols)))
    return folds


def _mixed(reader: TreeReader, trial: Trial) -> tuple[TreeReader, float]:
    return replace(reader, share=trial.share), trial.mixed_loss


def _counts(forest: Forest, n_symbols: int) -> BackoffAutomaton:
    batch, copy = surroundings(forest, n_symbols).distinct()
    sample = Sample(batch, np.bincount(copy).astype(float), n_symbols, False, True)
    return kneser_ney(SubstringTrie(sample), 5).predictor


def _grammar_reader(forest: Forest, symbols: RankedSymbols, counts: BackoffAutomaton) -> TreeReader:
    root, tensors, frequencies = count_grammar(forest, symbols)
    return TreeReader(root, tensors, np.ones(len(root)), frequencies, counts, USUAL_SHARE)


def _try_ranks(widest: list[TreeReader], ranks: list[int], folds: list[Fold]) -> list[Trial]:
    trials: list[Trial] = []
    for rank in track(ranks, "Comparing ranks", len(ranks)):
        trials.append(Trial.of([leading_states(reader, rank) for reader in widest], folds))
        n_since_best = len(trials) - 1 - np.argmin([trial.cost() for trial in trials])
        if rank > trials[-1].n_states or n_since_best >= PATIENCE:
            break
    return trials


def _sums_to_one(reader: TreeReader) -> bool:
    """Scores are normalised node by node, so they can be good where the raw weights are not."""
    n = len(reader.root)
    by_arity = {arity: np.zeros((n,) * (arity + 1)) for arity in range(N_UNKNOWN)}
    for tensor in reader.tensors:
        by_arity[tensor.ndim - 1] += as_dense(tensor, n)
    try:
        return abs(WTA(reader.root, by_arity).total() - 1) < TOTAL_TOLERANCE
    except DivergenceError:
        return False
