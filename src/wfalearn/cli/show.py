"""wfalearn show"""

from pathlib import Path
from typing import Annotated, Any, Literal

import wfalearn as wl
from wfalearn.cli.claims import claimed_output
from wfalearn.cli.loading import opened_for_sequences
from wfalearn.runtime.errors import InputError
from wfalearn.terminal.console import say, working
from wfalearn.terminal.options import (
    DEFAULT_READING,
    OUTPUT,
    Model,
    ReadOptions,
    check_output,
)
from wfalearn.terminal.tables import writing


def show(
    model: Model,
    /,
    *,
    output: Annotated[Path | None, OUTPUT] = None,
    edges: int = 36,
    plot: Literal["singular-values", "ranks", "bases", "learning-curve", "hankel"] | None = None,
    data: str | None = None,
    reading: ReadOptions = DEFAULT_READING,
) -> None:
    """Draw a model's state diagram, or a plot of how it was learned.

    Args:
        output: A .svg, .png, .pdf or .dot file, or - for DOT. By default a new SVG file here.
        edges: The most arcs to draw.
        plot: Draw this plot instead.
        data: Sequences whose own shares the diagram shows, or those for the hankel plot.
    """
    with claimed_output(output, model, ".svg") as output:
        check_output(output, model, data)
        with working("Drawing"):
            picture = _picture(model, edges, plot, data, reading)
        if str(output) == "-":
            with writing(None) as stream:
                stream.write(picture.render("dot").decode())
        else:
            picture.save(output)
            say(f"Saved to {output}")


def _picture(
    path: Path, edges: int, plot: str | None, data: str | None, reading: ReadOptions
) -> Any:
    from wfalearn.tasks.inputs import read_for

    if not (plot or data):
        return wl.draw(wl.load(path), edges)
    with opened_for_sequences(path) as model:
        if plot and plot != "hankel":
            if data:
                say(f"The {plot} plot shows how the model was learned, so --data is not used.")
            return getattr(wl, "plot_" + plot.replace("-", "_"))(model)
        if not data:
            raise InputError("The hankel plot counts sequences; give them with --data.")
        corpus = read_for(model, data, reading)
        return wl.plot_hankel(corpus) if plot else wl.draw(model, edges, data=corpus)
