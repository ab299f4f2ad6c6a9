"""What simple counting achieves on the same held-out data."""

import numpy as np

from wfalearn.data.sample import Sample
from wfalearn.data.substrings import SubstringTrie
from wfalearn.predictors.protocol import read
from wfalearn.runtime.units import in_bits
from wfalearn.tasks.sequences.ngram.learner import kneser_ney
from wfalearn.training.validation import Validation

ORDERS = (1, 2, 3)
MOST_TOKENS = 2_000_000


def baseline_losses(train: Sample, held: Sample) -> list[float]:
    """Return the losses, in nats, of Kneser-Ney models that see 0, 1 and 2 symbols back."""
    trie = SubstringTrie(train.thinned(MOST_TOKENS, np.random.default_rng(0)))
    return [
        held.loss(read(kneser_ney(trie, n).predictor, held.batch).probabilities) for n in ORDERS
    ]


def baseline_bits(validation: Validation | None) -> list[float]:
    """Return the same in bits, on the data that a model was judged on."""
    losses = baseline_losses(validation.split.train, validation.held) if validation else []
    return list(map(in_bits, losses))
