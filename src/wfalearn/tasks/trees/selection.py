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
from wfalearn.runtime.units import in_bits
from wfalearn.tasks.sequences.ngram.learner import kneser_ney
from wfalearn.tasks.trees.counted import RankedSymbols, fit_grammar
from wfalearn.tasks.trees.predictor import N_UNKNOWN, TreePredictor, surroundings
from wfalearn.tasks.trees.settings import SETTINGS
from wfalearn.tasks.trees.spectral import fit_spectral, leading_states, spectral_bytes
from wfalearn.training.mixing import constant_weights

FEWEST_TREES, MOST_HELD_NODES = 10, 20_000
LEAST_WEIGHT = 1e-4  # of the n-gram model, which keeps every tree possible
SEARCH_BYTES = 1e9  # decides which ranks are tried, so it must not vary with the memory limit


class Fold(NamedTuple):
    """Some trees set aside, and the rest with their n-gram model."""

    held: Forest
    train: Forest
    ngrams: BackoffAutomaton


class Trial(NamedTuple):
    """How one kind of automaton did on the held-out trees.

    Attributes:
        own_losses: Each tree's loss under the automaton nearly alone. Automata are compared on
            this, since in the mixture the n-grams would hide a poor one.
        weight: The best weight for the n-gram model.
        mixed_loss: The loss of a node with that weight.
    """

    n_states: int
    own_losses: Array
    weight: float
    mixed_loss: float

    @classmethod
    def of(cls, predictors: list[TreePredictor], folds: list[Fold]) -> Trial:
        parts = [each.probabilities(f.held) for each, f in zip(predictors, folds, strict=True)]
        nearly_alone = [1 - SETTINGS.trial_weight, SETTINGS.trial_weight]
        pairs = zip(parts, folds, strict=True)
        own_losses = [fold.held.batch.sums(-np.log(nearly_alone @ part)) for part, fold in pairs]
        probabilities = np.hstack(parts)
        best = constant_weights(probabilities + 1e-300, np.ones(probabilities.shape[1]))
        weight = max(float(best[1]), LEAST_WEIGHT)
        mixed_loss = float(-np.log([1 - weight, weight] @ probabilities).mean())
        n_states = max(len(predictor.root) for predictor in predictors)
        return cls(n_states, np.concatenate(own_losses), weight, mixed_loss)

    def cost(self) -> float:
        return float(self.own_losses.mean() * (1 + SETTINGS.state_cost * self.n_states))

    def beats(self, other: Trial) -> bool:
        """Tell whether the gain over another automaton is more than chance."""
        gains = other.own_losses - self.own_losses
        return bool(gains.mean() > SETTINGS.standard_errors * gains.std() / np.sqrt(len(gains)))


def fit_trees(
    forest: Forest, symbols: RankedSymbols, rank: int | None, rng: np.random.Generator
) -> tuple[TreePredictor, float | None]:
    """Choose the automaton and the n-grams' weight. Also return a node's held-out loss in bits."""
    arities = symbols.arities
    ranks = [r for r in SETTINGS.ranks if spectral_bytes(forest, arities, r) < SEARCH_BYTES] or [1]
    highest = rank or ranks[-1]
    needed = spectral_bytes(forest, arities, highest)
    check_memory(needed, f"A tree automaton of {highest} states", "use fewer")
    ngrams = _ngrams(forest, len(arities))
    if forest.batch.size < FEWEST_TREES:
        if rank:
            return fit_spectral(forest, arities, rank, ngrams, rng), None
        return fit_grammar(forest, symbols, ngrams), None

    folds = _folds(forest, len(arities), 1 if rank else int(SEARCH_BYTES / needed), rng)
    widest = [fit_spectral(fold.train, arities, highest, fold.ngrams, rng) for fold in folds]
    if rank:
        return _mixed(fit_spectral(forest, arities, rank, ngrams, rng), Trial.of(widest, folds))

    # The grammar wins a tie: its weights are not negative, and impossible trees get none.
    grammar = Trial.of([fit_grammar(fold.train, symbols, fold.ngrams) for fold in folds], folds)
    rivals = [trial for trial in _try_ranks(widest, ranks, folds) if trial.beats(grammar)]
    if rivals:
        whole = fit_spectral(forest, arities, max(t.n_states for t in rivals), ngrams, rng)
        for trial in sorted(rivals, key=Trial.cost):
            predictor = leading_states(whole, trial.n_states)
            if _sums_to_one(predictor):
                return _mixed(predictor, trial)
    return _mixed(fit_grammar(forest, symbols, ngrams), grammar)


def _folds(forest: Forest, n_symbols: int, most: int, rng: np.random.Generator) -> list[Fold]:
    """Hold out one part of a large sample, and each part in turn of a small one."""
    order, wanted_share = rng.permutation(forest.batch.size), MOST_HELD_NODES / len(forest.symbols)
    n_held = int(len(order) * min(SETTINGS.held_share, wanted_share)) or 1
    folds = []
    for number in range(max(1, min(most, int(min(wanted_share, 1) / SETTINGS.held_share)))):
        rows = np.roll(order, -number * n_held)
        train = forest.take(rows[n_held:])
        folds.append(Fold(forest.take(rows[:n_held]), train, _ngrams(train, n_symbols)))
    return folds


def _mixed(predictor: TreePredictor, trial: Trial) -> tuple[TreePredictor, float]:
    return replace(predictor, weight=trial.weight), in_bits(trial.mixed_loss)


def _ngrams(forest: Forest, n_symbols: int) -> BackoffAutomaton:
    """The order takes in a node and all of its surroundings."""
    batch, copy = surroundings(forest, n_symbols).distinct()
    sample = Sample(batch, np.bincount(copy).astype(float), n_symbols, ends=False, has_starts=True)
    return kneser_ney(SubstringTrie(sample), SETTINGS.ngram_order).predictor


def _try_ranks(widest: list[TreePredictor], ranks: list[int], folds: list[Fold]) -> list[Trial]:
    trials: list[Trial] = []
    for rank in track(ranks, "Comparing ranks", len(ranks)):
        trials.append(Trial.of([leading_states(predictor, rank) for predictor in widest], folds))
        n_since_best = len(trials) - 1 - np.argmin([trial.cost() for trial in trials])
        if rank > trials[-1].n_states or n_since_best >= SETTINGS.patience:
            break
    return trials


def _sums_to_one(predictor: TreePredictor) -> bool:
    """Scores are normalised node by node, so they can be good where the raw weights are not."""
    n = len(predictor.root)
    by_arity = {arity: np.zeros((n,) * (arity + 1)) for arity in range(N_UNKNOWN)}
    for tensor in predictor.tensors:
        by_arity[tensor.ndim - 1] += as_dense(tensor, n)
    try:
        return abs(WTA(predictor.root, by_arity).total() - 1) < SETTINGS.total_tolerance
    except DivergenceError:
        return False
