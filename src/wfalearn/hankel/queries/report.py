"""What a learner says of its result, and how it measures the error."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wfalearn.runtime.arrays import Array


class Report(NamedTuple):
    """The attributes of `Learned`, in the order in which they are stored."""

    error: float
    is_exact: bool
    n_queries: int
    l1_error: float | None = None
    noise: float = 0.0
    evidence: str = ""


class Learned:
    """The report that an automaton from queries carries."""

    error: float
    is_exact: bool
    n_queries: int
    l1_error: float | None
    noise: float
    evidence: str

    @property
    def report(self) -> Report:
        """The attributes that say how good the automaton is, together."""
        return Report._make(getattr(self, name) for name in Report._fields)

    def _set_report(self, report: Report) -> None:
        vars(self).update(report._asdict())


class WeightedInputs(NamedTuple):
    """Distinct inputs, each of which stands for `exp(log_counts)` inputs in a sum over all of them.

    Attributes:
        covers_mass: Whether they also stand for the sum of |f|, and not only for that of f².
    """

    inputs: Sequence[Any]
    log_counts: Array
    covers_mass: bool = False

    @classmethod
    def once_each(cls, inputs: Sequence[Any]) -> WeightedInputs:
        distinct = list(dict.fromkeys(inputs))
        return cls(distinct, np.zeros(len(distinct)))

    def with_known(self, known: Sequence[Any]) -> WeightedInputs:
        """Count known inputs once each, so that the sample stands only for the rest."""
        counts = dict(zip(self.inputs, self.log_counts, strict=True)) | dict.fromkeys(known, 0.0)
        return WeightedInputs(list(counts), np.array(list(counts.values())), self.covers_mass)

    def relative_error(self, truth: Array, estimate: Array, p: int) -> float:
        """Return ‖truth − estimate‖ / ‖truth‖ in the p-norm over all inputs."""
        with np.errstate(all="ignore"):
            errors = np.nan_to_num(np.abs(estimate - truth), nan=np.inf, posinf=np.inf)
            log_error = np.logaddexp.reduce(p * np.log(errors) + self.log_counts) / p
            log_norm = np.logaddexp.reduce(p * np.log(np.abs(truth)) + self.log_counts) / p
            return float(np.exp(log_error - (log_norm if truth.any() else 0)))
