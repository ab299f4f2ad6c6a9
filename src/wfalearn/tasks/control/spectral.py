"""The spectral estimate of a predictive state representation.

Counts of futures would describe the logging policy too. Each position is therefore weighted by how
much likelier uniform actions would have made its future (Bowling et al. 2006).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wfalearn.automata.iowfa import IOWFA
from wfalearn.data.batch import Batch
from wfalearn.data.sample import hold_out
from wfalearn.data.substrings import SubstringTrie
from wfalearn.hankel.basis import Candidates
from wfalearn.hankel.blocks import count_blocks, halves_difference
from wfalearn.hankel.factorisation import factorise, noise_level
from wfalearn.hankel.recovery import recover
from wfalearn.predictors.filtering import Filter
from wfalearn.predictors.protocol import read
from wfalearn.runtime.arrays import Array
from wfalearn.tasks.control.dynamics import Dynamics, over_pairs
from wfalearn.tasks.control.logs import Logs
from wfalearn.tasks.control.settings import SEARCH
from wfalearn.tasks.sequences.ngram.learner import fit_ngram
from wfalearn.tasks.sequences.spectral.learner import SpectralOptions, as_filter
from wfalearn.tasks.sequences.spectral.settings import TUNED

BASIS_SIZE = 3000


class SpectralPSR(NamedTuple):
    """The system under uniform actions, and how many of its states stand clear of the noise."""

    predictor: Filter
    singular_values: Array
    rank: int

    def automaton(self, logs: Logs, system: Dynamics) -> IOWFA:
        """Keep those states, sum out the rewards, and undo the uniform choice of action."""
        whole, rank = self.predictor, self.rank
        matrices = np.zeros((logs.n_actions, logs.n_observations, rank, rank))
        parts = logs.n_actions * whole.operators.leading(rank).dense()  # type: ignore[attr-defined]
        np.add.at(matrices, (logs.actions, logs.observations), parts)
        initial, final = whole.initial[:rank], whole.normaliser[:rank]
        initial = initial / (initial @ final or 1)
        return over_pairs(system, initial, matrices, final, has_paths=False)


def _importance(logs: Logs, rng: np.random.Generator) -> Array:
    """Return for each step the chance of its action under uniform actions over that in the logs."""
    sample, n_actions = logs.sample, logs.n_actions
    steps = np.column_stack([logs.actions[sample.batch.tokens], n_actions + sample.batch.tokens])
    turns = Batch(steps.ravel().astype(np.int32), 2 * sample.batch.offsets)
    interleaved = replace(sample, batch=turns, n_symbols=n_actions + sample.n_symbols)
    policy = fit_ngram(hold_out(interleaved, rng), SEARCH.policy_order, rng).predictor
    return 1 / (n_actions * read(policy, turns).probabilities[::2])


def spectral_psr(logs: Logs, most_states: int, rng: np.random.Generator) -> SpectralPSR:
    sample, settings = logs.sample, SpectralOptions()
    ratios = Batch(_importance(logs, rng), sample.batch.offsets)
    weights = np.prod([ratios.shifted(n, 1) for n in range(SEARCH.basis_lengths[1] + 1)], axis=0)
    trie = SubstringTrie(sample)
    candidates = Candidates(trie, settings.statistic, settings.memory_limit)
    basis = candidates.frequent(SEARCH.basis_lengths, BASIS_SIZE)
    # The count at a place takes the weight of the place before it.
    trie.weights *= ratios._replace(tokens=weights.clip(max=SEARCH.heaviest)).followed_by(1).tokens
    blocks = count_blocks(trie, basis)
    factors = factorise(blocks, most_states, TUNED.light_damping, rng)
    noise = noise_level(blocks, halves_difference(trie, basis, rng), TUNED.light_damping, rng)
    predictor = as_filter(recover(blocks, factors, sample.n_symbols), sample, settings)
    rank = max(int((factors.singular_values > noise).sum()), 1)
    return SpectralPSR(predictor, factors.singular_values, rank)
