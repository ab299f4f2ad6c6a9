"""Proper probabilities of trees from a learned automaton, whatever the signs of its weights.

A tree is read parents first, and each node's symbol is predicted from all that came before it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from wfalearn.automata.trees import passes
from wfalearn.automata.trees.tensors import Packed, Rules, Tensor
from wfalearn.data.batch import Batch
from wfalearn.data.forest import Forest
from wfalearn.predictors.backoff import BackoffAutomaton
from wfalearn.predictors.protocol import read
from wfalearn.runtime.arrays import Array, check_array, sum_by
from wfalearn.runtime.errors import require
from wfalearn.runtime.tags import stored
from wfalearn.runtime.threads import slices
from wfalearn.tasks.trees.settings import SETTINGS

MOST_CLASSES = 500
N_UNKNOWN = 3  # a symbol for the unknown labels of each arity


def surroundings(forest: Forest, n_symbols: int) -> Batch:
    """Return for each node its grandparent, the sibling before it, its parent, and itself."""
    symbols, parents = np.append(forest.symbols, n_symbols), np.append(forest.links.parents, -1)
    elder = np.where(forest.links.places > 0, symbols[parents[:-1] + 1], n_symbols)
    columns = symbols[parents[parents[:-1]]], elder, symbols[parents[:-1]], forest.symbols
    tokens = np.column_stack(columns).astype(np.int32).ravel()
    return Batch(tokens, 4 * np.arange(len(forest.symbols) + 1))


@stored("TreeReader", ngrams="counts", weight="share")
@dataclass(frozen=True, eq=False)
class TreePredictor:
    """An automaton over binary trees, mixed with an n-gram model of each node's `surroundings`.

    Attributes:
        totals: The sum of the inside vectors of all trees.
        average: The mean outside vector.
        weight: The n-gram model's share of each node's probability.
    """

    root: Array
    tensors: Sequence[Tensor]
    totals: Array
    average: Array
    ngrams: BackoffAutomaton
    weight: float = SETTINGS.usual_weight

    def __post_init__(self) -> None:
        for vector in (self.totals, self.average):
            check_array("A vector of states", vector, np.float64, len(self.root))
        require(self.ngrams.n_outcomes == len(self.tensors) + 1, "The counts do not fit.")

    @cached_property
    def _packed(self) -> Packed:
        return Packed.of(self.tensors)

    @cached_property
    def _classes(self) -> tuple[Array, Array, Array]:
        """Return each symbol's class and its share there, and each class's weights by state.

        Rare symbols form one class, so that a node does not pay for the whole alphabet.
        """
        usual = self.ngrams.probabilities[: len(self.tensors)]
        rows = [self._summed_over_children(tensor) for tensor in self.tensors]
        classes = np.minimum(np.argsort(np.argsort(-usual, kind="stable")), MOST_CLASSES)
        readout = np.zeros((classes.max() + 1, len(self.root)))
        np.add.at(readout, classes, np.array(rows))
        return classes, usual / sum_by(classes, usual, 0)[classes], readout

    def _summed_over_children(self, tensor: Tensor) -> Array:
        """Return the sum of the inside vectors of all trees that have this tensor at the top."""
        if not isinstance(tensor, Rules):
            return reduce(np.dot, [self.totals] * (tensor.ndim - 1), tensor)
        weights = tensor.weights * self.totals[tensor.states[1:]].prod(axis=0)
        return sum_by(tensor.states[0], weights, len(self.root))

    def probabilities(self, forest: Forest) -> Array:
        """Return each node's probability by the automaton, and by the n-gram model."""
        counted = read(self.ngrams, surroundings(forest, len(self.tensors))).probabilities[3::4]
        below = passes.inside(self._packed, forest, len(self.root), self.totals)
        above = passes.outside(self._packed, forest, self.root, below, self.totals, self.average)
        learned, (classes, shares, readout) = counted.copy(), self._classes
        for rows in slices(len(counted), (1 << 18) // len(readout) + 1):
            weights, symbols = above.vectors[rows] @ readout.T, forest.symbols[rows]
            weights = np.maximum(weights * np.sign(weights.sum(axis=1, keepdims=True)), 0)
            totals = weights.sum(axis=1)
            own = weights[np.arange(len(weights)), classes[symbols]] * shares[symbols]
            np.divide(own, totals, out=learned[rows], where=totals > 0)
        return np.array([learned, counted])

    def log_probabilities(self, forest: Forest) -> Array:
        return forest.batch.sums(
            np.log([1 - self.weight, self.weight] @ self.probabilities(forest))
        )
