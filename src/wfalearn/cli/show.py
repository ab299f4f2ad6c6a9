"""wfalearn show"""

from pathlib import Path
from typing import Annotated, Literal

import wfalearn as wl
from wfalearn.cli.console import say, working
from wfalearn.cli.options import (
    DEFAULT_READING,
    OUTPUT,
    Model,
    ReadOptions,
    check_output,
    load_model,
    read_for,
    unused_name,
)
from wfalearn.cli.tables import writing
from wfalearn.runtime.errors import InputError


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
        data: The sequences for the hankel plot.
    """
    output = output or unused_name(model, ".svg")
    check_output(output, model, data)
    with working("Drawing"):
        if plot is None:
            picture = wl.draw(wl.load(model), edges)
        elif plot != "hankel":
            picture = getattr(wl, "plot_" + plot.replace("-", "_"))(load_model(model))
        elif data:
            picture = wl.plot_hankel(read_for(load_model(model), data, reading))
        else:
            raise InputError("The hankel plot counts sequences; give them with --data.")
    if str(output) == "-":
        with writing(None) as stream:
            stream.write(picture.render("dot").decode())
    else:
        picture.save(output)
        say(f"Saved to {output}")
