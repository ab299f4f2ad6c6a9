"""wfalearn anomalies"""

import math
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from wfalearn.cli.follow import DEFAULT_FOLLOWING, FollowOptions, Monitor
from wfalearn.cli.loading import opened_for_sequences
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
    check_table_output,
    given,
)
from wfalearn.terminal.tables import write_table

if TYPE_CHECKING:
    from wfalearn.analysis.anomalies.judgement import Anomaly, Judge
    from wfalearn.data.corpus import Corpus

COLUMNS = ["id", "score", "p_value", "position", "observed", "expected", "view", "reason"]
NUMBER_COLUMNS = {"score": float, "p_value": float, "position": int}
USUAL_RATE = 0.01
NOTABLE_SHARE = 0.005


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
    from wfalearn.analysis.anomalies.judgement import Judge
    from wfalearn.tasks.inputs import parts_for, read_for

    live_options = given(**vars(following))
    require(follow or not live_options, f"Use --follow with {as_flags(live_options)}.")
    require(
        not (follow and (output or top)),
        "--follow writes every alarm to standard output as it comes.",
    )
    check_table_output(output, model, data, normal)
    most = None if top is None else check_count("--top", top)
    with opened_for_sequences(model, jobs) as fitted:
        ordinary = read_for(fitted, normal, reading.for_all_cases()) if normal else None
        if follow:
            rate = USUAL_RATE if rate is None else rate
            monitor = Monitor(
                fitted, data, reading, following, rate=rate, normal=ordinary, unfinished=unfinished
            )
            monitor.run(COLUMNS, as_row)
        else:
            judge = Judge(fitted, ordinary, rate)
            _say_how_calibrated(judge)
            _write_ranking(judge, parts_for(fitted, data, reading), not unfinished, most, output)


def _say_how_calibrated(judge: Judge) -> None:
    if judge.model.history is None:
        say("The model has no history, so cases that it learned from look ordinary to it.")
    elif judge.faulty_share >= NOTABLE_SHARE:
        say(
            f"About {judge.faulty_share:.1%} of the training cases look faulty, and do not count "
            "as ordinary. If they are, give the training file as --normal."
        )


def _write_ranking(
    judge: Judge, parts: Iterable[Corpus], finished: bool, most: int | None, output: Path | None
) -> None:
    from wfalearn.analysis.anomalies.judgement import Judgement

    n_odd = n_cases = 0

    def ranked(part: Corpus) -> list[tuple[Any, ...]]:
        nonlocal n_odd, n_cases
        judged = Judgement(judge, part, finished)
        rows = judged.oddest(judge.rate)
        n_odd, n_cases = n_odd + len(rows), n_cases + len(part)
        return list(map(as_row, judged.anomalies(rows[:most])))

    with merged(map(ranked, parts), lambda row: -row[1]) as rows:
        if judge.rate is not None:
            say(f"{n_odd:,} of {n_cases:,} are odd at a false-alarm rate of {judge.rate:g}.")
        write_table(COLUMNS, islice(rows, most), output, NUMBER_COLUMNS)


def as_row(anomaly: Anomaly) -> tuple[Any, ...]:
    """Return an anomaly's cells, one for each of `COLUMNS`."""
    key, score, p_value, position, observed, expected = anomaly
    blame = position + 1, observed, "" if expected is None else expected  # people count from 1
    return key, score, "" if math.isnan(p_value) else p_value, *blame, anomaly.view, anomaly.reason
