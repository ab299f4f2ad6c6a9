"""Between a user's labels and the numbers that learners use."""

import re
from collections.abc import Callable, Iterable, Mapping, Set
from numbers import Real
from typing import Any

import numpy as np

from wfalearn.data.alphabet import Alphabet, in_natural_order, is_missing
from wfalearn.formats.numbers import as_numbers
from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.runtime.errors import InputError, LimitError, check_choice, check_positive, require

MOST_CLASSES = 1000
LARGEST_VALUE = 1e100


def listed(y: Any, n_sequences: int) -> list[Any]:
    """Return a label for each sequence, none of them missing or infinite."""
    require(y is not None, "There are no labels: give y, or a corpus that has them.")
    require(
        isinstance(y, Iterable) and not isinstance(y, str | bytes | Mapping | Set),
        f"y must be a list of labels; got {type(y).__name__}.",
    )
    if len(getattr(y, "shape", ())) > 1:
        require(y.shape[1:] == (1,), f"y must have one label a sequence; its shape is {y.shape}.")
        y = np.asarray(y)[:, 0]
    labels = y.tolist() if isinstance(y, np.ndarray) and y.dtype.kind not in "mM" else list(y)
    require(
        len(labels) == n_sequences, f"There are {n_sequences} sequences but {len(labels)} labels."
    )
    if isinstance(y, np.ndarray) and y.dtype.kind in "biuf" and np.isfinite(y).all():
        return labels
    try:
        distinct = set(labels)
    except TypeError as error:
        raise InputError(f"A label must be one hashable value: {error}.") from None
    if any(map(_is_unusable, distinct)):
        index = next(i for i, label in enumerate(labels) if _is_unusable(label))
        fault = "missing" if is_missing(labels[index]) else "infinite"
        raise InputError(f"The label at index {index} is {fault} ({labels[index]!r}).")
    return labels


def _is_unusable(label: Any) -> bool:
    return is_missing(label) or (isinstance(label, float | np.floating) and bool(np.isinf(label)))


def as_values(labels: list[Any], place: Callable[[int], str] = "at index {}".format) -> Array:
    """Return labels as numbers. Those read from a file are text."""
    values = as_numbers(labels)
    is_usable = np.abs(values) <= LARGEST_VALUE
    if not is_usable.all():
        index = int(is_usable.argmin())
        hint = " Write one decimal mark throughout, and no thousands separator."
        raise InputError(
            f"The label {place(index)} is {labels[index]!r:.60}, which is not a finite number"
            f"{f' of size at most {LARGEST_VALUE:g}' if np.isfinite(values[index]) else ''}."
            f"{hint if re.fullmatch(r'[-+0-9., ]+', str(labels[index])) else ''}"
        )
    return values


def find_classes(labels: Iterable[Any]) -> Alphabet:
    classes = Alphabet(in_natural_order(dict.fromkeys(labels)))
    require(
        len(classes) > 1,
        f"Every label is {classes[0]!r:.60}, and a classifier needs at least two classes.",
    )
    if len(classes) > MOST_CLASSES:
        raise LimitError(
            f"There are {len(classes):,} different labels, over the limit of {MOST_CLASSES:,} "
            "classes. If they are amounts, use regression."
        )
    return classes


def reweighted(codes: Array, weights: Array, classes: Alphabet, class_weight: Any) -> Array:
    """Multiply each sequence's weight by that of its class."""
    totals, factors = sum_by(codes, weights, len(classes)), np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        for label, factor in class_weight.items():
            require(label in classes, f"class_weight names {label!r}, which is not a label.")
            name = f"class_weight[{label!r}]"
            factors[classes.code(label)] = 0 if factor == 0 else check_positive(name, factor)
    elif class_weight is not None:
        check_choice("class_weight", class_weight, ["balanced"])
        factors = totals.mean() / np.where(totals > 0, totals, 1)
    require(np.count_nonzero(totals * factors) > 1, "Fewer than two classes have any weight.")
    return weights * factors[codes]


def as_array(classes: Iterable[Any]) -> Array:
    """Return an array whose items keep their types."""
    classes = list(classes)
    kinds = set(map(type, classes))
    is_plain = len(kinds) == 1 and issubclass(kinds.pop(), str | Real)
    if is_plain and np.array(classes).tolist() == classes:
        return np.array(classes)
    return np.fromiter(classes, object, len(classes))
