import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize

from wfalearn.data.batch import Batch
from wfalearn.tasks.labels.gradient import Parameters, add_gradients
from wfalearn.tasks.labels.losses import CLASS_LOSSES
from wfalearn.tasks.labels.projections import project_matrices
from wfalearn.training.adam import views

STRINGS = [[0, 1, 2, 0], [2, 2], [1], []]
PLAIN = {
    "squared": lambda s, t: ((s - t) ** 2).sum(),
    "absolute": lambda s, t: abs(s - t).sum(),
    "hinge": lambda s, t: np.maximum(0, 1 - s * t).sum(),
    "logistic": lambda s, t: np.log(1 + np.exp(-s * t)).sum(),
    "multiclass": lambda s, t: np.log(np.exp(s).sum()) - s[t.argmax()],
}


@pytest.mark.parametrize("loss", PLAIN)
def test_gradients_match_finite_differences(loss):
    rng, shapes = np.random.default_rng(0), [(2,), (3, 2, 2), (2, 3)]
    targets, weights = 2 * np.eye(3)[[0, 2, 1, 2]] - 1, rng.random(4)

    def plain(flat):
        initial, matrices, finals = views(flat, shapes)
        scores = [np.linalg.multi_dot([initial, *matrices[x], finals]) for x in STRINGS]
        return weights @ list(map(PLAIN[loss], scores, targets, strict=True))

    flat, gradients = rng.normal(size=20), np.zeros(20)
    model, into = (Parameters(*views(each, shapes)) for each in (flat, gradients))
    batch = Batch(np.array([0, 1, 2, 0, 2, 2, 1], np.int32), np.array([0, 4, 6, 7, 7]))
    total = add_gradients(model, batch, targets, weights, CLASS_LOSSES[loss], into)
    assert total == pytest.approx(plain(flat))
    np.testing.assert_allclose(gradients, approx_fprime(flat, plain, 1e-7), atol=1e-4)


@pytest.mark.parametrize("q", [1, 2, np.inf])
def test_projection_finds_the_nearest_matrix(q):
    matrix = np.array([[1.5, -0.8], [0.7, 0.2]])
    inside = {"type": "ineq", "fun": lambda m: 1 - np.linalg.norm(m.reshape(2, 2), q)}
    best = minimize(
        lambda m: ((m - matrix.ravel()) ** 2).sum(), matrix.ravel() / 3, constraints=inside
    )
    projected = matrix[None].copy()
    project_matrices(projected, q, 1.0)
    assert np.linalg.norm(projected[0], q) == pytest.approx(1)
    assert ((projected - matrix) ** 2).sum() <= best.fun + 1e-4
