"""The estimator of distributions over trees."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from wfalearn.automata.trees.tensors import Rules
from wfalearn.automata.trees.wta import WTA
from wfalearn.data.alphabet import Alphabet
from wfalearn.data.forest import Forest, as_trees
from wfalearn.data.tree import Part
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import count_or_auto, require
from wfalearn.runtime.threads import threads
from wfalearn.runtime.units import in_bits
from wfalearn.tasks.trees.counted import RankedSymbols
from wfalearn.tasks.trees.reader import N_UNKNOWN, TreeReader
from wfalearn.tasks.trees.selection import fit_trees
from wfalearn.tasks.unsplit import Estimator

NODES_AT_ONCE, CELLS_AT_ONCE = 1 << 18, 1 << 23


class TreeModel(Estimator):
    """A distribution over trees of any kind: a counted grammar, or a spectral tree automaton.

    Args:
        n_states: The number of states of a spectral automaton, capped at the data's rank. `"auto"`
            takes the grammar of the labels, unless hidden states predict held-out trees better.
        random_state: The seed. It gives the same model at any `n_jobs`.
        n_jobs: The number of threads; -1 is every core.

    Attributes:
        held_out_loss_: Bits a node on the trees held out during `fit`, or None if none were.

    Examples:
        >>> model = TreeModel().fit([("S", "a"), ("S", "a"), ("S", "a"), ("S", "b", "c")])
        >>> round(model.automaton_(("S", "a")), 2)
        0.75
    """

    task = "trees"
    reader_: TreeReader
    alphabet_: Alphabet

    def __init__(
        self, n_states: int | str = "auto", *, random_state: Any = 0, n_jobs: int | None = -1
    ) -> None:
        self.n_states = n_states
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, trees: Iterable[Any], y: object = None) -> Self:
        """Learn from trees, or from anything that `Tree.of` takes. `y` is ignored."""
        rank, (forest, symbols) = count_or_auto("n_states", self.n_states), _binary(trees)
        require(symbols, "There are no trees to learn from.")
        with threads(self.n_jobs):
            self.reader_, loss = fit_trees(
                forest, _ranked(symbols), rank, self._generator(self.random_state)
            )
        self.alphabet_, self.held_out_loss_ = Alphabet(symbols), loss and in_bits(loss)
        return self

    def _scores(self, trees: Iterable[Any]) -> tuple[Array, int]:
        check_is_fitted(self)
        forest, symbols = _binary(trees)
        codes, arities = self.alphabet_.encode(symbols), np.array([a for _, a in symbols], int)
        forest = forest.recoded(codes + arities * (codes == len(self.alphabet_)))
        n_nodes = min(NODES_AT_ONCE, CELLS_AT_ONCE // self.n_states_)
        runs = (np.arange(run.start, run.stop) for run in forest.batch.runs(n_nodes, n_nodes))
        with threads(self.n_jobs):
            logs = [self.reader_.log_probabilities(forest.take(rows)) for rows in runs]
        return np.concatenate([np.empty(0), *logs]), len(forest.symbols)

    def score_samples(self, trees: Iterable[Any]) -> Array:
        """Return the natural log of each tree's probability. It is finite for any tree."""
        return self._scores(trees)[0]

    def score(self, trees: Iterable[Any], y: object = None) -> float:
        """Return the mean log-probability of a node. Higher is better."""
        logs, n_nodes = self._scores(trees)
        require(n_nodes, "There are no trees to score.")
        return float(logs.sum() / n_nodes)

    @property
    def n_states_(self) -> int:
        check_is_fitted(self)
        return len(self.reader_.root)

    @property
    def automaton_(self) -> WTA:
        """The automaton, which reads `tree.binarised(collapse=False)`."""
        check_is_fitted(self)
        labels = (label for label, _ in self.alphabet_)
        return WTA(self.reader_.root, zip(labels, self.reader_.tensors, strict=False))

    def summary(self) -> str:
        text = f"Tree automaton with {self.n_states_} states over {len(self.alphabet_):,} symbols"
        is_counted = isinstance(self.reader_.tensors[0], Rules)
        text += ", counted as a grammar" if is_counted else ", by the spectral method"
        text += f"\nCounts of each node's relatives have {self.reader_.share:.0%} of the weight"
        loss = self.held_out_loss_
        return text if loss is None else f"{text}\nHeld-out loss: {loss:.3f} bits a node"

    def _check_loaded(self) -> None:
        arities = [*(arity for _, arity in self.alphabet_), *range(N_UNKNOWN)]
        require(arities == [t.ndim - 1 for t in self.reader_.tensors], "The alphabet does not fit.")
        # Kernels trust shapes and indices, and an automaton's constructor checks both.
        WTA(self.reader_.root, enumerate(self.reader_.tensors))


def _ranked(symbols: Sequence[tuple[Any, int]]) -> RankedSymbols:
    """Describe the symbols, followed by one for the unknown labels of each arity."""
    codes: dict[Any, int] = {}
    rows = [
        (arity, codes.setdefault(label, len(codes)), isinstance(label, Part))
        for label, arity in symbols
    ]
    rows += [(arity, len(codes), False) for arity in range(N_UNKNOWN)]
    return RankedSymbols(*map(np.array, zip(*rows, strict=True)))


def _binary(trees: Iterable[Any]) -> tuple[Forest, Any]:
    return Forest.of([tree.binarised(collapse=False) for tree in as_trees(trees)])
