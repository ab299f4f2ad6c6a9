"""Hankel blocks, counted from a sample and held as products of sparse matrices."""

import copy
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import maximum_bipartite_matching

from wfalearn.data.numbering import number_array
from wfalearn.data.sample import share_out
from wfalearn.data.substrings import SubstringTrie
from wfalearn.hankel.basis import Basis
from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.runtime.threads import run_jobs

LONGEST_HALVED = 200


@dataclass(frozen=True, eq=False)
class Block:
    """The block `H = row_features.T @ cells @ column_features`."""

    row_features: sparse.csr_array
    column_features: sparse.csr_array
    cells: sparse.csr_array

    @property
    def shape(self) -> tuple[int, int]:
        return self.row_features.shape[1], self.column_features.shape[1]

    def matrix(self) -> sparse.csr_array:
        """Return H itself, as counts."""
        return sparse.csr_array(self.row_features.T @ (self.cells @ self.column_features))


@dataclass(frozen=True, eq=False)
class Blocks(Block):
    """The blocks of a sample of strings.

    A *past* is the longest row that ends at a position, and stands for all the rows that do; a
    *future* is the longest column that starts there. So there is at most one cell per token,
    however long the basis's strings are. H[s] has the same form, with the cells of `shifted`.

    Attributes:
        row_features: (pasts, rows): 1 where the row is a suffix of the past.
        column_features: (futures, columns): 1 where the column is a prefix of the future.
        cells: (pasts, futures) counts.
        shifted: (pairs, futures) counts of each future after a pair of past and symbol.
        pair_symbols, pair_pasts: The pairs, in order of symbol.
        first: The share of sequences that begin with each future.
    """

    shifted: sparse.csr_array
    pair_symbols: Array
    pair_pasts: Array
    first: Array


def count_blocks(trie: SubstringTrie, basis: Basis) -> Blocks:
    """Count the blocks of a basis in the trie's sample. Costs O(tokens)."""
    pasts, row_features = _features(trie, basis.rows, trie.tail)
    futures, column_features = _features(trie, basis.columns, trie.head)
    n_pasts, n_futures = row_features.shape[0], column_features.shape[0]
    places, symbols, weights = _countable(trie, int(trie.lengths[basis.columns].max()))
    past = pasts.take(trie.ending.take(places - 1))
    future_at = futures.take(np.append(trie.starting, np.zeros(2, np.int32)))
    future = future_at.take(places)

    def count_shifted() -> tuple[Array, sparse.csr_array]:
        pair, pairs = number_array(symbols * np.int64(n_pasts) + past)
        return pairs, _tally(pair, future_at.take(places + 1), weights, (len(pairs), n_futures))

    (pairs, shifted), cells = run_jobs(
        [count_shifted, lambda: _tally(past, future, weights, (n_pasts, n_futures))]
    )
    opens = trie.text.tokens.take(places - 1) == trie.start
    first = sum_by(future[opens], weights[opens], n_futures)
    first /= first.sum() or 1
    pair_symbols, pair_pasts = np.divmod(pairs, n_pasts)
    return Blocks(row_features, column_features, cells, shifted, pair_symbols, pair_pasts, first)


def halves_difference(trie: SubstringTrie, basis: Basis, rng: np.random.Generator) -> Blocks:
    """Count a random half of the sample with weight 1, and the other half with weight -1."""
    pieces, source = trie.text.cut(LONGEST_HALVED)
    weights = trie.sample.weights[source]
    signed = copy.copy(trie)
    signs = 2 * share_out(weights, 0.5, rng) / weights - 1
    signed.weights = trie.weights * np.repeat(signs, pieces.lengths)
    return count_blocks(signed, basis)


def matching_basis(trie: SubstringTrie, candidates: Basis) -> Basis:
    """Return a square sub-block with the structural rank of the candidates' block.

    This is the maximum bipartite matching of Quattoni, Carreras and Gallé (2017).
    """
    block = count_blocks(trie, candidates).matrix()
    # The search takes rows and columns in order, so frequent strings go first.
    rows, columns = (np.argsort(-trie.counts[nodes], kind="stable") for nodes in candidates)
    block = block[rows][:, columns].sorted_indices()
    # The matching of SciPy 1.14 takes only 32-bit indices.
    block.indices, block.indptr = block.indices.astype(np.int32), block.indptr.astype(np.int32)
    matched = maximum_bipartite_matching(block, perm_type="column")
    rows, columns = rows[matched >= 0], columns[matched[matched >= 0]]
    return Basis(np.sort(candidates.rows[rows]), np.sort(candidates.columns[columns]))


def _features(trie: SubstringTrie, nodes: Array, shorter: Array) -> tuple[Array, sparse.csr_array]:
    """Map each node to the longest of `nodes` within it, and each of those to all within it."""
    none = len(nodes)
    longest = np.full(len(trie), none, np.int32)
    longest[nodes] = np.arange(none)
    for level in trie.levels():
        longest[level] = np.where(longest[level] == none, longest[shorter[level]], longest[level])
    parents = np.where(nodes == 0, none, longest[shorter[nodes]])
    owners, members = [np.arange(none)], [np.arange(none)]
    while len(owners[-1]):
        above = parents[members[-1]]
        owners.append(owners[-1][above != none])
        members.append(above[above != none])
    cells = np.concatenate(owners), np.concatenate(members)
    return longest, sparse.csr_array((np.ones(len(cells[0])), cells), shape=(none + 1, none))


def _countable(trie: SubstringTrie, longest_column: int) -> tuple[Array, Array, Array]:
    """Return the places to count, with the outcome and the weight at each.

    Recordings of an endless process are counted as if they ended where they were cut off. If they
    all have one length, the cut says nothing, and places too near it are left out instead.
    """
    text, sample = trie.text, trie.sample
    places = np.flatnonzero(text.tokens != trie.start).astype(np.int32)
    lengths = sample.batch.lengths
    cuts = text.offsets[1:].astype(np.int32)
    if sample.ends:
        cuts = cuts[:0]
    elif lengths.min() == lengths.max() > longest_column + 1:
        places, cuts = places[np.repeat(cuts, lengths) - places > longest_column], cuts[:0]
    symbols = np.append(text.tokens.take(places), np.full_like(cuts, sample.end))
    places = np.append(places, cuts)
    return places, symbols, trie.weights.take(places - 1)


def _tally(rows: Array, columns: Array, weights: Array, shape: tuple[int, int]) -> sparse.csr_array:
    """Sum weights by cell. Multiplying by the identity merges repeats without sorting them."""
    one_each = np.arange(len(rows) + 1, dtype=np.int32)
    by_row = sparse.csc_array((weights, rows, one_each), shape=(shape[0], len(rows))).tocsr()
    cells = sparse.csr_array((by_row.data, columns.take(by_row.indices), by_row.indptr), shape)
    return cells @ sparse.eye_array(shape[1], format="csr")
