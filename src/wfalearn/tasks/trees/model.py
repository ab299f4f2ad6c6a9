"""A fitted distribution over trees."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from wfalearn.automata.trees.tensors import Rules
from wfalearn.automata.trees.wta import WTA
from wfalearn.data.alphabet import Alphabet
from wfalearn.data.forest import Forest, as_trees
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import require
from wfalearn.runtime.tags import stored
from wfalearn.tasks.model import Model
from wfalearn.tasks.trees.predictor import N_UNKNOWN, TreePredictor

NODES_AT_ONCE, CELLS_AT_ONCE = 1 << 18, 1 << 23


@stored("FittedTreeModel", predictor="reader")
@dataclass(frozen=True, eq=False)
class FittedTreeModel(Model):
    """A predictor of binarised trees, whose symbols are pairs of a label and an arity.

    After the alphabet's tensors, the predictor has one for the unknown labels of each arity.
    """

    task = "trees"
    predictor: TreePredictor
    alphabet: Alphabet
    held_out_loss: float | None

    def __post_init__(self) -> None:
        """Kernels trust shapes and indices, and an automaton's constructor checks both."""
        arities = [*(arity for _, arity in self.alphabet), *range(N_UNKNOWN)]
        tensors = self.predictor.tensors
        require(arities == [tensor.ndim - 1 for tensor in tensors], "The alphabet does not fit.")
        WTA(self.predictor.root, enumerate(tensors))

    @property
    def n_states(self) -> int:
        return len(self.predictor.root)

    @property
    def automaton(self) -> WTA:
        labels = (label for label, _ in self.alphabet)
        return WTA(self.predictor.root, zip(labels, self.predictor.tensors, strict=False))

    def score_samples(self, trees: Iterable[Any]) -> Array:
        """Say how likely each tree is. The answer is finite, also with unknown labels.

        Args:
            trees: Trees, or anything that `Tree.of` takes.

        Returns:
            The natural log of each one's probability.

        Examples:
            >>> model = wl.TreeModel().fit([("S", "a"), ("S", "b")] * 50)
            >>> model.score_samples([("S", "a")]).round(1).tolist()
            [-0.7]
        """
        return self._scores(trees)[0]

    def score(self, trees: Iterable[Any], y: object = None) -> float:
        """Say how well the model predicts some trees. Higher is better.

        Args:
            trees: Trees, or anything that `Tree.of` takes.
            y: Ignored.

        Returns:
            The mean natural log of the probability of a node of the binarised trees.

        Examples:
            >>> round(wl.TreeModel().fit([("S", "a"), ("S", "b")] * 50).score([("S", "a")]), 1)
            -0.3
        """
        logs, n_nodes = self._scores(trees)
        require(n_nodes, "There are no trees to score.")
        return float(logs.sum() / n_nodes)

    def summary(self) -> str:
        text = f"Tree automaton with {self.n_states} states over {len(self.alphabet):,} symbols"
        is_counted = isinstance(self.predictor.tensors[0], Rules)
        text += ", counted as a grammar" if is_counted else ", by the spectral method"
        text += f"\nCounts of each node's relatives have {self.predictor.weight:.0%} of the weight"
        loss = self.held_out_loss
        return text if loss is None else f"{text}\nHeld-out loss: {loss:.3f} bits a node"

    def _scores(self, trees: Iterable[Any]) -> tuple[Array, int]:
        """Return each tree's log-probability, and the number of nodes in all."""
        forest, symbols = binary_forest(trees)
        codes, arities = self.alphabet.encode(symbols), np.array([n for _, n in symbols], int)
        forest = forest.recoded(np.where(codes == len(self.alphabet), codes + arities, codes))
        n_nodes = min(NODES_AT_ONCE, CELLS_AT_ONCE // self.n_states)
        runs = (np.arange(run.start, run.stop) for run in forest.batch.runs(n_nodes, n_nodes))
        logs = [self.predictor.log_probabilities(forest.take(rows)) for rows in runs]
        return np.concatenate([np.empty(0), *logs]), len(forest.symbols)


def binary_forest(trees: Iterable[Any]) -> tuple[Forest, Any]:
    """Binarise and number some trees. Also return the label and arity of each code."""
    return Forest.of([tree.binarised(collapse=False) for tree in as_trees(trees)])
