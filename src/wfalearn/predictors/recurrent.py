"""A predictor whose state is that of a rational recurrence over the symbols' embeddings."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.predictors.classes import class_of, two_level_distribution
from wfalearn.predictors.protocol import Lookahead, Predictor, State, TokenScores, one_each
from wfalearn.predictors.recurrence import (
    Memory,
    RecurrentLayers,
    normalised,
    run_layers,
    step_layers,
)
from wfalearn.runtime.arrays import Array, check_array, check_indices, check_offsets
from wfalearn.runtime.tags import stored
from wfalearn.runtime.threads import parallel_do, slices, stop_if_abandoned

TOKENS_AT_ONCE, TOKENS_A_JOB = 1024, 4096
LEAST_LOGIT = -30.0


@stored("Vocabulary")
@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Which rows of a table of vectors stand for what.

    Outcome i is predicted by row i. Its class is predicted by the same row if it is alone there,
    and otherwise by one of the rows that follow the outcomes'.

    Attributes:
        inputs: The row that is read for each outcome, and then the one that stands for the start.
        bounds: Where each class of outcomes begins, and then their number.
    """

    inputs: Array
    bounds: Array

    def __post_init__(self) -> None:
        check_offsets("bounds", self.bounds, None, len(self.inputs) - 1)
        check_indices("the classes' sizes", np.diff(self.bounds).astype(np.int32), None, 1 << 30, 1)

    @cached_property
    def classes(self) -> Array:
        return class_of(self.bounds)

    @cached_property
    def is_shared(self) -> Array:
        """For each class, whether it has more than one outcome."""
        return np.diff(self.bounds) > 1

    @cached_property
    def class_rows(self) -> Array:
        own_rows = self.bounds[-1] + np.cumsum(self.is_shared) - 1
        return np.where(self.is_shared, own_rows, self.bounds[:-1])

    def groups(self, outcomes: Array) -> Iterator[tuple[Array, slice]]:
        """Yield the places of the outcomes that are in each shared class, and the class's rows."""
        classes = self.classes[outcomes]
        if len(places := self.is_shared[classes].nonzero()[0]):
            places = places[np.argsort(classes[places], kind="stable")]
            for run in np.split(places, np.flatnonzero(np.diff(classes[places])) + 1):
                yield run, slice(*self.bounds[classes[run[0]] : classes[run[0]] + 2])


@stored("Embeddings")
class Embeddings(NamedTuple):
    """A vector and a bias for each row of a `Vocabulary`, and what multiplies the last layer."""

    vectors: Array
    biases: Array
    gains: Array


def exponentials(outputs: Array, vectors: Array, biases: Array) -> Array:
    """Return the exponentials of the logits, scaled so that each row's largest is one."""
    logits = outputs @ vectors.T
    logits += biases
    logits -= np.maximum.reduce(logits, axis=1, keepdims=True)
    np.maximum(logits, LEAST_LOGIT, out=logits)
    return np.exp(logits, out=logits)


