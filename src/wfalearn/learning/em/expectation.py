"""The E-step: expected counts are weight times gradient over probability."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wfalearn.automata.lockstep import longest_first
from wfalearn.automata.recursions import Backward, Forward, backward, forward
from wfalearn.data.batch import Batch
from wfalearn.data.sample import Sample
from wfalearn.learning.em.machine import Machine
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.threads import parallel_map

# States believed in less than this are skipped, which is what makes many states affordable.
CUTOFF = 1e-7
LONGEST_PIECE = 400
CHUNK_TOKENS = 6000


class Chunk(NamedTuple):
    """Pieces of sequences, longest first. `resumed` is 1 for those cut from a middle."""

    batch: Batch
    weights: Array
    resumed: Array

    @property
    def mass(self) -> float:
        return float(self.weights @ self.batch.lengths)


@dataclass(frozen=True, eq=False)
class Pieces:
    """A sample with its long sequences cut, so that passes are wide and updates frequent."""

    sample: Sample

    @cached_property
    def whole(self) -> Chunk:
        batch, source = self.sample.batch.cut(LONGEST_PIECE)
        resumed = np.append(False, source[1:] == source[:-1]) | (not self.sample.has_starts)
        return Chunk(batch, self.sample.weights[source], resumed.astype(np.intp))

    def take(self, rows: Array, weights: Array) -> Chunk:
        batch, _, resumed = self.whole
        order = np.argsort(batch.offsets[rows] - batch.offsets[rows + 1], kind="stable")
        return Chunk(batch.take(rows[order]), weights[order], resumed[rows[order]])

    def chunks(self, size: int) -> list[Chunk]:
        """Return everything, in chunks of like length."""
        order = longest_first(self.whole.batch)
        runs = self.whole.batch.take(order).runs(size, size)
        return [self.take(order[run], self.whole.weights[order[run]]) for run in runs]

    @cached_property
    def all_chunks(self) -> list[Chunk]:
        return self.chunks(max(CHUNK_TOKENS, min(self.sample.n_tokens // 8, 1 << 15)))

    def minibatches(
        self, size: int, n_chunks: int, rng: np.random.Generator
    ) -> Iterator[list[Chunk]]:
        """Yield an epoch of random minibatches of about `size` tokens, each in `n_chunks` chunks."""
        batch, weights, _ = self.whole
        n_batches = max(1, min(round(len(batch.tokens) / size), batch.size))
        # A sequence with many copies is shared among the minibatches, or it would swamp one.
        copies = np.clip(weights // (4 * weights.mean()), 1, n_batches).astype(np.int64)
        shuffled = rng.permutation(np.repeat(np.arange(batch.size), copies))
        lengths = batch.lengths
        for rows in np.array_split(shuffled, n_batches):
            rows = rows[np.argsort(-lengths[rows], kind="stable")]
            ends = np.cumsum(lengths[rows])
            parts = np.split(
                rows, np.searchsorted(ends, ends[-1] * np.arange(1, n_chunks) / n_chunks)
            )
            yield [self.take(part, weights[part] / copies[part]) for part in parts if len(part)]


class Expectation(NamedTuple):
    """Expected counts, the log-likelihood of the data behind them, and the work done in flops."""

    counts: Machine
    log_likelihood: float
    work: float


def run_chunk(
    weights: Machine, chunk: Chunk, cutoff: float = CUTOFF, keep: bool = False
) -> tuple[Forward, Backward]:
    """Run forward and back, for the derivatives of the weighted log-likelihood."""
    reached = forward(weights.operators, chunk.batch, weights.starts[chunk.resumed], True, CUTOFF)
    # The final weights are ones, and states are rescaled to sum to one, so each mantissa is 1.
    finals = np.broadcast_to(chunk.weights[:, None], reached.states.shape)
    return reached, backward(weights.operators, chunk.batch, reached, finals, keep, cutoff)


def expect(weights: Machine, chunks: list[Chunk]) -> Expectation:
    """Return the expected counts of some chunks under the weights."""

    def differentiate(chunk: Chunk) -> Expectation:
        reached, slopes = run_chunk(weights, chunk)
        starts = np.eye(2, dtype=np.float32)[:, chunk.resumed] @ slopes.initial
        n_active = weights.n_states
        if weights.is_dense:
            glimpse = reached.trellis[::16]
            n_active = 4 * np.count_nonzero(glimpse > CUTOFF) / len(glimpse)
        work = (
            6 * len(reached.trellis) * (weights.n_states + 16) * (n_active + 24) + 80 * weights.size
        )
        logs = np.where(reached.states.any(axis=1), reached.log_scales, reached.log_scales - 1000)
        return Expectation(Machine(starts, slopes.operators), chunk.weights @ logs, work)

    results = parallel_map(differentiate, chunks)
    total, log_likelihood, work = next(results)
    for result in results:
        total.map(lambda table, other: np.add(table, other, out=table), result.counts)
        log_likelihood, work = log_likelihood + result.log_likelihood, work + result.work
    total.map(lambda table, other: np.multiply(table, other, out=table), weights)
    return Expectation(total, float(log_likelihood), work)
