"""A predictor in which a sequence's length is independent of its symbols."""

from dataclasses import dataclass

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.predictors.protocol import Lookahead, Predictor, State, TokenScores
from wfalearn.runtime.arrays import Array, check_array, spans
from wfalearn.runtime.errors import require
from wfalearn.runtime.tags import stored


@stored("Stopped")
@dataclass(frozen=True, eq=False)
class Stopped(Predictor):
    """A process that never ends, stopped after t symbols with probability `hazards[t]`.

    The last hazard holds from there on. The state is the process's, and then the number t.
    """

    process: Predictor
    hazards: Array

    def __post_init__(self) -> None:
        check_array("hazards", self.hazards, np.float64, None)
        require(
            self.hazards.size and 0 < self.hazards.min() <= self.hazards.max() < 1,
            "A hazard is out of range.",
        )

    @property
    def n_outcomes(self) -> int:
        return self.process.n_outcomes + 1

    def start(self, n: int) -> State:
        return *self.process.start(n), np.zeros(n, np.int64)

    def advance(self, state: State, batch: Batch) -> TokenScores:
        is_end = batch.tokens == self.process.n_outcomes
        # What the process reads in the place of END is forgotten, since nothing follows.
        scores = self.process.advance(
            state[:-1], Batch(np.where(is_end, 0, batch.tokens), batch.offsets)
        )
        stop(scores.probabilities, is_end, self.hazards, spans(state[-1], batch.lengths))
        state[-1][:] += batch.lengths
        return scores

    def distribution(self, state: State) -> Array:
        return self.look_ahead(state).distribution

    def look_ahead(self, state: State) -> Lookahead:
        own, hazards = (
            self.process.look_ahead(state[:-1]),
            self.hazards.take(state[-1], mode="clip"),
        )

        def move(tokens: Array) -> None:
            own.move(np.where(tokens == self.process.n_outcomes, 0, tokens))
            state[-1][:] += 1

        distribution = np.column_stack([own.distribution * (1 - hazards[:, None]), hazards])
        return Lookahead(distribution, own.confidence, move)


def stop(probabilities: Array, is_end: Array, hazards: Array, positions: Array) -> None:
    """Turn a process's probabilities of some tokens into those of the stopped one, in place."""
    here = hazards.take(positions, mode="clip")
    probabilities *= 1 - here
    probabilities[is_end] = here[is_end]
