"""The tuned numbers of learning from queries."""

from typing import NamedTuple


class QuerySettings(NamedTuple):
    """The settings of `learn_function` and `learn_tree_function`.

    All were set by hand. The benchmark suite `queries` measures their cost on machines of 50
    states, and the tests hold exact learning to 3 · symbols · states² queries.

    Attributes:
        n_checks, check_share: The size of a set of checks, and its largest share of the budget.
        n_clean_rounds: Rounds of fresh checks that a hypothesis must pass.
        mostly_zero_share: With fewer nonzero checks than this, every second state adds a round.
        sparse_share: With fewer nonzero random inputs than this, they say nothing of the rest.
        search_share: Of the budget, for trying every small input of a sparse function.
        sweep_share: Of the budget, for inputs that hold every short pattern.
        fewest_checks, largest_exact_error: What an exact result must pass, and its largest error.
        fewest_nonzero: The nonzero inputs without which a sparse function is not called exact.
        fewest_assumed_states: The search must be long enough for this many states, if fewer
            were found.
        varied_support, many_states: So many nonzero inputs make a short search conclusive, and
            with so many states it also stops there.
        nearly_as_good: A smaller approximation is preferred within this factor of the least error.
        n_guides, worst_guide: How many approximations may guide importance sampling, and their
            largest error.
        exploration: The uniform part of the proposal that looks where a guide has no weight.
        check_size: The size up to which inputs are drawn, unless the block has larger ones.
        longest_detour: The most symbols by which a check leaves the block.
        most_repeats: How often a part of an input is pumped.
        n_far, far_lengths, far_depths: The number of long strings or deep trees, and their sizes.
        swept_pattern, sweep_coverage: Random text holds each pattern of this length so many times.
        n_string_cuts, n_tree_cuts: The places at which a step tries to shorten a counterexample.
        growth: The share by which the block of strings grows in a step.
        dense_share: With more nonzero cells than this, a block of full rank grows by heavy rows.
        rows_per_state, spare_rows: The largest basis of strings, for a given number of states.
        spare_states: Tree states learned beyond those wanted, so that the best can be kept.
        n_fresh, fresh_per_state: The new contexts and subtrees in a block of trees.
        n_attempts: The blocks, each with twice as many new ones, tried for a counterexample.
        keeping_bonus: The preference for an earlier pivot, whose queries are already paid for.
            Without it, four functions of up to 15 states took up to 3% more queries.
        string_powers, tree_powers: For an approximation, rows and columns are divided by their
            size to these powers. 1 suits an exact automaton, and 0 its heaviest inputs.
        agreement, rounding: The tolerance of a check, relative to its value and to the largest
            value among inputs of its size.
        cancellation: The share of any smaller input's value that is added to that largest one,
            since a value may be what is left of such terms.
        noise_margin: The multiple of the answers' rounding that a check allows.
        tail_share, shortest_tail: Rounding is confirmed by small singular values that number this
            share of the rank, and so many more.
        clear_gap: How far the last singular value must stand above the noise.
    """

    n_checks: int = 1000
    check_share: float = 1 / 8
    n_clean_rounds: int = 10
    mostly_zero_share: float = 0.25
    sparse_share: float = 0.01
    search_share: float = 1 / 3
    sweep_share: float = 1 / 10
    fewest_checks: int = 100
    largest_exact_error: float = 1e-4
    fewest_nonzero: int = 10
    fewest_assumed_states: int = 4
    varied_support: int = 100
    many_states: int = 20
    nearly_as_good: float = 1.1
    n_guides: int = 8
    worst_guide: float = 0.3
    exploration: float = 0.2

    check_size: int = 64
    longest_detour: int = 3
    most_repeats: int = 4
    n_far: int = 24
    far_lengths: tuple[int, ...] = (96, 160, 256)
    far_depths: tuple[int, ...] = (40, 80, 160)
    swept_pattern: int = 4
    sweep_coverage: int = 6
    n_string_cuts: int = 16
    n_tree_cuts: int = 60

    growth: float = 0.2
    dense_share: float = 0.9
    rows_per_state: int = 8
    spare_rows: int = 40
    spare_states: int = 8
    n_fresh: int = 30
    fresh_per_state: int = 2
    n_attempts: int = 3
    keeping_bonus: float = 2.0
    string_powers: tuple[float, ...] = (0.25, 0.5)
    tree_powers: tuple[float, ...] = (0.0, 0.5)

    agreement: float = 1e-6
    rounding: float = 1e-10
    cancellation: float = 1e-4
    noise_margin: float = 4.0
    tail_share: float = 0.5
    shortest_tail: int = 8
    clear_gap: float = 30.0


SETTINGS = QuerySettings()
