"""From a factorised block to an automaton."""

from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse

from wfalearn.automata.operators import DenseOperators, FactoredOperators
from wfalearn.data.batch import Batch
from wfalearn.hankel.blocks import Blocks
from wfalearn.hankel.factorisation import Factorisation
from wfalearn.runtime.arrays import Array, offsets_of, spans
from wfalearn.runtime.threads import parallel_map

ALWAYS_DENSE_BYTES = 32e6
MOST_DENSE_BYTES = 256e6
PAIRS_AT_ONCE = 2048


class Recovered(NamedTuple):
    """An automaton, with the end vectors that make it one for strings, prefixes or substrings.

    Attributes:
        initial: The state at the start of a sequence.
        average: The mean state over all positions.
        readout: `readout[o] @ state` is the weight of outcome o. END's row is the final vector.
        restarts: The mean state after each outcome; `average` where there is none.
    """

    initial: Array
    average: Array
    operators: DenseOperators | FactoredOperators
    readout: Array
    restarts: Array

    def leading(self, rank: int) -> Recovered:
        """Return what a factorisation of lower rank would have given."""
        if rank >= len(self.initial):
            return self
        vectors = self.initial, self.average, self.readout, self.restarts
        initial, average, readout, restarts = (np.ascontiguousarray(v[..., :rank]) for v in vectors)
        return Recovered(initial, average, self.operators.leading(rank), readout, restarts)


def operator_bytes(n_symbols: int, rank: int) -> float:
    """Return about how much memory the multiplied-out operators take."""
    return min(8.0 * n_symbols * rank**2, MOST_DENSE_BYTES)


class EndSums(NamedTuple):
    """What the end vectors are made from. Each is a sum over positions."""

    initial: Array
    average: Array
    readout: Array
    restarts: Array
    counts: Array

    @classmethod
    def of(cls, blocks: Blocks, factors: Factorisation, n_symbols: int) -> EndSums:
        n_pairs, n_outcomes = len(blocks.pair_symbols), n_symbols + 2
        cells = np.ones(n_pairs), (blocks.pair_symbols, np.arange(n_pairs))
        by_outcome = sparse.csr_array(cells, shape=(n_outcomes, n_pairs))
        totals = blocks.shifted.sum(axis=1), (blocks.pair_symbols, blocks.pair_pasts)
        before = sparse.csr_array(totals, shape=(n_outcomes, len(factors.left)))
        return cls(
            initial=blocks.first @ factors.right,
            average=blocks.cells.sum(axis=0) @ factors.right,
            readout=before @ factors.left,
            restarts=(by_outcome @ blocks.shifted) @ factors.right,
            counts=before.sum(axis=1),
        )

    def recovered(self, operators: DenseOperators | FactoredOperators) -> Recovered:
        average, counts = self.average / self.counts.sum(), self.counts[:, None]
        is_seen = (counts > 0) & (np.arange(len(counts)) < operators.n_symbols)[:, None]
        restarts = np.where(is_seen, self.restarts / np.where(is_seen, counts, 1), average)
        return Recovered(self.initial, average, operators, self.readout, restarts)


def recover(blocks: Blocks, factors: Factorisation, n_symbols: int) -> Recovered:
    """Return `A[s] = left.T @ shifted[s] @ right`, and the end vectors by the same projections."""
    return EndSums.of(blocks, factors, n_symbols).recovered(_operators(blocks, factors, n_symbols))


def _operators(
    blocks: Blocks, factors: Factorisation, n_symbols: int
) -> DenseOperators | FactoredOperators:
    """Multiply out the symbols whose cells would cost more to step through than a matrix."""
    rank = len(factors.singular_values)
    pair_bounds = np.searchsorted(blocks.pair_symbols, np.arange(n_symbols + 1))
    cell_bounds = blocks.shifted.indptr[pair_bounds]
    n_cells = np.diff(cell_bounds)
    dense = np.arange(n_symbols)
    factored_bytes = factors.left.nbytes + factors.right.nbytes
    if 8 * n_symbols * rank**2 > max(ALWAYS_DENSE_BYTES, factored_bytes):
        costliest = np.argsort(-n_cells, kind="stable")[: int(MOST_DENSE_BYTES / (8 * rank**2))]
        dense = np.sort(costliest[2 * n_cells[costliest] > rank])
    matrices = multiply_out(blocks, factors, dense)
    if len(dense) == n_symbols:
        return DenseOperators(matrices)
    slots = np.full(n_symbols, len(dense), np.int32)
    slots[dense] = np.arange(len(dense))
    is_rare = slots == len(dense)
    kept = np.flatnonzero(np.repeat(is_rare, n_cells))
    pasts = np.repeat(blocks.pair_pasts, np.diff(blocks.shifted.indptr))[kept]
    used_pasts, rows = np.unique(pasts, return_inverse=True)
    used_futures, columns = np.unique(blocks.shifted.indices[kept], return_inverse=True)
    return FactoredOperators(
        left=factors.left[used_pasts],
        right=factors.right[used_futures],
        offsets=offsets_of(n_cells * is_rare),
        rows=rows.astype(np.int32),
        columns=columns.astype(np.int32),
        values=blocks.shifted.data[kept],
        slots=slots,
        matrices=matrices,
    )


def multiply_out(blocks: Blocks, factors: Factorisation, symbols: Array) -> Array:
    """Return `left.T @ shifted[s] @ right` for some symbols, a few pairs at a time."""
    starts = np.searchsorted(blocks.pair_symbols, symbols)
    n_pairs = np.searchsorted(blocks.pair_symbols, symbols, "right") - starts
    rank = len(factors.singular_values)
    matrices = np.zeros((len(starts), rank, rank))
    pairs_at_once = max(PAIRS_AT_ONCE, PAIRS_AT_ONCE * 128 // rank)
    pieces, slots = Batch(spans(starts, n_pairs), offsets_of(n_pairs)).cut(pairs_at_once)

    def multiply(run: slice) -> list[Array]:
        window = pieces.window(run)
        pasts = window.split(factors.left[blocks.pair_pasts[window.tokens]])
        futures = window.split(blocks.shifted[window.tokens] @ factors.right)
        return [past.T @ future for past, future in zip(pasts, futures, strict=True)]

    products = parallel_map(multiply, pieces.runs(pairs_at_once, pairs_at_once // rank + 1))
    for slot, product in zip(slots, chain.from_iterable(products), strict=True):
        matrices[slot] += product
    return matrices
