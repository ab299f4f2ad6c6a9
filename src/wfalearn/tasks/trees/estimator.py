"""The estimator of distributions over trees."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from wfalearn.data.alphabet import Alphabet
from wfalearn.runtime.errors import count_or_auto, require
from wfalearn.runtime.seeds import as_generator
from wfalearn.runtime.threads import threads
from wfalearn.tasks.estimator import Estimator
from wfalearn.tasks.model import on_model
from wfalearn.tasks.trees.counted import RankedSymbols
from wfalearn.tasks.trees.model import FittedTreeModel, binary_forest
from wfalearn.tasks.trees.selection import fit_trees


@dataclass(repr=False, eq=False)
class TreeModel(Estimator):
    """A distribution over trees of any kind: a counted grammar, or a spectral tree automaton.

    Args:
        n_states: The number of states of a spectral automaton, capped at the data's rank. `"auto"`
            takes the grammar of the labels, unless hidden states predict held-out trees better.
        random_state: The seed. It gives the same model at any `n_jobs`.
        n_jobs: The number of threads; -1 is every core.

    Attributes:
        automaton_: The `WTA`, which reads `tree.binarised(collapse=False)`.
        n_states_: The number of its states.
        held_out_loss_: Bits a node on the trees held out during `fit`, or None if none were.

    Examples:
        >>> model = wl.TreeModel().fit([("S", "a"), ("S", "a"), ("S", "a"), ("S", "b", "c")])
        >>> round(model.automaton_(("S", "a")), 2)
        0.75
    """

    model_class = FittedTreeModel

    n_states: int | str = "auto"
    _: KW_ONLY
    random_state: Any = 0
    n_jobs: int | None = -1

    score_samples = on_model(FittedTreeModel.score_samples)
    score = on_model(FittedTreeModel.score)

    def fit(self, trees: Iterable[Any], y: object = None) -> Self:
        """Learn from a sample of trees.

        Args:
            trees: Trees, or anything that `Tree.of` takes.
            y: Ignored.

        Returns:
            The estimator.

        Examples:
            >>> wl.TreeModel().fit([("S", "a"), ("S", "b")]).n_states_
            2
        """
        rank, rng = count_or_auto("n_states", self.n_states), as_generator(self.random_state)
        forest, symbols = binary_forest(trees)
        require(symbols, "There are no trees to learn from.")
        with threads(self.n_jobs):
            predictor, loss = fit_trees(forest, RankedSymbols.of(symbols), rank, rng)
        self.model_ = FittedTreeModel(predictor, Alphabet(symbols), loss)
        return self
