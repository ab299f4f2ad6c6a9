"""Choosing among a lexicon's words: by the cost of the edits, and by what stands beside each."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.keys import KeyIndex, keys_of
from wfalearn.runtime.arrays import Array, check_array, check_indices, sum_by
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.tags import stored
from wfalearn.tasks.transduction.edits import align
from wfalearn.tasks.transduction.lexicon import Lexicon

N_CANDIDATES = 8
OUTSIDE = -2
MOST_COPY_COST = 1.0


class Candidates(NamedTuple):
    """For each: its input, its word, and the cost of its edits. For each feature: its candidate."""

    rows: Array
    words: Array
    costs: Array
    keys: Array
    owners: Array


def find_candidates(
    costs: Array, copies: Array, inputs: Batch, lexicon: Lexicon, k: int, margin: float
) -> Candidates:
    nearest = lexicon.nearest(costs, inputs, k, margin)
    rows, words = np.nonzero(nearest >= 0)[0], nearest[nearest >= 0]
    edits = align(costs, inputs.take(rows), lexicon.words.take(words))
    # A symbol that is copied says nothing about mistakes, and would teach only the training words.
    is_copy = np.append(copies, [OUTSIDE] * 2)[edits.inputs] == edits.outputs
    kinds = np.where(is_copy, 0, 1 + (edits.inputs < 0) + 2 * (edits.outputs < 0))
    at = np.flatnonzero(kinds)

    def near(values: Array) -> dict[int, Array]:
        return {n: Batch(values, edits.offsets).shifted(n, OUTSIDE)[at] for n in range(-2, 3)}

    typed = np.append(copies, [OUTSIDE, -1])[edits.inputs]
    edit, kind = near(keys_of(0, edits.inputs, edits.outputs)), near(kinds)
    a, b = near(typed), near(edits.outputs)
    # These see doubled and swapped symbols, whichever they are.
    echoes = [side[0] == other[n] for side in (a, b) for other in (a, b) for n in (-2, -1, 1, 2)]
    echo = np.packbits(echoes[:8], axis=0)[0] * np.int64(256) + np.packbits(echoes[8:], axis=0)[0]
    templates = [
        [kind[0]],
        [kind[0], echo],
        [kind[-1], kind[0], kind[1]],
        [kind[-2], kind[-1], kind[0], kind[1], kind[2], echo],
        [edit[0]],
        [edit[0], echo],
        [edit[0], edit[-1]],
        [edit[0], edit[1]],
        [edit[0], edit[-1], edit[1]],
        [edit[0], edit[1], edit[2]],
        [edit[0], edit[-1], edit[-2]],
        [kind[0], edit[-1]],
        [kind[0], edit[1]],
    ]
    keys = np.concatenate([keys_of(n, *columns) for n, columns in enumerate(templates)])
    owners = np.repeat(np.arange(len(rows)), np.diff(edits.offsets))[at]
    return Candidates(rows, words, edits.costs, keys, np.tile(owners, len(templates)))


@stored("Channel")
@dataclass(frozen=True, eq=False)
class Channel:
    """The score of a word is `-steepness * cost` plus the weights of its features."""

    costs: Array
    copies: Array
    features: KeyIndex
    weights: Array
    steepness: float

    def __post_init__(self) -> None:
        check_array("costs", self.costs, np.float64, len(self.copies) + 2, None)
        check_indices("copies", self.copies, None, self.costs.shape[1] - 1)
        check_array("weights", self.weights, np.float64, len(self.features.keys))

    def widened(self, copies: Array, n_outputs: int, is_copying: bool) -> "Channel":
        """Add symbols on both sides, which cost what an unknown one does unless they are copied."""
        sizes = len(copies), n_outputs
        check_memory(24.0 * sizes[0] * sizes[1], "The table of edits", "use fewer symbols")
        codes = (
            np.append(np.minimum(np.arange(size + 1), known - 2), -1)
            for size, known in zip(sizes, self.costs.shape, strict=True)
        )
        costs = self.costs[np.ix_(*codes)]
        if is_copying:
            rows = np.flatnonzero(copies < n_outputs)
            costs[rows, copies[rows]] = np.minimum(costs[rows, copies[rows]], MOST_COPY_COST)
        return replace(self, costs=costs, copies=copies)

    def scores(self, candidates: Candidates) -> Array:
        weights = np.append(self.weights, 0)[self.features.find(candidates.keys)]
        return (
            sum_by(candidates.owners, weights, len(candidates.rows))
            - self.steepness * candidates.costs
        )
