"""wfalearn predict"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from wfalearn.runtime.errors import check_count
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

Ahead = Parameter(group="Looking further ahead")


def predict(
    model: Model,
    data: Data,
    /,
    *,
    top: int | None = None,
    explain: bool = False,
    lexicon: Path | None = None,
    plan: str | None = None,
    ranking: bool = False,
    continuations: Annotated[bool, Ahead] = False,
    steps_left: Annotated[bool, Ahead] = False,
    occurs: Annotated[tuple[str, ...], Ahead] = (),
    horizon: Annotated[int | None, Ahead] = None,
    output: Output = None,
    jobs: Jobs = -1,
    reading: ReadOptions = DEFAULT_READING,
) -> None:
    """Give the likeliest next symbols after each sequence, or what the model's task asks for.

    Args:
        top: How many to rank. By default 5 next symbols, 1 class or output, or every action.
        explain: Give what each position adds to a class or a value.
        lexicon: A file of the outputs that a transducer may give, one to a line.
        plan: Actions, as A,B,C. Give what they would bring a controlled system.
        ranking: Write SPiCe's ranking file: a line of symbols per prefix, with -1 for the end.
        continuations: Give the likeliest ways to finish, and not only the next symbols.
        steps_left: Add the expected number of symbols still to come.
        occurs: Add the chance that this symbol still occurs. May be repeated.
        horizon: Look no further than this many steps: 1,000 unless the sequences never end.
    """
    check_text_output(output, model, data, lexicon)
    if top is not None:
        check_count("--top", top)
    fitted = load_any(model, jobs)
    options = given(
        top=top, ranking=ranking, continuations=continuations, steps_left=steps_left,
        occurs=occurs, horizon=horizon, explain=explain, lexicon=lexicon, plan=plan,
    )  # fmt: skip
    Job(fitted.task, data, reading, output).run("predict", fitted, **options)
