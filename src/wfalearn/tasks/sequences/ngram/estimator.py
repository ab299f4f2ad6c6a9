"""The n-gram estimator."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import Sample, hold_out
from wfalearn.data.substrings import SubstringTrie
from wfalearn.runtime.errors import InputError, check_choice, count_or_auto
from wfalearn.tasks.sequences.estimator import SequenceEstimator
from wfalearn.tasks.sequences.kinds import FittedNGram
from wfalearn.tasks.sequences.ngram.learner import HIGHEST_ORDER, fit_ngram, kneser_ney
from wfalearn.tasks.sequences.ngram.member import ngram_model, recount_ngram
from wfalearn.training.shards import Shards


@dataclass(repr=False, eq=False)
class NGramModel(SequenceEstimator):
    """Interpolated Kneser-Ney, stored as a back-off automaton.

    Args:
        order: The longest n-gram, up to 255.
        discounts: `"fitted"` on held-out data, or `"closed-form"` as in KenLM, given an order.

    The other arguments are those of `SequenceModel`.

    Attributes:
        order_: The order used.
        discounts_: For each order, the discounts of n-grams with count 1, 2, and 3 or more.

    Examples:
        >>> wl.NGramModel(order=3).fit(["abc", "xbd"] * 20).predict(["ab", "xb"])
        ['c', 'd']
    """

    model_class = FittedNGram

    order: int | str = "auto"
    _: KW_ONLY
    discounts: str = "fitted"

    def _learn(self, sample: Sample, encoding: Encoding, rng: np.random.Generator) -> FittedNGram:
        order = count_or_auto("order", self.order)
        if order and order > HIGHEST_ORDER:
            raise InputError(f"order must be at most {HIGHEST_ORDER}; got {order}.")
        check_choice("discounts", self.discounts, ("fitted", "closed-form"))
        if self.discounts == "fitted":
            return ngram_model(fit_ngram(hold_out(sample, rng), order, rng), encoding)
        if order is None:
            raise InputError('discounts="closed-form" holds nothing out, so it needs an order.')
        return ngram_model(kneser_ney(SubstringTrie(sample), order), encoding)

    def _learn_shards(
        self, shards: Shards, encoding: Encoding, rng: np.random.Generator
    ) -> FittedNGram:
        model, order = self._learn(shards.sample, encoding, rng), count_or_auto("order", self.order)
        return recount_ngram(model, shards, order, self.discounts == "fitted")[0]
