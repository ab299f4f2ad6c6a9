import os
import subprocess
import sys

from wfalearn.tasks.sequences.commands import REHEARSAL

# The helper is ended with the block, so the block waits for it where one is expected.
AHEAD = """
import os, sys, time
from wfalearn.runtime import compiled
from wfalearn.runtime.threads import threads
started, real = [], compiled.Popen
compiled.Popen = lambda *a, **k: started.append(real(*a, **k)) or started[-1]
with threads(2), compiled.compiling_ahead("sleeper"):
    while started and not os.path.exists("began"):
        time.sleep(0.01)
print([helper.returncode is not None for helper in started])
"""
SIGNATURES = f"""
import gc, importlib
from numba.core.dispatcher import Dispatcher
import wfalearn as wl
def compiled():
    kernels = [each for each in gc.get_objects() if isinstance(each, Dispatcher)]
    ours = [each for each in kernels if each.__module__.startswith("wfalearn")]
    return {{(each.__name__, signature) for each in ours for signature in each.signatures}}
wl.SequenceModel().fit(wl.example_tickets())
needed = compiled()
importlib.import_module("{REHEARSAL}").rehearse()
print(len(needed) > 10, compiled() - needed)
"""


def python(script, folder, **variables):
    command, environment = [sys.executable, "-c", script], {**os.environ, **variables}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_helper_runs_only_after_an_install_and_ends_with_the_command(tmp_path):
    (tmp_path / "sleeper.py").write_text("import time; open('began', 'w').close(); time.sleep(60)")
    path = os.pathsep.join([str(tmp_path), *filter(None, sys.path)])
    variables = {"NUMBA_CACHE_DIR": str(tmp_path / "kernels"), "PYTHONPATH": path}
    assert python(AHEAD, tmp_path, **variables) == "[True]"
    assert python(AHEAD, tmp_path, **variables) == "[]"


def test_the_rehearsal_compiles_only_what_a_default_fit_uses(tmp_path):
    assert python(SIGNATURES, tmp_path) == "True set()"
