"""wfalearn evaluate"""

from typing import Any

from wfalearn.cli.loading import opened
from wfalearn.cli.task_options import files_among, options_of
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
from wfalearn.terminal.tables import write_table

EvaluateOptions: Any = options_of("evaluate")
NO_OPTIONS = EvaluateOptions()


def evaluate(
    model: Model,
    data: Data,
    /,
    *,
    options: EvaluateOptions = NO_OPTIONS,
    output: Output = None,
    jobs: Jobs = -1,
    reading: ReadOptions = DEFAULT_READING,
) -> None:
    """Measure a model on data that it did not learn from."""
    check_table_output(output, model, data, *files_among(options))
    with opened(model, jobs) as fitted:
        task = TASKS[fitted.task]
        given = task.checked("evaluate", options)
        measures = task.commands().evaluate(Job(task.name, data, reading), fitted, **given)
    write_table(["metric", "value"], measures.items(), output)
