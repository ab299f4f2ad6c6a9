"""The array type, and the checks that stand between stored arrays and unchecked kernels."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from wfalearn.runtime.errors import require

Array = NDArray[Any]


def check_array(name: str, array: Array, dtype: DTypeLike, *shape: int | None) -> None:
    """Refuse an array of another type or shape, or with a NaN. None stands for any size."""
    require(
        isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == len(shape),
        f"{name} must be a {len(shape)}-dimensional array of {np.dtype(dtype)}.",
    )
    wanted = tuple(
        have if size is None else size for size, have in zip(shape, array.shape, strict=True)
    )
    require(array.shape == wanted, f"{name} must have shape {wanted}; got {array.shape}.")
    require(array.dtype.kind != "f" or np.isfinite(array).all(), f"{name} must be finite.")


def check_indices(name: str, array: Array, length: int | None, stop: int, start: int = 0) -> None:
    """Refuse an int32 vector that points outside start..stop-1."""
    check_array(name, array, np.int32, length)
    require(
        not array.size or (array.min() >= start and array.max() < stop),
        f"{name} must lie in {start}..{stop - 1}.",
    )


def check_offsets(name: str, offsets: Array, n_groups: int | None, total: int) -> None:
    """Refuse offsets that do not cut 0..total into consecutive groups."""
    check_array(name, offsets, np.int64, None if n_groups is None else n_groups + 1)
    require(
        offsets.size and offsets[0] == 0 and offsets[-1] == total and (np.diff(offsets) >= 0).all(),
        f"{name} must rise from 0 to {total}.",
    )


def at(values: Array, places: Array) -> Array:
    """Return the values at some places, and -1 where the place is -1 or just past the end."""
    return np.append(values, -1)[places]


def offsets_of(lengths: Array) -> Array:
    """Return where each group starts, and then the total."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def row_offsets(rows: list[Any]) -> Array:
    """Return where each row would start if they were joined, and then the total."""
    return offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))


def spans(starts: Array, lengths: Array) -> Array:
    """Return the ranges start..start+length-1, one after another."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def sum_by(groups: Array, values: Array, n_groups: int) -> Array:
    """Return the sum of the values in each group, as floats even when there are none."""
    return np.bincount(groups, values, n_groups).astype(np.float64, copy=False)


def sum_rows_by(groups: Array, rows: Array, n_groups: int) -> Array:
    """Return the sum of the rows in each group."""
    from scipy import sparse  # the command line starts without SciPy

    cells = np.ones(len(groups), rows.dtype), groups, np.arange(len(groups) + 1)
    return sparse.csc_array(cells, (n_groups, len(groups))) @ rows


def read_only(array: Array) -> Array:
    """Return a view that cannot be written through."""
    view = array.view()
    view.flags.writeable = False
    return view


def log_shares(logs: Array, groups: Array) -> Array:
    """Return each value less the log of the sum of the exponentials in its group."""
    tops = np.full(groups.max(initial=0) + 1, -np.inf)
    np.maximum.at(tops, groups, logs)
    shifted = logs - tops[groups]
    return shifted - np.log(sum_by(groups, np.exp(shifted), len(tops))[groups])
