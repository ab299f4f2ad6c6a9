"""Commands that run at the same time, or are stopped, lose nothing and leave nothing."""

import gzip
import os
import signal
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import pytest

import wfalearn as wl
from wfalearn.cli import claims
from wfalearn.cli.main import main, run

pytestmark = pytest.mark.skipif(os.name != "posix", reason="these signals are POSIX's")

QUICK = ["--order", "2"]
# A command that holds a claim, half an output and a scratch folder, and is then stuck.
STUCK = """
import hashlib, threading, time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from wfalearn.terminal import tables
from wfalearn.cli import claims, main, signals
from wfalearn.runtime.scratch import ScratchFolder

def in_python():
    print("ready", flush=True)
    time.sleep(600)

def in_compiled_code():
    print("ready", flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)

def in_duckdb():
    from wfalearn.formats.tables.table import open_database
    with open_database() as database:
        threading.Timer(0.1, print, ["ready"], {"flush": True}).start()
        database.rows("SELECT sum(hash(range)) FROM range(1000000000000)")

def in_a_worker():
    with ThreadPoolExecutor() as pool:
        pool.submit(in_python).result()

@main.app.command
def stuck(where: str):
    folder = ScratchFolder()
    with claims.claimed_output(Path("m.wfa"), "", ""), tables.writing(Path("m.wfa")):
        globals()[where]()

signals.GRACE_SECONDS = 0.2
main.main()
"""


@pytest.fixture
def folder(cli, tmp_path, monkeypatch):
    """The current folder, which is the temporary one too."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return tmp_path


@pytest.fixture
def stuck(folder):
    started = []

    def start(where):
        command = [sys.executable, "-c", STUCK, "stuck", where]
        environment = os.environ | {"PYTHONPATH": str(Path(wl.__file__).parents[1])}
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, env=environment))
        assert started[-1].stdout.readline() == b"ready\n"
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.mark.parametrize(
    ("where", "name", "status"),
    [
        ("in_python", "SIGTERM", 143),
        ("in_python", "SIGHUP", 129),
        ("in_compiled_code", "SIGTERM", 143),
        ("in_duckdb", "SIGTERM", 143),
        ("in_a_worker", "SIGTERM", 143),
    ],
)
def test_a_signal_ends_a_command_and_leaves_nothing(stuck, where, name, status):
    if signal.getsignal(getattr(signal, name)) == signal.SIG_IGN:
        pytest.skip(f"{name} is ignored here")
    process = stuck(where)
    assert len(os.listdir()) >= 3
    process.send_signal(getattr(signal, name))
    assert process.wait(60) == status
    assert os.listdir() == []


def test_a_signal_during_a_gzipped_fit_removes_the_unpacked_data(cli, folder, monkeypatch):
    def stop(*_):
        assert list(folder.glob("wfalearn-*/0"))
        signal.raise_signal(signal.SIGTERM)

    Path("data").mkdir()
    Path("data/a.txt.gz").write_bytes(gzip.compress(b"a b c\n" * 50))
    monkeypatch.setattr(wl.NGramModel, "fit", stop)
    monkeypatch.setattr(sys, "argv", ["wfalearn", "fit", "data", *QUICK])
    monkeypatch.setattr("wfalearn.cli.main.start_watchdog", lambda: None)
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)
    monkeypatch.setattr("os._exit", sys.exit)
    with pytest.raises(SystemExit, match="143"):
        main()
    assert os.listdir() == ["data"]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_signal_is_not_reported_as_the_error_that_a_library_makes_of_it(cli, monkeypatch):
    def as_duckdb_does():
        try:
            signal.raise_signal(signal.SIGTERM)
        except BaseException:
            raise RuntimeError("Query interrupted") from None

    monkeypatch.setattr(wl, "example_tickets", as_duckdb_does)
    assert cli("demo") == (143, "", "wfalearn: stopped by SIGTERM\n")


def test_an_ignored_signal_stays_ignored(cli, monkeypatch):
    def hang_up():
        signal.raise_signal(signal.SIGHUP)
        return [["a"]]

    monkeypatch.setattr(wl, "example_tickets", hang_up)
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert cli("demo", "-o", "a.txt").status == 0
    finally:
        signal.signal(signal.SIGHUP, before)


def test_a_claimed_output_is_refused_until_its_holder_is_killed(cli, stuck):
    Path("a.txt").write_text("a b\n")
    process = stuck("in_python")
    assert "is writing m.wfa" in cli("fit", "a.txt", "-o", "m.wfa", *QUICK).error
    process.kill()
    process.wait()
    assert cli("fit", "a.txt", "--update", "m.wfa", *QUICK).status == 0
    assert not list(Path().glob(".*.lock"))


def test_updates_at_once_are_all_kept(folder, monkeypatch):
    waiting, statuses = threading.Semaphore(0), []
    monkeypatch.setattr(claims, "say", lambda _: waiting.release())

    def update(word):
        Path(f"{word}.txt").write_text(f"begin {word}\n" * 5)
        statuses.append(run(["fit", f"{word}.txt", "--update", "m.wfa", *QUICK]))

    jobs = [threading.Thread(target=update, args=[word]) for word in ("one", "two", "three")]
    with warnings.catch_warnings():  # commands in threads restore each other's settings
        with claims.claimed_output(Path("m.wfa"), "", ""):
            for job in jobs:
                job.start()
            assert all(waiting.acquire(timeout=60) for _ in jobs)
        for job in jobs:
            job.join()
    assert statuses == [0, 0, 0]
    model = wl.load("m.wfa")
    assert model.symbols_[:-2] == ["begin", "one", "three", "two"]
    assert model.n_seen_ == 45
    assert sorted(os.listdir()) == ["m.wfa", "one.txt", "three.txt", "two.txt"]


def test_commands_at_once_choose_different_names(cli, folder):
    Path("a.txt").write_text("a b\n" * 9)
    for command, suffix in [
        (["fit", "a.txt", "--method", "merging"], ".wfa"),
        (["report", "a.wfa", "a.txt"], ".html"),
        (["show", "a.wfa"], ".svg"),
        (["compress", "a.wfa"], ".small.wfa"),
    ]:
        with claims.claimed_output(None, "a.txt", suffix) as held:
            assert f"a-2{suffix}" in cli(*command).err
        assert held == Path(f"a{suffix}")
        assert f"to a{suffix}" in cli(*command).err
    assert not list(Path().glob(".*"))
