"""The truncated singular value decomposition of a block."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from wfalearn.hankel.blocks import Block
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import require
from wfalearn.runtime.threads import parallel_do, parallel_map, slices

RANK_TOLERANCE = 1e-11
MOST_EXACT_CELLS = 250 * 250


class SVDSettings(NamedTuple):
    """The settings of the randomised SVD. All were set by hand.

    Attributes:
        power_iterations: Passes that sharpen the subspace. Each multiplies by the block twice.
        least_oversampling, oversampling_share: The columns drawn beyond the rank: so many, or
            this share of the rank if that is more.
    """

    power_iterations: int = 2
    least_oversampling: int = 10
    oversampling_share: float = 1 / 8


SETTINGS = SVDSettings()


class Factorisation(NamedTuple):
    """Projections of pasts and futures with `left.T @ cells @ right = I`.

    Their first n columns are the factorisation of rank n, so one SVD serves every rank.
    """

    left: Array
    singular_values: Array
    right: Array


def factorisation_bytes(shape: tuple[int, int], rank: int) -> float:
    """Return about how much memory `factorise` takes at its peak."""
    return 36.0 * sum(shape) * _width(rank)


def factorise(
    blocks: Block, rank: int, damping: float | None, rng: np.random.Generator
) -> Factorisation:
    """Factorise a block to at most `rank`: fewer, if its numerical rank is lower.

    Unless `damping` is None, each row and column is divided by √(its count + damping), which evens
    out the variance of the cells (Cohen et al. 2013).
    """
    rank = min(rank, *blocks.shape)
    rows, columns = _scaled_features(blocks, damping)
    left, values, right = truncated_svd([rows.T, blocks.cells, columns], rank, rng)
    require(len(values), "The Hankel block is zero: no prefix and suffix of the basis meet.")
    roots = np.sqrt(values)
    return Factorisation(_apply([rows], left / roots), values, _apply([columns], right / roots))


def noise_level(
    blocks: Block, difference: Block, damping: float | None, rng: np.random.Generator
) -> float:
    """Return the singular value that sampling error alone would give a block.

    `difference` counts one random half of the data less the other: the signal cancels, and the
    noise is that of their sum.
    """
    rows, columns = _scaled_features(blocks, damping)
    return float(truncated_svd([rows.T, difference.cells, columns], 1, rng)[1].max(initial=0))


def _scaled_features(blocks: Block, damping: float | None) -> tuple[sparse.sparray, sparse.sparray]:
    rows, columns = blocks.row_features, blocks.column_features
    if damping is None:
        return rows, columns
    row_scales = 1 / np.sqrt(rows.T @ blocks.cells.sum(axis=1) + damping)
    column_scales = 1 / np.sqrt(columns.T @ blocks.cells.sum(axis=0) + damping)
    return rows @ sparse.diags_array(row_scales), columns @ sparse.diags_array(column_scales)


def truncated_svd(
    factors: Sequence[sparse.sparray], rank: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Return U, s, V for the product of sparse factors, with `U.T @ product @ V = diag(s)`.

    Small products are decomposed exactly; others by randomised subspace iteration (Halko,
    Martinsson and Tropp 2011), which only ever multiplies by the factors.
    """
    n_rows, n_columns = factors[0].shape[0], factors[-1].shape[1]
    width = min(_width(rank), n_rows, n_columns)
    if n_rows * n_columns <= max(MOST_EXACT_CELLS, 4 * width**2):
        product = factors[-1]
        for factor in reversed(factors[:-1]):
            product = factor @ product
        left, values, right = _svd(product.toarray())
        right = right.T
    else:
        # Single precision finds the subspace; double precision makes the result exact within it.
        single = [_single_precision(factor) for factor in factors]
        span = _apply(single, rng.standard_normal((n_columns, width), np.float32))
        for _ in range(SETTINGS.power_iterations):
            span = _apply(single, _whitened(_apply(_transposed(single), _whitened(span))))
        span, _ = _qr(span.astype(np.float64))
        other_span, core = _qr(_apply(_transposed(factors), span))
        right, values, left = _svd(core)
        left, right = _times(span, left.T), _times(other_span, right)
    rank = min(rank, int((values > RANK_TOLERANCE * values[0]).sum()))
    return left[:, :rank], values[:rank], right[:, :rank]


def _svd(matrix: Array) -> tuple[Array, Array, Array]:
    try:
        return np.linalg.svd(matrix, full_matrices=False)
    except np.linalg.LinAlgError:  # the quick driver can fail on a block with many equal rows
        return linalg.svd(matrix, full_matrices=False, lapack_driver="gesvd")


def _width(rank: int) -> int:
    return rank + max(SETTINGS.least_oversampling, int(SETTINGS.oversampling_share * rank))


def _single_precision(factor: sparse.sparray) -> sparse.sparray:
    """Like `astype`, which would also sort and copy the indices."""
    parts = factor.data.astype(np.float32), factor.indices, factor.indptr
    return type(factor)(parts, factor.shape)


def _transposed(factors: Sequence[sparse.sparray]) -> list[sparse.sparray]:
    return [factor.T for factor in reversed(factors)]


def _apply(factors: Sequence[sparse.sparray], dense: Array) -> Array:
    """Multiply by the factors, in strips narrow enough to stay in cache."""
    out = np.empty((factors[0].shape[0], dense.shape[1]), dense.dtype)

    def multiply(columns: slice) -> None:
        strip = np.ascontiguousarray(dense[:, columns])
        for factor in reversed(factors):
            strip = factor @ strip
        out[:, columns] = strip

    n_strips = 2 * math.ceil(dense.shape[1] / 128)
    parallel_do(multiply, slices(dense.shape[1], math.ceil(dense.shape[1] / n_strips)))
    return out


def _times(tall: Array, small: Array) -> Array:
    out = np.empty((len(tall), small.shape[1]), tall.dtype)
    parallel_do(lambda rows: np.matmul(tall[rows], small, out=out[rows]), slices(len(tall), 4096))
    return out


def _gram(tall: Array) -> Array:
    parts = parallel_map(lambda rows: tall[rows].T @ tall[rows], slices(len(tall), 4096))
    return sum(parts, np.zeros((tall.shape[1],) * 2))


def _whitened(tall: Array) -> Array:
    """Return nearly orthonormal columns with the same span, so that none swamps the rest."""
    values, vectors = np.linalg.eigh(_gram(tall))
    floor = max(values[-1], 1e-30) * np.finfo(tall.dtype).eps
    return _times(tall, (vectors / np.sqrt(np.maximum(values, floor))).astype(tall.dtype))


def _qr(tall: Array) -> tuple[Array, Array]:
    """Orthonormalise by Cholesky, twice, which is all matrix products; else by reflections."""
    columns, core = tall, np.eye(tall.shape[1])
    for _ in range(2):
        upper, failed = linalg.lapack.dpotrf(_gram(columns))
        if failed or upper.diagonal().min() < 1e-6 * upper.diagonal().max():
            return np.linalg.qr(tall)
        columns, core = _times(columns, np.linalg.inv(upper)), upper @ core
    return columns, core
