"""wfalearn sample"""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import wfalearn as wl
from wfalearn.cli.loading import not_of_sequences, opened
from wfalearn.tasks.registry import TASKS
from wfalearn.terminal.options import Output, check_table_output


def sample(
    model: Annotated[Path, Parameter(help="A model file written by fit, or a .pomdp file.")],
    /,
    *,
    count: Annotated[int, Parameter(name=["--count", "-n"])] = 10,
    prefix: str = "",
    max_length: int | None = None,
    seed: int = 0,
    output: Output = None,
) -> None:
    """Generate sequences from a model, or episodes from a controlled system or a .pomdp file.

    Args:
        count: How many.
        prefix: Symbols that every sequence begins with, written as the output writes them.
        max_length: The most symbols in a sequence. Needed if the model's sequences never end.
        seed: The same seed gives the same sequences.
    """
    check_table_output(output, model)
    is_system = model.suffix.lower() == ".pomdp"
    with nullcontext(wl.read_pomdp(model)) if is_system else opened(model) as fitted:
        task = getattr(fitted, "task", "control")
        write_samples = TASKS[task].commands().sample
        if write_samples is None:
            raise not_of_sequences(task, model)
        write_samples(fitted, count, prefix, max_length, seed, output)
