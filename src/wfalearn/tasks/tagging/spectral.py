"""Learning the spectral input-output HMM (Balle, Quattoni and Carreras 2011), for tagging."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from wfalearn.automata.iowfa import IOWFA
from wfalearn.automata.wfa import WFA
from wfalearn.data.batch import Batch
from wfalearn.data.keys import KeyIndex, keys_of
from wfalearn.data.sample import Sample
from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.runtime.limits import check_memory
from wfalearn.tasks.sequences.spectral.learner import quick_filter
from wfalearn.tasks.tagging.model import LEVELS, SpectralTagger, TaggedSample, word_classes


class SpectralSettings(NamedTuple):
    """Set by hand, with the English Atis and EWT treebanks of the tagging benchmark in view.

    Attributes:
        least_count: The occurrences that a class of words needs.
        few_tokens: In a sample of no more tokens than this, one occurrence is enough.
        most_classes: The most classes at each level of detail.
        states: The fewest and the most states. Between them, there are two for each tag.
        restart_share: The weight of the chance that any pair follows any state.
    """

    least_count: int = 3
    few_tokens: int = 100
    most_classes: int = 1500
    states: tuple[int, int] = (8, 40)
    restart_share: float = 0.1


SETTINGS = SpectralSettings()


def fit_spectral(sample: TaggedSample, n_states: int | None, rng: Generator) -> SpectralTagger:
    """Run the Hankel pipeline on strings whose symbols are pairs of a word's class and its tag."""
    batch, spelling, tags, n_tags, weights = sample
    classes = _find_classes(batch.tokens, spelling)
    keys = word_classes(classes, spelling)[batch.tokens] * np.int64(n_tags) + tags
    # The class for the rest may take any tag, though training may never show it.
    pairs = np.union1d(keys, len(classes.keys) * n_tags + np.arange(n_tags))
    tokens = np.searchsorted(pairs, keys).astype(np.int32)
    closed = Batch(tokens, batch.offsets).followed_by(len(pairs) + 1)
    strings = Sample(closed, weights, len(pairs), ends=True, has_starts=True)
    rank = n_states or int(np.clip(2 * n_tags, *SETTINGS.states))
    check_memory(150.0 * len(pairs) * rank**2, "The tagger", "use fewer states")
    learned, _ = quick_filter(strings, rank, rng)
    # Any pair may also follow any state, as if at random, and lead to where it usually does.
    share, frequencies = SETTINGS.restart_share, strings.frequencies
    restarts = learned.restarts / (learned.restarts @ learned.normaliser)[:, None].clip(min=0.1)
    unigram = learned.normaliser[:, None] * (frequencies[:, None] * restarts)[:-2, None]
    operators = (1 - share) * learned.operators.dense() + share * unigram
    final = learned.readout[-1] + share * frequencies[-1] * learned.normaliser
    names = [divmod(pair, n_tags) for pair in pairs.tolist()]
    joint = WFA(learned.initial, operators, final, names, has_paths=False)
    return SpectralTagger(classes, IOWFA.from_pairs(joint))


def _find_classes(words: Array, spelling: dict[str, Array]) -> KeyIndex:
    """At each level, keep the values that are frequent among the words that have no class yet."""
    unclassed, kept = np.bincount(words, minlength=len(spelling["lower"])), []
    least = SETTINGS.least_count if len(words) > SETTINGS.few_tokens else 1
    for level, name in enumerate(LEVELS):
        index, groups = KeyIndex.of(keys_of(level, spelling[name]))
        counts = sum_by(groups, unclassed, len(index.keys))
        commonest = np.argsort(-counts, kind="stable")[: SETTINGS.most_classes]
        commonest = commonest[counts[commonest] >= least]
        kept.append(index.keys[commonest])
        unclassed[np.isin(groups, commonest)] = 0
    return KeyIndex(np.concatenate(kept))
