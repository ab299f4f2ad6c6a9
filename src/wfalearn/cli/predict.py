"""wfalearn predict"""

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
from wfalearn.runtime.errors import check_count


def predict(
    model: Model,
    data: Data,
    /,
    *,
    top: int = 5,
    ranking: bool = False,
    output: Output = None,
    jobs: Jobs = -1,
    reading: ReadOptions = DEFAULT_READING,
) -> None:
    """Give the likeliest next symbols after each sequence.

    Args:
        top: How many symbols to give.
        ranking: Write SPiCe's ranking file: a line of symbols per prefix, with -1 for the end.
    """
    from wfalearn.formats.spice import format_rankings

    check_output(output, model, data)
    check_count("--top", top)
    fitted = load_model(model, jobs)
    prefixes = read_for(fitted, data, reading)
    symbols, probabilities = fitted.rank(prefixes, top)
    if ranking:
        with writing(output) as stream:
            stream.write(format_rankings(symbols))
        return
    rows = (
        (name, rank, *pair)
        for name, *columns in zip(prefixes.ids, symbols, probabilities.tolist(), strict=True)
        for rank, pair in enumerate(zip(*columns, strict=True), 1)
    )
    write_table(["id", "rank", "symbol", "probability"], rows, output)