@stored("RecurrentAutomaton")
@dataclass(frozen=True, eq=False)
class RecurrentAutomaton(Predictor):
    """The state is the last layer's output, and then the layers' `Memory`.

    The weights are kept in single precision, as they were trained, and used in double.
    """

    layers: RecurrentLayers
    embeddings: Embeddings
    vocabulary: Vocabulary

    def __post_init__(self) -> None:
        self.layers.check(np.float32)
        vectors, biases, gains = self.embeddings
        check_array("vectors", vectors, np.float32, None, self.layers.width)
        check_array("biases", biases, np.float32, len(vectors))
        check_array("gains", gains, np.float32, self.layers.width)
        check_indices("inputs", self.vocabulary.inputs, None, len(vectors))
        check_indices("classes", self.vocabulary.class_rows.astype(np.int32), None, len(vectors))

    @property
    def n_outcomes(self) -> int:
        return len(self.vocabulary.inputs) - 1

    @cached_property
    def _layers(self) -> RecurrentLayers:
        return RecurrentLayers._make(part.astype(np.float64) for part in self.layers)

    @cached_property
    def _embeddings(self) -> Embeddings:
        return Embeddings._make(part.astype(np.float64) for part in self.embeddings)

    @cached_property
    def _class_table(self) -> tuple[Array, Array]:
        rows = self.vocabulary.class_rows
        return self._embeddings.vectors[rows], self._embeddings.biases[rows]

    @cached_property
    def _first_state(self) -> State:
        memory = self._layers.blank_memory(2)
        # Two rows, so that a model which is only fitted need not compile the way for one.
        state = self._outputs(one_each(np.full(2, self.n_outcomes)), memory), *memory
        return tuple(part[:1] for part in state)

    def start(self, n: int) -> State:
        return tuple(part.repeat(n, axis=0) for part in self._first_state)

    def _outputs(self, batch: Batch, memory: Memory) -> Array:
        """Return the output after each token."""
        stream = self._embeddings.vectors[self.vocabulary.inputs[batch.tokens]]
        if len(stream) == 1:
            layers = self._layers.taps, self.layers.inward, self._layers.biases, self.layers.outward
            step_layers(layers, stream, tuple(memory))
            return stream * self._embeddings.gains
        run_layers(self._layers, stream, batch.offsets, memory)
        return normalised(stream)[0] * self._embeddings.gains

    def advance(self, state: State, batch: Batch) -> TokenScores:
        scores = TokenScores.blank(len(batch.tokens))
        if len(batch.tokens) == 1:  # a live cursor, for which cutting would cost as much again
            self._score(state[0][:1], batch.tokens, scores)
            state[0][:1] = self._outputs(batch, Memory(*state[1:]))
            return scores

        def advance_rows(rows: slice) -> None:
            tokens = slice(batch.offsets[rows.start], batch.offsets[rows.stop])
            own = TokenScores._make(part[tokens] for part in scores)
            self._advance(tuple(part[rows] for part in state), batch.window(rows), own)

        parallel_do(advance_rows, batch.runs(TOKENS_A_JOB, TOKENS_A_JOB))
        return scores

    def _advance(self, state: State, batch: Batch, scores: TokenScores) -> None:
        offsets = batch.offsets
        for part in slices(len(batch.tokens), TOKENS_AT_ONCE):
            stop_if_abandoned()
            # Sequences come longest first, so none of these rows is empty.
            first = offsets.searchsorted(part.start, "right") - 1
            rows = slice(first, offsets.searchsorted(part.stop))
            own = offsets[rows.start : rows.stop + 1] - part.start
            own[0], own[-1] = 0, part.stop - part.start
            last, *memory = (each[rows] for each in state)
            after = self._outputs(Batch(batch.tokens[part], own), Memory(*memory))
            before = np.empty_like(after)
            before[1:], before[own[:-1]], last[:] = after[:-1], last, after[own[1:] - 1]
            self._score(before, batch.tokens[part], TokenScores._make(x[part] for x in scores))

    def _score(self, outputs: Array, tokens: Array, out: TokenScores) -> None:
        vocabulary, (vectors, biases, _) = self.vocabulary, self._embeddings
        weights = exponentials(outputs, *self._class_table)
        totals = _set_confidence(weights, out.confidence)
        out.probabilities[:] = weights[np.arange(len(tokens)), vocabulary.classes[tokens]] / totals
        for places, rows in vocabulary.groups(tokens):
            within = exponentials(outputs[places], vectors[rows], biases[rows])
            own = within[np.arange(len(places)), tokens[places] - rows.start]
            out.probabilities[places] *= own / within.sum(axis=1)

    def distribution(self, state: State) -> Array:
        return self.look_ahead(state).distribution

    def look_ahead(self, state: State) -> Lookahead:
        (vectors, biases, _), bounds = self._embeddings, self.vocabulary.bounds
        class_weights, weights = exponentials(state[0], *self._class_table), None
        if self.vocabulary.is_shared.any():
            weights = np.ones((len(class_weights), self.n_outcomes))
            for shared in np.flatnonzero(self.vocabulary.is_shared).tolist():
                rows = slice(bounds[shared], bounds[shared + 1])
                weights[:, rows] = exponentials(state[0], vectors[rows], biases[rows])
        confidence = TokenScores.blank(len(class_weights)).confidence
        _set_confidence(class_weights, confidence)

        def move(tokens: Array) -> None:
            state[0][:] = self._outputs(one_each(tokens), Memory(*state[1:]))

        distribution = two_level_distribution(class_weights, weights, bounds)
        return Lookahead(distribution, lambda: confidence, move)


def _set_confidence(class_weights: Array, confidence: Array) -> Array:
    """Write the likeliest class's probability and the sum of squares. Return the totals."""
    totals = class_weights.sum(axis=1)
    confidence[:, 0] = 1 / totals
    confidence[:, 1] = np.vecdot(class_weights, class_weights) / totals**2
    return totals
