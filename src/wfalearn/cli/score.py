"""wfalearn score"""

import math

from wfalearn.cli.options import (
    DEFAULT_READING,
    Data,
    Jobs,
    Model,
    Output,
    ReadOptions,
    check_output,
    load_model,
    parts_for,
)
from wfalearn.cli.tables import write_table


def score(
    model: Model,
    data: Data,
    /,
    *,
    output: Output = None,
    jobs: Jobs = -1,
    reading: ReadOptions = DEFAULT_READING,
) -> None:
    """Give the natural log of each sequence's probability."""
    check_output(output, model, data)
    fitted = load_model(model, jobs)
    rows = (
        (name, length, log, -log / math.log(2) / max(length + fitted.ends, 1))
        for part in parts_for(fitted, data, reading)
        for name, length, log in zip(
            part.ids, part.batch.lengths.tolist(), fitted.score_samples(part).tolist(), strict=True
        )
    )
    write_table(["id", "length", "log_probability", "bits_per_symbol"], rows, output)
