"""The one trainer of networks: a budget of work, minibatches, a schedule, and validation.

A network brings its weights and its gradient (`Network`). One that predicts sequences also says
what its minibatches are (`SequenceNetwork`), and `ValidatedRun` then makes a mixture member of it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from wfalearn.data.sample import Sample, Split
from wfalearn.predictors.protocol import Predictor, read
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import stop_if_abandoned
from wfalearn.training.adam import Adam
from wfalearn.training.schedule import Schedule
from wfalearn.training.validation import Validation, validation


class Network(Protocol):
    """Anything whose weights, and their gradient, are views of the vectors of `adam`."""

    adam: Adam

    def backpropagate(self, minibatch: Any, pace: float) -> None:
        """Set the gradient of a minibatch's summed loss.

        `pace` is the share of the full rate that is due, for weights that the network moves itself.
        """


class SequenceNetwork(Network, Protocol):
    """A network that predicts the next token."""

    def minibatches(self, sample: Sample, size: int) -> Iterator[Any]:
        """Yield minibatches of about `size` tokens, for ever."""

    def predictor(self) -> Predictor:
        """Return a predictor with a copy of the weights."""


class Trainer:
    """Plans the steps for a sample of `n_examples`, of which the work can pay for `affordable`."""

    def __init__(self, schedule: Schedule, n_examples: float, affordable: float) -> None:
        n_epochs = np.clip(n_examples / schedule.examples_per_epoch, *schedule.epochs)
        n_seen = min(affordable, n_examples * n_epochs)
        self.schedule = schedule
        self.batch_size = int(np.clip(n_seen / schedule.usual_steps, *schedule.batch_size))
        self.n_steps = max(schedule.fewest_steps, int(n_seen / self.batch_size))

    def run(
        self, network: Network, minibatches: Iterable[Any], share: float = 1, first_pace: float = 1
    ) -> None:
        """Take a share of the planned steps, as the pace falls from `first_pace` to zero."""
        paces = np.linspace(first_pace, 0, int(share * self.n_steps), endpoint=False).tolist()
        counted = track(paces, "Training a network", len(paces))
        for pace, minibatch in zip(counted, minibatches, strict=False):
            stop_if_abandoned()
            network.backpropagate(minibatch, pace)
            warmup = min(1, (network.adam.n_steps + 1) / self.schedule.warmup_steps)
            network.adam.step(self.schedule.rate * pace * warmup, self.schedule.decay)


def epoch_size(sample: Sample) -> float:
    """Copies of a sequence teach less than new ones, so they count only so far."""
    return min(sample.mass, 2 * sample.n_tokens)


def draw_epoch(weights: Array, n_drawn: float, size: int, rng: np.random.Generator) -> Array:
    """Return about `n_drawn` examples' numbers, shuffled, as a row of `size` for each minibatch.

    The sampling is systematic: each example comes in proportion to its weight, to within one.
    """
    n_drawn = max(int(n_drawn), 8 * size)  # a tiny sample is not worth an epoch for each step
    cumulative = np.cumsum(weights)
    points = (np.arange(n_drawn) + rng.random()) * (cumulative[-1] / n_drawn)
    drawn = rng.permutation(np.searchsorted(cumulative[:-1], points))
    return drawn[: n_drawn - n_drawn % size].reshape(-1, size)


class NetworkFit(NamedTuple):
    """A predictor that learned from all the data, and how the held-out part was read before."""

    predictor: Any
    validation: Validation | None


class ValidatedRun:
    """Trains on a split's training part, reads the `held` part, and on request learns that too."""

    def __init__(self, network: SequenceNetwork, trainer: Trainer, split: Split) -> None:
        self.network, self.trainer, self.split = network, trainer, split
        minibatches = network.minibatches(split.train, trainer.batch_size)
        trainer.run(network, minibatches, 1 - trainer.schedule.finishing_share)
        self.held = read(network.predictor(), split.held.batch)

    def finish(self) -> NetworkFit:
        """Train on at a low rate, with the held-out data drawn more often to let it catch up."""
        split, schedule, sample = self.split, self.trainer.schedule, self.split.whole
        if split.pieces.batch.size <= sample.batch.size:  # cut pieces would teach false starts
            weights = split.pieces.weights + schedule.catching_up * split.held_weights
            sample = replace(split.pieces, weights=weights)
        batches = self.network.minibatches(sample, self.trainer.batch_size)
        self.trainer.run(self.network, batches, schedule.finishing_share, schedule.finishing_pace)
        return NetworkFit(self.network.predictor(), validation(split, self.held.probabilities))
