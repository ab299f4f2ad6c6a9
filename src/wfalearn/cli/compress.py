"""wfalearn compress"""

from pathlib import Path
from typing import Annotated

import wfalearn as wl
from wfalearn.cli.claims import claimed_output
from wfalearn.terminal.console import say, working
from wfalearn.terminal.options import OUTPUT, Model, check_model_output


def compress(
    model: Model,
    /,
    *,
    output: Annotated[Path | None, OUTPUT] = None,
    states: int | None = None,
    queries: int = 300_000,
) -> None:
    """Make one small automaton of a model.

    Args:
        output: The automaton's file. By default a new one here, named after the model.
        states: The most states. Without it, an automaton is minimised exactly.
        queries: The most strings to ask about, for a model that is not one automaton.
    """
    with claimed_output(output, model, ".small.wfa") as output:
        check_model_output(output, model)
        original = wl.load(model)
        with working("Compressing"):
            small = wl.compress(original, states, max_queries=queries)
        if small is not original and isinstance(small, wl.LearnedWFA):
            quality = f"relative error {small.error:.2g} after {small.n_queries:,} queries"
        elif states:
            distance = small.distance(original)
            quality = f"l2 distance {distance:.3g} from the original"
        else:
            quality = "exact"
        wl.save(small, output)
        say(f"Saved an automaton with {small.n_states:,} states to {output}: {quality}")
