"""Training a rewriter on aligned pairs."""

from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.predictors.window import Layers, activate
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.threads import stop_if_abandoned
from wfalearn.tasks.transduction.rewriter import FIRST_SYMBOL, MASKED, N_FIXED, N_HISTORY, Rewriter
from wfalearn.training.adam import Adam, views
from wfalearn.training.network import class_slopes, hidden_slopes, layer_shapes, randomise

N_EMBEDDED, MOST_HIDDEN = 12, 192
RATE, DECAY, WARMING_STEPS = 0.005, 0.1, 50
DROPOUT, MASKING = 0.12, 0.02
MOST_EPOCHS, FEWEST_STEPS, BATCH_SIZE = 40, 300, 128


class Aligned(NamedTuple):
    """Inputs with their end marks, a chunk for each of those tokens, and a weight for each pair."""

    inputs: Batch
    chunks: Batch
    weights: Array
    n_inputs: int
    n_chunks: int


def fit_rewriter(
    data: Aligned, is_backward: bool, work: float, rng: np.random.Generator
) -> Rewriter:
    n_tokens = len(data.chunks.tokens)
    n_hidden = int(np.clip(16 * (n_tokens**0.5 // 16), 32, MOST_HIDDEN))
    n_codes = FIRST_SYMBOL + data.n_inputs + 1 + data.n_chunks
    shapes = layer_shapes(n_codes, N_FIXED + N_HISTORY, N_EMBEDDED, n_hidden, data.n_chunks)
    adam = Adam(sum(rows * columns for rows, columns in shapes))
    layers, gradient = (
        Layers._make([*views(vector, shapes), np.zeros((0, 0), np.float32)])
        for vector in (adam.weights, adam.slopes)
    )
    randomise(layers, rng)
    rewriter = Rewriter(layers, data.n_inputs, is_backward)
    windows, chunks = rewriter.examples(data.inputs, data.chunks)
    size = min(BATCH_SIZE, max(n_tokens, 16))
    affordable = work / (6 * size * len(adam.weights))
    n_steps = int(max(min(MOST_EPOCHS * n_tokens / size, affordable), FEWEST_STEPS))
    gain = 1 / (1 - DROPOUT)
    masks = np.float32(gain) * (rng.random((2, 8 * size, n_hidden)) > DROPOUT)
    marks = np.cumsum(np.repeat(data.weights, data.chunks.lengths))
    drawn = np.empty(0, np.int64)
    for step in range(n_steps):
        stop_if_abandoned()
        if len(drawn) < size:  # each token comes in proportion to its weight
            n_drawn = max(n_tokens, 8 * size)
            spots = (np.arange(n_drawn) + rng.random()) * (marks[-1] / n_drawn)
            drawn = rng.permutation(np.searchsorted(marks[:-1], spots))
        rows, drawn, start = drawn[:size], drawn[size:], rng.integers(7 * size)
        seen = windows[rows]
        seen[rng.random(seen.shape) < MASKING] = MASKED
        activity = activate(layers, seen, masks[:, start : start + size])
        errors = class_slopes(layers, activity, chunks[rows], gradient)
        hidden_slopes(layers, activity, seen, errors, gradient, gain)
        adam.step(RATE * min(1 - step / n_steps, (step + 1) / WARMING_STEPS), DECAY)
    return Rewriter(Layers._make(part.copy() for part in layers), data.n_inputs, is_backward)
