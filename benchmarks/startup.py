"""How long the command line takes to answer."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import DATA, timed

# What any command must do: load DuckDB, and one compiled kernel from the cache.
LEAST_SCRIPT = """
import duckdb, numba, numpy
@numba.njit(cache=True)
def total(values):
    return values.sum()
total(numpy.ones(3))
duckdb.sql("SELECT 1").fetchall()
"""


def command_times():
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "kernels")

        def python(*arguments):
            environment = {**os.environ, "NUMBA_CACHE_DIR": str(cache)}
            environment.pop(
                "PYTHONDONTWRITEBYTECODE", None
            )  # an installed package has its bytecode
            command = [sys.executable, *map(str, arguments)]
            subprocess.run(command, env=environment, cwd=folder, capture_output=True, check=True)

        def seconds(*arguments, repeats=7):
            return timed(python, "-m", "wfalearn", *arguments, repeats=repeats)[1]

        yield ["command", "time", "ratio"]
        yield ["`--help`", f"{seconds('--help'):.2f} s", ""]
        fit = "fit", DATA / "events/helpdesk.csv", "-o", "helpdesk.wfa"
        for name, arguments in (("`fit` on helpdesk", fit), ("`demo`", ["demo"])):
            shutil.rmtree(cache, ignore_errors=True)
            first, later = seconds(*arguments, repeats=1), seconds(*arguments, repeats=3)
            yield [name, f"{later:.1f} s", ""]
            yield [
                "the same, first run after an install",
                f"{first:.1f} s",
                f"{first / later:.1f}x",
            ]

        Path(folder, "least.py").write_text(LEAST_SCRIPT)
        least = timed(python, "least.py", repeats=7)[1]
        yield ["a script that only loads DuckDB and one cached kernel", f"{least:.2f} s", ""]
        python("-m", "wfalearn", "demo", "-o", "tickets.csv")
        python("-m", "wfalearn", "fit", "tickets.csv", "-o", "tickets.wfa")
        for command in ("predict", "score", "anomalies"):
            took = seconds(command, "tickets.wfa", "tickets.csv")
            yield [f"`{command}` on the demo's log", f"{took:.2f} s", f"{took / least:.2f}x"]
