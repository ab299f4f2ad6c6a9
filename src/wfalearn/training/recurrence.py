"""The layers of `predictors/recurrence.py` in training: their start and their gradient."""

from typing import NamedTuple

import numpy as np

from wfalearn.predictors.recurrence import LayerTrace, RecurrentLayers
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel


class RecurrentShape(NamedTuple):
    """The size of the stream between layers, the cells of each, and the inputs that each sees."""

    width: int
    n_cells: int
    n_layers: int
    n_taps: int

    @property
    def array_shapes(self) -> list[tuple[int, ...]]:
        width, n_cells, n_layers, n_taps = self
        own = (n_taps, width), (width, 3 * n_cells), (3, n_cells), (n_cells, width)
        return [(n_layers, *shape) for shape in own]

    @property
    def n_weights(self) -> int:
        """The number in the matrices, which is nearly all."""
        return 4 * self.width * self.n_cells * self.n_layers


def initialise(layers: RecurrentLayers, rng: np.random.Generator) -> None:
    """Begin near the identity, with cells that remember from one step to a few dozen."""
    taps, inward, biases, outward = layers
    taps[:] = rng.normal(0, 0.4, taps.shape)
    taps[:, 0] = 1
    inward[:] = rng.normal(0, 0.5 * layers.width**-0.5, inward.shape)
    outward[:] = rng.normal(0, 0.02 * outward.shape[1] ** -0.5, outward.shape)
    biases[:, 0] = np.linspace(-1.5, 2, biases.shape[2])


def backpropagate_layers(
    layers: RecurrentLayers,
    traces: list[LayerTrace],
    offsets: Array,
    masks: list[Array] | None,
    errors: Array,
    gradient: RecurrentLayers,
) -> None:
    """Set the `gradient`, and turn the `errors` of the last stream into those of the first.

    The sequences began with a blank memory. Costs twice what `run_layers` does.
    """
    for layer, trace in reversed(list(enumerate(traces))):
        np.matmul(trace.released.T, errors, out=gradient.outward[layer])
        released = errors @ layers.outward[layer].T
        if masks:
            released *= masks[layer]
        gates = np.empty_like(trace.gates)
        _scan_back(trace.gates, trace.cells, offsets, released, gates)
        gates.sum(axis=0, out=gradient.biases[layer])
        gates = gates.reshape(len(errors), -1)
        np.matmul(trace.mixed.T, gates, out=gradient.inward[layer])
        mixed, normed = gates @ layers.inward[layer].T, np.empty_like(errors)
        gradient.taps[layer] = 0
        _convolve_back(
            trace.normed, layers.taps[layer], offsets, mixed, normed, gradient.taps[layer]
        )
        add_through_norm(trace.normed, trace.scales, normed, errors)


@kernel
def add_through_norm(normed: Array, scales: Array, errors: Array, out: Array) -> None:
    """Add the errors of some rows to `out`, given those of the `normalised` rows."""
    for i in range(len(normed)):
        along, scale = normed.dtype.type(0), scales[i]
        for j in range(normed.shape[1]):
            along += normed[i, j] * errors[i, j]
        along /= normed.dtype.type(normed.shape[1])
        for j in range(normed.shape[1]):
            out[i, j] += scale * (errors[i, j] - along * normed[i, j])


@kernel
def _convolve_back(
    inputs: Array, taps: Array, offsets: Array, errors: Array, out: Array, gradient: Array
) -> None:
    n_taps, width = taps.shape
    for row in range(len(offsets) - 1):
        for t in range(offsets[row], offsets[row + 1]):
            for j in range(width):
                out[t, j] = 0
            for k in range(min(n_taps, offsets[row + 1] - t)):
                later = errors[t + k]
                for j in range(width):
                    out[t, j] += taps[k, j] * later[j]
                for j in range(width):
                    gradient[k, j] += inputs[t, j] * later[j]


@kernel
def _scan_back(gates: Array, cells: Array, offsets: Array, errors: Array, out: Array) -> None:
    """Set the errors of the gates from those of the cells' output. σ'(x) = (1 + x²)^-1.5 / 2."""
    half, one, n_cells = gates.dtype.type(0.5), gates.dtype.type(1), cells.shape[1]
    carried, blank = np.empty(n_cells, gates.dtype), np.empty(n_cells, gates.dtype)
    for row in range(len(offsets) - 1):
        for j in range(n_cells):
            carried[j] = blank[j] = 0
        for t in range(offsets[row + 1] - 1, offsets[row] - 1, -1):
            earlier = cells[t - 1] if t > offsets[row] else blank
            for j in range(n_cells):
                gate = gates[t, 2, j]
                root = one / np.sqrt(one + gate * gate)
                share = half + half * gate * root
                out[t, 2, j] = (
                    errors[t, j] * cells[t, j] * (share + half * gate * root * root * root)
                )
                carried[j] += errors[t, j] * gate * share
            for j in range(n_cells):
                forget, error = gates[t, 0, j], carried[j]
                root = one / np.sqrt(one + forget * forget)
                out[t, 0, j] = error * (earlier[j] - gates[t, 1, j]) * half * root * root * root
                carried[j] = error * (half + half * forget * root)
                errors[t, j] = error - carried[j]
            for j in range(n_cells):
                out[t, 1, j] = errors[t, j]
