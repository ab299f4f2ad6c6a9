"""Columns with one value for each case: labels and weights."""

from typing import Any

import numpy as np

from wfalearn.formats.numbers import as_numbers
from wfalearn.formats.tables.cases import Cases
from wfalearn.formats.tables.cells import Cells, Coded
from wfalearn.runtime.arrays import Array


def labels_of(
    cells: Cells, column: int | None, cases: Cases, ids: list[Any], is_needed: bool
) -> list[Any] | None:
    if column is None:
        return None
    coded = _one_for_each(cells, column, cases, ids, "label", is_needed)
    texts = cells.table.restore(column, coded.texts, coded.first_rows)
    return coded._replace(texts=texts).decoded()


def weights_of(cells: Cells, column: int | None, cases: Cases, ids: list[Any]) -> Array | None:
    if column is None:
        return None
    coded = _one_for_each(cells, column, cases, ids, "weight", is_needed=True)
    weights = as_numbers(coded.texts).take(coded.codes)
    is_bad = ~(np.isfinite(weights) & (weights >= 0))
    if is_bad.any():
        case = int(is_bad.argmax())
        raise cells.error(
            cases.first_rows[case],
            f'{coded.texts[coded.codes[case]]!r:.40} in the column "{cells.table.columns[column]}" '
            "cannot be read as a count. If that column does not weigh the rows, use --weight none.",
        )
    return weights


def _one_for_each(
    cells: Cells, column: int, cases: Cases, ids: list[Any], noun: str, is_needed: bool
) -> Coded:
    """Return a code for each case. Its rows may leave the cell empty, but must not disagree."""
    coded = cells.coded(column)
    codes = cases.largest(coded.codes)
    least = -cases.largest(np.where(coded.codes < 0, -len(coded.texts), -coded.codes))
    if (is_mixed := least < codes).any():
        case = int(is_mixed.argmax())
        raise cells.error(cases.first_rows[case], f"case {ids[case]!r} has more than one {noun}.")
    if is_needed and codes.min() < 0:
        name = cells.table.columns[column]
        raise cells.error(
            cases.first_rows[codes.argmin()], f'the {noun} is missing (column "{name}").'
        )
    return coded._replace(codes=codes)
