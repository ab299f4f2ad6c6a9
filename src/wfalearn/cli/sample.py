"""wfalearn sample"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import wfalearn as wl
from wfalearn.runtime.errors import require
from wfalearn.terminal.options import Output, check_text_output, load_any, of_sequences
from wfalearn.terminal.tables import write_table


def sample(
    model: Annotated[Path, Parameter(help="A model file written by fit, or a .pomdp file.")],
    /,
    *,
    count: Annotated[int, Parameter(name=["--count", "-n"])] = 10,
    prefix: str = "",
    max_length: int | None = None,
    seed: int = 0,
    output: Output = None,
) -> None:
    """Generate sequences from a model, or episodes from a controlled system or a .pomdp file.

    Args:
        count: How many.
        prefix: Symbols that every sequence begins with, written as the output writes them.
        max_length: The most symbols in a sequence. Needed if the model's sequences never end.
        seed: The same seed gives the same sequences.
    """
    from wfalearn.formats.text import Spelling

    check_text_output(output, model)
    fitted = wl.read_pomdp(model) if model.suffix.lower() == ".pomdp" else load_any(model)
    if isinstance(fitted, wl.System | wl.PSR):
        from wfalearn.tasks.control.commands import write_episodes

        require(not prefix, "Episodes cannot begin with a --prefix.")
        write_episodes(fitted.simulate(count, max_length or 100, None, seed), output)
        return
    fitted = of_sequences(fitted, model)
    spelling = Spelling(fitted.encoding_.alphabet, fitted.reading_)
    sequences = fitted.sample(count, spelling.parse(prefix), max_length, seed)
    write_table(["id", "sequence"], enumerate(map(spelling.write, sequences), 1), output)
