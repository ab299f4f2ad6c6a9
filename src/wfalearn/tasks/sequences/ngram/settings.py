"""The tuned numbers of the n-gram learner."""

from typing import NamedTuple


class NGramSettings(NamedTuple):
    """All were set by hand, with the SPiCe problems in view.

    Attributes:
        auto_orders: The least and the greatest order to count, where the order is chosen.
        most_nodes: Counting stops before this many n-grams or, if that is more, one a token.
        least_recurring: It also stops once less than this share of the longest n-grams recur.
        nats_per_order: What an order must gain: about what fitting its smoothing gains by chance.
        negligible_gain: The lowest order within this share of the best loss is kept.
        small_sample: With fewer tokens, the smoothing is a mean over more held-out parts.
        n_extra_parts: How many more.
        extra_share: The share of the sequences in each of those.
        discounts: For counts of 1, 2, and 3 or more, where the closed form has no answer.
        prior_precision: About the closed form, for each discount, log repeats and log strength.
        step_sizes: The optimiser's scale for each of those five.
        start_repeats, start_strength: Where the optimiser begins.
        log_strengths: Those tried for a second start.
        n_steps: Of L-BFGS.
    """

    auto_orders: tuple[int, int] = (3, 32)
    most_nodes: int = 3_000_000
    least_recurring: float = 0.01
    nats_per_order: float = 1.0
    negligible_gain: float = 3e-4
    small_sample: int = 30_000
    n_extra_parts: int = 3
    extra_share: float = 0.2
    discounts: tuple[float, ...] = (0.5, 1.0, 1.5)
    prior_precision: tuple[float, ...] = (6.0, 4.0, 2.0, 0.1, 0.1)
    step_sizes: tuple[float, ...] = (1, 2, 3, 8, 8)
    start_repeats: float = 0.03
    start_strength: float = 0.5
    log_strengths: tuple[float, ...] = (2.0, 4.5, 7.0, 9.5)
    n_steps: int = 60


SETTINGS = NGramSettings()
