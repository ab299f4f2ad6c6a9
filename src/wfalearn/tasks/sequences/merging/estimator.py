"""The estimator of deterministic probabilistic automata."""

from dataclasses import dataclass

import numpy as np

from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import Sample, hold_out
from wfalearn.runtime.errors import check_count, check_positive
from wfalearn.runtime.units import in_bits
from wfalearn.tasks.sequences.estimator import AutomatonEstimator
from wfalearn.tasks.sequences.held_out import held_out
from wfalearn.tasks.sequences.kinds import FittedMerging
from wfalearn.tasks.sequences.merging.alergia import fit_merging


@dataclass(repr=False, eq=False)
class MergingModel(AutomatonEstimator):
    """A deterministic automaton, in which a sequence has one path, learned by ALERGIA.

    Args:
        significance: The level of the test that keeps two states apart. Higher gives more states.
            `"auto"` chooses it on held-out data.
        max_states: Past this many, a state is merged where it fits best.

    The other arguments are those of `SequenceModel`.

    Attributes:
        significance_: The level used.

    Examples:
        >>> wl.MergingModel().fit(["ab", "ac"] * 50).n_states_
        3
    """

    model_class = FittedMerging
    _n_passes = 1  # a sequence has one path, so a second pass would count the same

    significance: float | str = "auto"
    max_states: int = 500

    def _learn(self, sample: Sample, encoding: Encoding, rng: np.random.Generator) -> FittedMerging:
        significance = check_positive("significance", self.significance, 1)
        most_states = check_count("max_states", self.max_states)
        fit = fit_merging(hold_out(sample, rng), significance, most_states)
        return FittedMerging(
            encoding=encoding,
            predictor=fit.predictor,
            significance=fit.significance,
            baseline_losses=list(map(in_bits, fit.baseline_losses)),
            **held_out(fit.predictor, fit.validation),
        )
