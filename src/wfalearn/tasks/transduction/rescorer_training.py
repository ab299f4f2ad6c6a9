"""Training a rescorer on aligned pairs."""

from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from wfalearn.data.batch import Batch
from wfalearn.predictors.recurrence import RecurrentLayers, normalised, run_layers
from wfalearn.predictors.recurrent import exponentials
from wfalearn.runtime.arrays import Array
from wfalearn.tasks.transduction.rescorer import Rescorer, Tables, mirror_places
from wfalearn.tasks.transduction.settings import SETTINGS
from wfalearn.training.adam import Adam, views
from wfalearn.training.network import add_rows
from wfalearn.training.recurrence import (
    RecurrentShape,
    add_through_norm,
    backpropagate_layers,
    initialise,
)
from wfalearn.training.trainer import Trainer, draw_epoch

# The work for each token and weight, Muon's included, as a rewriter's flops in the same time.
WEIGHT_WORK = 12


class Minibatch(NamedTuple):
    """Aligned pairs, in the direction of writing.

    Attributes:
        masks: Dropout's, each (tokens, width): for the embedded inputs, for the last output, and
            then for the cells of each layer of the encoder and of the decoder.
    """

    inputs: Batch
    chunks: Batch
    masks: list[Array]


class EncoderDecoder:
    """A `Network` whose loss is the cross-entropy of the chunks, given the inputs."""

    def __init__(self, shape: RecurrentShape, n_inputs: int, n_chunks: int, rng: Generator) -> None:
        of_tables = [(n_rows, shape.width) for n_rows in (n_inputs + 2, n_chunks + 1, n_chunks)]
        shapes = [*shape.array_shapes, *shape.array_shapes, *of_tables, (n_chunks,)]
        self.adam = Adam(sum(int(np.prod(each)) for each in shapes))
        self.weights = _parted(self.adam.weights, shapes)
        self.gradient = _parted(self.adam.gradient, shapes)
        encoder, decoder, tables = self.weights
        matrices = [*encoder.inward, *encoder.outward, *decoder.inward, *decoder.outward]
        self.adam.orthogonalise(matrices, SETTINGS.matrix_rate)
        initialise(encoder, rng)
        initialise(decoder, rng)
        for table in tables.inputs, tables.history:
            table[:] = rng.normal(0, SETTINGS.first_spread, table.shape)

    def backpropagate(self, minibatch: Minibatch, pace: float) -> None:
        """Set `gradient`. Costs 6 flops for each token and weight."""
        inputs, chunks, (first_mask, last_mask, *masks) = minibatch
        encoder, decoder, tables = self.weights
        of_encoder, of_decoder, of_tables = self.gradient
        encoder_masks, decoder_masks = masks[: len(encoder.taps)], masks[len(encoder.taps) :]
        offsets, mirror = inputs.offsets, mirror_places(inputs.offsets)
        symbols, history = inputs.tokens[mirror], chunks.shifted(-1, len(tables.outputs))

        stream, memory = tables.inputs[symbols] * first_mask, encoder.blank_memory(inputs.size)
        encoding = run_layers(encoder, stream, offsets, memory, encoder_masks)
        stream, memory = stream[mirror] + tables.history[history], decoder.blank_memory(inputs.size)
        decoding = run_layers(decoder, stream, offsets, memory, decoder_masks)
        normed, scales = normalised(stream)
        outputs = normed * last_mask

        of_logits = exponentials(outputs, tables.outputs, tables.biases)
        of_logits *= 1 / of_logits.sum(axis=1, keepdims=True)
        of_logits[np.arange(len(outputs)), chunks.tokens] -= 1
        np.matmul(of_logits.T, outputs, out=of_tables.outputs)
        of_logits.sum(axis=0, out=of_tables.biases)
        errors = np.zeros_like(stream)
        add_through_norm(normed, scales, of_logits @ tables.outputs * last_mask, errors)
        backpropagate_layers(decoder, decoding, offsets, decoder_masks, errors, of_decoder)
        add_rows(errors, history, of_tables.history)
        errors = errors[mirror]
        backpropagate_layers(encoder, encoding, offsets, encoder_masks, errors, of_encoder)
        add_rows(errors * first_mask, symbols, of_tables.inputs)


def _parted(vector: Array, shapes: list[tuple]) -> tuple[RecurrentLayers, RecurrentLayers, Tables]:
    parts = views(vector, shapes)
    return RecurrentLayers(*parts[:4]), RecurrentLayers(*parts[4:8]), Tables(*parts[8:])


def fit_rescorer(
    inputs: Batch, chunks: Batch, weights: Array, is_backward: bool, work: float, rng: Generator
) -> Rescorer:
    """Train a rescorer in one direction. The arguments are those of `fit_rewriter`."""
    n_tokens, n_inputs = len(inputs.tokens), int(inputs.tokens.max())
    n_chunks = int(chunks.tokens.max()) + 1
    width = int(np.clip(16 * (n_tokens**0.5 // 32), *SETTINGS.rescorer_width))
    shape = RecurrentShape(width, width, SETTINGS.rescorer_layers, SETTINGS.rescorer_taps)
    network = EncoderDecoder(shape, n_inputs, n_chunks, rng)
    token_work = WEIGHT_WORK * (2 * shape.n_weights + width * n_chunks)
    trainer = Trainer(SETTINGS.rescorer_schedule, n_tokens, work / token_work)
    if is_backward:
        inputs, chunks = inputs.reversed(), chunks.reversed()

    def minibatches(size: int) -> Iterator[Minibatch]:
        n_pairs = max(1, round(size * weights.sum() / (weights @ inputs.lengths)))
        # To save drawing new masks, each is a run of rows from one stock.
        kept = 1 - SETTINGS.rescorer_dropout
        stock = (rng.random((8 * size, width)) < kept) / np.float32(kept)
        while True:
            for rows in draw_epoch(weights, inputs.size, n_pairs, rng):
                seen = inputs.take(rows)
                n_seen = len(seen.tokens)
                seen.tokens[rng.random(n_seen) < SETTINGS.rescorer_masking] = n_inputs + 1
                if len(stock) < 2 * n_seen:
                    stock = np.resize(stock, (2 * n_seen, width))
                starts = rng.integers(len(stock) - n_seen, size=2 + 2 * shape.n_layers)
                masks = [stock[start : start + n_seen] for start in starts]
                yield Minibatch(seen, chunks.take(rows), masks)

    trainer.run(network, minibatches(trainer.batch_size))
    # Copies, since the views would keep the optimiser's memory alive.
    return Rescorer(*deepcopy(network.weights), is_backward)
