"""Starting and differentiating the small network of `automata/window.py`."""

import numpy as np

from wfalearn.predictors.window import Activity, Layers
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel


def layer_shapes(
    n_inputs: int, width: int, n_embedded: int, n_hidden: int, n_classes: int
) -> list[tuple[int, ...]]:
    hidden = [(width * n_embedded + 1, n_hidden), (n_hidden + 1, n_hidden)]
    return [(n_inputs, n_embedded), *hidden, (n_hidden + 1, n_classes)]


def randomise(layers: Layers, rng: np.random.Generator) -> None:
    layers.embeddings[:] = rng.normal(0, 0.3, layers.embeddings.shape)
    for matrix in layers[1:4]:
        matrix[:-1] = rng.normal(0, len(matrix) ** -0.5, matrix[:-1].shape)


def class_slopes(layers: Layers, activity: Activity, classes: Array, gradient: Layers) -> Array:
    """Set the last layer's slopes of the cross-entropy, and return those of the hidden units."""
    errors = activity.class_weights
    errors /= errors.sum(axis=1, keepdims=True)
    errors[np.arange(len(classes)), classes] -= 1
    return _pass_back(activity.hidden, errors, layers.classes, gradient.classes)


def hidden_slopes(
    layers: Layers,
    activity: Activity,
    windows: Array,
    errors: Array,
    gradient: Layers,
    gain: float = 1.0,
) -> None:
    """Set the slopes of the other layers. `gain` is what the masks multiplied kept units by."""
    inputs, first, second, *_ = activity
    errors += _pass_back(first, errors * (second > 0) * gain, layers.second, gradient.second)
    errors *= first > 0
    errors = _pass_back(inputs, errors * gain, layers.first, gradient.first)
    _add_rows(errors.reshape(windows.size, -1), windows.ravel(), gradient.embeddings)


def _pass_back(rows: Array, errors: Array, matrix: Array, slopes: Array) -> Array:
    """Set the slopes of an affine layer, and return the errors of its inputs."""
    np.matmul(rows.T, errors, out=slopes[:-1])
    errors.sum(axis=0, out=slopes[-1])
    return errors @ matrix[:-1].T


@kernel
def _add_rows(rows: Array, owners: Array, out: Array) -> None:
    for i in range(len(rows)):
        owner = owners[i]
        for j in range(rows.shape[1]):
            out[owner, j] += rows[i, j]
