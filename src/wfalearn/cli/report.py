"""wfalearn report"""

from pathlib import Path
from typing import Annotated

import wfalearn as wl
from wfalearn.cli.claims import claimed_output
from wfalearn.cli.loading import opened_for_sequences
from wfalearn.terminal.console import say, working
from wfalearn.terminal.options import (
    DEFAULT_READING,
    OUTPUT,
    Data,
    Jobs,
    Model,
    ReadOptions,
    check_text_output,
)
from wfalearn.terminal.tables import writing


def report(
    model: Model,
    data: Data,
    /,
    *,
    output: Annotated[Path | None, OUTPUT] = None,
    title: str | None = None,
    unfinished: bool = False,
    jobs: Jobs = -1,
    reading: ReadOptions = DEFAULT_READING,
) -> None:
    """Write one HTML page: the data, the model's quality, the process and the oddest cases.

    Args:
        output: The page. By default a new file here, named after the data.
        title: The page's title. By default the name of the data.
        unfinished: The cases are still in progress, so where they stop is not judged.
    """
    from wfalearn.tasks.inputs import read_for

    with claimed_output(output, data, ".html") as output:
        check_text_output(output, model, data, usual=".html")
        with opened_for_sequences(model, jobs) as fitted, working("Writing the report"):
            page = wl.html_report(
                fitted,
                read_for(fitted, data, reading),
                title=title or ("Sequences" if data == "-" else Path(data).name),
                finished=not unfinished,
            )
        with writing(output) as stream:
            stream.write(page)
        say(f"Saved to {output}")
