"""How well classes and values were predicted."""

import numpy as np
from scipy.stats import spearmanr

from wfalearn.runtime.arrays import Array


def class_measures(probabilities: Array, truth: Array) -> dict[str, float]:
    """Measure predicted classes. A truth of -1 is a class that the model lacks, and is wrong."""
    is_right, is_known = probabilities.argmax(axis=1) == truth, truth >= 0
    recalls = [is_right[truth == label].mean() for label in np.unique(truth)]
    measures = {"accuracy": is_right.mean(), "balanced_accuracy": np.mean(recalls)}
    if is_known.any():
        chances = probabilities[is_known, truth[is_known]]
        measures["log_loss"] = -np.log(np.maximum(chances, 1e-300)).mean()
    return {name: float(value) for name, value in measures.items()}


def value_measures(guesses: Array, truth: Array) -> dict[str, float]:
    """Measure predicted values. What a constant leaves undefined is left out."""
    errors = guesses - truth
    measures = {"rmse": np.sqrt(np.mean(errors**2)), "mae": np.abs(errors).mean()}
    if np.ptp(truth):
        measures["r2"] = 1 - np.mean(errors**2) / truth.var()
        if np.ptp(guesses):
            measures["spearman"] = spearmanr(guesses, truth).statistic
    return {name: float(value) for name, value in measures.items()}
