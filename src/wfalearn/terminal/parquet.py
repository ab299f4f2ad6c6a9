"""A table as a Parquet file."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from types import NoneType

import duckdb

from wfalearn.terminal.cells import Block, types_in

MEMORY = "1200MB"
SQL_TYPES = {
    frozenset({int}): "BIGINT",
    frozenset({float}): "DOUBLE",
    frozenset({int, float}): "DOUBLE",
    frozenset({bool}): "BOOLEAN",
    frozenset({datetime}): "TIMESTAMP",
}


def write_parquet(
    path: Path, names: Sequence[str], blocks: Iterable[Block], declared: Mapping[str, type]
) -> None:
    """Write to a path in a scratch folder. A column of mixed types becomes text.

    A column's type is known only after its last row, so the blocks wait on disk, one on each line
    of a JSON file.
    """
    waiting, longest = path.with_name("blocks.jsonl"), 0
    keys = [f"c{i}" for i in range(len(names))]
    found = [{declared.get(name, NoneType)} for name in names]
    with waiting.open("w", encoding="ascii") as stream:
        for block in blocks:
            for types, column in zip(found, block, strict=True):
                types |= types_in(column)
            line = json.dumps(dict(zip(keys, block, strict=True)), default=str)
            longest = max(longest, stream.write(line + "\n"))
    lists = {
        key: SQL_TYPES.get(frozenset(types - {NoneType}), "VARCHAR") + "[]"
        for key, types in zip(keys, found, strict=True)
    }
    columns = (
        duckdb.SQLExpression(f"unnest({key})").alias(name)
        for key, name in zip(keys, names, strict=True)
    )
    # One thread holds one row group at a time, and keeps the rows in order without buffering them.
    settings = {"threads": "1", "memory_limit": MEMORY, "temp_directory": str(path.parent)}
    with duckdb.connect(config={**settings, "autoinstall_known_extensions": False}) as connection:
        connection.execute("SET enable_progress_bar = false")
        table = connection.read_json(
            str(waiting),
            columns=lists,
            format="newline_delimited",
            maximum_object_size=max(longest, 1 << 20),
            hive_partitioning=False,
        )
        table.select(*columns).write_parquet(str(path))
