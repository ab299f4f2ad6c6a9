"""Every command writes what its output's name promises, or says why it cannot."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import wfalearn as wl

TYPED = [".xlsx", ".parquet", ".jsonl"]
# Lets a command run with a limit on the size of files, which fails writes as a full disk does.
LIMITED = """
import resource, sys
from wfalearn.cli.main import main
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
sys.dont_write_bytecode = True
main()
"""


def as_frame(name):
    if name.endswith(".xlsx"):
        return pd.read_excel(name, dtype=object, engine="openpyxl")
    if name.endswith(".parquet"):
        return pd.DataFrame(pl.read_parquet(name).to_dict(as_series=False))
    return pd.DataFrame(map(json.loads, Path(name).read_text().splitlines()))


@pytest.fixture
def fitted(cli):
    tickets = wl.example_tickets(200)
    Path("data.txt").write_text("".join(" ".join(ticket) + "\n" for ticket in tickets))
    wl.save(wl.NGramModel(2).fit(tickets), "m.wfa")


@pytest.mark.parametrize("command", ["predict", "score", "anomalies", "evaluate", "sample"])
def test_every_format_holds_the_same_table(cli, fitted, command):
    arguments = [command, "m.wfa"] if command == "sample" else [command, "m.wfa", "data.txt"]
    expected = pd.read_csv(io.StringIO(cli(*arguments).out))
    for name in (f"out{suffix}" for suffix in TYPED):
        assert cli(*arguments, "-o", name).status == 0
        found = pd.read_csv(io.StringIO(as_frame(name).to_csv(index=False)))
        pd.testing.assert_frame_equal(found, expected, rtol=1e-6)


@pytest.mark.parametrize("suffix", [*TYPED, ".csv", ".tsv"])
def test_the_demo_writes_a_log_that_can_be_read(cli, suffix):
    assert cli("demo", "-o", f"log{suffix}").status == 0
    assert list(wl.read_sequences(f"log{suffix}")) == wl.example_tickets()


def test_tags_are_a_table_if_the_name_asks(cli):
    Path("tagged.txt").write_text("the/DET 007/NOUN\n" * 20)
    assert cli("fit", "tagged.txt", "--task", "tag", "-o", "m.wfa").status == 0
    assert cli("predict", "m.wfa", "tagged.txt", "-o", "tags.parquet").status == 0
    assert pl.read_parquet("tags.parquet").rows()[:2] == [
        (1, 1, "the", "DET"),
        (1, 2, "007", "NOUN"),
    ]


def test_what_is_no_table_is_refused_before_the_data_is_read(cli, fitted):
    Path("empty").touch()
    assert (
        "--ranking file is text"
        in cli("predict", "m.wfa", "empty", "--ranking", "-o", "a.xlsx").error
    )
    assert "name a .html file" in cli("report", "m.wfa", "empty", "-o", "a.xlsx").error
    assert "name a .wfa file" in cli("fit", "empty", "-o", "a.parquet").error
    for name in ("a.json", "a.xls", "a.csv.gz", "a.feather", "a.html"):
        assert ".xlsx, .parquet or .jsonl file" in cli("score", "m.wfa", "empty", "-o", name).error


@pytest.mark.skipif(sys.platform != "linux", reason="needs limits on files, and /dev/full")
class TestAFullDisk:
    def last_words(self, *arguments, **streams):
        Path("scratch").mkdir()
        before = set(Path().rglob("*"))
        done = subprocess.run(
            [sys.executable, "-c", LIMITED, *arguments],
            env=os.environ | {"TMPDIR": os.path.abspath("scratch")},
            stderr=subprocess.PIPE,
            text=True,
            **streams,
        )
        assert (done.returncode, set(Path().rglob("*"))) == (2, before), done.stderr
        assert "Traceback" not in done.stderr
        return done.stderr.splitlines()[-1]

    @pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
    def test_a_table(self, cli, name):
        assert f"{name}: File too large; free some" in self.last_words("demo", "-o", name)

    def test_a_model(self, fitted):
        assert "copy.wfa: File too large" in self.last_words("convert", "m.wfa", "copy.wfa")

    @pytest.mark.parametrize("name", ["log.xlsx", "log.parquet"])
    def test_scratch_space(self, cli, name):
        message = self.last_words("demo", "-o", name)
        assert f"scratch: File too large, in a temporary file for writing {name}" in message

    def test_a_copy_of_standard_input(self, cli):
        message = self.last_words("fit", "-", input="a b\n" * 10_000)
        assert "scratch: File too large" in message
        assert "set TMPDIR" in message

    def test_standard_output(self, cli):
        with open("/dev/full", "w") as full:
            message = self.last_words("demo", "-o", "-", stdout=full)
        assert "standard output: No space left" in message

    def test_a_device(self, cli):
        assert "/dev/full: No space left" in cli("demo", "-o", "/dev/full").error
