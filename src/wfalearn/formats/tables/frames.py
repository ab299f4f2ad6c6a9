"""A pandas, Polars or other data frame as a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wfalearn.formats.tables.table import MemoryTable, as_text
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError


def is_frame(source: Any) -> bool:
    return hasattr(type(source), "columns")


class FrameTable(MemoryTable):
    """Its values keep their types."""

    def __init__(self, native: Any) -> None:
        import narwhals

        index = narwhals.dependencies.is_pandas_dataframe(native) and native.index
        try:
            if index is not False and (any(index.names) or index.dtype.kind == "M"):
                native = native.reset_index(drop=bool(set(index.names) & set(native.columns)))
            frame = narwhals.from_native(native)
        except (TypeError, ValueError) as error:
            cause = " ".join(str(error).split())
            raise InputError(f"The data frame cannot be read: {cause}") from None
        eager = frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame
        super().__init__("The data frame", list(map(str, eager.columns)), [*eager.iter_columns()])

    def head(self, column: int, n_rows: int) -> Sequence[Any]:
        return self._values[column].head(n_rows).to_list()

    def cells(self, column: int) -> Array:
        series = self._values[column]
        if hasattr(series.dtype, "time_zone"):
            # NumPy has no zones. A column of dates must stay on its own days, which UTC's are not.
            local = series.dt.replace_time_zone(None).to_numpy()
            are_dates = np.array_equal(local, local.astype("datetime64[D]"), equal_nan=True)
            if are_dates or series.dtype.time_zone is None:
                return local
            return series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        if series.dtype.is_integer() and not series.null_count():
            return series.to_numpy()
        return np.fromiter(map(as_text, series.to_list()), object)

    def is_categorical(self, column: int) -> bool:
        return type(self._values[column].dtype).__name__ in ("Categorical", "Enum", "Boolean")

    def place(self, row: int) -> str:
        return f"row {row} (counting from 0)"

    def restore(self, column: int, texts: list[Any], rows: Array) -> list[Any]:
        pairs = zip(texts, self._values[column][rows].to_list(), strict=True)
        return [value if text and not isinstance(value, str) else text for text, value in pairs]
