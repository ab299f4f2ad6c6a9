"""The settings that every network's training has."""

from typing import NamedTuple


class Schedule(NamedTuple):
    """How long and how fast a network is trained. The defaults were set by hand.

    Attributes:
        rate: Adam's highest learning rate. It falls in a straight line to zero.
        epochs: The fewest and the most passes over the data, if the work allows.
        batch_size: The fewest and the most examples in a minibatch.
        fewest_steps: The steps that are taken whatever the work.
        examples_per_epoch: The examples that earn a pass. A small sample is soon learned by heart.
        usual_steps: Minibatches grow once there would be more steps than this.
        warmup_steps: The steps over which the rate rises from zero.
        decay: The decoupled weight decay.
        finishing_share: Of a validated run's steps, those that are kept for all the data.
        finishing_pace: The share of the rate with which those steps begin.
        catching_up: The extra copies of the held-out data that those steps see.
    """

    rate: float
    epochs: tuple[int, int]
    batch_size: tuple[int, int]
    fewest_steps: int
    examples_per_epoch: int = 4000
    usual_steps: int = 2000
    warmup_steps: int = 50
    decay: float = 0.1
    finishing_share: float = 0.15
    finishing_pace: float = 0.15
    catching_up: int = 3
