"""wfalearn fit"""

from os.path import realpath
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import wfalearn as wl
from wfalearn.cli.claims import claimed_output
from wfalearn.runtime.errors import require
from wfalearn.tasks.job import Job, Task
from wfalearn.terminal.console import say, working
from wfalearn.terminal.options import (
    DEFAULT_READING,
    OUTPUT,
    Data,
    Jobs,
    ReadOptions,
    Scheduler,
    check_model_output,
    cluster,
    given,
    load_model,
)

Spectral = Parameter(group="Spectral method")


def fit(
    data: Data,
    /,
    *,
    output: Annotated[Path | None, OUTPUT] = None,
    task: Task = "model",
    method: str | None = None,
    effort: Literal["quick", "normal", "thorough"] | None = None,
    states: int | None = None,
    order: int | None = None,
    balanced: bool = False,
    no_ends: bool = False,
    keep_symbols: bool = False,
    no_history: bool = False,
    hankel: Annotated[
        Literal["string", "prefix", "substring", "trajectory"] | None, Spectral
    ] = None,
    basis: Annotated[Literal["all", "frequent", "matching"] | None, Spectral] = None,
    basis_length: Annotated[int | None, Spectral] = None,
    max_memory: Annotated[float | None, Spectral] = None,
    update: Path | None = None,
    scheduler: Scheduler = None,
    seed: int = 0,
    jobs: Jobs = -1,
    reading: ReadOptions = DEFAULT_READING,
) -> None:
    """Learn a model from a file of sequences.

    Args:
        output: The model file. By default a new file here, named after the data.
        task: What to learn. model predicts the next symbol, and trees scores whole trees.
        method: The learner, if not auto. For model: spectral, em, ngram, merging.
            For labels: gradient, completion, and for classes generative, merging.
            For tag: spectral. For parse: spectral, em.
        effort: Seconds, up to half a minute (the default), or minutes.
            For model, classify, regress and transduce.
        states: The number of states of one automaton. With no method, model learns it by em,
            and labels by gradient.
        order: The order of an n-gram.
        balanced: Give every class the same weight.
        no_ends: The sequences are stretches of a process that never stops.
        keep_symbols: Learn the symbols even if they look like measurements or identifiers.
        no_history: Leave the training sequences out of the file. Updates and anomalies get worse.
        hankel: What the Hankel block counts.
        basis: Which strings index the block.
        basis_length: The longest string in the basis.
        max_memory: Gigabytes above which a basis is refused.
        update: Add the data to this model, which is made if there is none.
        seed: The same seed gives the same model.
    """
    output = output or update
    require(str(output) != "-", "A model cannot be written to standard output; name a file.")
    options = given(
        method=method, effort=effort, n_states=states, order=order, balanced=balanced,
        no_ends=no_ends, hankel=hankel, basis=basis, basis_length=basis_length,
        max_memory=max_memory,
    )  # fmt: skip
    require(task == "model" or not (update or scheduler), "Only --task model works in parts.")
    job = Job(task, data, reading, None, jobs, bool(scheduler))
    # Updates of one model take turns, and each reads what the one before it saved.
    is_in_place = bool(update and output and realpath(update) == realpath(output))
    with claimed_output(output, data, ".wfa", wait=is_in_place) as output:
        check_model_output(output, data)
        with cluster(scheduler):
            if update and update.exists():
                model: Any = load_model(update, jobs)
                examples = [job.run("update", model, **options)]
            else:
                model, *examples = job.run("prepare", **options)
                model.set_params(random_state=seed, n_jobs=jobs)
            if keep_symbols:
                examples = _with_symbols_declared(model, examples)
            began = perf_counter()
            with working("Learning"):
                (model.partial_fit if update else model.fit)(*examples)
        say(model.summary())
        if update and (share := model.history_.share) < 1:
            say(f"It learned from an even {share:.1%} of all its data; fit would use all.")
        wl.save(model, output, history=not no_history)
    say(f"Learned in {perf_counter() - began:.1f} s and saved to {output}")


def _with_symbols_declared(model: Any, examples: list[Any]) -> list[Any]:
    """Declare the data's own alphabet, which overrules the refusal of symbols that never recur."""
    if "alphabet" in model.get_params():
        data = examples[0]
        found = data.survey().alphabet if isinstance(data, wl.Stream) else data.alphabet
        known = model.encoding_.alphabet if hasattr(model, "encoding_") else ()
        names = set(map(str, known))  # a file gives the model's 7 as "7"
        model.set_params(alphabet=[*known, *(s for s in found if str(s) not in names)])
        return examples
    require(model.task not in ("parse", "trees"), f"--keep-symbols is not for --task {model.task}.")
    sides = [side if isinstance(side, wl.Corpus) else wl.Corpus(side) for side in examples[:2]]
    for side in sides:
        side.is_alphabet_declared = True
    return [*sides, *examples[2:]]
