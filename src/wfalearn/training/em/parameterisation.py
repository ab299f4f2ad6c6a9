"""What EM needs to know of a model, and of the data that it learns from."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from wfalearn.runtime.arrays import Array
from wfalearn.training.em.pieces import Chunk, Pieces


@dataclass
class TrainingData:
    """The data that runs learn from and stop on, and a tally of the work that they do, in flops.

    Attributes:
        is_alone: Whether no other run is beside it, so that it should fill two threads.
    """

    train: Pieces
    held: Pieces | None
    rng: np.random.Generator
    is_alone: bool = False
    work: float = 0.0

    def expect[P: Parameterisation](self, weights: P, chunks: list[Chunk] | None = None) -> P:
        """Return the expected counts of some chunks, or of all the training data."""
        return weights.expect(self, chunks or self.train.chunks)[0]


@dataclass(frozen=True, eq=False)
class Parameterisation(ABC):
    """A model's tables. They hold its weights, or the expected counts of the same things.

    The counts must be sums over the data, so that those of two minibatches can be blended. They
    may be any sufficient statistics, such as the sums and squares of real observations.

    A model with tied weights, or with observations that are not symbols, writes out the operators
    of a `Machine` in its `expect`, and takes that machine's counts back to its own tables.
    `tasks/control/refinement.py` does so for a POMDP. For real observations each position is a
    symbol of its own, whose emissions are its likelihood in each state.

    Attributes:
        starts: Row 0 is for the start of a sequence, and row 1 for a piece cut from its middle.
        early_cost: The work of an epoch over that of the one before it, early in a run.
    """

    starts: Array
    early_cost: ClassVar[float] = 1.0

    @property
    @abstractmethod
    def tables(self) -> tuple[Array, ...]:
        """The arrays that are learned, with `starts` first."""

    @abstractmethod
    def with_tables(self, *tables: Array) -> Self:
        """Return the same structure with other numbers."""

    @abstractmethod
    def expect(self, data: TrainingData, chunks: list[Chunk]) -> tuple[Self, float]:
        """The E-step: from weights, return the chunks' counts and log-likelihood. Adds its work."""

    @abstractmethod
    def maximise(self, discount: float = 0.0) -> Self:
        """The M-step: from counts, return weights. See `discounted`."""

    @abstractmethod
    def split(self, n_states: int, data: TrainingData) -> Parameterisation:
        """From counts, return a start with `n_states`, in which states have unlike twins."""

    def merge(self, data: TrainingData) -> Self:
        """From counts, return those of fewer states, or of the same if none should merge."""
        return self

    def smoothed(self, step_weight: float) -> Self:
        """Guard running counts in which one step of the last minibatch has this weight."""
        return self

    def log_likelihood(self, data: TrainingData, chunks: list[Chunk]) -> float:
        return self.expect(data, chunks)[1]

    @property
    def n_states(self) -> int:
        return self.starts.shape[1]

    def map(self, function: Callable[..., Array], *others: Any) -> Self:
        """Apply a function to each table, and to the same table of others."""
        return self.with_tables(
            *map(function, self.tables, *(other.tables for other in others), strict=True)
        )

    def discounted(self, discount: float) -> Self:
        """Return c² / (c + discount) for each count c, which is about `discount` less.

        Like a sparse Dirichlet prior, this starves an arc unless the data has no other way through.
        """
        return self.map(lambda count: count * (count / (count + discount))) if discount else self
