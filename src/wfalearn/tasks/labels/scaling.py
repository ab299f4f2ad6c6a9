"""Scaling values so that those of strings of every length are of like size."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wfalearn.automata.operators import DenseOperators
from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.tasks.labels.sample import Labelled
from wfalearn.tasks.labels.scorers import OutputAutomaton

LEAST_SPREAD = 8.0
"""Growth is fitted only if it changes the values' size by this factor, which was set by hand."""


class TargetScale(NamedTuple):
    """A value is `unit * growth ** length` times its scaled form. That costs no states."""

    unit: float = 1.0
    growth: float = 1.0

    @classmethod
    def of(cls, data: Labelled) -> TargetScale:
        """Regress the log of the values' root mean square on the length."""
        if data.n_classes or not data.labels.any():
            return cls()
        largest = float(np.abs(data.labels).max())
        lengths, group = np.unique(data.batch.lengths, return_inverse=True)
        sizes = np.bincount(group)
        means = sum_by(group, (data.labels / largest) ** 2, len(sizes)) / sizes
        lengths, sizes, means = lengths[means > 0], sizes[means > 0], means[means > 0]
        growth = 1.0
        if len(lengths) > 2:
            slope = np.polyfit(lengths, np.log(means) / 2, 1, w=np.sqrt(sizes))[0]
            is_steep = abs(slope) * np.ptp(lengths) > np.log(LEAST_SPREAD)
            if is_steep and abs(slope) * lengths[-1] < 99:  # or the powers would overflow
                growth = float(np.exp(slope))
        values = data.labels / cls(largest, growth).sizes(data)
        return cls(largest * float(np.sqrt(data.mean(values**2))), growth)

    def sizes(self, data: Labelled) -> Array:
        return self.unit * self.growth ** data.batch.lengths.astype(float)

    def normalise(self, data: Labelled) -> Labelled:
        return data if data.n_classes else replace(data, labels=data.labels / self.sizes(data))

    def restore(self, model: OutputAutomaton) -> OutputAutomaton:
        operators = DenseOperators(model.operators.dense() * self.growth)
        return OutputAutomaton(model.initial, operators, model.finals * self.unit)

    def inverse(self) -> TargetScale:
        return TargetScale(1 / self.unit, 1 / self.growth)
