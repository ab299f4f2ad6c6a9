"""The tuned numbers of the learner of distributions over trees."""

from typing import NamedTuple


class Settings(NamedTuple):
    """They were set by hand; no benchmark records what on.

    Attributes:
        most_states: The counted grammar pools its rarest states beyond this many.
        remembered_children: How many children a part of a binarised wide node remembers.
        fragment_depth: How far up and down from a node the Hankel block's features reach.
        damping: Added to a feature's count before the block is scaled by it.
        ranks, patience: The ranks to try, and how many without a gain end the search.
        state_cost: The share of the loss that a state must save.
        standard_errors: By how many a spectral automaton must beat the grammar.
        total_tolerance: How far from 1 its weights may sum over all trees.
        held_share: The share of the trees in each fold.
        ngram_order: Of the n-gram model over a node's relatives.
        usual_weight: The n-gram model's weight where nothing can be held out.
        trial_weight: Its weight while automata are compared, which keeps their losses finite.
    """

    most_states: int = 200
    remembered_children: int = 8
    fragment_depth: int = 3
    damping: float = 10.0
    ranks: tuple[int, ...] = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48)
    patience: int = 4
    state_cost: float = 1e-4
    standard_errors: float = 1.5
    total_tolerance: float = 0.1
    held_share: float = 0.15
    ngram_order: int = 5
    usual_weight: float = 0.5
    trial_weight: float = 0.02


SETTINGS = Settings()
