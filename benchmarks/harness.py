"""What the suites share: the data, fresh processes, clocks and memory. Needs no other package."""

import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("WFALEARN_DATA", ROOT.parent / "shared" / "data"))
PROBLEMS = (1, 2, 3, 4, 6, 8, 9, 11, 13)


def spice_file(problem, part="train"):
    return DATA / "spice" / f"{problem}.spice.{part}"


def timed(function, *arguments, repeats=1):
    """Return the result and the least time of several calls."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = function(*arguments)
        times.append(time.perf_counter() - began)
    return result, min(times)


def peak_megabytes():
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, ru_maxrss starts at the parent's peak
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def isolated(module, function, *arguments):
    """Call a function of this folder in a new process, so that its memory is its own."""
    code = f"import json, {module}; print(json.dumps({module}.{function}(*{arguments!r})))"
    command = [sys.executable, "-c", code]
    output = subprocess.check_output(command, cwd=ROOT / "benchmarks", text=True)
    return json.loads(output.splitlines()[-1])
