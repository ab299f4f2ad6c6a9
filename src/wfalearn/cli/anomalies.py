"""wfalearn anomalies"""

import math
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import wfalearn as wl
from wfalearn.cli.follow import DEFAULT_FOLLOWING, FollowOptions, Monitor
from wfalearn.runtime.errors import check_count, require
from wfalearn.runtime.spilling import merged
from wfalearn.terminal.console import say
from wfalearn.terminal.options import (
    DEFAULT_READING,
    Data,
    Jobs,
    Model,
    Output,
    ReadOptions,
    as_flags,
    check_text_output,
    given,
    load_model,
    parts_for,
    read_for,
)
from wfalearn.terminal.tables import write_table

if TYPE_CHECKING:
    from wfalearn.analysis.anomalies.judgement import Anomaly

COLUMNS = ["id", "score", "p_value", "position", "observed", "expected", "view", "reason"]
USUAL_RATE = 0.01


def anomalies(
    model: Model,
    data: Data,
    /,
    *,
    rate: Annotated[float | None, Parameter(name=["--false-alarm-rate", "--rate"])] = None,
    top: int | None = None,
    normal: str | None = None,
    unfinished: bool = False,
    follow: bool = False,
    output: Output = None,
    jobs: Jobs = -1,
    following: FollowOptions = DEFAULT_FOLLOWING,
    reading: ReadOptions = DEFAULT_READING,
) -> None:
    """Rank sequences, oddest first, and say where and how each went wrong.

    Args:
        rate: Flag only the oddest: this share of ordinary sequences, such as 0.01, is flagged too.
        top: Keep only this many.
        normal: A file of sequences known to be ordinary, to calibrate the p-values with.
        unfinished: The sequences are still in progress, so where they stop is not judged.
        follow: Report each case of a live stream as soon as it is odd, at rate 0.01 by default.
    """
    from wfalearn.analysis.anomalies.judgement import Judge, Judgement

    live_options = given(**vars(following))
    require(follow or not live_options, f"Use --follow with {as_flags(live_options)}.")
    check_text_output(output, model, data, normal)
    fitted = load_model(model, jobs)
    ordinary = read_for(fitted, normal, reading) if normal else None
    if follow:
        require(not (output or top), "--follow writes every alarm to standard output as it comes.")
        rate = USUAL_RATE if rate is None else rate
        monitor = Monitor(
            fitted, data, reading, following, rate=rate, normal=ordinary, unfinished=unfinished
        )
        monitor.run(COLUMNS, as_row)
        return
    most, counts = None if top is None else check_count("--top", top), [0, 0]
    judge = Judge(fitted, ordinary, rate)

    def ranked(part: "wl.Corpus") -> list[tuple[Any, ...]]:
        judged = Judgement(judge, part, not unfinished)
        rows = judged.oddest(rate)
        counts[:] = counts[0] + len(rows), counts[1] + len(part)
        return list(map(as_row, judged.anomalies(rows[:most])))

    with merged(map(ranked, parts_for(fitted, data, reading)), lambda row: -row[1]) as rows:
        if rate is not None:
            say(f"{counts[0]:,} of {counts[1]:,} are odd at a false-alarm rate of {rate:g}.")
        write_table(COLUMNS, islice(rows, most), output)


def as_row(anomaly: "Anomaly") -> tuple[Any, ...]:
    """Return an anomaly's cells, one for each of `COLUMNS`."""
    key, score, p_value, position, observed, expected = anomaly
    blame = position + 1, observed, "" if expected is None else expected  # people count from 1
    return key, score, "" if math.isnan(p_value) else p_value, *blame, anomaly.view, anomaly.reason
