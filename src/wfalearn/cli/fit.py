"""wfalearn fit"""

from dataclasses import asdict
from itertools import count
from pathlib import Path
from time import perf_counter
from typing import Annotated, Literal

from cyclopts import Parameter

import wfalearn as wl
from wfalearn.cli.console import say, working
from wfalearn.cli.options import DEFAULT_READING, Data, Jobs, ReadOptions, check_output
from wfalearn.runtime.errors import require

Spectral = Parameter(group="Spectral method")


def fit(
    data: Data,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    method: Literal["auto", "spectral"] = "auto",
    states: int | None = None,
    no_ends: bool = False,
    hankel: Annotated[
        Literal["string", "prefix", "substring", "trajectory"] | None, Spectral
    ] = None,
    basis: Annotated[Literal["all", "frequent", "matching"] | None, Spectral] = None,
    basis_length: Annotated[int | None, Spectral] = None,
    max_memory: Annotated[float | None, Spectral] = None,
    seed: int = 0,
    jobs: Jobs = -1,
    reading: ReadOptions = DEFAULT_READING,
) -> None:
    """Learn a model from a file of sequences.

    Args:
        output: The model file. By default a new file here, named after the data.
        method: The learner.
        states: The number of states. Chosen on held-out data by default.
        no_ends: The sequences are stretches of a process that never stops.
        hankel: What the Hankel block counts.
        basis: Which strings index the block.
        basis_length: The longest string in the basis.
        max_memory: Gigabytes above which a basis is refused.
        seed: The same seed gives the same model.
    """
    output = output or _unused_name(data)
    require(str(output) != "-", "A model cannot be written to standard output; name a file.")
    check_output(output, data)
    chosen = {
        "n_states": states,
        "hankel": hankel,
        "basis": basis,
        "basis_length": basis_length,
        "max_memory": max_memory,
    }
    model = wl.SpectralModel(ends=not no_ends, random_state=seed, n_jobs=jobs)
    model.set_params(**{name: value for name, value in chosen.items() if value is not None})
    corpus = wl.read_sequences(data, **asdict(reading))
    say(f"Read {corpus.summary()}")
    began = perf_counter()
    with working("Learning"):
        model.fit(corpus)
    say(model.summary())
    wl.save(model, output)
    say(f"Learned in {perf_counter() - began:.1f} s and saved to {output}")


def _unused_name(data: str) -> Path:
    stem = "model" if data == "-" else Path(data).stem
    names = (Path(f"{stem}.wfa" if n == 1 else f"{stem}-{n}.wfa") for n in count(1))
    return next(name for name in names if not name.exists())
