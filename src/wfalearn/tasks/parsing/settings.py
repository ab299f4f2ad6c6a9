"""The tuned numbers of the parser."""

from typing import NamedTuple


class Settings(NamedTuple):
    """They were set by hand, with GUM's training and dev trees in view (the benchmark `parsing`).

    The first four are read in parsing too, so a change to them alters what a saved parser does.

    Attributes:
        levels: The word features of the lexicon, and their weights. A word's own counts are helped
            by those of rare words with its ending, with its shape, and with any.
        word_gain: Scales a word's weight. It about undoes what the rules take, so that long
            sentences stay within the range of a float.
        pruning: The least posterior of an edge that is kept; then two to try if no tree is left,
            or if the edges do not fit.
        bracket_cost: A bracket is chosen if its expected matches are over this.
        n_states: The most states of a symbol.
        few_symbols: A grammar with fewer gets twice as many states.
        nodes_per_state: A symbol has √(nodes / this) states, under EM and under the spectral method
            alone, which cannot smooth as many.
        damping: Added to a feature's count before a Hankel block is scaled by it.
        backoff: The root of a rule's count at which its third moment is half trusted.
        epochs: The passes of EM, for each method.
        n_voters: The grammars that the default trains.
        blur: The weight that a node gives to the clusters of others, as a share of its own's.
        smoothing, word_smoothing: The pull of a state's rules toward the mean of its symbol's
            states, and the pseudo-count that does so for a word.
        rare, common_weight: Words seen at most this often stand for unseen ones. Others count for
            this much in that.
        word_backoff: The count at which a word's own vectors are half trusted.
    """

    levels: tuple[tuple[str, float], ...] = (
        ("word", 1.0), ("lower", 0.3), ("suffix3", 0.3), ("signature", 0.3), ("shape", 0.1),
        ("any", 0.01),
    )  # fmt: skip
    word_gain: float = 12.0
    pruning: tuple[float, ...] = (3e-4, 3e-6, 9e-3)
    bracket_cost: float = 0.4
    n_states: int = 16
    few_symbols: int = 10
    nodes_per_state: tuple[float, float] = (10, 100)
    damping: float = 5.0
    backoff: float = 12.0
    epochs: tuple[tuple[str, int], ...] = (("auto", 10), ("spectral", 0), ("em", 30))
    n_voters: int = 2
    blur: float = 0.3
    smoothing: float = 0.03
    word_smoothing: float = 1.5
    rare: int = 3
    common_weight: float = 0.01
    word_backoff: float = 1.5


SETTINGS = Settings()
