"""wfalearn fit"""

from dataclasses import asdict
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import wfalearn as wl
from wfalearn.cli.console import say, working
from wfalearn.cli.options import DEFAULT_READING, Data, Jobs, ReadOptions, check_output, unused_name
from wfalearn.runtime.errors import InputError, require

if TYPE_CHECKING:
    from wfalearn.models.base import SequenceEstimator

ESTIMATORS = {
    "auto": "SequenceModel",
    "em": "EMModel",
    "ngram": "NGramModel",
    "spectral": "SpectralModel",
}
SHORTEST_RUN = 200
Spectral = Parameter(group="Spectral method")


def fit(
    data: Data,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    method: Literal["auto", "spectral", "em", "ngram"] = "auto",
    effort: Literal["quick", "normal", "thorough"] | None = None,
    states: int | None = None,
    order: int | None = None,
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
        method: The learner. auto fits several kinds of automata and mixes them.
        effort: How hard auto works: seconds, up to half a minute (the default), or minutes.
        states: The number of states of one automaton: by em, unless the method is spectral.
        order: The order of an n-gram.
        no_ends: The sequences are stretches of a process that never stops.
        hankel: What the Hankel block counts.
        basis: Which strings index the block.
        basis_length: The longest string in the basis.
        max_memory: Gigabytes above which a basis is refused.
        seed: The same seed gives the same model.
    """
    output = output or unused_name(data, ".wfa")
    require(str(output) != "-", "A model cannot be written to standard output; name a file.")
    check_output(output, data)
    chosen = {
        "effort": effort,
        "n_states": states,
        "order": order,
        "hankel": hankel,
        "basis": basis,
        "basis_length": basis_length,
        "max_memory": max_memory,
    }
    model = _estimator(method, {name: value for name, value in chosen.items() if value is not None})
    model.set_params(random_state=seed, n_jobs=jobs)
    corpus = wl.read_sequences(data, **asdict(reading))
    say(f"Read {corpus.summary()}")
    is_one_run = len(corpus) == 1 and len(corpus.batch.tokens) >= SHORTEST_RUN
    model.set_params(ends=not (no_ends or is_one_run))
    if is_one_run:
        say("One long sequence is learned as a process that never stops.")
    began = perf_counter()
    with working("Learning"):
        model.fit(corpus)
    say(model.summary())
    wl.save(model, output)
    say(f"Learned in {perf_counter() - began:.1f} s and saved to {output}")


def _estimator(method: str, options: dict[str, Any]) -> "SequenceEstimator":
    """Return the method's estimator. For auto, that is the first which takes all the options."""
    for name in ESTIMATORS if method == "auto" else [method]:
        model = getattr(wl, ESTIMATORS[name])()
        if options.keys() <= model.get_params().keys():
            return model.set_params(**options)
    flags = " and ".join("--" + name.removeprefix("n_").replace("_", "-") for name in options)
    raise InputError(f"--method {method} cannot take {flags}.")
