"""The rank of a block of answers: its numerical rank, or its rank above the noise floor."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from wfalearn.hankel.exact import equilibration
from wfalearn.hankel.factorisation import RANK_TOLERANCE
from wfalearn.hankel.queries.precision import FLOAT32, Precision, precision_of
from wfalearn.hankel.queries.settings import SETTINGS
from wfalearn.runtime.arrays import Array


class Spectrum(NamedTuple):
    """The SVD `left * singular_values @ right.T` of a block with scaled rows and columns.

    Attributes:
        noise: The rounding that explains the singular values after `rank`. None if they are zero.
    """

    row_scales: Array
    column_scales: Array
    left: Array
    singular_values: Array
    right: Array
    rank: int
    noise: Precision | None = None

    @classmethod
    def of(cls, values: Array, row_scales: Array, column_scales: Array) -> Spectrum:
        scaled = values * row_scales[:, None] * column_scales
        left, singular, right = linalg.svd(scaled, full_matrices=False, lapack_driver="gesvd")
        rank = int((singular > RANK_TOLERANCE * singular[0]).sum())
        return cls(row_scales, column_scales, left, singular, right.T, rank)

    def gaps(self) -> Array:
        """Return each singular value over the next. `gaps()[r - 1]` is the gap at rank r."""
        floored = np.maximum(self.singular_values, RANK_TOLERANCE * self.singular_values[0])
        return floored[:-1] / np.maximum(floored[1:], 1e-300)

    @property
    def has_clear_rank(self) -> bool:
        """Whether the rank is the function's own, and not just where it sinks into the noise."""
        return self.noise is None or bool(self.gaps()[self.rank - 1] >= SETTINGS.clear_gap)


def spectrum_of(values: Array, shifted: Array) -> Spectrum:
    """Factorise a block. Rows and columns are scaled with an eye on the `shifted` blocks too.

    Rounding shows as a long tail of singular values that are not zero, yet no larger than rounding
    alone would make them. Without that tail the answers are taken as exact, however short they are.
    """
    exact = Spectrum.of(values, *equilibration(values, shifted))
    if exact.rank <= SETTINGS.shortest_tail or not (values % 1).any():
        return exact
    # Single precision leaves no trace in the digits once a result is rescaled in double.
    visible = precision_of(values)
    noisy = _above_noise(values, shifted, visible or FLOAT32)
    has_tail = exact.rank >= (1 + SETTINGS.tail_share) * noisy.rank + SETTINGS.shortest_tail
    return noisy if noisy.rank and has_tail and (visible or noisy.has_clear_rank) else exact


def _above_noise(values: Array, shifted: Array, precision: Precision) -> Spectrum:
    """Scale the block so that its noise is even, and cut at the widest gap near the noise floor."""
    rounding = precision.rounding(values)
    rows, columns = equilibration(rounding, precision.rounding(shifted))
    spectrum = Spectrum.of(values, rows, columns)
    # A matrix of independent errors has about this norm.
    deviations = rounding * rows[:, None] * columns / np.sqrt(3)
    floor = sum(np.linalg.norm(deviations, axis=axis).max() for axis in (0, 1))
    fewest = int((spectrum.singular_values > 3 * precision.slack * floor).sum())
    most = int((spectrum.singular_values > floor).sum())
    if not fewest or most == len(spectrum.singular_values):
        return spectrum._replace(rank=most)
    rank = fewest + int(spectrum.gaps()[fewest - 1 : most].argmax())
    return spectrum._replace(rank=rank, noise=precision)


def ranks_to_try(spectrum: Spectrum, most: int) -> list[int]:
    """Return ranks for an approximation: a geometric ladder, and those before the widest gaps."""
    highest = max(1, min(most, len(spectrum.singular_values)))
    ladder = np.geomspace(1, highest, 12).round().astype(int)
    at_gaps = np.argsort(-spectrum.gaps()[:highest], kind="stable")[:2] + 1
    return np.union1d(ladder, at_gaps).tolist()
