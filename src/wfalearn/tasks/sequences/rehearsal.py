"""The later stages of the default learner on a toy sample, only so that their kernels are compiled.

A first `fit` runs this in a second process, while it compiles the earlier stages itself.
"""

import numpy as np

from wfalearn.automata.operators import FEWEST_BLAS_STATES
from wfalearn.data.batch import Batch
from wfalearn.data.sample import Sample
from wfalearn.predictors.protocol import TokenScores
from wfalearn.tasks.sequences.em.starts import random_start
from wfalearn.training.em.optimizers import OPTIMIZERS
from wfalearn.training.em.parameterisation import TrainingData
from wfalearn.training.em.pieces import Pieces
from wfalearn.training.em.runs import stepwise_em
from wfalearn.training.mixing import fit_gate


def rehearse() -> None:
    """Train a dense automaton, merge its states, and fit a gate: the order in which `fit` does."""
    rng, tokens = np.random.default_rng(0), np.array([0, 1, 2], np.int32)
    batch = Batch(tokens, np.array([0, len(tokens)]))
    sample = Sample(batch, np.ones(1), n_symbols=2, ends=True, has_starts=True)
    data = TrainingData(Pieces(sample), None, rng)
    start = random_start(sample, FEWEST_BLAS_STATES, True, rng)
    _, counts, _ = stepwise_em(OPTIMIZERS["em"](data, start), max_epochs=1)
    counts.pruned(sample.ends, 0).merge(data)
    scores = TokenScores.blank(len(tokens))
    scores.probabilities[:] = 0.5
    fit_gate([scores, scores], sample, rng)


if __name__ == "__main__":
    rehearse()
