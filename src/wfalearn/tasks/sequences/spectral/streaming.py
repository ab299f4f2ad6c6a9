"""The spectral method on a stream.

A block's cells grow with the data. So the sample fixes the basis and a subspace that is wider than
the rank, and one full pass counts the block and the operators within that subspace.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from wfalearn.automata.operators import DenseOperators, FactoredOperators
from wfalearn.data.counts import Substrings
from wfalearn.data.sample import Sample
from wfalearn.data.substrings import SubstringTrie
from wfalearn.hankel.basis import Basis
from wfalearn.hankel.blocks import count_blocks
from wfalearn.hankel.factorisation import RANK_TOLERANCE, Factorisation
from wfalearn.hankel.recovery import EndSums, Recovered, multiply_out
from wfalearn.predictors.mixture import Mixture
from wfalearn.predictors.protocol import read
from wfalearn.runtime.arrays import Array
from wfalearn.tasks.sequences.ngram.learner import smooth_counts
from wfalearn.tasks.sequences.recounting import MOST_NGRAMS, add_substrings
from wfalearn.tasks.sequences.spectral import learner as spectral
from wfalearn.tasks.sequences.spectral.learner import SpectralFit, SpectralOptions
from wfalearn.tasks.sequences.spectral.settings import TUNED
from wfalearn.training.mixing import fit_gate
from wfalearn.training.shards import Shards


class Subspace(NamedTuple):
    """What a part needs: the basis's strings, their projections, and the symbols with matrices."""

    strings: Substrings
    basis: Basis
    factors: Factorisation
    symbols: Array


class Sums(NamedTuple):
    """`arrays` are the block, the matrices, the number of sequences and then the `EndSums`."""

    arrays: list[Array]
    trigrams: Substrings


def _sums(space: Subspace, sample: Sample) -> Sums:
    trie = SubstringTrie(sample)
    while trie.depth < TUNED.fallback_order and trie.most_new_nodes:
        trie.grow()
    trigrams, numbers = trie.pruned(MOST_NGRAMS), trie.grow_within(space.strings)
    # A projection's last row is for the positions where no string of the basis stands.
    nodes = [np.flatnonzero(np.isin(numbers, side)) for side in space.basis]
    left, right = (
        whole[np.append(np.searchsorted(side, numbers[own]), -1)]
        for whole, side, own in zip(space.factors[::2], space.basis, nodes, strict=True)
    )
    factors = space.factors._replace(left=left, right=right)
    blocks = count_blocks(trie, Basis(*nodes))
    ends, size = EndSums.of(blocks, factors, sample.n_symbols), np.array(sample.weights.sum())
    core, matrices = left.T @ (blocks.cells @ right), multiply_out(blocks, factors, space.symbols)
    return Sums([core, matrices, size, ends.initial * size, *ends[1:]], trigrams)


def _add(first: Sums, second: Sums) -> Sums:
    arrays = [a + b for a, b in zip(first.arrays, second.arrays, strict=True)]
    return Sums(arrays, add_substrings(first.trigrams, second.trigrams))


def _recovered(arrays: list[Array], estimate: spectral.Estimate) -> tuple[Recovered, Array]:
    """Factorise the block within the subspace. Also return its singular values."""
    core, matrices, size, initial, average, readout, restarts, counts = arrays
    roots, old = np.sqrt(estimate.singular_values), estimate.recovered.operators
    u, values, v = np.linalg.svd(roots[:, None] * core * roots)
    rank = int((values > RANK_TOLERANCE * values[0]).sum())
    left, right = (roots[:, None] * side[:, :rank] / np.sqrt(values[:rank]) for side in (u, v.T))
    operators: DenseOperators | FactoredOperators = DenseOperators(left.T @ matrices @ right)
    if isinstance(old, FactoredOperators):  # a rare symbol keeps the sample's cells, scaled up
        growth = np.trace(core) / len(core)
        operators = old._replace(
            left=growth * old.left @ left, right=old.right @ right, matrices=operators.matrices
        )
    ends = EndSums(
        initial / size @ right, average @ right, readout @ left, restarts @ right, counts
    )
    return ends.recovered(operators), values * estimate.singular_values[0] / values[0]


def fit_spectral_shards(
    shards: Shards, settings: SpectralOptions, rng: np.random.Generator
) -> tuple[SpectralFit, Array]:
    """Learn from a whole stream. Also return the probability of each held-out token."""
    sample, held = shards.sample, shards.held
    fit = spectral.fit_spectral(sample, settings, rng)
    first_rank = len(fit.estimate.singular_values)
    width = first_rank + min(first_rank // 2 + TUNED.extra_ranks[0], TUNED.extra_ranks[1])
    candidates = spectral.candidates_of(sample, settings)
    estimate = spectral.estimate_automaton(candidates, settings, fit.plan, width, rng)
    space = _subspace(candidates.trie, estimate)
    del candidates
    total = shards.total(partial(_sums, space), _add, "Counting the Hankel block")
    fallback = smooth_counts(total.trigrams, held, total.trigrams.depth, True)
    assert fallback.held is not None
    unheld = [a - b for a, b in zip(total.arrays, _sums(space, held).arrays, strict=True)]
    unheld[2:4] = total.arrays[2:4]  # a held-out piece of a long sequence is not one of its starts
    trial = _recovered(unheld, estimate)[0]
    ranks = [r for r in TUNED.ranks if first_rank < r < width]
    ranks = [first_rank] if settings.rank else [first_rank, *ranks, width]
    filters = (spectral.as_filter(trial.leading(rank), sample, settings) for rank in ranks)
    readings = [read(each, held.batch) for each in filters]
    share, trigram = TUNED.stream_fallback_share, fallback.held.probabilities
    losses = [held.loss((1 - share) * each.probabilities + share * trigram) for each in readings]
    best = int(np.argmax(np.array(losses) <= min(losses) + 1e-4))  # the lowest rank of a tie
    mixing = fit_gate([readings[best], fallback.held], held, rng)
    recovered, values = _recovered(total.arrays, estimate)
    recovered = recovered.leading(ranks[best])
    members = spectral.as_filter(recovered, sample, settings), fallback.predictor
    estimate = estimate._replace(recovered=recovered, singular_values=values[: ranks[best]])
    fit = fit._replace(predictor=Mixture(members, mixing.gate), estimate=estimate)
    return fit._replace(fallback_share=float(mixing.weights[1])), mixing.probabilities


def _subspace(trie: SubstringTrie, estimate: spectral.Estimate) -> Subspace:
    """Keep only the basis's strings and the substrings that a trie needs to reach them."""
    is_kept = np.isin(np.arange(len(trie)), np.concatenate([[0], *estimate.basis]))
    for level in reversed(list(trie.levels())):
        is_kept[trie.head[level][is_kept[level]]] = is_kept[trie.tail[level][is_kept[level]]] = True
    numbers, operators = np.cumsum(is_kept) - 1, estimate.recovered.operators
    symbols = np.arange(operators.n_symbols)
    if isinstance(operators, FactoredOperators):
        symbols = symbols[operators.slots < len(operators.matrices)]
    basis = Basis(*(numbers[side] for side in estimate.basis))
    return Subspace(trie.only(is_kept), basis, estimate.factors, symbols)
