"""The spectral input-output HMM (Balle, Quattoni and Carreras 2011), for tagging."""

from dataclasses import dataclass

import numpy as np

from wfalearn.automata.iowfa import IOWFA
from wfalearn.automata.wfa import WFA
from wfalearn.data.batch import Batch
from wfalearn.data.keys import KeyIndex, keys_of
from wfalearn.data.sample import Sample
from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.tags import stored
from wfalearn.tasks.sequences.spectral.learner import quick_filter

# A word stands for itself if it is frequent, and otherwise for the first of these that is.
LEVELS = ("lower", "signature", "shape")
LEAST_COUNT, MOST_CLASSES = 3, 1500
RESTART_SHARE = 0.1


@stored("PairTagger")
@dataclass(frozen=True, eq=False)
class PairTagger:
    """An automaton over pairs of a class of words and a tag. The last class is for all the rest."""

    classes: KeyIndex
    automaton: IOWFA

    def marginals(self, batch: Batch, traits: dict[str, Array]) -> Array:
        codes = _classes_of(self.classes, traits)[batch.tokens]
        weights = self.automaton.marginals_of(Batch(codes, batch.offsets))[:, :-1]
        weights = np.maximum(weights, 0) + 1e-9
        return weights / weights.sum(axis=1, keepdims=True)


def _classes_of(classes: KeyIndex, traits: dict[str, Array]) -> Array:
    codes = np.full(len(traits["lower"]), len(classes.keys), np.int32)
    for level, name in reversed(list(enumerate(LEVELS))):
        found = classes.find(keys_of(level, traits[name]))
        codes = np.where(found >= 0, found, codes)
    return codes


def _find_classes(batch: Batch, traits: dict[str, Array]) -> KeyIndex:
    left, kept = np.bincount(batch.tokens, minlength=len(traits["lower"])), []
    least = LEAST_COUNT if len(batch.tokens) > 100 else 1
    for level, name in enumerate(LEVELS):
        index, group = KeyIndex.of(keys_of(level, traits[name]))
        counts = sum_by(group, left, len(index.keys))
        best = np.argsort(-counts, kind="stable")[: min((counts >= least).sum(), MOST_CLASSES)]
        kept.append(index.keys[best])
        left = left * ~np.isin(group, best)
    return KeyIndex(np.concatenate(kept))


def fit_pair_tagger(
    batch: Batch,
    traits: dict[str, Array],
    tags: Array,
    n_tags: int,
    weights: Array,
    n_states: int | None,
    rng: np.random.Generator,
) -> PairTagger:
    """Run the Hankel pipeline on the strings of pairs."""
    classes = _find_classes(batch, traits)
    keys = _classes_of(classes, traits)[batch.tokens] * np.int64(n_tags) + tags
    # The class for the rest may take any tag, though training may never show it.
    pairs = np.union1d(keys, len(classes.keys) * n_tags + np.arange(n_tags))
    tokens = np.searchsorted(pairs, keys).astype(np.int32)
    closed = Batch(tokens, batch.offsets).followed_by(len(pairs) + 1)
    sample = Sample(closed, weights, len(pairs), ends=True, has_starts=True)
    rank = n_states or int(np.clip(2 * n_tags, 8, 40))
    check_memory(150.0 * len(pairs) * rank**2, "The tagger", "use fewer states")
    learned, _ = quick_filter(sample, rank, rng)
    # Any pair may also follow any state, as if at random, and lead to where it usually does.
    restarts = learned.restarts / (learned.restarts @ learned.normaliser)[:, None].clip(min=0.1)
    chance = learned.normaliser[:, None] * (sample.frequencies[:, None] * restarts)[:-2, None]
    operators = (1 - RESTART_SHARE) * learned.operators.dense() + RESTART_SHARE * chance
    final = learned.readout[-1] + RESTART_SHARE * sample.frequencies[-1] * learned.normaliser
    names = zip(*(side.tolist() for side in np.divmod(pairs, n_tags)), strict=True)
    joint = WFA(learned.initial, operators, final, names, has_paths=False)
    return PairTagger(classes, IOWFA.from_pairs(joint))
