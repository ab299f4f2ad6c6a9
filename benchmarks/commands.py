"""Every command in a process of its own, on generated files of three sizes."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import timed
from scale import LENGTH, walks

SIZES = (1000, 100_000, 1_000_000)
# Each kind of file: its header, and the lines of the sequence x with the number i.
FILES = {
    "txt": ("", lambda i, x: " ".join(f"e{s}" for s in x) + "\n"),
    "csv": (
        "case,activity,time\n",
        lambda i, x: "".join(f"c{i},e{s},2026-01-05 09:{t:02}:00\n" for t, s in enumerate(x)),
    ),
    "labels": ("sequence,label\n", lambda i, x: f"{' '.join(map(str, x))},{x[0] % 2}\n"),
    "tags": ("", lambda i, x: "".join(f"e{s}\tT{s % 5}\n" for s in x) + "\n"),
    "pairs": ("", lambda i, x: f"{' '.join(map(str, x))}\t{' '.join(str(s % 5) for s in x)}\n"),
    "episodes": (
        "episode,action,observation,reward\n",
        lambda i, x: "".join(f"{i},{x[t - 1] % 3},{s},{s % 2}\n" for t, s in enumerate(x)),
    ),
    "trees": ("", lambda i, x: f"(S {' '.join(f'(T{s % 3} e{s})' for s in x)})\n"),
}
# Each command: its arguments, its kind of data, and how many times less of it than the size.
COMMANDS = {
    "`fit --method ngram`": ("fit {data} --method ngram -o {model}", "txt", 1),
    "the same, from an event log": ("fit {data} --method ngram", "csv", 1),
    "`predict`": ("predict {model} {data}", "txt", 1),
    "`predict --continuations`": ("predict {model} {data} --continuations", "txt", 10),
    "`predict --steps-left`": ("predict {model} {data} --steps-left", "txt", 100),
    "`score`": ("score {model} {data}", "txt", 1),
    "`evaluate`": ("evaluate {model} {data}", "txt", 1),
    "`anomalies`": ("anomalies {model} {data}", "txt", 1),
    "`sample`": ("sample {model} -n {n_sequences}", "txt", 1),
    "`report`": ("report {model} {data}", "txt", 1),
    "`show`": ("show {model}", "txt", 1),
    "`convert` to ARPA": ("convert {model} out.arpa", "txt", 1),
    "`compress --states 4`": ("compress {model} --states 4", "txt", 1),
}
# These learn only from the tiny file, since other suites time their learners.
TASKS = {
    "classify": ("labels", 1),
    "regress": ("labels", 1),
    "tag": ("tags", 1),
    "transduce": ("pairs", 10),
    "control": ("episodes", 1),
    "trees": ("trees", 1),
    "parse": ("trees", 50),
}


def generated(folder, kind, n_symbols):
    path, (header, lines) = Path(folder, f"{n_symbols}.{kind}"), FILES[kind]
    if not path.exists():
        rows = walks(20, max(n_symbols // LENGTH, 1), np.random.default_rng(0)).tolist()
        path.write_text(header + "".join(map(lines, range(len(rows)), rows, strict=True)))
    return path.name


def every_command():
    yield ["command", *(f"{size:,} symbols" for size in SIZES)]
    with tempfile.TemporaryDirectory() as folder:

        def run(arguments):
            command = [sys.executable, "-m", "wfalearn", *arguments.split()]
            subprocess.run(command, cwd=folder, capture_output=True, check=True)

        def cell(arguments, kind, less, size):
            data = generated(folder, kind, size // less)
            filled = arguments.format(data=data, model=f"{size}.wfa", n_sequences=size // LENGTH)
            return f"{timed(run, filled)[1]:.1f} s"

        def row(name, arguments, kind, less):
            name += f", on 1/{less} of the symbols" * (less > 1)
            return [name, *(cell(arguments, kind, less, size) for size in SIZES)]

        for name, command in COMMANDS.items():
            yield row(name, *command)
        for task, (kind, less) in TASKS.items():
            fitting = f"fit {{data}} --task {task} -o {task}.wfa"
            yield [f"`fit --task {task}`", cell(fitting, kind, 1, SIZES[0]), "", ""]
            yield row("its `predict`", f"predict {task}.wfa {{data}}", kind, less)
