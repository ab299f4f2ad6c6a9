"""The default estimator."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import Sample
from wfalearn.predictors.mixture import Mixture
from wfalearn.runtime.errors import check_choice
from wfalearn.tasks.sequences.baselines import baseline_bits
from wfalearn.tasks.sequences.em.estimator import EMModel
from wfalearn.tasks.sequences.estimator import SequenceEstimator
from wfalearn.tasks.sequences.held_out import held_out, validated_on
from wfalearn.tasks.sequences.kinds import FittedMixture
from wfalearn.tasks.sequences.member import EFFORTS, Member
from wfalearn.tasks.sequences.mixture.learner import fit_ensemble
from wfalearn.tasks.sequences.ngram.estimator import NGramModel
from wfalearn.tasks.sequences.window.estimator import WindowModel
from wfalearn.training.mixing import fit_gate
from wfalearn.training.shards import Shards


@dataclass(repr=False, eq=False)
class SequenceModel(SequenceEstimator):
    """A mixture of automata, chosen and sized from the data, with weights that follow the context.

    Args:
        effort: `"quick"`, `"normal"` or `"thorough"`: at most seconds, half a minute, or minutes.
        alphabet: The symbols, if some may be absent from the training data.
        ends: False for a process that never stops, such as one long text.
        random_state: The seed. It gives the same model at any `n_jobs`.
        n_jobs: The number of threads; -1 is every core.

    Attributes:
        members_: The fitted estimators that are mixed.
        weights_: Each member's mean weight on the held-out data.

    Examples:
        >>> wl.SequenceModel("quick").fit(["abc", "abd", "abc"]).predict(["a", "ab"])
        ['b', 'c']
    """

    model_class = FittedMixture
    model_: FittedMixture = field(init=False)

    effort: str = "normal"

    @property
    def members_(self) -> list[SequenceEstimator]:
        """The members, each in its own estimator or, if it has none, in the general one."""
        classes: dict[type, Any] = {c.model_class: c for c in (NGramModel, EMModel, WindowModel)}
        estimators = []
        for model in self.model_.members:
            estimator = classes.get(type(model), SequenceEstimator)(
                alphabet=self.alphabet, ends=self.ends, random_state=0, n_jobs=self.n_jobs
            )
            estimator.model_ = model
            estimators.append(estimator)
        return estimators

    def _learn(self, sample: Sample, encoding: Encoding, rng: np.random.Generator) -> FittedMixture:
        return _fit_mixture(sample, encoding, self.effort, rng)[0]

    def _learn_shards(
        self, shards: Shards, encoding: Encoding, rng: np.random.Generator
    ) -> FittedMixture:
        model, kinds = _fit_mixture(shards.sample, encoding, self.effort, rng)
        pairs = zip(kinds, model.members, strict=True)
        recounted = [kind.recount(member, shards, 1) for kind, member in pairs]
        members, readings = zip(*recounted, strict=True)
        mixing = fit_gate(readings, shards.held, rng)
        predictor = Mixture(tuple(member.predictor for member in members), mixing.gate)
        model = replace(model, predictor=predictor, members=members, weights=mixing.weights)
        return validated_on(model, shards, mixing.probabilities)


def _fit_mixture(
    sample: Sample, encoding: Encoding, effort: str, rng: np.random.Generator
) -> tuple[FittedMixture, list[Member]]:
    """Return the model, and the kind of each of its members."""
    check_choice("effort", effort, EFFORTS)
    ensemble = fit_ensemble(sample, EFFORTS[effort], rng)
    fits = zip(ensemble.members, ensemble.fits, strict=True)
    members = (replace(kind.model(fit, encoding), n_seen=sample.mass) for kind, fit in fits)
    return FittedMixture(
        encoding=encoding,
        predictor=ensemble.predictor,
        members=tuple(members),
        weights=ensemble.weights,
        baseline_losses=baseline_bits(ensemble.validation),
        **held_out(ensemble.predictor, ensemble.validation),
    ), ensemble.members
