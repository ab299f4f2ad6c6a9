"""Event logs: prediction, anomalies, and the speed of reading."""

import tempfile
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
from faults import damaged
from harness import DATA, isolated, peak_megabytes, timed
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold

import wfalearn as wl

ORDERS = range(1, 9)


def folds(name):
    corpus = wl.read_sequences(DATA / "events" / name)
    for train, test in KFold(5, shuffle=True, random_state=0).split(corpus):
        yield corpus[train], corpus[test]


def by_surprise(model):
    """Without its history, a model scores a case by its own surprise."""
    model.model_ = replace(model.model_, history=None)
    return model


def judge(model, test, broken):
    """Return the bits per event, the ROC area, and the share of alarms at two rates."""
    found = sorted(wl.anomalies(model, [*test, *broken]))
    area = roc_auc_score([a.id >= len(test) for a in found], [a.score for a in found])
    p_values = np.array([a.p_value for a in found[: len(test)]])
    return (
        -model.score(test) / np.log(2),
        area,
        (p_values <= 0.01).mean(),
        (p_values <= 0.05).mean(),
    )


def event_logs():
    yield [
        "log", "bits", "best Kneser-Ney", "ratio", "best `NGramModel`", "ROC area", "best n-gram",
        "alarms at 1%", "at 5%",
    ]  # fmt: skip
    for name in ("helpdesk.csv", "sepsis.csv"):
        rng, results = np.random.default_rng(0), []
        closed = [wl.NGramModel(order, discounts="closed-form") for order in ORDERS]
        default, ngrams = wl.SequenceModel(), [*closed, *map(wl.NGramModel, ORDERS)]
        for train, test in folds(name):
            broken = [damaged(case, train.alphabet, rng, n_kinds=3) for case in test]
            models = [default.fit(train), *(by_surprise(each.fit(train)) for each in ngrams)]
            results.append([judge(model, test, broken) for model in models])
        ours, *others = np.mean(results, axis=0)
        losses, areas = np.transpose(others)[:2]
        plain, fitted = losses.reshape(2, -1).min(axis=1)
        figures = ours[0], plain, ours[0] / plain, fitted, ours[1], areas.max()
        yield [name, *(f"{x:.3f}" for x in figures), f"{ours[2]:.1%}", f"{ours[3]:.1%}"]


def hdfs():
    abnormal, normal_scores, abnormal_scores = (
        wl.read_sequences(DATA / "events/hdfs_test_abnormal"),
        [],
        [],
    )
    for train, test in folds("hdfs_train"):
        model = wl.SequenceModel().fit(train)
        normal_scores += [anomaly[1:3] for anomaly in wl.anomalies(model, test)]
        abnormal_scores += [anomaly[1:3] for anomaly in wl.anomalies(model, abnormal)]
    (normal, normal_p), (odd, odd_p) = np.transpose(normal_scores), np.transpose(abnormal_scores)
    yield ["rate", "caught at that true rate", "asked for: false alarms", "caught"]
    for rate in (0.01, 0.001):
        caught = (odd > np.quantile(normal, 1 - rate, method="higher")).mean()
        asked = [
            f"{(p <= rate).mean():.2%}" if odd_p.min() <= rate else "refused"
            for p in (normal_p, odd_p)
        ]
        yield [f"{rate:.1%}", f"{caught:.2%}", *asked]


def read_log(path, with_attributes):
    def read():
        corpus = wl.read_sequences(path)
        return corpus.attributes if with_attributes else corpus

    import wfalearn.formats.sequences  # noqa: F401  (imports are not timed, here or for the peer)

    return timed(read)[1], peak_megabytes()


def write_log(path, size, spelling, with_attributes):
    attributes = """, 'user ' || hash(i, 3) % 200 AS Resource, hash(i, 4) % 1000000 / 100 AS Amount,
        'region ' || hash(i, 5) % 12 AS Region, hash(i, 6) % 5 AS Priority,
        DATE '2020-01-01' + (hash(i, 7) % 1500)::INT AS Due"""
    duckdb.sql(
        f"""SELECT 'case ' || hash(i) % {size // 10} AS "Case ID",
            'Activity number ' || hash(i + 1, 1) % 30 AS Activity,
            strftime(TIMESTAMP '2020-01-01' + to_seconds(hash(i, 2) % 90000000), '{spelling}')
                AS Timestamp {attributes if with_attributes else ""}
        FROM range({size}) AS t(i)"""
    ).write_csv(str(path))


def reading():
    yield ["events", "dates", "attributes", "time", "process peak"]
    iso, day_first = "%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M:%S"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        logs = (
            (10**6, iso, False),
            (10**7, iso, False),
            (10**7, day_first, False),
            (10**7, iso, True),
        )
        for size, spelling, with_attributes in logs:
            write_log(path, size, spelling, with_attributes)
            seconds, peak = isolated("logs", "read_log", str(path), with_attributes)
            figures = 5 * with_attributes, f"{seconds:.1f} s", f"{peak:,.0f} MB"
            yield [f"{size:,}", f"`{spelling}`", *figures]


def read_with_pm4py(path):
    import pm4py

    return timed(lambda: pm4py.read_xes(path, show_progress_bar=False))[1], peak_megabytes()


def reading_xes():
    yield ["log", "pm4py", "wfalearn", "speed-up", "process peak, theirs / ours"]
    for name in ("bpic12", "bpic13_incidents", "bpic20_domestic"):
        path = str(DATA / "events" / f"{name}.xes.gz")
        theirs, ours = (
            isolated("logs", "read_with_pm4py", path),
            isolated("logs", "read_log", path, True),
        )
        times = f"{theirs[0]:.1f} s", f"{ours[0]:.1f} s", f"{theirs[0] / ours[0]:.1f}x"
        yield [name, *times, f"{theirs[1]:,.0f} / {ours[1]:,.0f} MB"]
