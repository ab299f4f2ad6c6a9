"""The n-gram estimator."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np

from wfalearn.data.alphabet import Symbol
from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import Sample, hold_out
from wfalearn.data.substrings import SubstringTrie
from wfalearn.predictors.backoff import BackoffAutomaton
from wfalearn.predictors.protocol import Reading, read
from wfalearn.runtime.errors import check_choice, count_or_auto, require
from wfalearn.tasks.sequences.estimator import (
    SequenceEstimator,
    shards_attributes,
    shared_attributes,
)
from wfalearn.tasks.sequences.ngram.learner import (
    HIGHEST_ORDER,
    NGramFit,
    fit_ngram,
    kneser_ney,
    smooth_counts,
)
from wfalearn.tasks.sequences.recounting import count_substrings, deeper_order
from wfalearn.training.shards import Shards


class NGramModel(SequenceEstimator):
    """Interpolated Kneser-Ney, stored as a back-off automaton.

    Args:
        order: The longest n-gram, up to 255.
        discounts: `"fitted"` on held-out data, or `"closed-form"` as in KenLM, given an order.

    The other arguments are those of `SequenceModel`.

    Attributes:
        order_: The order used.
        discounts_: For each order, the discounts of n-grams with count 1, 2, and 3 or more.
    """

    order_: int

    def __init__(
        self,
        order: int | str = "auto",
        *,
        discounts: str = "fitted",
        alphabet: Iterable[Symbol] | None = None,
        ends: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.order = order
        self.discounts = discounts
        super().__init__(alphabet, ends, random_state, n_jobs)

    def _learn(
        self, sample: Sample, encoding: Encoding, rng: np.random.Generator
    ) -> dict[str, Any]:
        order = count_or_auto("order", self.order)
        require(
            (order or 0) <= HIGHEST_ORDER, f"order must be at most {HIGHEST_ORDER}; got {order}."
        )
        check_choice("discounts", self.discounts, ("fitted", "closed-form"))
        if self.discounts == "fitted":
            return self._attributes(fit_ngram(hold_out(sample, rng), order, rng))
        require(order, 'discounts="closed-form" holds nothing out, so it needs an order.')
        return self._attributes(kneser_ney(SubstringTrie(sample), cast(int, order)))

    def _recount(
        self, learned: dict[str, Any], shards: Shards, n_passes: int, rng: np.random.Generator
    ) -> tuple[dict[str, Any], Reading]:
        order = count_or_auto("order", self.order)
        depth = order or deeper_order(learned["predictor_"], learned["order_"])
        counts = count_substrings(shards, depth)
        fit = smooth_counts(counts, shards.held, order, self.discounts == "fitted")
        reading = fit.held or read(fit.predictor, shards.held.batch)
        judged = shards_attributes(fit.predictor, shards, reading.probabilities) if fit.held else {}
        return self._attributes(fit) | judged, reading

    @staticmethod
    def _attributes(fit: NGramFit) -> dict[str, Any]:
        return {
            **shared_attributes(fit.predictor, fit.verdict, with_baselines=False),
            "order_": fit.order,
            "discounts_": np.ascontiguousarray(fit.smoothing.discounts),
        }

    def _describe(self) -> str:
        n_arcs = cast(BackoffAutomaton, self.predictor_).n_arcs
        return f"Kneser-Ney {self.order_}-gram with {n_arcs:,} arcs"
