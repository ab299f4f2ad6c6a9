"""How finely a function answers, as its digits show."""

from typing import NamedTuple

import numpy as np

from wfalearn.runtime.arrays import Array

FEWEST_VALUES, MOST_VALUES = 20, 2000
MOST_DIGITS = 11  # finer rounding than this is below the tolerance of an exact rank


class Precision(NamedTuple):
    """An answer v may be off by `slack * (relative * |v| + absolute)`.

    Attributes:
        slack: How many roundings may have added up. It is 1 where only the result is rounded.
    """

    relative: float
    absolute: float
    slack: float = 1.0

    def rounding(self, values: Array) -> Array:
        """Return the most that one rounding changes each value."""
        return self.relative * np.abs(values) + self.absolute


BFLOAT16 = Precision(2.0**-8, 2.0**-126)
FLOAT16 = Precision(2.0**-11, 2.0**-25)
FLOAT32 = Precision(2.0**-24, 2.0**-126, slack=10.0)
MANTISSA_BITS = {8: BFLOAT16, 11: FLOAT16, 24: FLOAT32}


def precision_of(values: Array) -> Precision | None:
    """Return the rounding that every value is consistent with, or None for full precision.

    This is only a suspicion, since exact answers may be short too. A spectrum must confirm it.
    """
    sizes = np.unique(np.abs(values[values != 0]))
    if len(sizes) < FEWEST_VALUES:
        return None
    sizes = sizes[:: len(sizes) // MOST_VALUES + 1]
    mantissas = np.frexp(sizes)[0]
    for bits, precision in MANTISSA_BITS.items():
        if not (np.ldexp(mantissas, bits) % 1).any():
            return precision

    # A decimal that was rounded prints with few digits: so many places, or so many figures.
    printed = [f"{size:.13e}".split("e") for size in sizes.tolist()]
    figures = np.array([len(digits.rstrip("0")) - 1 for digits, _ in printed])
    places = figures - 1 - np.array([int(exponent) for _, exponent in printed])
    if figures.max() > MOST_DIGITS:
        return None
    if (places == places.max()).sum() >= (figures == figures.max()).sum():
        return Precision(0.0, 0.5 * 10.0 ** -int(places.max()))
    return Precision(5 * 10.0 ** -int(figures.max()), 0.0)
