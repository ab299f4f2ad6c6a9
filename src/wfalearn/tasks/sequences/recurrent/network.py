"""The recurrent automaton in training: its minibatches, and the gradient of its loss."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.sample import Sample
from wfalearn.predictors.recurrence import RecurrentLayers, normalised, run_layers
from wfalearn.predictors.recurrent import Embeddings, RecurrentAutomaton, Vocabulary, exponentials
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.threads import parallel_do
from wfalearn.tasks.sequences.recurrent.settings import SETTINGS
from wfalearn.training.adam import Adam, views
from wfalearn.training.network import add_rows
from wfalearn.training.recurrence import (
    RecurrentShape,
    add_through_norm,
    backpropagate_layers,
    initialise,
)
from wfalearn.training.trainer import draw_epoch, epoch_size

NOISE_SIZE = 1 << 20


class Shard(NamedTuple):
    """The part of a minibatch that one thread takes.

    Attributes:
        inputs: The table's row that is read before each token.
        seed: Chooses its dropout masks.
    """

    batch: Batch
    inputs: Array
    seed: int


def vocabulary_for(sample: Sample) -> Vocabulary:
    """In a large alphabet, rare outcomes share classes, and a symbol is read by its own row."""
    n_outcomes, n_alone = sample.n_outcomes, SETTINGS.most_alone
    bounds = np.arange(n_outcomes + 1)
    if n_outcomes > 1.5 * n_alone:
        # Equal shares of √frequency make the expected size of an outcome's class least.
        shares = np.cumsum(np.sqrt(sample.frequencies[n_alone:-1]))
        n_shared = int(np.ceil(np.sqrt(n_outcomes - n_alone) / SETTINGS.class_scale))
        cuts = np.searchsorted(shares, np.linspace(0, shares[-1], n_shared + 1)[1:-1])
        bounds = np.unique([*range(n_alone + 1), *(n_alone + cuts), n_outcomes - 1, n_outcomes])
    n_rows = n_outcomes + np.count_nonzero(np.diff(bounds) > 1)
    if n_outcomes < SETTINGS.fewest_tied:
        return Vocabulary(np.arange(n_rows, n_rows + n_outcomes + 1, dtype=np.int32), bounds)
    return Vocabulary(np.append(np.arange(n_outcomes), n_rows).astype(np.int32), bounds)


class RecurrentNetwork:
    """A `SequenceNetwork` whose minibatch is a list of shards, with a gradient for each."""

    def __init__(
        self,
        sample: Sample,
        shape: RecurrentShape,
        dropout: float,
        n_shards: int,
        rng: np.random.Generator,
    ) -> None:
        self.vocabulary, self.rng = vocabulary_for(sample), rng
        n_rows = int(self.vocabulary.inputs.max()) + 1
        shapes = [*shape.array_shapes, (n_rows, shape.width), (n_rows,), (shape.width,)]
        self.adam = Adam(sum(int(np.prod(each)) for each in shapes), n_shards)
        self.layers, self.embeddings = _parted(self.adam.weights, shapes)
        self.gradients = [_parted(gradient, shapes) for gradient in self.adam.gradients]
        self.adam.orthogonalise([*self.layers.inward, *self.layers.outward], SETTINGS.matrix_rate)
        self._noise = None
        if dropout:
            self._noise = (rng.random(NOISE_SIZE) > dropout) / np.float32(1 - dropout)

        initialise(self.layers, rng)
        vectors, biases, gains = self.embeddings
        vectors[:] = rng.normal(0, SETTINGS.first_spread, vectors.shape)
        # Random signs, or a symbol that is read by its own row would begin by predicting itself.
        gains[:] = rng.choice([-1, 1], shape.width) * SETTINGS.first_gain
        shares = np.add.reduceat(sample.frequencies, self.vocabulary.bounds[:-1])
        biases[: sample.n_outcomes] = np.log(sample.frequencies / shares[self.vocabulary.classes])
        biases[self.vocabulary.class_rows] = np.log(shares / shares.max())

    def predictor(self) -> RecurrentAutomaton:
        layers = RecurrentLayers._make(map(np.copy, self.layers))
        return RecurrentAutomaton(
            layers, Embeddings._make(map(np.copy, self.embeddings)), self.vocabulary
        )

    def minibatches(self, sample: Sample, size: int) -> Iterator[list[Shard]]:
        n_shards, rows = len(self.gradients), self.vocabulary.inputs
        inputs = rows[sample.batch.shifted(-1, sample.n_outcomes)]
        while True:
            pieces, source = self._pieces(sample)
            if not sample.has_starts:  # a prefix may then begin anywhere
                inputs = rows[pieces.shifted(-1, sample.n_outcomes)]
            weights = sample.weights[source]
            n_drawn = weights.sum() * epoch_size(sample) / sample.mass
            mean_length = weights @ pieces.lengths / weights.sum()
            per_shard = max(1, round(size / n_shards / mean_length))
            for drawn in draw_epoch(weights, n_drawn, n_shards * per_shard, self.rng):
                seeds = self.rng.integers(1 << 40, size=n_shards).tolist()
                yield [
                    Shard(pieces.take(own), inputs[pieces.positions(own)], seed)
                    for own, seed in zip(drawn.reshape(n_shards, -1), seeds, strict=True)
                ]

    def _pieces(self, sample: Sample) -> tuple[Batch, Array]:
        """Cut long sequences, each time in other places."""
        lengths, usual = sample.batch.lengths, SETTINGS.piece_length
        longest = self.rng.integers(usual * 3 // 4, usual * 5 // 4, len(lengths))
        return sample.batch.cut(np.where(lengths > SETTINGS.longest_whole, longest, lengths))

    def backpropagate(self, minibatch: list[Shard], pace: float) -> None:
        """Costs 6 flops for each token, and each weight of the layers and of the classes."""
        parallel_do(
            lambda i: self._backpropagate(minibatch[i], *self.gradients[i]), range(len(minibatch))
        )

    def _backpropagate(
        self, shard: Shard, of_layers: RecurrentLayers, of_table: Embeddings
    ) -> None:
        (tokens, offsets), gains = shard.batch, self.embeddings.gains
        first_mask, last_mask, masks = self._masks(len(tokens), shard.seed)
        stream = self.embeddings.vectors[shard.inputs] * first_mask
        memory = self.layers.blank_memory(shard.batch.size)
        traces = run_layers(self.layers, stream, offsets, memory, masks)
        normed, scales = normalised(stream)

        outputs, vocabulary = normed * last_mask * gains, self.vocabulary
        classes = vocabulary.classes[tokens]
        errors = self._softmax_back(outputs, vocabulary.class_rows, classes, of_table)
        for places, rows in vocabulary.groups(tokens):
            own = tokens[places] - rows.start
            errors[places] += self._softmax_back(outputs[places], rows, own, of_table)
        errors *= last_mask
        of_table.gains[:] = np.einsum("ij,ij->j", errors, normed)

        of_stream = np.zeros_like(errors)
        add_through_norm(normed, scales, errors * gains, of_stream)
        backpropagate_layers(self.layers, traces, offsets, masks, of_stream, of_layers)
        add_rows(of_stream * first_mask, shard.inputs, of_table.vectors)

    def _softmax_back(
        self, outputs: Array, rows: Array | slice, truths: Array, gradient: Embeddings
    ) -> Array:
        """Set the gradient of some rows by their cross-entropy. Return that of the outputs."""
        vectors = self.embeddings.vectors[rows]
        errors = exponentials(outputs, vectors, self.embeddings.biases[rows])
        errors *= 1 / errors.sum(axis=1, keepdims=True)
        errors[np.arange(len(truths)), truths] -= 1
        gradient.vectors[rows], gradient.biases[rows] = errors.T @ outputs, errors.sum(axis=0)
        return errors @ vectors

    def _masks(self, n_tokens: int, seed: int) -> tuple[Array, Array, list[Array] | None]:
        """Return dropout's masks for the input, the output, and each layer's cells.

        Each is a stretch of one long row of noise, which costs nothing to draw.
        """
        if (noise := self._noise) is None:
            return np.ones((), np.float32), np.ones((), np.float32), None
        n_layers, _, n_cells = self.layers.biases.shape
        widths = [self.layers.width] * 2 + [n_cells] * n_layers
        if len(noise) < 2 * n_tokens * max(widths):
            noise = np.resize(noise, 2 * n_tokens * max(widths))
        starts = np.random.default_rng(seed).integers(len(noise) // 2, size=len(widths))
        first, last, *masks = (
            noise[start : start + n_tokens * width].reshape(n_tokens, width)
            for start, width in zip(starts, widths, strict=True)
        )
        return first, last, masks


def _parted(vector: Array, shapes: list[tuple[int, ...]]) -> tuple[RecurrentLayers, Embeddings]:
    parts = views(vector, shapes)
    return RecurrentLayers._make(parts[:4]), Embeddings._make(parts[4:])
