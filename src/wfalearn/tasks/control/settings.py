"""The tuned numbers of the learner, of its posterior, and of the planner.

All were set by hand. Those for thin logs were developed with tiger, cheese, 4x3, shuttle and
network in view, so the benchmarks on those systems are not held out from them.
"""

from typing import NamedTuple


class SearchSettings(NamedTuple):
    """How a POMDP is found.

    Attributes:
        basis_lengths: The most steps in a history, and in a test, of the Hankel block.
        policy_order: Of the n-gram for the logging policy: two steps, and then the action.
        heaviest: Where importance weights are clipped.
        n_updates: The minibatches in a run of stepwise EM.
        batch_tokens: The steps in each.
        hedge: The pseudo-count of a state's transitions, in steps of a minibatch.
        stretching: How fast over-relaxed EM lengthens its steps.
        nats_per_weight: What the score charges for each weight in use.
        nats_per_state: The same for each state.
        chance_gain: The nats that each further weight is expected to gain by chance.
        near_miss: A merge that loses less than `patience` and this much a step gets more passes.
        patience: The nats that a merge may lose, in case the next ones win them back.
        start_blur: The noise added to a spectral start, as a share of its counts.
        split_blur: The same after a split. After a merge it is a tenth of this.
        shake: The deviation of the log-normal noise that tells twin states apart.
        stickiness: How strongly twins first keep to their own generation.
        doubt: The count, in each state, of steps after which anything may happen.
    """

    basis_lengths: tuple[int, int] = 3, 2
    policy_order: int = 5
    heaviest: float = 300.0
    n_updates: int = 200
    batch_tokens: int = 5000
    hedge: float = 0.2
    stretching: float = 1.5
    nats_per_weight: float = 2.0
    nats_per_state: float = 10.0
    chance_gain: float = 0.3
    near_miss: float = 0.003
    patience: float = 40.0
    start_blur: float = 0.3
    split_blur: float = 0.01
    shake: float = 0.7
    stickiness: float = 0.97
    doubt: float = 0.3


class PlanningSettings(NamedTuple):
    """How doubt is measured, and how a plan is found and hedged against it.

    Attributes:
        concentrations: The range of the Dirichlet priors' strengths, and the points on its grid.
        transition_concentrations: The same for transitions. Actions that are alike in the common
            states may differ in the rare ones, where a plan is won or lost. So what a transition
            borrows is never worth more than a few steps of its own.
        information: What an expected count is worth, beside one of states that were seen.
        exploring: The share of random actions in each round of gathering beliefs.
        node_exploring: The same for a controller's nodes: the beliefs that the policy meets, and
            then some that other logs may end in.
        pessimism: The standard deviations taken off each step.
        clear_majority: The share of members on which a plan must win, to replace the usual one.
        most_optimism: The cap on the winner's curse, in standard deviations.
    """

    concentrations: tuple[float, float, int] = 0.05, 500, 13
    transition_concentrations: tuple[float, float, int] = 0.05, 4, 9
    information: float = 0.25
    exploring: tuple[float, ...] = 1.0, 0.3, 0.1
    node_exploring: tuple[float, ...] = 0.0, 0.3
    pessimism: float = 0.6
    clear_majority: float = 0.9
    most_optimism: float = 1.5


SEARCH, PLANNING = SearchSettings(), PlanningSettings()
