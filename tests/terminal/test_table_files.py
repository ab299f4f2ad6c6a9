"""Tables of results, read back by openpyxl, Polars and the standard library."""

import csv
import json
import math
import tracemalloc
from datetime import datetime

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wfalearn as wl
from wfalearn.terminal import cells, workbook
from wfalearn.terminal.tables import write_table

TYPED = [".xlsx", ".parquet", ".jsonl"]


def read_back(path):
    """Return the header and the rows."""
    if path.suffix == ".xlsx":
        header, *rows = openpyxl.load_workbook(path).active.values
        return list(header), rows
    if path.suffix == ".parquet":
        frame = pl.read_parquet(path)
        return frame.columns, frame.rows()
    lines = path.read_text("utf-8").splitlines()
    objects = [json.loads(line, parse_constant=pytest.fail) for line in lines]
    return list(objects[0]), [tuple(each.values()) for each in objects]


@pytest.fixture
def written(tmp_path):
    def call(suffix, columns, rows, **options):
        write_table(columns, iter(rows), tmp_path / f"out{suffix}", **options)
        return tmp_path / f"out{suffix}"

    return call


@pytest.mark.parametrize("suffix", TYPED)
def test_text_stays_text_and_numbers_are_numbers(written, suffix):
    texts = ["007", "=1+1", "{=A1}", "-x", "@a", "https://example.org", "1e5", "TRUE", "null"]
    texts += [" padded ", 'a "b",\nc', "<r>&</r>", "é猫😀", "%s", "2026-01-05", "a\u2028b"]
    rows = [(text, n, n / 4, n % 2 == 0) for n, text in enumerate(texts)]
    columns = ["id", 'occurs:50% "a".b', "=share", "is even"]
    path = written(suffix, columns, rows)
    assert read_back(path) == (columns, rows)
    if suffix == ".xlsx":
        for cell in openpyxl.load_workbook(path).active["A"]:
            assert (cell.data_type, cell.hyperlink) == ("s", None)


@pytest.mark.parametrize("suffix", TYPED)
def test_empty_cells_are_null(written, suffix):
    rows = [(1, "", math.nan), (2, None, ""), (np.int32(3), np.str_("a"), np.float32(0.5))]
    expected = [(1, None, None), (2, None, None), (3, "a", 0.5)]
    assert read_back(written(suffix, "abc", rows))[1] == expected


@pytest.mark.parametrize(
    ("suffix", "expected"), [(".xlsx", "-inf"), (".parquet", -math.inf), (".jsonl", "-Infinity")]
)
def test_an_impossible_sequence_keeps_its_log_probability(written, suffix, expected):
    rows = [(-1.5,), (-math.inf,), (1e-300,)]
    assert read_back(written(suffix, ["log"], rows))[1] == [(-1.5,), (expected,), (1e-300,)]


@pytest.mark.parametrize("suffix", TYPED)
def test_what_a_format_cannot_hold_is_spelled_out(written, suffix):
    rows = [(12345678901234567, "\udc80", ("a", 1))]
    expected = [("12345678901234567", "\\udc80", "('a', 1)")]
    assert read_back(written(suffix, "abc", rows))[1] == expected


@pytest.mark.parametrize("suffix", TYPED)
def test_times(written, suffix):
    time = datetime(2026, 1, 5, 9, 30)
    expected = time.isoformat() if suffix == ".jsonl" else time
    assert read_back(written(suffix, ["time"], [(time,)]))[1] == [(expected,)]


def test_parquet_types_a_column_by_all_its_rows(written):
    rows = [(n, n, n, "") for n in range(3 * cells.BLOCK_ROWS)] + [(-1, wl.END, 1 / 3, "")]
    frame = pl.read_parquet(written(".parquet", "abcd", rows, types={"d": float}))
    assert frame.dtypes == [pl.Int64, pl.String, pl.Float64, pl.Float64]
    assert frame["a"].to_list() == [row[0] for row in rows]
    assert (frame.row(7), frame.row(-1)) == ((7, "7", 7, None), (-1, "<end>", 1 / 3, None))


def test_a_table_without_rows(written):
    frame = pl.read_parquet(written(".parquet", ["id", "score"], [], types={"score": float}))
    assert (frame.height, frame.schema) == (0, {"id": pl.String, "score": pl.Float64})
    assert read_back(written(".xlsx", ["id"], [])) == (["id"], [])
    assert written(".jsonl", ["id"], []).read_text() == ""
    assert written(".csv", ["id"], []).read_text() == "id\n"


def test_digits(written):
    numbers = {
        0.1 + 0.2: "0.3",
        1 / 3: "0.3333333",
        1e-200 / 3: "3.333333e-201",
        -1e7 / 3: "-3333333.333333",
        1e12 + 0.1 + 0.2: "1000000000000.3",
        -0.0: "0.0",
        -math.inf: "-inf",
        math.nan: "",
    }
    with written(".csv", "ab", [(x, "=1") for x in numbers]).open() as stream:
        assert list(csv.reader(stream))[1:] == [[text, "'=1"] for text in numbers.values()]


@given(st.floats(-1e300, 1e300))
def test_rounding_is_true_to_a_part_in_a_million(number):
    assert abs(cells.rounded(number) - number) <= 1e-6 * abs(number)


def test_a_workbook_is_ready_to_read(written):
    sheet = openpyxl.load_workbook(written(".xlsx", "abc", [(1, "x" * 30, "y" * 900)])).active
    assert (sheet.freeze_panes, sheet["A1"].font.b, sheet["A2"].font.b) == ("A2", True, False)
    narrow, fitting, capped = (sheet.column_dimensions[name].width for name in "ABC")
    assert narrow < 10 < 30 < fitting < 35 < capped < 100


def test_excels_limits_are_errors_that_leave_the_old_file(written, tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MOST_ROWS", 3)
    rows = [("x" * 32_767,), ("y",)]
    path = written(".xlsx", ["sequence"], rows)
    with pytest.raises(wl.LimitError, match=r"out.xlsx: the table has more than the 3 rows"):
        written(".xlsx", ["sequence"], [*rows, ("z",)])
    for text in ("x" * 32_768, "😀" * 16_384):  # Excel counts UTF-16 units
        with pytest.raises(wl.LimitError, match="the sequence in row 3 is longer than the 32,767"):
            written(".xlsx", ["sequence"], [("y",), (text,)])
    assert read_back(path)[1] == rows
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", [*TYPED, ".csv"])
def test_memory_does_not_grow_with_the_table(written, suffix, monkeypatch):
    monkeypatch.setattr(cells, "BLOCK_ROWS", 20)
    written(suffix, ["id"], [("imports",)])
    tracemalloc.start()
    written(suffix, ["id"], ((f"{n:10000}",) for n in range(1000)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3e6  # of 10 MB
