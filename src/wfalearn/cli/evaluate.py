"""wfalearn evaluate"""

from pathlib import Path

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
from wfalearn.cli.tables import write_table
from wfalearn.runtime.errors import require


def evaluate(
    model: Model,
    data: Data,
    /,
    *,
    targets: Path | None = None,
    solution: Path | None = None,
    output: Output = None,
    jobs: Jobs = -1,
    reading: ReadOptions = DEFAULT_READING,
) -> None:
    """Measure a model on data that it did not learn from.

    Args:
        targets: SPiCe targets. The data is then prefixes, and the measure is their NDCG@5.
        solution: A PAutomaC solution, for the PAutomaC score.
    """
    require(not (targets and solution), "Give --targets or --solution, not both.")
    check_output(output, model, data, targets, solution)
    fitted = load_model(model, jobs)
    corpus = read_for(fitted, data, reading)
    if targets:
        measures = {"ndcg@5": wl.spice_score(fitted, corpus, wl.read_targets(targets))}
    else:
        measures = {}
        if solution:
            measures["pautomac_score"] = wl.pautomac_score(
                fitted, corpus, wl.read_solution(solution)
            )
        measures |= wl.evaluate(fitted, corpus)
    write_table(["metric", "value"], measures.items(), output)
