"""A predictor that copies from earlier in the sequence: repeat visits, repeats in DNA, names.

For each distance d it offers the symbol that stood d steps back. The offer's weight depends on d,
and on how often copying at that distance has been right over the last 16 steps.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.predictors.protocol import Predictor, State, TokenScores
from wfalearn.runtime.arrays import Array, check_array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.errors import require
from wfalearn.runtime.tags import stored

# These define the cells of a stored table of weights, so they cannot be retuned.
DISTANCE_BOUNDS = (1, 2, 3, 4, 8, 16, 64, 256, 1024, 4096)
RUN_BOUNDS = (0, 1, 2, 3, 4, 5, 6, 7, 9, 11, 15, 16)
NEAR_MATCH, N_NEAR_KINDS = 13, 3  # so many hits of 16 are a repeat with mutations
N_KINDS = len(RUN_BOUNDS) + N_NEAR_KINDS


@cache
def match_kinds() -> Array:
    """Sort each record of 16 hits and misses, the latest in the lowest bit, by its run of hits."""
    records = np.arange(1 << 16)
    runs = np.bitwise_count(records & ~(records + 1))
    is_near = (np.bitwise_count(records) >= NEAR_MATCH) & (runs < 9)
    near_kinds = len(RUN_BOUNDS) + np.searchsorted([0, 3], runs)
    return np.where(is_near, near_kinds, np.searchsorted(RUN_BOUNDS, runs)).astype(np.uint8)


@stored("Copier")
@dataclass(frozen=True, eq=False)
class Copier(Predictor):
    """P(x) = (the weight of the offers of x + `frequencies[x]`) / (the weight of all + 1).

    The state is the last `window` symbols, the newest first; the record at each distance; and the
    number of symbols held. A token costs O(window).

    Attributes:
        weights: (ranges of distance, kinds of match).
    """

    weights: Array
    frequencies: Array
    window: int

    def __post_init__(self) -> None:
        check_array("weights", self.weights, np.float64, len(DISTANCE_BOUNDS), N_KINDS)
        check_array("frequencies", self.frequencies, np.float64, None)
        require(self.window in range(1, DISTANCE_BOUNDS[-1] + 1), "The window is out of range.")
        require(self.weights.min() >= 0 and self.frequencies.min() > 0, "A weight is negative.")

    @property
    def n_outcomes(self) -> int:
        return len(self.frequencies)

    @cached_property
    def _tables(self) -> tuple[Array, ...]:
        return self.weights, match_kinds(), np.array([0, *DISTANCE_BOUNDS]), self.frequencies

    def start(self, n: int) -> State:
        shape = n, self.window
        return np.zeros(shape, np.int32), np.zeros(shape, np.uint16), np.zeros(n, np.int64)

    def advance(self, state: State, batch: Batch) -> TokenScores:
        scores, nothing = TokenScores.blank(len(batch.tokens)), np.empty((0, 2, 0, 0), np.float32)
        _copy(self._tables, *batch, state, tuple(scores), nothing)
        return scores

    def count_offers(self, batch: Batch) -> Array:
        """Return (tokens, 2, distances, kinds): the numbers of wrong offers, and of right ones."""
        counts = np.zeros((len(batch.tokens), 2, *self.weights.shape), np.float32)
        scores = tuple(TokenScores.blank(len(batch.tokens)))
        _copy(self._tables, *batch, self.start(batch.size), scores, counts)
        return counts

    def distribution(self, state: State) -> Array:
        weights = np.tile(self.frequencies, (len(state[0]), 1))
        _add_offers(self._tables, state, weights)
        return weights / weights.sum(axis=1, keepdims=True)


@kernel
def _copy(
    tables: tuple, tokens: Array, offsets: Array, state: tuple, scores: tuple, counts: Array
) -> None:
    """Score each token and move the state on. The offers are counted too, if `counts` has room."""
    weights, kinds, bounds, frequencies = tables
    probabilities, confidence = scores
    for row in range(len(offsets) - 1):
        past, records, n_held = state[0][row], state[1][row], state[2][row]
        for place in range(offsets[row], offsets[row + 1]):
            token, offered, right, heaviest = tokens[place], 0.0, 0.0, 0.0
            for span in range(len(weights)):
                for back in range(
                    np.uint64(bounds[span]), np.uint64(min(bounds[span + 1], n_held))
                ):
                    kind, is_hit = kinds[records[back]], past[back] == token
                    weight = weights[span, kind]
                    offered, right = offered + weight, right + weight * is_hit
                    heaviest = weight if weight > heaviest else heaviest
                    records[back] = records[back] * 2 + is_hit
                    if len(counts):
                        counts[place, np.uint64(is_hit), span, kind] += 1
            probabilities[place] = (right + frequencies[token]) / (offered + 1)
            confidence[place, 0] = heaviest / (offered + 1)
            confidence[place, 1] = offered / (offered + 1)
            confidence[place, 2] = np.log1p(heaviest) / 4
            n_held = min(n_held + 1, len(past))
            for back in range(n_held - 1, 0, -1):
                past[np.uint64(back)] = past[np.uint64(back - 1)]
            past[0] = token
        state[2][row] = n_held


@kernel
def _add_offers(tables: tuple, state: tuple, out: Array) -> None:
    weights, kinds, bounds, _ = tables
    past, records, n_held = state
    for row in range(len(out)):
        for span in range(len(weights)):
            for back in range(bounds[span], min(bounds[span + 1], n_held[row])):
                out[row, past[row, back]] += weights[span, kinds[records[row, back]]]
