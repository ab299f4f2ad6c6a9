"""Training a rewriter on aligned pairs."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from wfalearn.data.batch import Batch
from wfalearn.predictors.window import Layers
from wfalearn.runtime.arrays import Array
from wfalearn.tasks.transduction.rewriter import FIRST_SYMBOL, MASKED, WIDTH, Rewriter
from wfalearn.tasks.transduction.settings import SETTINGS
from wfalearn.training.network import FeedForward, Shape
from wfalearn.training.trainer import Trainer, draw_epoch


def fit_rewriter(
    inputs: Batch, chunks: Batch, weights: Array, is_backward: bool, work: float, rng: Generator
) -> Rewriter:
    """Train a rewriter in one direction, in about `work` flops at most.

    Each input ends with the end mark, which is the highest code. `chunks` has one for each of their
    tokens, and `weights` one for each pair.
    """
    n_tokens, n_inputs = len(inputs.tokens), int(inputs.tokens.max())
    n_chunks = int(chunks.tokens.max()) + 1
    n_hidden = int(np.clip(16 * (n_tokens**0.5 // 16), *SETTINGS.n_hidden))
    shape, bounds = Shape(WIDTH, SETTINGS.n_embedded, n_hidden), np.arange(n_chunks + 1)
    network = FeedForward(shape, FIRST_SYMBOL + n_inputs + 1 + n_chunks, bounds, rng)
    trainer = Trainer(SETTINGS.schedule, n_tokens, work / (6 * len(network.adam.weights)))

    def minibatches(size: int) -> Iterator[tuple[Array, Array, Array]]:
        rewriter = Rewriter(network.layers, n_inputs, is_backward)
        windows, targets = rewriter.examples(inputs, chunks)
        # To save drawing new masks, each step takes a run of rows from one stock.
        is_kept = rng.random((2, 8 * size, n_hidden)) > SETTINGS.dropout
        masks = np.float32(1 / (1 - SETTINGS.dropout)) * is_kept
        while True:
            for rows in draw_epoch(np.repeat(weights, chunks.lengths), n_tokens, size, rng):
                seen, start = windows[rows], rng.integers(7 * size)
                seen[rng.random(seen.shape) < SETTINGS.masking] = MASKED
                yield seen, targets[rows], masks[:, start : start + size]

    trainer.run(network, minibatches(trainer.batch_size))
    # Copies, since the views would keep the optimiser's memory alive.
    return Rewriter(Layers._make(map(np.copy, network.layers)), n_inputs, is_backward)
