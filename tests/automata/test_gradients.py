import numpy as np
import pytest

import wfalearn as wl
from wfalearn.automata.operators import (
    Arcs,
    DenseOperators,
    HMMOperators,
    SparseOperators,
    weights_of,
)
from wfalearn.automata.recursions import backward, forward
from wfalearn.data.encoding import encode_sample
from wfalearn.training.em.families import HMMMachine
from wfalearn.training.em.parameterisation import TrainingData
from wfalearn.training.em.pieces import Pieces

STRINGS = [[0, 1, 1, 0, 1], [1, 1, 0, 0], [1, 0, 1], [0, 0, 1], [0, 1], [1], []]


def some_operators(kind, rng):
    if kind == "hmm":
        return HMMOperators(rng.normal(size=(2, 3)), rng.normal(size=(3, 3)))
    matrices = rng.normal(size=(2, 3, 3))
    if kind == "dead":  # every string with a 0 has weight zero, and still a gradient
        matrices[0] = 0
    if kind != "sparse":
        return DenseOperators(matrices)
    cells = np.nonzero(abs(matrices) > 0.4)
    return SparseOperators.from_arcs(Arcs(*cells, matrices[cells]), 2, 3)


@pytest.mark.parametrize("kind", ["dense", "dead", "hmm", "sparse"])
def test_gradients_of_signed_weights_match_finite_differences(kind):
    rng = np.random.default_rng(0)
    operators, (initial, final) = some_operators(kind, rng), rng.normal(size=(2, 3))
    factors, batch = rng.normal(size=len(STRINGS)), wl.Corpus(STRINGS).batch

    def objective():
        total, matrices = 0, operators.dense()
        for factor, string in zip(factors, STRINGS, strict=True):
            total += factor * np.linalg.multi_dot([initial, np.eye(3), *matrices[string], final])
        return total

    reached = forward(operators, batch, initial, keep=True)
    slopes = backward(
        operators, batch, reached, np.outer(factors * np.exp(reached.log_scales), final)
    )
    tables = [initial, *weights_of(operators).values()]
    gradients = [slopes.initial.sum(axis=0), *weights_of(slopes.operators).values()]
    for table, gradient in zip(tables, gradients, strict=True):
        for cell in np.ndindex(table.shape):
            table[cell] += 1e-6
            above = objective()
            table[cell] -= 2e-6
            below = objective()
            table[cell] += 1e-6
            assert gradient[cell] == pytest.approx((above - below) / 2e-6, rel=1e-5, abs=1e-7)


def test_expected_counts_are_those_of_hmmlearn():
    from hmmlearn.hmm import CategoricalHMM

    rng = np.random.default_rng(0)
    data = rng.choice(3, (40, 9), p=[0.6, 0.3, 0.1])
    peer = CategoricalHMM(4, n_features=4, n_iter=1, init_params="")
    peer.startprob_, peer.transmat_ = rng.dirichlet(np.ones(4)), rng.dirichlet(np.ones(4), 4)
    peer.emissionprob_ = rng.dirichlet(np.ones(4), 4)
    operators = HMMOperators(np.float32(peer.emissionprob_.T.copy()), np.float32(peer.transmat_))
    weights = HMMMachine(np.float32([peer.startprob_] * 2), operators)
    sample = encode_sample(data, None, ends=False)[1]
    updated = TrainingData(Pieces(sample), None, rng).expect(weights).normalised()
    peer.fit(data.reshape(-1, 1), [9] * 40)
    np.testing.assert_allclose(updated.starts[0], peer.startprob_, atol=1e-5)
    np.testing.assert_allclose(updated.operators.emissions.T, peer.emissionprob_, atol=1e-5)
