"""The E-step: expected counts are weight times gradient over probability."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wfalearn.automata.lockstep import longest_first
from wfalearn.automata.recursions import Backward, Forward, backward, forward
from wfalearn.data.batch import Batch
from wfalearn.data.sample import Sample
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.threads import parallel_map, stop_if_abandoned
from wfalearn.training.em.machine import Machine

# States believed in less than this are skipped, which is what makes many states affordable.
CUTOFF = 1e-7
LONGEST_PIECE = 400
CHUNK_TOKENS = 16_000
CALL_WORK = 2e7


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

    @cached_property
    def chunks(self) -> list[Chunk]:
        """Everything, in chunks of like length."""
        order = longest_first(self.whole.batch)
        runs = self.whole.batch.take(order).runs(CHUNK_TOKENS, CHUNK_TOKENS)
        return [self.take(order[run], self.whole.weights[order[run]]) for run in runs]

    def n_batches(self, size: int) -> int:
        return max(1, min(round(self.sample.n_tokens / size), self.whole.batch.size))

    def minibatches(
        self, size: int, n_chunks: int, rng: np.random.Generator
    ) -> Iterator[list[Chunk]]:
        """Yield an epoch of random minibatches of about `size` tokens, each cut in `n_chunks`."""
        batch, weights, _ = self.whole
        n_batches = self.n_batches(size)
        if n_batches == n_chunks == 1:
            yield self.chunks
            return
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


def run_chunk(
    weights: Machine, chunk: Chunk, cutoff: float = CUTOFF, keep: bool = False, into: Any = None
) -> tuple[Forward, Backward]:
    """Run forward and back, for the derivatives of the weighted log-likelihood."""
    reached = forward(weights.operators, chunk.batch, weights.starts[chunk.resumed], True, CUTOFF)
    # The final weights are ones, and states are rescaled to sum to one, so each mantissa is 1.
    finals = np.broadcast_to(chunk.weights[:, None], reached.states.shape)
    return reached, backward(weights.operators, chunk.batch, reached, finals, keep, cutoff, into)


def add_slopes(weights: Machine, chunks: list[Chunk], lanes: list[Machine]) -> float:
    """Add the log-likelihood's gradient to `lanes[0]`, and return the work that it took.

    Each lane takes its share of the chunks on one thread. The others are left at zero again.
    """

    def run_lane(lane: int) -> float:
        work, slopes = 0.0, lanes[lane]
        for chunk in chunks[lane :: len(lanes)]:
            stop_if_abandoned()
            reached, back = run_chunk(weights, chunk, into=slopes.operators)
            slopes.starts[:] += np.eye(2, dtype=np.float32)[:, chunk.resumed] @ back.initial
            work += _work(weights, reached) + CALL_WORK / len(lanes)
        return work

    work = sum(parallel_map(run_lane, range(len(lanes))))
    for other in lanes[1:]:
        for total, table in zip(lanes[0].tables, other.tables, strict=True):
            total += table
            table.fill(0)
    return work + 70 * weights.size


def _work(weights: Machine, reached: Forward) -> float:
    """Return the cost of a pass, as the flops that a matrix product does in the same time."""
    n_tokens, n_states = reached.trellis.shape
    glimpse = reached.trellis[::16]
    n_active = np.count_nonzero(glimpse > CUTOFF) / len(glimpse)
    if weights.is_sparse:
        arcs_per_fan = weights.size / len(weights.operators.sources)
        per_token = 300 * n_states + 400 * n_active * (arcs_per_fan + 4)
    else:
        per_token = (
            6 * (n_states + 16) * (24 + (4 * n_active if weights.is_dense else 1.4 * n_states))
        )
    return float(n_tokens * per_token)
