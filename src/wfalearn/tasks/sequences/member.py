"""The record that makes a kind of model a member of the default mixture.

A new member is one file, with a `@stored` predictor, a `@stored` fitted model and a `Member`, and
one entry in `MEMBERS` in `mixture/learner.py`. Its predictor may have any state.
`tests/tasks/sequences/test_new_member.py` is a whole example.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import Split
from wfalearn.predictors.protocol import TokenScores
from wfalearn.tasks.sequences.model import FittedSequences
from wfalearn.training.shards import Shards


class Effort(NamedTuple):
    """Work is counted in flops, not seconds, so that a seed gives one result on any machine.

    Attributes:
        trial: The work of each member's trial.
        per_round: The work of each of the two jobs in a round.
        n_rounds: How often the two most promising members are trained further.
        most_members: The size of the largest mixture.
    """

    trial: float
    per_round: float
    n_rounds: int
    most_members: int


# Set so that the largest SPiCe problems take 6 seconds, half a minute and 4 minutes on two cores.
EFFORTS = {
    "quick": Effort(40e9, 130e9, 1, 4),
    "normal": Effort(130e9, 1450e9, 1, 5),
    "thorough": Effort(400e9, 5000e9, 3, 8),
}


class Candidate(NamedTuple):
    """A predictor that learned from the training part.

    Attributes:
        reading: How it read the held-out part.
        finish: Learns from that part too, and returns a fit, which has a `predictor`.
    """

    reading: TokenScores
    finish: Callable[[np.random.Generator], Any]


class Trainer(Protocol):
    """One run of a member's learner. `is_spent` says that more work should go to a fresh run."""

    is_spent: bool

    def train(self, work: float) -> list[Candidate]:
        """Do about this much more work, and return the new candidates."""


class Member(NamedTuple):
    """A kind of model that the mixture may try.

    The best member after the trials leads, and a runner-up shares the rest of the work with it.

    Attributes:
        applies: Whether there is enough data for it, and the alphabet is small enough.
        start: Begins a run.
        model: Makes the fitted model, which describes itself, from a candidate's fit.
        recount: Counts a model afresh on a whole stream, in a given number of passes. Also returns
            how it reads the stream's held-out part.
        rival_gain: While it leads, the share of its gain over the n-gram that a runner-up needs.
        own_gain: The share of the leader's gain that it needs itself, if that is another.
        ngram_weight: To be runner-up, the weight that the leader must leave to the n-gram.
        gains_from_work: False if its trial is all that it needs.
        most_work: What one run can use well, if it spreads over all the cores by itself.

    The default of `rival_gain` was set by hand, with the SPiCe problems in view.
    """

    applies: Callable[[Split], bool]
    start: Callable[[Split, Effort, np.random.Generator], Trainer]
    model: Callable[[Any, Encoding], FittedSequences]
    recount: Callable[[Any, Shards, int], tuple[FittedSequences, TokenScores]]
    rival_gain: float = 0.55
    own_gain: float | None = None
    ngram_weight: float = 0.0
    gains_from_work: bool = True
    most_work: Callable[[Split], float] = lambda _: 0.0
