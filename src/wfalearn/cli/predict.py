"""wfalearn predict"""

from typing import Annotated, Any

from cyclopts import Parameter

import wfalearn as wl
from wfalearn.cli.options import (
    DEFAULT_READING,
    Data,
    Jobs,
    Model,
    Output,
    ReadOptions,
    check_output,
    load_model,
    read_for,
)
from wfalearn.cli.tables import write_table, writing
from wfalearn.runtime.errors import check_count, require

Ahead = Parameter(group="Looking further ahead")


def predict(
    model: Model,
    data: Data,
    /,
    *,
    top: int = 5,
    ranking: bool = False,
    continuations: Annotated[bool, Ahead] = False,
    steps_left: Annotated[bool, Ahead] = False,
    occurs: Annotated[tuple[str, ...], Ahead] = (),
    horizon: Annotated[int | None, Ahead] = None,
    output: Output = None,
    jobs: Jobs = -1,
    reading: ReadOptions = DEFAULT_READING,
) -> None:
    """Give the likeliest next symbols after each sequence.

    Args:
        top: How many to give.
        ranking: Write SPiCe's ranking file: a line of symbols per prefix, with -1 for the end.
        continuations: Give the likeliest ways to finish, and not only the next symbols.
        steps_left: Add the expected number of symbols still to come.
        occurs: Add the chance that this symbol still occurs. May be repeated.
        horizon: Look no further than this many steps: 1,000 unless the sequences never end.
    """
    from wfalearn.formats.spice import format_rankings
    from wfalearn.formats.text import Spelling

    check_output(output, model, data)
    check_count("--top", top)
    require(
        not ranking or not (continuations or steps_left or occurs),
        "A --ranking file holds only next symbols.",
    )
    fitted = load_model(model, jobs)
    prefixes = read_for(fitted, data, reading)
    if ranking:
        with writing(output) as stream:
            stream.write(format_rankings(fitted.top_k(prefixes, top)))
        return
    spelling = Spelling(fitted.encoding_.alphabet, fitted.reading_)
    columns = ["id", "rank", "continuation" if continuations else "symbol", "probability"]
    extras: Any = [()] * len(prefixes)
    if steps_left or occurs:
        left, chances = wl.outlook(fitted, prefixes, map(spelling.symbol, occurs), horizon=horizon)
        extras = zip(
            *[left.round(2).tolist()] * steps_left, *chances.T.round(4).tolist(), strict=True
        )
        columns += ["steps_left"] * steps_left + [f"occurs:{name}" for name in occurs]
    guesses: Any
    if continuations:
        ending = [wl.END] * fitted.ends
        found = wl.continuations(fitted, prefixes, top, horizon=horizon)
        guesses = ([(spelling.write(symbols + ending), p) for symbols, p in each] for each in found)
    else:
        symbols, probabilities = fitted.rank(prefixes, top)
        guesses = map(zip, symbols, probabilities.tolist())
    rows = (
        (name, rank, *guess, *extra)
        for name, each, extra in zip(prefixes.ids, guesses, extras, strict=True)
        for rank, guess in enumerate(each, 1)
    )
    write_table(columns, rows, output)
