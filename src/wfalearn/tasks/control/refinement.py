"""EM on P(rewards, observations | actions), which needs no correction for the logging policy."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from wfalearn.automata.operators import DenseOperators
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.threads import stop_if_abandoned
from wfalearn.tasks.control.logs import Logs
from wfalearn.training.em.expectation import Chunk, Pieces, run_chunk
from wfalearn.training.em.machine import Machine

LEAST = 1e-7
BATCH_TOKENS, FIRST_PACE = 5_000, 0.6
NATS_A_WEIGHT, NATS_A_STATE = 2.0, 10.0
HEDGE = 0.2  # of one step of a minibatch


class Counts(NamedTuple):
    """Expected counts of a POMDP, where what is observed depends on the state arrived in.

    Attributes:
        starts: For the start of an episode, and for a piece from its middle.
        moves: `[move, from, to]`.
        sights: `[action, state, observation]`, or with one action that stands for all.
    """

    starts: Array
    moves: Array
    sights: Array

    @property
    def n_states(self) -> int:
        return self.starts.shape[1]

    @property
    def visits(self) -> Array:
        return self.sights.sum(axis=(0, 2))

    @property
    def n_weights(self) -> float:
        return float(sum(np.minimum(table, 1).sum() for table in self[1:]))

    def mapped(self, onto: Array) -> "Counts":
        """Share each state among new ones, by the rows of a matrix."""
        return Counts(self.starts @ onto, onto.T @ self.moves @ onto, onto.T @ self.sights)


class Fitted(NamedTuple):
    """`score` is the log-likelihood, less a charge for each state, and each weight in use."""

    counts: Counts
    log_likelihood: float
    score: float


class Refiner:
    def __init__(
        self, logs: Logs, pieces: Pieces, is_shared: bool, rng: np.random.Generator
    ) -> None:
        self.logs, self.rng, self.pieces = logs, rng, pieces
        self.n_views = 1 if is_shared else logs.n_actions
        self.views = logs.actions * (not is_shared)
        self.work = 0.0

    def by_action(self, moves: Array) -> Array:
        """Return the count of each action in each state."""
        first = np.searchsorted(self.logs.move_actions, np.arange(self.logs.n_actions))
        return np.add.reduceat(moves.sum(axis=2), first)

    def chances(self, counts: Counts, discount: float = 0.0) -> Counts:
        """Normalise. Taking a discount off every count drives the doubtful ones to zero."""
        starts, moves, sights = (
            table * table / (table + discount + 1e-30) + LEAST for table in counts
        )
        moves /= self.by_action(moves)[self.logs.move_actions][:, :, None]
        return Counts(
            starts / starts.sum(1, keepdims=True), moves, sights / sights.sum(2, keepdims=True)
        )

    def matrices(self, chances: Counts) -> Array:
        sights = chances.sights[self.views, :, self.logs.observations]
        return chances.moves[self.logs.moves] * sights[:, None]

    def tied(self, starts: Array, cells: Array) -> Counts:
        """Sum the counts of each symbol's matrix into those of moves and sights."""
        logs = self.logs
        first = np.searchsorted(logs.moves, np.arange(len(logs.move_actions)))
        sights = np.zeros((self.n_views, logs.n_observations, starts.shape[1]))
        np.add.at(sights, (self.views, logs.observations), cells.sum(axis=1))
        return Counts(starts, np.add.reduceat(cells, first), sights.transpose(0, 2, 1))

    def expect(self, chances: Counts, chunks: list[Chunk]) -> tuple[Counts, float]:
        matrices = np.maximum(self.matrices(chances), 1e-12)
        machine = Machine(
            chances.starts.astype(np.float32), DenseOperators(matrices.astype(np.float32))
        )
        starts, slopes, total = 0 * chances.starts, None, 0.0
        for chunk in chunks:
            stop_if_abandoned()
            reached, back = run_chunk(machine, chunk, into=slopes)
            starts += np.eye(2)[:, chunk.resumed] @ back.initial
            slopes, total = back.operators, total + reached.log_scales @ chunk.weights
            self.work += len(chunk.batch.tokens) * 8 * (chances.n_states + 12) ** 2
        self.work += 300 * matrices.size + 2e7
        assert slopes is not None
        return self.tied(starts * chances.starts, matrices * slopes.matrices), total

    def retied(self, counts: Counts) -> Counts:
        """Return counts whose sights are shared among actions, or not, as this refiner's are."""
        sights = counts.sights.sum(axis=0, keepdims=True) / self.n_views
        is_same = len(counts.sights) == self.n_views
        return counts if is_same else counts._replace(sights=sights.repeat(self.n_views, axis=0))

    def wander(self, counts: Counts, n_steps: int) -> Counts:
        """Stepwise EM, which moves quickly.

        It remembers only a few minibatches. Every move is hedged, or an action that the logs seldom
        take in some state would be fitted to its last use there.
        """
        n_batches, pace = self.pieces.n_batches(BATCH_TOKENS), FIRST_PACE
        epochs = (self.pieces.minibatches(BATCH_TOKENS, 1, self.rng) for _ in range(n_steps))
        for step, chunks in zip(range(n_steps), chain.from_iterable(epochs), strict=False):
            hedged = counts.moves + HEDGE * pace * n_batches / counts.n_states
            fresh, _ = self.expect(self.chances(counts._replace(moves=hedged)), chunks)
            pace = max(FIRST_PACE * min(1, 2.5 * (1 - step / n_steps)) ** 2, 1 / n_batches)
            pairs = zip(counts, fresh, strict=True)
            counts = Counts._make((1 - pace) * old + pace * n_batches * new for old, new in pairs)
        return counts

    def settle(self, counts: Counts, n_passes: int, discount: float = 0.0) -> Fitted:
        """EM on all the data. Each step is stretched for as long as that pays."""
        stretch, best, fallback = 1.0, -np.inf, counts
        for _ in range(n_passes):
            fresh, total = self.expect(self.chances(counts, discount), self.pieces.chunks)
            if total < best and stretch > 1:
                counts, stretch = fallback, 1.0
                continue
            pairs = zip(counts, fresh, strict=True)
            stretch, best, fallback = min(1.5 * stretch, 20), total, fresh
            counts = Counts._make(
                new * np.clip((new + 1e-9) / (old + 1e-9), 0.5, 2) ** (stretch - 1)
                for old, new in pairs
            )
        charge = NATS_A_WEIGHT * fallback.n_weights + NATS_A_STATE * fallback.n_states
        return Fitted(fallback, best, best - charge)
