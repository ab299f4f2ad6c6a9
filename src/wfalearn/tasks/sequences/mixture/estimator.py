"""The default estimator."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import Sample, hold_out
from wfalearn.predictors.lengths import Stopped
from wfalearn.predictors.mixture import Mixture
from wfalearn.predictors.protocol import Predictor
from wfalearn.runtime.errors import check_choice
from wfalearn.tasks.sequences.baselines import baseline_bits
from wfalearn.tasks.sequences.em.estimator import EMModel
from wfalearn.tasks.sequences.estimator import SequenceEstimator
from wfalearn.tasks.sequences.held_out import held_out, validated_on
from wfalearn.tasks.sequences.kinds import FittedMixture
from wfalearn.tasks.sequences.member import EFFORTS, Member
from wfalearn.tasks.sequences.mixture import lengths
from wfalearn.tasks.sequences.mixture.learner import fit_ensemble
from wfalearn.tasks.sequences.ngram.estimator import NGramModel
from wfalearn.tasks.sequences.recurrent.estimator import RecurrentModel
from wfalearn.tasks.sequences.window.estimator import WindowModel
from wfalearn.training.mixing import fit_gate
from wfalearn.training.shards import Shards
from wfalearn.training.validation import validation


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
        kinds = NGramModel, EMModel, RecurrentModel, WindowModel
        classes: dict[type, Any] = {kind.model_class: kind for kind in kinds}
        estimators = []
        for model in self.model_.members:
            estimator = classes.get(type(model), SequenceEstimator)(
                alphabet=self.alphabet, ends=model.ends, random_state=0, n_jobs=self.n_jobs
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
        stopped, own = model.predictor, shards
        if isinstance(stopped, Stopped):
            sample, held = (lengths.without_ends(each) for each in (shards.sample, shards.held))
            own = replace(shards, coder=shards.coder._replace(ends=False), sample=sample, held=held)
        pairs = zip(kinds, model.members, strict=True)
        recounted = [kind.recount(member, own, 1) for kind, member in pairs]
        members, readings = zip(*recounted, strict=True)
        mixing = fit_gate(readings, own.held, rng)
        predictor: Predictor = Mixture(tuple(member.predictor for member in members), mixing.gate)
        probabilities = mixing.probabilities
        if isinstance(stopped, Stopped):
            predictor = replace(stopped, process=predictor)
            probabilities = lengths.stopped(shards.held, stopped.hazards, probabilities)
        model = replace(model, predictor=predictor, members=members, weights=mixing.weights)
        return validated_on(model, shards, probabilities)


def _fit_mixture(
    sample: Sample, encoding: Encoding, effort: str, rng: np.random.Generator
) -> tuple[FittedMixture, list[Member]]:
    """Return the model, and the kind of each of its members."""
    check_choice("effort", effort, EFFORTS)
    split = hold_out(sample, rng)
    bandwidth = lengths.bandwidth_apart(split, np.random.default_rng(0))
    own = split if bandwidth is None else lengths.split_apart(split)
    ensemble = fit_ensemble(own, EFFORTS[effort], rng)
    own_encoding = replace(encoding, ends=own.whole.ends)
    members = (
        replace(kind.model(fit, own_encoding), n_seen=own.whole.mass)
        for kind, fit in zip(ensemble.members, ensemble.fits, strict=True)
    )
    predictor: Predictor = ensemble.predictor
    judged = ensemble.validation
    if bandwidth is not None and judged is not None:
        predictor = Stopped(predictor, lengths.hazards_of(sample, bandwidth))
        hazards = lengths.hazards_of(split.train, bandwidth)
        judged = validation(split, lengths.stopped(split.held, hazards, judged.probabilities))
    return FittedMixture(
        encoding=encoding,
        predictor=predictor,
        members=tuple(members),
        weights=ensemble.weights,
        baseline_losses=baseline_bits(judged),
        **held_out(predictor, judged),
    ), ensemble.members
