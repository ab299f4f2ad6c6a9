"""A completed Hankel block, spelled out for study."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from wfalearn.data.corpus import Sequences, number_symbols
from wfalearn.hankel.cells import Cells, Side
from wfalearn.hankel.completion import Completion
from wfalearn.hankel.exact import HankelBlock
from wfalearn.runtime.arrays import sum_by
from wfalearn.runtime.errors import check_choice, check_count, check_positive, require
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.threads import threads
from wfalearn.tasks.labels.losses import CLASS_LOSSES
from wfalearn.tasks.labels.targets import as_values, listed

MOST_RANK = 64


def complete_hankel(
    X: Sequences,
    y: Any,
    *,
    penalty: float | None = None,
    radius: float | None = None,
    norm: int = 1,
    loss: str = "squared",
    basis_size: int = 400,
    tolerance: float = 1e-4,
) -> HankelBlock:
    """Return the Hankel block that minimises the mean loss plus `penalty` ‖H‖ᵖ, within `radius`.

    The prefixes and suffixes are the halves of the shortest strings, and strings that they do not
    span are left out.

    Args:
        X: Sequences.
        y: A number for each.
        penalty: The weight of ‖H‖ᵖ beside the mean loss.
        radius: A bound on ‖H‖. Give this, a penalty, or both.
        norm: The p of the Schatten norm ‖H‖: 1 (nuclear) or 2 (Frobenius).
        loss: The name of the loss, such as `"squared"` or `"absolute"`.
        basis_size: The most prefixes, and the most suffixes.
        tolerance: The solver's relative accuracy.

    Returns:
        A block for `reconstruct`. Its `shifted` is empty, since it holds its own shifts, and its
        `observed` marks the cells of X.

    Examples:
        >>> from wfalearn import reconstruct
        >>> block = complete_hankel(["", "a", "aa", "aaa"], [8, 4, 2, 1], penalty=1e-3)
        >>> round(reconstruct(block)("aaaa"), 1)
        0.5
    """
    check_choice("loss", loss, CLASS_LOSSES)
    require(norm in (1, 2), f"norm must be 1 or 2; got {norm!r}.")
    penalty, radius = check_positive("penalty", penalty), check_positive("radius", radius)
    require(penalty or radius, "Give a penalty or a radius.")
    batch, symbols = number_symbols(X)
    targets = as_values(listed(y, batch.size))[:, None]
    cells = Cells.of(batch, check_count("basis_size", basis_size))
    require(len(cells.rows), "No sequence fits in the block; raise basis_size.")
    shape = cells.prefixes.size, cells.suffixes.size
    check_memory(50.0 * shape[0] * shape[1], "Spelling out the block", "lower basis_size")
    weights = np.bincount(cells.strings, minlength=batch.size).clip(max=1)
    rank = MOST_RANK if norm == 1 else min(shape)
    rng = np.random.default_rng(0)
    with threads():
        solver = Completion(cells, targets, CLASS_LOSSES[loss], norm, rank, rng)
        left, right = solver.solve(weights, penalty or 0.0, radius, tolerance=tolerance)
    # Each string takes the mean of its cells, which makes the ties exact.
    strings = cells.string_numbers().ravel()
    means = sum_by(strings, (left @ right[:, 0].T).ravel(), 0) / np.bincount(strings).clip(min=1)
    values = means[strings].reshape(shape)
    if radius:
        values *= radius / max(float(np.linalg.norm(values, "nuc" if norm == 1 else "fro")), radius)

    def spelled(side: Side) -> list[tuple[Hashable, ...]]:
        strings: list[tuple[Hashable, ...]] = [()]
        for parent, code in zip(side.parents[1:].tolist(), side.symbols[1:].tolist(), strict=True):
            strings.append((*strings[parent], symbols[code]))
        return strings

    suffixes = [string[::-1] for string in spelled(cells.suffixes)]
    observed = np.zeros(shape, bool)
    observed[cells.rows, cells.columns] = True
    return HankelBlock(spelled(cells.prefixes), suffixes, values, {}, observed=observed)
