"""Kernels do not check their indices, so loading must. WFALEARN_FUZZ sets the rounds."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from uses import EXAMPLES, echoes

import wfalearn as wl
from wfalearn.runtime.tags import KINDS

TESTS = Path(__file__).parents[1]


@pytest.fixture
def files(tmp_path, little_effort):
    """The released files, the same in today's format, and the kinds that are newer."""
    released = sorted(TESTS.glob("models/*.wfa"))
    psr = wl.PSR(2).fit(*EXAMPLES[wl.PSR][1])
    newer = {
        "psr": psr,
        "policy": psr.plan(0.9),
        "system": psr.system_,
        "history": wl.NGramModel().fit(wl.example_tickets(50)),
        "recurrent": wl.RecurrentModel("quick").fit(wl.example_tickets(50)),
        "copier": wl.SequenceModel("quick").fit(echoes(300)),
        "transducer": wl.Transducer("quick").fit(*EXAMPLES[wl.Transducer][1]),
        "grammar": wl.TreeModel().fit(*EXAMPLES[wl.TreeModel][1]),
        "learned-wta": wl.learn_tree_function(
            lambda trees: [len(tree.labels) for tree in trees], [("S", 2), ("a", 0), ("b", 0)]
        ),
    }
    for name, stored in ({path.stem: wl.load(path) for path in released} | newer).items():
        wl.save(stored, tmp_path / f"today-{name}.wfa")
    return [*released, *sorted(tmp_path.glob("today-*.wfa"))]


def test_a_forged_file_of_any_kind_is_refused_or_reaches_past_no_array(files, tmp_path):
    headers = "".join(zipfile.ZipFile(path).read("header.json").decode() for path in files)
    ours = {tag for tag, kind in KINDS.items() if kind.cls.__module__.startswith("wfalearn")}
    assert ours - set(re.findall(r'\{"(\w+)": ', headers)) <= {
        "marker",
        "Joined",
    }  # only ever symbols
    environment = os.environ | {
        "NUMBA_BOUNDSCHECK": "1",
        "NUMBA_CACHE_DIR": str(tmp_path / "kernels"),  # the usual cache has no checks
        "NUMBA_OPT": "0",
        "PYTHONPATH": os.pathsep.join(map(str, (Path(wl.__file__).parents[1], TESTS))),
    }
    command = [sys.executable, Path(__file__).with_name("forging.py"), tmp_path / "m.wfa", *files]
    outcome = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stderr
