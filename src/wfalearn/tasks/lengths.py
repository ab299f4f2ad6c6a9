"""Recognising calls in hmmlearn's style, where one array holds all the sequences end to end."""

import warnings
from collections.abc import Callable, Sized
from functools import wraps
from typing import Any, cast

import numpy as np

from wfalearn.runtime.errors import InputError


def refusing_lengths[Method: Callable[..., Any]](method: Method) -> Method:
    """Make a method of an estimator refuse `(X, lengths)`, where it would ignore `y` or fail.

    A real `y` has a value for each row of `X`, so pipelines and cross-validation pass.
    """

    @wraps(method)
    def guarded(self: Any, *arguments: Any, **keywords: Any) -> Any:
        X = arguments[0] if arguments else keywords.get("X")
        y = arguments[1] if len(arguments) > 1 else keywords.get("y")
        if "lengths" in keywords or (y is not None and _are_lengths(y, X)):
            raise InputError(
                f"{method.__name__} takes a list of sequences, not hmmlearn's joined array with "
                "lengths. In place of both, pass np.split(np.ravel(X), np.cumsum(lengths)[:-1])."
            )
        return method(self, *arguments, **keywords)

    return cast(Method, guarded)


def warn_if_column(X: Any, y: Any) -> None:
    """hmmlearn reads a column as one sequence. Yet sequences of one symbol may be meant."""
    if y is None and isinstance(X, np.ndarray) and X.shape[1:] == (1,) and len(X) > 1:
        warnings.warn(
            f"X has shape {X.shape}, so it is read as {len(X):,} sequences of one symbol each. "
            "If it is one sequence, as in hmmlearn, pass [X.ravel()].",
            stacklevel=4,
        )


def _are_lengths(y: Any, X: Any) -> bool:
    # Asking a Dask collection for its length would compute it.
    if not isinstance(X, Sized) or hasattr(X, "dask") or hasattr(y, "dask"):
        return False
    if isinstance(y, Sized) and len(y) == len(X):
        return False
    try:
        lengths = np.asarray(y)
    except ValueError:  # ragged, such as tags
        return False
    if lengths.dtype.kind not in "iuf" or lengths.shape[1:] not in ((), (1,)):
        return False
    is_column = getattr(X, "shape", ())[1:] == (1,)
    return bool(lengths.size and lengths.min() >= 0 and (is_column or lengths.sum() == len(X)))
