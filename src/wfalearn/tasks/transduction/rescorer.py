"""A recurrent network that weighs the paths that the rewriters propose.

An encoder reads the input against the direction of writing, so each place knows all that is to
come. A decoder then reads the encoder's output and the chunks written so far. Both are rational
recurrences, so unlike a rewriter's window they see the whole pair.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.predictors.recurrence import RecurrentLayers, normalised, run_layers
from wfalearn.predictors.recurrent import exponentials
from wfalearn.runtime.arrays import Array, check_array
from wfalearn.runtime.errors import require
from wfalearn.runtime.tags import stored
from wfalearn.tasks.transduction.rewriter import ROWS_AT_ONCE, Paths


@stored("RescorerTables")
class Tables(NamedTuple):
    """What turns symbols into vectors, and the decoder's output into logits.

    Attributes:
        inputs: (inputs + 2, width). The last two are for the end mark and an unknown symbol.
        history: (chunks + 1, width). For the chunk before a step; the last is for none.
        outputs: (chunks, width).
        biases: (chunks,).
    """

    inputs: Array
    history: Array
    outputs: Array
    biases: Array


def mirror_places(offsets: Array) -> Array:
    """Return the order of the steps that reverses each sequence. It is its own inverse."""
    return Batch(np.arange(offsets[-1]), offsets).reversed().tokens


@stored("Rescorer")
@dataclass(frozen=True, eq=False)
class Rescorer:
    """P(chunks | inputs) = Π P(chunk | all inputs, earlier chunks), in either direction."""

    encoder: RecurrentLayers
    decoder: RecurrentLayers
    tables: Tables
    is_backward: bool

    def __post_init__(self) -> None:
        self.encoder.check(np.float32)
        self.decoder.check(np.float32)
        width, (inputs, history, outputs, biases) = self.encoder.width, self.tables
        require(self.decoder.width == width, "The decoder does not fit the encoder.")
        check_array("inputs", inputs, np.float32, None, width)
        check_array("outputs", outputs, np.float32, None, width)
        check_array("history", history, np.float32, len(outputs) + 1, width)
        check_array("biases", biases, np.float32, len(outputs))

    @property
    def n_inputs(self) -> int:
        return len(self.tables.inputs) - 2

    @property
    def n_chunks(self) -> int:
        return len(self.tables.outputs)

    def log_probabilities(self, inputs: Batch, paths: Paths) -> Array:
        """Return the log-probability of each path, given its input."""
        rows, owners = np.unique(paths.rows, return_inverse=True)
        inputs, chunks = inputs.take(rows), paths.chunks
        if self.is_backward:
            inputs, chunks = inputs.reversed(), chunks.reversed()
        encoded, logs = self._encode(inputs), np.empty(chunks.size)
        for run in chunks.runs(ROWS_AT_ONCE, ROWS_AT_ONCE):
            logs[run] = self._decode(encoded[inputs.positions(owners[run])], chunks.window(run))
        return logs

    def _encode(self, inputs: Batch) -> Array:
        stream = self.tables.inputs[inputs.reversed().tokens]
        run_layers(self.encoder, stream, inputs.offsets, self.encoder.blank_memory(inputs.size))
        return stream[mirror_places(inputs.offsets)]

    def _decode(self, encoded: Array, chunks: Batch) -> Array:
        stream = encoded + self.tables.history[chunks.shifted(-1, self.n_chunks)]
        run_layers(self.decoder, stream, chunks.offsets, self.decoder.blank_memory(chunks.size))
        weights = exponentials(normalised(stream)[0], self.tables.outputs, self.tables.biases)
        own = weights[np.arange(len(weights)), chunks.tokens]
        return chunks.sums(np.log(own / weights.sum(axis=1)))
