"""An agent's logs: at each step an action, and the observation and reward that followed it."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Sequences, number_symbols
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError, require

LARGEST_REWARD = 1e100


class Episodes(NamedTuple):
    """A sequence of each for every episode. They are the arguments of `PSR.fit`."""

    actions: Any
    observations: Any
    rewards: Any = None


def check_steps(actions: Batch, lengths: Array, what: str) -> None:
    require(
        actions.size == len(lengths),
        f"There are {actions.size} episodes of actions, but {len(lengths)} of {what}.",
    )
    if (actions.lengths != lengths).any():
        row = int(np.argmax(actions.lengths != lengths))
        raise InputError(
            f"The episode at index {row} has {actions.lengths[row]} actions but {lengths[row]} "
            f"{what}. Each action is followed by one."
        )


def flat_rewards(actions: Batch, rewards: Sequences) -> Array:
    batch, values = number_symbols(rewards)
    check_steps(actions, batch.lengths, "rewards")
    for code, value in enumerate(values):
        if not (isinstance(value, Real | np.bool_) and abs(float(value)) <= LARGEST_REWARD):
            row = np.searchsorted(batch.offsets, np.argmax(batch.tokens == code), "right") - 1
            raise InputError(
                f"The episode at index {row} has the reward {value!r}, which is no finite number."
            )
    return np.array(list(values), float)[batch.tokens]
