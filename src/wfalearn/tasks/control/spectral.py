"""The spectral estimate of a predictive state representation.

Counts of futures would describe the logging policy too. Each position is therefore weighted by how
much likelier uniform actions would have made its future (Bowling et al. 2006).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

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
from wfalearn.tasks.control.logs import Logs
from wfalearn.tasks.sequences.ngram.learner import fit_ngram
from wfalearn.tasks.sequences.spectral.learner import LIGHT_DAMPING, SpectralSettings, as_filter

PAST, FUTURE, BASIS_SIZE = 3, 2, 3000
POLICY_ORDER = 5  # two steps, and then the action
HEAVIEST = 300.0


class SpectralPSR(NamedTuple):
    """The system under uniform actions, and how many of its states stand clear of the noise."""

    predictor: Filter
    singular_values: Array
    rank: int


def _importance(logs: Logs, rng: np.random.Generator) -> Array:
    """Return for each step the chance of its action under uniform actions over that in the logs."""
    sample, n_actions = logs.sample, logs.n_actions
    steps = np.column_stack([logs.actions[sample.batch.tokens], n_actions + sample.batch.tokens])
    turns = Batch(steps.ravel().astype(np.int32), 2 * sample.batch.offsets)
    talk = replace(sample, batch=turns, n_symbols=n_actions + sample.n_symbols)
    policy = fit_ngram(hold_out(talk, rng), POLICY_ORDER, rng).predictor
    return 1 / (n_actions * read(policy, turns).probabilities[::2])


def spectral_psr(logs: Logs, most_states: int, rng: np.random.Generator) -> SpectralPSR:
    sample, settings = logs.sample, SpectralSettings()
    ratios = Batch(_importance(logs, rng), sample.batch.offsets)
    weights = np.prod([ratios.shifted(n, 1) for n in range(FUTURE + 1)], axis=0)
    trie = SubstringTrie(sample)
    candidates = Candidates(trie, settings.statistic, settings.memory_limit)
    basis = candidates.frequent((PAST, FUTURE), BASIS_SIZE)
    # The count at a place takes the weight of the place before it.
    trie.weights *= Batch(np.minimum(weights, HEAVIEST), ratios.offsets).followed_by(1).tokens
    blocks = count_blocks(trie, basis)
    factors = factorise(blocks, most_states, LIGHT_DAMPING, rng)
    noise = noise_level(blocks, halves_difference(trie, basis, rng), LIGHT_DAMPING, rng)
    predictor = as_filter(recover(blocks, factors, sample.n_symbols), sample, settings)
    rank = max(int((factors.singular_values > noise).sum()), 1)
    return SpectralPSR(predictor, factors.singular_values, rank)
