"""Choosing among a lexicon's words: by the cost of the edits, and by what stands beside each."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.keys import KeyIndex, keys_of
from wfalearn.runtime.arrays import Array, check_array, check_indices, sum_by
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.tags import stored
from wfalearn.tasks.transduction.edits import EPSILON, align
from wfalearn.tasks.transduction.lexicon import Lexicon
from wfalearn.tasks.transduction.settings import SETTINGS

OUTSIDE = -2
COPY, SUBSTITUTION, INSERTION, DELETION = range(4)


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
    """Find up to k words within a margin of each input's nearest, and the features of each edit."""
    nearest = lexicon.nearest(costs, inputs, k, margin)
    rows, words = np.nonzero(nearest >= 0)[0], nearest[nearest >= 0]
    edits = align(costs, inputs.take(rows), lexicon.words.take(words))
    # A symbol that is copied says nothing about mistakes, and would teach only the training words.
    as_outputs = np.append(copies, [OUTSIDE, EPSILON])[edits.inputs]
    cases = [edits.inputs == EPSILON, edits.outputs == EPSILON, as_outputs != edits.outputs]
    kinds = np.select(cases, [INSERTION, DELETION, SUBSTITUTION], COPY)
    at = np.flatnonzero(kinds != COPY)

    def near(values: Array) -> dict[int, Array]:
        return {n: Batch(values, edits.offsets).shifted(n, OUTSIDE)[at] for n in range(-2, 3)}

    edit, kind = near(keys_of(0, edits.inputs, edits.outputs)), near(kinds)
    sides = near(as_outputs), near(edits.outputs)
    # These see doubled and swapped symbols, whichever they are.
    echoes = [side[0] == other[n] for side in sides for other in sides for n in (-2, -1, 1, 2)]
    echo = 2 ** np.arange(15, -1, -1) @ echoes  # one bit each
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
    """A noisy channel: a word's score is `-steepness * cost` plus the weights of its features.

    Attributes:
        costs: -ln P(input | output) for each edit, with the unknown and then epsilon last.
        copies: Each input's code as an output.
    """

    costs: Array
    copies: Array
    features: KeyIndex
    weights: Array
    steepness: float

    def __post_init__(self) -> None:
        check_array("costs", self.costs, np.float64, len(self.copies) + 2, None)
        check_indices("copies", self.copies, None, self.costs.shape[1] - 1)
        check_array("weights", self.weights, np.float64, len(self.features.keys))

    def widened(self, copies: Array, n_outputs: int, is_copying: bool) -> Channel:
        """Add symbols on both sides, which cost what an unknown one does unless they are copied."""
        check_memory(24.0 * len(copies) * n_outputs, "The table of edits", "use fewer symbols")
        unknown_input, unknown_output = np.subtract(self.costs.shape, 2)
        inputs = np.append(np.arange(len(copies) + 1).clip(max=unknown_input), EPSILON)
        outputs = np.append(np.arange(n_outputs + 1).clip(max=unknown_output), EPSILON)
        costs = self.costs[np.ix_(inputs, outputs)]
        if is_copying:
            rows = np.flatnonzero(copies < n_outputs)
            np.minimum.at(costs, (rows, copies[rows]), SETTINGS.most_copy_cost)
        return replace(self, costs=costs, copies=copies)

    def scores(self, found: Candidates) -> Array:
        weights = np.append(self.weights, 0)[self.features.find(found.keys)]
        return sum_by(found.owners, weights, len(found.rows)) - self.steepness * found.costs
