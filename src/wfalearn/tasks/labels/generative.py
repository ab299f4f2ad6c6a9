"""A model of sequences for each class, over one alphabet."""

from collections.abc import Callable

import numpy as np

from wfalearn.data.sample import Sample, hold_out
from wfalearn.data.substrings import SubstringTrie
from wfalearn.predictors.protocol import Predictor
from wfalearn.runtime.arrays import sum_by
from wfalearn.runtime.progress import track
from wfalearn.tasks.labels.sample import Labelled, Learned
from wfalearn.tasks.labels.scorers import ClassModels, ScorerSum
from wfalearn.tasks.sequences.member import EFFORTS
from wfalearn.tasks.sequences.mixture.learner import fit_ensemble
from wfalearn.tasks.sequences.ngram.learner import kneser_ney


def learn(data: Labelled, rng: np.random.Generator) -> Learned:
    """Fit the default mixture to each class. The classes share the effort of two quick fits."""
    quick, share = EFFORTS["quick"], 2 / data.n_classes
    effort = quick._replace(trial=quick.trial * share, per_round=quick.per_round * share)
    return Learned(
        _fit(data, lambda sample: fit_ensemble(hold_out(sample, rng), effort, rng).predictor)
    )


def fit_ngrams(data: Labelled, order: int) -> ScorerSum:
    """Fit a Kneser-Ney n-gram model to each class."""
    return _fit(data, lambda sample: kneser_ney(SubstringTrie(sample), order).predictor)


def _fit(data: Labelled, learner: Callable[[Sample], Predictor]) -> ScorerSum:
    """Return the log-posterior of each class, less a constant.

    A fold may lack a rare class. That is modelled as like all the others, with a small prior.
    """

    def model_of(label: int) -> Predictor:
        part = data.take(np.flatnonzero(data.labels == label)) if totals[label] else data
        batch = part.batch.followed_by(data.n_symbols + 1)
        counts = part.weights * part.copies.sum() / part.weights.sum()
        return learner(Sample(batch, counts, data.n_symbols, ends=True, has_starts=True))

    totals = sum_by(data.labels, data.weights, data.n_classes)
    labels = track(range(data.n_classes), "Modelling each class", data.n_classes)
    priors = data.as_scores(np.log(np.where(totals > 0, totals, 0.1 * data.weights.min())))
    return ScorerSum((ClassModels(tuple(map(model_of, labels))),), np.ones(1), priors)
