"""How long the command line takes to answer."""

import os
import subprocess
import sys
import tempfile

from harness import timed


def command_times():
    with tempfile.TemporaryDirectory() as cache:

        def run(*arguments):
            environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
            command = [sys.executable, "-m", "wfalearn", *arguments]
            subprocess.run(command, env=environment, capture_output=True, check=True)

        yield ["command", "time"]
        yield ["`wfalearn --help`", f"{timed(run, '--help', repeats=5)[1]:.2f} s"]
        yield ["`wfalearn demo`, first run", f"{timed(run, 'demo')[1]:.1f} s"]
        yield ["`wfalearn demo`, later runs", f"{timed(run, 'demo', repeats=3)[1]:.1f} s"]
