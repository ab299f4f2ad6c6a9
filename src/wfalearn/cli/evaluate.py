"""wfalearn evaluate"""

from pathlib import Path

from wfalearn.tasks.job import Job
from wfalearn.terminal.options import (
    DEFAULT_READING,
    Data,
    Jobs,
    Model,
    Output,
    ReadOptions,
    check_text_output,
    given,
    load_any,
)
from wfalearn.terminal.tables import write_table


def evaluate(
    model: Model,
    data: Data,
    /,
    *,
    targets: Path | None = None,
    solution: Path | None = None,
    lexicon: Path | None = None,
    max_length: int | None = None,
    output: Output = None,
    jobs: Jobs = -1,
    reading: ReadOptions = DEFAULT_READING,
) -> None:
    """Measure a model on data that it did not learn from.

    Args:
        targets: SPiCe targets. The data is then prefixes, and the measure is their NDCG@5.
        solution: A PAutomaC solution, for the PAutomaC score.
        lexicon: A file of the outputs that a transducer may give, one to a line.
        max_length: Leave out the sentences with more words than this, in measuring a parser.
    """
    check_text_output(output, model, data, targets, solution, lexicon)
    fitted = load_any(model, jobs)
    options = given(targets=targets, solution=solution, lexicon=lexicon, max_length=max_length)
    measures = Job(fitted.task, data, reading).run("evaluate", fitted, **options)
    write_table(["metric", "value"], measures.items(), output)
