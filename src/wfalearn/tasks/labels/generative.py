"""A model of sequences for each class, over one alphabet."""

from collections.abc import Callable

import numpy as np

from wfalearn.data.sample import Sample
from wfalearn.predictors.protocol import Predictor
from wfalearn.runtime.arrays import sum_by
from wfalearn.runtime.progress import track
from wfalearn.tasks.labels.sample import Labelled
from wfalearn.tasks.labels.scorers import ClassModels, ScorerSum


def fit_generative(data: Labelled, learn: Callable[[Sample], Predictor]) -> ScorerSum:
    """Return the log-posterior of each class, less a constant."""

    def model_of(label: int) -> Predictor:
        # A fold may lack a rare class, which is then modelled as like all the others.
        part = data.take(np.flatnonzero(data.labels == label)) if totals[label] else data
        batch = part.batch.followed_by(data.n_symbols + 1)
        counts = part.weights * part.copies.sum() / part.weights.sum()
        return learn(Sample(batch, counts, data.n_symbols, ends=True, has_starts=True))

    totals = sum_by(data.labels, data.weights, data.n_classes)
    labels = track(range(data.n_classes), "Modelling each class", data.n_classes)
    logs = np.log(np.where(totals > 0, totals, 0.1 * data.weights.min()))
    priors = logs - logs.mean() if data.n_classes > 2 else np.diff(logs)
    return ScorerSum((ClassModels(tuple(map(model_of, labels))),), np.ones(1), priors)
