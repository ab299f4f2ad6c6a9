"""Proper next-symbol probabilities from a weighted automaton, whatever the signs of its weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wfalearn.automata.lockstep import read_column
from wfalearn.automata.operators import Operators, cutoff_for, multiply, step
from wfalearn.data.batch import Batch
from wfalearn.predictors.classes import class_of, frequency_classes, two_level_distribution
from wfalearn.predictors.protocol import Predictor, State, TokenScores
from wfalearn.runtime.arrays import Array, check_array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.errors import require
from wfalearn.runtime.tags import stored

MOST_CANCELLATION = 1e8  # a state whose terms exceed their sum this many times is restarted


@stored("Filter")
@dataclass(frozen=True, eq=False)
class Filter(Predictor):
    """An automaton read as a predictor.

    The state is kept so that the weights `readout @ state` of the outcomes sum to one. Negative
    weights are clipped, first among classes of outcomes and then within the class, and every
    outcome gets a floor. A symbol of tiny or negative weight says that the state was wrong: the
    next state then leans on `restarts[symbol]`, the average state after that symbol.

    Attributes:
        frequencies: The overall distribution of outcomes.
        floor: An outcome's floor is this share of its frequency.
        doubt: A symbol whose weight is this share of its frequency restarts the state halfway.
        signed: False promises that no weight is negative, which spares the clipping.
    """

    initial: Array
    operators: Operators
    readout: Array
    restarts: Array
    frequencies: Array
    floor: float
    doubt: float
    signed: bool

    def __post_init__(self) -> None:
        check_array("initial", self.initial, np.float64, None)
        check_array("frequencies", self.frequencies, np.float64, None)
        check_array("readout", self.readout, np.float64, self.n_outcomes, self.n_states)
        check_array("restarts", self.restarts, np.float64, self.n_outcomes, self.n_states)
        self.operators.check(self.n_states)
        require(
            self.frequencies.min(initial=1) > 0 and self.floor > 0 and self.doubt > 0,
            "frequencies, floor and doubt must be positive.",
        )

    @property
    def n_outcomes(self) -> int:
        return len(self.frequencies)

    @property
    def n_states(self) -> int:
        return len(self.initial)

    @cached_property
    def normaliser(self) -> Array:
        """The final weights of the automaton for the probability of a prefix."""
        return self.readout.sum(axis=0)

    @cached_property
    def _class_tables(self) -> tuple[Array, ...]:
        """Each outcome's floor; and each class's readout, floor and range of outcomes."""
        bounds, floors = frequency_classes(self.frequencies), self.floor * self.frequencies
        class_readout = np.add.reduceat(self.readout, bounds[:-1]).T.copy()
        return floors, class_readout, np.add.reduceat(floors, bounds[:-1]), bounds

    @cached_property
    def _tables(self) -> tuple[tuple, Array | None, float | None]:
        """What `_filter` reads. A plain tuple is the quickest thing to pass to a kernel."""
        restarts, doubts = self._normalised(self.restarts), (self.doubt * self.frequencies) ** 2
        tables = *self._class_tables, self.readout, self.normaliser, restarts, doubts
        classes = class_of(self._class_tables[-1]) if self.signed else None
        cutoff = cutoff_for(self.operators, self.n_states, 0.0 if self.signed else 1e-30)
        return tables, classes, cutoff

    def _normalised(self, states: Array) -> Array:
        masses = (states @ self.normaliser)[:, None]
        return np.divide(states, masses, out=np.zeros_like(states), where=masses > 1e-12)

    def start(self, n: int) -> State:
        return (np.repeat(self._normalised(self.initial[None]), n, axis=0),)

    def advance(self, state: State, batch: Batch) -> TokenScores:
        reading = TokenScores.blank(len(batch.tokens))
        _filter(self.operators, *self._tables, *batch, state[0], tuple(reading))
        return reading

    def distribution(self, state: State) -> Array:
        floors, class_readout, class_floors, bounds = self._class_tables
        weights = None
        if len(class_floors) < self.n_outcomes:
            weights = state[0] @ self.readout.T
            np.add(np.maximum(weights, 0, out=weights), floors, out=weights)
        class_weights = np.maximum(state[0] @ class_readout, 0) + class_floors
        return two_level_distribution(class_weights, weights, bounds)


@kernel
def _filter(
    operators: Operators,
    tables: tuple,
    classes: Any,
    cutoff: Any,
    tokens: Array,
    offsets: Array,
    states: Array,
    out: tuple,
) -> None:
    """Write each token's probability and cues, and advance the states.

    The next state is `(mass * stepped + doubt * restart) / (mass² + doubt)`, where `mass` is the
    weight that the automaton gave the token: `stepped / mass` unless that weight is near zero.
    `classes` is None if no weight is negative, and then the clipping is not even compiled.
    """
    probabilities, confidence = out
    floors, class_readout, class_floors, bounds = tables[:4]
    readout, normaliser, restarts, doubts = tables[4:]
    n_rows, n_states = states.shape
    symbols, stepped = np.empty(n_rows, np.int32), np.empty_like(states)
    class_weights = np.empty((n_rows, len(class_floors)))
    all_floors = 0.0
    for floor in class_floors:
        all_floors += floor
    for position in range(offsets[1] - offsets[0]):
        width = read_column(tokens, offsets, position, symbols)
        step(operators, symbols[:width], states[:width], stepped[:width], cutoff)
        if classes is not None:
            multiply(states[:width], class_readout, class_weights[:width])
        for i in range(width):
            symbol, place = symbols[i], offsets[i] + position
            if classes is not None:
                group = classes[symbol]
                positive = negative = squares = 0.0
                for other in range(len(class_floors)):
                    weight = max(class_weights[i, other], 0.0)
                    positive += weight
                    # Summed apart, since a difference of totals could round below zero.
                    negative += max(-class_weights[i, other], 0.0)
                    squares += weight * weight
                total = positive + all_floors
                probability = (max(class_weights[i, group], 0.0) + class_floors[group]) / total
                if bounds[group + 1] - bounds[group] > 1:
                    own = within = 0.0
                    for other in range(bounds[group], bounds[group + 1]):
                        weight = 0.0
                        for j in range(n_states):
                            weight += states[i, j] * readout[other, j]
                        weight = max(weight, 0.0) + floors[other]
                        within += weight
                        if other == symbol:
                            own = weight
                    probability *= own / within
                confidence[place, 0] = np.sqrt(negative / (negative + total))
                confidence[place, 1] = squares / (total * total)
            else:
                weight = total = squares = 0.0
                for j in range(n_states):
                    weight += states[i, j] * readout[symbol, j]
                    total += states[i, j] * normaliser[j]
                    squares += states[i, j] * states[i, j]
                probability = (weight + floors[symbol]) / (total + all_floors)
                confidence[place, 1] = squares
            probabilities[place] = probability

            mass = size = 0.0
            for j in range(n_states):
                mass += stepped[i, j] * normaliser[j]
                size += abs(stepped[i, j] * normaliser[j])
            if not size < MOST_CANCELLATION * mass:
                mass = 0.0
            scale = 1.0 / (mass * mass + doubts[symbol])
            kept, restarted = mass * scale, doubts[symbol] * scale
            for j in range(n_states):
                states[i, j] = kept * stepped[i, j] + restarted * restarts[symbol, j]
