"""Lengths of time as people type them."""

import re
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np

from wfalearn.runtime.errors import InputError

SPELLINGS = {
    0.001: "ms msec millisecond",
    1: "s sec second",
    60: "min m minute",
    3600: "h hr hour",
    86_400: "d day",
    604_800: "w wk week",
}
SECONDS = {name: size for size, names in SPELLINGS.items() for name in names.split()}


class Duration(NamedTuple):
    """An amount of a unit. With no unit it is in seconds, or in a log's own numbers."""

    amount: float
    unit: str = ""

    @classmethod
    def of(cls, value: Any, name: str) -> Duration:
        """Take a number, a `timedelta`, or text such as `30min`. `name` is for the error."""
        if isinstance(value, timedelta | np.timedelta64):
            with suppress(TypeError):  # months and years have no fixed length
                return cls(float(np.timedelta64(value) / np.timedelta64(1, "s")), "s")
        match = re.fullmatch(r"(\d*\.?\d+(?:e[-+]?\d+)?) *([a-z]*)", str(value).strip().lower())
        unit = match and (match[2] if match[2] in SECONDS else match[2].removesuffix("s"))
        if not match or (unit and unit not in SECONDS) or float(match[1]) > 1e18:
            raise InputError(
                f"{name} must be seconds, or a time such as 90s, 15min, 2h or 7d; got {value!r}."
            )
        return cls(float(match[1]), unit or "")

    @property
    def seconds(self) -> float:
        return self.amount * SECONDS.get(self.unit, 1)

    def __str__(self) -> str:
        return f"{self.amount:.15g}{self.unit}"
