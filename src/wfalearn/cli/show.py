"""wfalearn show"""

from pathlib import Path
from typing import Annotated, Literal

import wfalearn as wl
from wfalearn.cli.claims import claimed_output
from wfalearn.runtime.errors import InputError
from wfalearn.terminal.console import say, working
from wfalearn.terminal.options import (
    DEFAULT_READING,
    OUTPUT,
    Model,
    ReadOptions,
    check_output,
    load_model,
    read_for,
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
            if plot is None and data:
                fitted = load_model(model)
                picture = wl.draw(fitted, edges, data=read_for(fitted, data, reading))
            elif plot is None:
                picture = wl.draw(wl.load(model), edges)
            elif plot != "hankel":
                if data:
                    say(f"The {plot} plot shows how the model was learned, so --data is not used.")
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
