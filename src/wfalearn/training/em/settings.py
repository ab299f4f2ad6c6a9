"""The tuned numbers of EM, and of the search for a probabilistic automaton."""

from typing import NamedTuple


class EMSettings(NamedTuple):
    """These were set by hand. docs/benchmarks.md measures the result on SPiCe.

    Attributes:
        cutoff: States believed in less than this are skipped, which makes many states affordable.
        first_step: The share of the running counts that a very small minibatch replaces.
        step_per_share: How that grows with the minibatch's share of the data.
        longest_step: Where it stops growing.
        gradient_step: Adam's learning rate, on the logs of the weights.
        slowing_share: The last part of a run, over which the steps fall to nothing.
        batches_per_epoch: The minibatches wanted, where their size allows.
        updates_per_check: How often the held-out loss is measured.
        patience: The fewest checks without a gain, after which a run has stalled.
        overfit: The share by which the last loss must exceed the best, for the best to be kept.
        discount: About what sparse EM takes off each count.
        sparse_batches: The minibatches of sparse EM.
        sparse_step: Its step size.
        sparse_floor: The share of its remembered count below which no step may take a count.
        faint: The least count of an arc that is kept after a run.
        unused: The least count of an arc that is kept after sparse EM.
        nats_per_arc: The likelihood that a merge may lose for each arc that it saves.
        spectral_blur: The noise added to a spectral start, as a share of its counts.
        split_blur: The same after states are split.
        transition_shake: The deviation of the log-normal noise that tells twin states apart.
        emission_shake: The same for an HMM's emissions.
        least_gain: The share of the held-out loss that more states must gain.
        least_growth: The factor of states below which another run is not worth starting.
        full_share: A machine that keeps this share of its states had none to spare.
        leap: The factor by which such a machine grows.
        longest_run: The most times its usual epochs that a run gets, where work is to spare.
        diffuse_share: A machine that uses this share of its possible arcs is costly to tidy.
        cost_power: How the work of a run grows with its states.
        floor_power: How the probability left to any symbol falls with the tokens, where no
            held-out data chooses it.
        fewest_hmm_tokens: The least data on which the default mixture tries an HMM.
    """

    cutoff: float = 1e-7
    first_step: float = 0.3
    step_per_share: float = 3.0
    longest_step: float = 0.6
    gradient_step: float = 0.5
    slowing_share: float = 0.4
    batches_per_epoch: int = 40
    updates_per_check: int = 15
    patience: int = 3
    overfit: float = 3e-3
    discount: float = 0.5
    sparse_batches: int = 16
    sparse_step: float = 0.7
    sparse_floor: float = 0.3
    faint: float = 0.002
    unused: float = 0.02
    nats_per_arc: float = 2.0
    spectral_blur: float = 0.5
    split_blur: float = 0.2
    transition_shake: float = 1.0
    emission_shake: float = 0.3
    least_gain: float = 1e-4
    least_growth: float = 1.2
    full_share: float = 0.9
    leap: int = 5
    longest_run: int = 4
    diffuse_share: float = 0.3
    cost_power: float = 1.4
    floor_power: float = 0.75
    fewest_hmm_tokens: int = 3000


class Schedule(NamedTuple):
    """What differs between dense automata, which are the default, and HMMs. Set by hand.

    Attributes:
        first_states: The states of the first run of a search.
        n_updates: The minibatches wanted in a run.
        fewest_epochs: The shortest run.
        most_checks: The longest run, in checks of the held-out loss.
        training_share: The share of an attempt's work that is not kept back for pruning.
        n_failures: How many runs in a row may gain nothing before the search ends.
        n_trials: The work of the first run in the default mixture, in trials of other members.
    """

    first_states: int = 96
    n_updates: int = 450
    fewest_epochs: int = 3
    most_checks: int = 20
    training_share: float = 0.8
    n_failures: int = 2
    n_trials: int = 3


EM = EMSettings()
SCHEDULES = {True: Schedule(), False: Schedule(32, 1200, 4, 40, 0.95, 1, 1)}
"""By whether the operators are dense."""
