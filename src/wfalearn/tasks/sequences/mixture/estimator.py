"""The default estimator."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from wfalearn.data.alphabet import Symbol
from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import Sample
from wfalearn.predictors.mixture import Mixture
from wfalearn.predictors.protocol import Reading
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import check_choice
from wfalearn.tasks.sequences.em.estimator import EMModel
from wfalearn.tasks.sequences.em.search import EMFit
from wfalearn.tasks.sequences.estimator import (
    SequenceEstimator,
    shards_attributes,
    shared_attributes,
)
from wfalearn.tasks.sequences.mixture.learner import EFFORTS, fit_ensemble
from wfalearn.tasks.sequences.ngram.estimator import NGramModel
from wfalearn.tasks.sequences.ngram.learner import NGramFit
from wfalearn.tasks.sequences.window.estimator import WindowModel
from wfalearn.tasks.sequences.window.learner import WindowFit
from wfalearn.training.mixing import fit_gate
from wfalearn.training.shards import Shards

MEMBER_CLASSES: dict[type, Any] = {NGramFit: NGramModel, EMFit: EMModel, WindowFit: WindowModel}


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
    """

    _n_passes = 1  # for each member
    members_: list[SequenceEstimator]
    weights_: Array

    def __init__(
        self,
        effort: str = "normal",
        *,
        alphabet: Iterable[Symbol] | None = None,
        ends: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.effort = effort
        super().__init__(alphabet, ends, random_state, n_jobs)

    def _learn(
        self, sample: Sample, encoding: Encoding, rng: np.random.Generator
    ) -> dict[str, Any]:
        check_choice("effort", self.effort, EFFORTS)
        ensemble = fit_ensemble(sample, EFFORTS[self.effort], rng)

        def as_estimator(fit: Any) -> SequenceEstimator:
            cls = MEMBER_CLASSES[type(fit)]
            member = cls(alphabet=self.alphabet, ends=self.ends, n_jobs=self.n_jobs)
            return member._adopt(encoding, cls._attributes(fit) | {"n_seen_": sample.mass}, {})

        return {
            **shared_attributes(ensemble.predictor, ensemble.verdict),
            "members_": [as_estimator(fit) for fit in ensemble.fits],
            "weights_": ensemble.weights,
        }

    def _recount(
        self, learned: dict[str, Any], shards: Shards, n_passes: int, rng: np.random.Generator
    ) -> tuple[dict[str, Any], Reading]:
        readings = []
        for member in learned["members_"]:
            changed, reading = member._recount(vars(member), shards, n_passes, rng)
            vars(member).update(changed)
            readings.append(reading)
        mixing = fit_gate(readings, shards.held, rng)
        predictor = Mixture(tuple(member.predictor_ for member in learned["members_"]), mixing.gate)
        changed = shards_attributes(predictor, shards, mixing.probabilities)
        return changed | {"weights_": mixing.weights}, readings[0]._replace(
            probabilities=mixing.probabilities
        )

    def _describe(self) -> str:
        lines = ["weight  held-out bits  member"]
        for weight, member in sorted(
            zip(self.weights_, self.members_, strict=True), key=lambda pair: -pair[0]
        ):
            loss = "-" if member.held_out_loss_ is None else f"{member.held_out_loss_:.3f}"
            lines.append(f"{weight:6.1%}  {loss:>13}  {member._describe()}")
        return "\n".join(lines)
