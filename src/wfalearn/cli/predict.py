"""wfalearn predict"""

from typing import Any

from wfalearn.cli.loading import opened
from wfalearn.cli.task_options import files_among, options_of
from wfalearn.runtime.errors import check_count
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

PredictOptions: Any = options_of("predict")
NO_OPTIONS = PredictOptions()


def predict(
    model: Model,
    data: Data,
    /,
    *,
    options: PredictOptions = NO_OPTIONS,
    output: Output = None,
    jobs: Jobs = -1,
    reading: ReadOptions = DEFAULT_READING,
) -> None:
    """Give the likeliest next symbols after each sequence, or what the model's task asks for."""
    check_table_output(output, model, data, *files_among(options))
    if options.top is not None:
        check_count("--top", options.top)
    with opened(model, jobs) as fitted:
        task = TASKS[fitted.task]
        job = Job(task.name, data, reading, output)
        task.commands().predict(job, fitted, **task.checked("predict", options))
