"""wfalearn score"""

import math

from wfalearn.tasks.job import Job
from wfalearn.terminal.options import (
    DEFAULT_READING,
    Data,
    Jobs,
    Model,
    Output,
    ReadOptions,
    check_text_output,
    load_any,
    of_sequences,
    parts_for,
)
from wfalearn.terminal.tables import write_table


def score(
    model: Model,
    data: Data,
    /,
    *,
    output: Output = None,
    jobs: Jobs = -1,
    reading: ReadOptions = DEFAULT_READING,
) -> None:
    """Give the natural log of the probability of each sequence, tree or episode."""
    check_text_output(output, model, data)
    fitted = load_any(model, jobs)
    if fitted.task in ("trees", "control"):
        Job(fitted.task, data, reading, output).run("score", fitted)
        return
    fitted = of_sequences(fitted, model)
    rows = (
        (name, length, log, -log / math.log(2) / max(length + fitted.ends, 1))
        for part in parts_for(fitted, data, reading)
        for name, length, log in zip(
            part.ids, part.batch.lengths.tolist(), fitted.score_samples(part).tolist(), strict=True
        )
    )
    write_table(["id", "length", "log_probability", "bits_per_symbol"], rows, output)
