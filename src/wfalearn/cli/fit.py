"""wfalearn fit"""

from os.path import realpath
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any, Literal

import wfalearn as wl
from wfalearn.cli.claims import claimed_output
from wfalearn.cli.loading import not_of_sequences
from wfalearn.cli.task_options import options_of
from wfalearn.runtime.errors import require
from wfalearn.tasks.registry import TASKS
from wfalearn.tasks.task import Job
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
)

TaskName: Any = Literal[tuple(TASKS)]
FitOptions: Any = options_of("fit")
NO_OPTIONS = FitOptions()


def fit(
    data: Data,
    /,
    *,
    output: Annotated[Path | None, OUTPUT] = None,
    task: TaskName = "model",
    options: FitOptions = NO_OPTIONS,
    keep_symbols: bool = False,
    no_history: bool = False,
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
        keep_symbols: Learn the symbols even if they look like numbers, ids or a misreading.
        no_history: Leave the training sequences out of the file. Updates and anomalies get worse.
        update: Add the data to this model, which is made if there is none.
        seed: The same seed gives the same model.
    """
    from wfalearn.runtime.compiled import compiling_ahead
    from wfalearn.runtime.threads import threads

    output = output or update
    require(str(output) != "-", "A model cannot be written to standard output; name a file.")
    given, commands = TASKS[task].checked("fit", options), TASKS[task].commands()
    require(commands.update or not (update or scheduler), "Only --task model works in parts.")
    job = Job(task, data, reading, None, bool(scheduler), keep_symbols)
    # Updates of one model take turns, and each reads what the one before it saved.
    is_in_place = bool(update and output and realpath(update) == realpath(output))
    with claimed_output(output, data, ".wfa", wait=is_in_place) as output:
        check_model_output(output, data)
        with cluster(scheduler), threads(jobs), compiling_ahead(commands.rehearsal):
            if update and update.exists() and commands.update:
                model = _to_update(update).set_params(n_jobs=jobs)
                examples = [commands.update(job, model, **given)]
            else:
                model, *examples = commands.prepare(job, **given)
                model.set_params(random_state=seed, n_jobs=jobs)
            if keep_symbols:
                examples = _with_symbols_declared(task, model, examples)
            began = perf_counter()
            with working("Learning"):
                (model.partial_fit if update else model.fit)(*examples)
        say(model.summary())
        if update and (share := model.history_.share) < 1:
            say(f"It learned from an even {share:.1%} of all its data; fit would use all.")
        wl.save(model, output, history=not no_history)
    say(f"Learned in {perf_counter() - began:.1f} s and saved to {output}")


def _to_update(path: Path) -> Any:
    estimator = wl.load(path)
    require(hasattr(estimator, "fit"), f"{path} holds an automaton, which cannot be updated.")
    if not hasattr(estimator, "partial_fit"):
        raise not_of_sequences(estimator.task_, path)
    return estimator


def _with_symbols_declared(task: str, model: Any, examples: list[Any]) -> list[Any]:
    """Declare the data's own alphabet, which overrules the refusal of symbols that never recur."""
    if "alphabet" in model.get_params():
        data = examples[0]
        found = data.survey().alphabet if isinstance(data, wl.Stream) else data.alphabet
        known = model.encoding_.alphabet if hasattr(model, "encoding_") else ()
        names = set(map(str, known))  # a file gives the model's 7 as "7"
        model.set_params(alphabet=[*known, *(s for s in found if str(s) not in names)])
        return examples
    require(task not in ("parse", "trees"), f"--keep-symbols is not for --task {task}.")
    sides = [side if isinstance(side, wl.Corpus) else wl.Corpus(side) for side in examples[:2]]
    for side in sides:
        side.is_alphabet_declared = True
    return [*sides, *examples[2:]]
