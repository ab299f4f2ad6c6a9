"""A rational recurrence (Peng et al. 2018): banks of two-state weighted automata, in layers.

Each cell follows h ← f h + (1 - f) u, where f and u depend on the input and not on h. So the
matrix products run over whole batches, and only one cheap scan goes step by step. The layers map
vectors to vectors; `recurrent.py` puts symbols in and takes probabilities out.
"""

from typing import NamedTuple

import numpy as np

from wfalearn.runtime.arrays import Array, check_array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.errors import require
from wfalearn.runtime.tags import stored

LEAST_SQUARE = 1e-5  # keeps the norm of a vector of zeros finite


@stored("RecurrentLayers")
class RecurrentLayers(NamedTuple):
    """The weights, with a first axis for the layers.

    Attributes:
        taps: (layers, taps, width). What each of the last few inputs adds, the newest first.
        inward: (layers, width, 3 · cells). To each cell's forget gate, update and output gate.
        biases: (layers, 3, cells).
        outward: (layers, cells, width).
    """

    taps: Array
    inward: Array
    biases: Array
    outward: Array

    @property
    def width(self) -> int:
        return self.taps.shape[2]

    def check(self, dtype: type) -> None:
        check_array("taps", self.taps, dtype, None, None, None)
        check_array("biases", self.biases, dtype, len(self.taps), 3, None)
        n_layers, _, n_cells = self.biases.shape
        check_array("inward", self.inward, dtype, n_layers, self.width, 3 * n_cells)
        check_array("outward", self.outward, dtype, n_layers, n_cells, self.width)
        require(self.taps.size and n_cells, "The network is empty.")

    def blank_memory(self, n: int) -> Memory:
        n_layers, n_taps, width = self.taps.shape
        recent = np.zeros((n, n_layers, n_taps, width), self.taps.dtype)
        return Memory(recent, np.zeros((n, n_layers, self.biases.shape[2]), self.taps.dtype))


class Memory(NamedTuple):
    """For each sequence and layer: its last few inputs, the newest first, and its cells."""

    recent: Array
    cells: Array


class LayerTrace(NamedTuple):
    """What a layer computed for each step, which its gradient needs."""

    normed: Array
    scales: Array
    mixed: Array
    gates: Array
    cells: Array
    released: Array


def run_layers(
    layers: RecurrentLayers,
    stream: Array,
    offsets: Array,
    memory: Memory,
    masks: list[Array] | None = None,
) -> list[LayerTrace]:
    """Add each layer's output to the `stream` (steps, width), and move the `memory` on.

    `offsets` cuts the steps into sequences. In training, dropout `masks` multiply what the cells
    release. Costs 8 · width · cells flops for each step and layer.
    """
    traces = []
    for layer, (taps, inward, biases, outward) in enumerate(zip(*layers, strict=True)):
        normed, scales = normalised(stream)
        mixed = np.empty_like(normed)
        _convolve(normed, taps, offsets, memory.recent, layer, mixed)
        gates = (mixed @ inward).reshape(len(stream), *biases.shape)
        cells, released = np.empty((2, len(stream), biases.shape[1]), stream.dtype)
        _scan(gates, biases, offsets, memory.cells, layer, cells, released)
        if masks:
            released *= masks[layer]
        stream += released @ outward
        traces.append(LayerTrace(normed, scales, mixed, gates, cells, released))
    return traces


@kernel
def step_layers(layers: tuple, stream: Array, memory: tuple) -> None:
    """Do as `run_layers` does for one step of one sequence, and normalise the stream.

    The time then goes into calls and into reading the matrices, which may be in single precision.
    """
    taps, inward, biases, outward = layers
    width, n_cells = taps.shape[2], biases.shape[2]
    offsets, scales, gates = np.arange(2), np.empty(1), np.empty((1, 3, n_cells))
    normed, mixed = np.empty((1, width)), np.empty((1, width))
    cells, released = np.empty((1, n_cells)), np.empty((1, n_cells))
    for layer in range(len(taps)):
        _normalise(stream, normed, scales)
        _convolve(normed, taps[layer], offsets, memory[0], layer, mixed)
        gates.fill(0)
        _add_product(mixed[0], inward[layer], gates.reshape(3 * n_cells))
        _scan(gates, biases[layer], offsets, memory[1], layer, cells, released)
        _add_product(released[0], outward[layer], stream[0])
    _normalise(stream, stream, scales)


@kernel
def _add_product(row: Array, matrix: Array, out: Array) -> None:
    for k in range(0, len(row) - 1, 2):
        one, other = row[k], row[k + 1]
        for j in range(len(out)):
            out[j] += one * matrix[k, j] + other * matrix[k + 1, j]
    for j in range(len(out) if len(row) % 2 else 0):
        out[j] += row[-1] * matrix[-1, j]


def normalised(rows: Array) -> tuple[Array, Array]:
    """Return rows with a mean square of one, and what each was multiplied by."""
    normed, scales = np.empty_like(rows), np.empty(len(rows), rows.dtype)
    _normalise(rows, normed, scales)
    return normed, scales


@kernel
def _normalise(rows: Array, normed: Array, scales: Array) -> None:
    for i in range(len(rows)):
        squares = rows.dtype.type(0)
        for j in range(rows.shape[1]):
            squares += rows[i, j] * rows[i, j]
        scales[i] = 1 / np.sqrt(squares / rows.shape[1] + LEAST_SQUARE)
        scale = scales[i]
        for j in range(rows.shape[1]):
            normed[i, j] = rows[i, j] * scale


@kernel
def _convolve(
    inputs: Array, taps: Array, offsets: Array, recent: Array, layer: int, mixed: Array
) -> None:
    """Set `mixed[t] = Σ taps[k] * inputs[t - k]`, going back into `recent`, and then renew that."""
    n_taps, width = taps.shape
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        for t in range(start, stop):
            for j in range(width):
                mixed[t, j] = taps[0, j] * inputs[t, j]
            for k in range(1, n_taps):
                earlier = inputs[t - k] if t - k >= start else recent[row, layer, start + k - t - 1]
                for j in range(width):
                    mixed[t, j] += taps[k, j] * earlier[j]
        for k in range(n_taps - 1, -1, -1):
            t = stop - 1 - k
            earlier = inputs[t] if t >= start else recent[row, layer, start - t - 1]
            for j in range(width):
                recent[row, layer, k, j] = earlier[j]


@kernel
def _scan(
    gates: Array, biases: Array, offsets: Array, memory: Array, layer: int, cells: Array, out: Array
) -> None:
    """Add the biases to the gates, and run h ← f h + (1 - f) u. A cell releases h g σ(g).

    f is σ of the forget gate, and σ(x) = (1 + x / √(1 + x²)) / 2, which needs no exponential.
    """
    half, one = gates.dtype.type(0.5), gates.dtype.type(1)
    for row in range(len(offsets) - 1):
        held = memory[row, layer]
        for t in range(offsets[row], offsets[row + 1]):
            for part in range(3):
                for j in range(len(held)):
                    gates[t, part, j] += biases[part, j]
            for j in range(len(held)):
                forget, update = gates[t, 0, j], gates[t, 1, j]
                kept = half + half * forget / np.sqrt(one + forget * forget)
                held[j] = update + kept * (held[j] - update)
            for j in range(len(held)):
                gate = gates[t, 2, j]
                cells[t, j] = held[j]
                out[t, j] = held[j] * gate * (half + half * gate / np.sqrt(one + gate * gate))
