"""wfalearn score"""

from wfalearn.cli.loading import not_of_sequences, opened
from wfalearn.tasks.registry import TASKS
from wfalearn.tasks.task import Job
from wfalearn.terminal.options import (
    DEFAULT_READING,
    Data,
    Jobs,
    Model,
    Output,
    ReadOptions,
    check_table_output,
)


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
    check_table_output(output, model, data)
    with opened(model, jobs) as fitted:
        write_scores = TASKS[fitted.task].commands().score
        if write_scores is None:
            raise not_of_sequences(fitted.task, model)
        write_scores(Job(fitted.task, data, reading, output), fitted)
