"""Forges model files, and uses each that loads. test_forged_files.py runs it with bounds checks."""

import contextlib
import io
import json
import os
import random
import re
import sys
import traceback
import warnings
import zipfile
from pathlib import Path

import numpy as np
from uses import USES

import wfalearn as wl

ROUNDS = int(os.environ.get("WFALEARN_FUZZ", "10"))


def damaged_member(name, content, rng):
    if name.endswith(".npy"):
        array = np.load(io.BytesIO(content))
        if array.size and rng.random() < 0.7:
            array.flat[rng.randrange(array.size)] = np.array(
                rng.choice([-1, 0, 3, 2**31 - 1])
            ).astype(array.dtype)
        else:
            array = rng.choice(
                [array.ravel()[1:], array[..., None], np.atleast_1d(array)[:0], array.T]
            )
        np.save(stream := io.BytesIO(), array)
        return stream.getvalue()
    values = list(
        re.finditer(
            r'(?<=[ \[])(-?[\d.]+|"[^"]*"|true|false|null)(?=[,\]}])', text := content.decode()
        )
    )
    value, other = rng.choice(values), json.dumps(rng.choice([None, -1, 0, 10**9, "", [], 0.5]))
    return (
        text[: value.start()] + rng.choice([other, rng.choice(values)[0]]) + text[value.end() :]
    ).encode()


def forgeries(path, forged):
    """Write each forgery of a file in turn, and yield the name of the damaged member."""
    rng = random.Random(path.name)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for _ in range(ROUNDS):
        chosen = rng.choice(["header.json", *rng.choices(list(members), k=2)])
        with zipfile.ZipFile(forged, "w") as archive:
            for name, content in members.items():
                archive.writestr(
                    name, damaged_member(name, content, rng) if name == chosen else content
                )
        yield chosen


def reaches_past_an_array(path):
    """Forged numbers may give any answer or error, but never a bad index."""
    try:
        stored = wl.load(path)
    except wl.ModelFileError:
        return False
    use = USES[type(stored)]
    with contextlib.suppress(Exception):
        try:
            use(stored)
        except IndexError:
            traceback.print_exc(limit=-2)
            return True
    return False


def main(forged, *paths):
    warnings.simplefilter("ignore")
    n_faults = 0
    for path in map(Path, paths):
        stored = wl.load(path)
        USES[type(stored)](stored)  # the use itself must be sound
        for member in forgeries(path, forged):
            if reaches_past_an_array(forged):
                print(f"{path.name}, with {member} damaged", file=sys.stderr)
                n_faults += 1
    sys.exit(n_faults > 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
