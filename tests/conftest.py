import contextlib
import csv
import io
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

import wfalearn as wl
from wfalearn.cli.main import run
from wfalearn.tasks.sequences import member
from wfalearn.tasks.sequences.em import search

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return folder


@pytest.fixture(scope="module")
def little_effort():
    """Cuts the learners' budgets of work, for tests of what holds at any effort."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(member.EFFORTS, "quick", member.Effort(5e9, 10e9, 1, 4))
        patch.setattr(search, "USUAL_WORK", 20e9)
        patch.setattr(search, "FIRST_STATES", {True: 24, False: 12})
        yield


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def error(self):
        """The one line that a mistake gets."""
        assert self.status == 2
        (line,) = [line for line in self.err.splitlines() if line.startswith("wfalearn: ")]
        assert self.err.endswith(line + "\n")
        return line


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            status = run([str(argument) for argument in arguments])
        return Outcome(status, out.getvalue(), err.getvalue())

    return call


@pytest.fixture
def read(tmp_path):
    """Writes a file and reads it back as a corpus."""

    def call(content, name="data.txt", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return wl.read_sequences(tmp_path / name, **options)

    return call
