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
    read_for,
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
    corpus = read_for(fitted, data, reading)
    logs, lengths = fitted.score_samples(corpus).tolist(), corpus.batch.lengths.tolist()
    rows = (
        (name, length, log, -log / math.log(2) / max(length + fitted.ends, 1))
        for name, length, log in zip(corpus.ids, lengths, logs, strict=True)
    )
    write_table(["id", "length", "log_probability", "bits_per_symbol"], rows, output)
