"""Anomalies in the file that a model learned from, and in later ones."""

import numpy as np
from harness import DATA, timed
from sklearn.ensemble import IsolationForest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import average_precision_score

import wfalearn as wl

SEEDS = range(5)
LOGS = {
    "helpdesk": "helpdesk.csv",
    "sepsis": "sepsis.csv",
    "BPI 2012": "bpic12.xes.gz",
    "BPI 2013": "bpic13_incidents.xes.gz",
    "BPI 2020": "bpic20_domestic.xes.gz",
}
N_NORMAL_TRACES, N_LATER_FAULTS = 3200, 3000


def read(name):
    return list(wl.read_sequences(DATA / "events" / name))


def shuffled(cases, rng):
    return [cases[row] for row in rng.permutation(len(cases))]


def damaged(case, symbols, rng, n_kinds=5):
    """Insert, drop or swap one event, insert a new one, or stop early."""
    while True:
        changed, place, kind = list(case), rng.integers(len(case)), rng.integers(n_kinds)
        if kind in (0, 3):
            extra = f"new {rng.integers(10**9)}" if kind else symbols[rng.integers(len(symbols))]
            changed.insert(rng.integers(len(case) + 1), extra)
        elif kind == 1:
            del changed[place]
        elif kind == 2:
            changed[place : place + 2] = changed[place : place + 2][::-1]
        else:
            del changed[place + 1 :]
        if changed != case:
            return changed


def with_faults(cases, share, rng):
    """Return the cases with a share of them damaged, and which those are."""
    symbols, cases = sorted({s for case in cases for s in case}), shuffled(cases, rng)
    n_faults = round(share * len(cases))
    log = [damaged(case, symbols, rng) for case in cases[:n_faults]] + cases[n_faults:]
    return log, np.arange(len(log)) < n_faults


def hdfs_split(normal, abnormal, n_faults, rng):
    """Return a history, which of its traces are abnormal, and later normal and abnormal ones."""
    normal, abnormal = shuffled(normal, rng), shuffled(abnormal, rng)
    log = abnormal[:n_faults] + normal[:N_NORMAL_TRACES]
    later = normal[N_NORMAL_TRACES:], abnormal[n_faults : n_faults + N_LATER_FAULTS]
    return log, np.arange(len(log)) < n_faults, *later


def judged(model, cases):
    """Return the scores and p-values, in the cases' order."""
    return np.transpose([anomaly[1:3] for anomaly in sorted(wl.anomalies(model, cases))])


def isolation_scores(log):
    counts = CountVectorizer(analyzer=list).fit_transform(log).toarray()
    return -IsolationForest(random_state=0).fit(counts).score_samples(counts)


def in_the_training_file():
    yield [
        "log", "average precision", "faults flagged at 5%", "others flagged", "time",
        "IsolationForest: precision", "time",
    ]  # fmt: skip
    hdfs = read("hdfs_train"), read("hdfs_test_abnormal")
    for name in ("HDFS", *LOGS):
        cases, results = None if name == "HDFS" else read(LOGS[name]), []
        for rng in map(np.random.default_rng, SEEDS):
            split = with_faults(cases, 0.02, rng) if cases else hdfs_split(*hdfs, 100, rng)
            log, is_fault = split[:2]
            (scores, p_values), seconds = timed(judged, wl.NGramModel(2).fit(log), log)
            forest, forest_seconds = timed(isolation_scores, log)
            precisions = [average_precision_score(is_fault, each) for each in (scores, forest)]
            flagged = [np.mean(p_values[rows] <= 0.05) for rows in (is_fault, ~is_fault)]
            results.append([*precisions, *flagged, seconds, forest_seconds])
        ours, forest, faults, others = np.mean(results, axis=0)[:4]
        seconds, forest_seconds = np.median(results, axis=0)[4:]
        yield [
            name, f"{ours:.2f}", f"{faults:.0%}", f"{others:.1%}", f"{seconds:.2f} s",
            f"{forest:.2f}", f"{forest_seconds:.2f} s",
        ]  # fmt: skip


def after_a_faulty_history():
    yield [
        "log", "faults in the history", "its other cases flagged at 5%", "later ones at 5%",
        "at 1%", "later faults caught at 1%",
    ]  # fmt: skip
    hdfs = read("hdfs_train"), read("hdfs_test_abnormal")
    for name in ("HDFS", "helpdesk", "sepsis"):
        cases = None if name == "HDFS" else read(LOGS[name])
        for share in (0, 0.03, 0.1):
            results = []
            for rng in map(np.random.default_rng, SEEDS):
                if cases:
                    cases, symbols = shuffled(cases, rng), sorted({s for x in cases for s in x})
                    later = cases[: len(cases) // 4]
                    log, is_fault = with_faults(cases[len(later) :], share, rng)
                    faults = [damaged(case, symbols, rng) for case in later]
                else:
                    n_faults = round(N_NORMAL_TRACES * share / (1 - share))
                    log, is_fault, later, faults = hdfs_split(*hdfs, n_faults, rng)
                model = wl.NGramModel(2).fit(log)
                own, new, odd = (judged(model, each)[1] for each in (log, later, faults))
                flagged = own[~is_fault] <= 0.05, new <= 0.05, new <= 0.01, odd <= 0.01
                results.append([each.mean() for each in flagged])
            yield [name, f"{share:.0%}", *(f"{x:.1%}" for x in np.mean(results, axis=0))]
