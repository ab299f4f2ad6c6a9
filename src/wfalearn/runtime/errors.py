"""The errors that wfalearn raises for a caller's mistake."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """The data, file or option given cannot be used. The message names the cause and the place."""


class ModelFileError(InputError):
    """A model file is damaged, foreign, or from a newer wfalearn."""


class DivergenceError(InputError):
    """A sum over all strings does not converge."""


class LimitError(InputError):
    """The job would pass a stated limit of size or memory."""


def require(condition: object, message: str) -> None:
    """Raise `InputError` with the message unless the condition holds."""
    if not condition:
        raise InputError(message)


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse an option that is not one of its choices."""
    require(
        isinstance(value, str) and value in choices,
        f"{name} must be one of {', '.join(choices)}; got {value!r}.",
    )


def check_count(name: str, value: object, least: int = 1) -> int:
    """Return an option that must be a whole number."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)


def count_or_auto(name: str, value: object, least: int = 1) -> int | None:
    """Return an option that is a whole number, or None where it is "auto"."""
    return None if isinstance(value, str) and value == "auto" else check_count(name, value, least)


def check_positive(name: str, value: Any, most: float = math.inf) -> float | None:
    """Return an option that is a positive number, or None where it is "auto" or None."""
    if value is None or (isinstance(value, str) and value == "auto"):
        return None
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < most:
        limit = "" if most == math.inf else f" below {most:g}"
        raise InputError(f"{name} must be a positive number{limit}; got {value!r}.")
    return float(value)
