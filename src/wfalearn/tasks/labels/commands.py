"""Classification and regression on the command line."""

from collections import Counter
from itertools import count
from typing import Any

import numpy as np

import wfalearn as wl
from wfalearn.formats.numbers import as_numbers
from wfalearn.predictors.protocol import likeliest
from wfalearn.runtime.errors import InputError, require
from wfalearn.tasks.inputs import read_for
from wfalearn.tasks.labels.measures import class_measures, value_measures
from wfalearn.tasks.labels.targets import as_values
from wfalearn.tasks.task import Commands, Job
from wfalearn.terminal.console import say
from wfalearn.terminal.tables import write_table

# As R, pandas, Excel, SQL and Weka write a missing value, in lower case.
MISSING_MARKS = ("na", "n/a", "#n/a", "nan", "null", "<na>", "?")


def prepare(
    job: Job,
    method: str = "auto",
    effort: str = "normal",
    n_states: int | None = None,
    balanced: bool = False,
) -> tuple:
    require(
        effort == "normal" or (method == "auto" and n_states is None),
        "--effort is for the default learner, so it does not go with --method or --states.",
    )
    model: Any = wl.SequenceClassifier if job.task == "classify" else wl.SequenceRegressor
    model = model("gradient" if n_states and method == "auto" else method)
    model.set_params(effort=effort, n_states="auto" if n_states is None else n_states)
    if balanced:
        require(job.task == "classify", "--balanced is for --task classify.")
        model.set_params(class_weight="balanced")
    corpus = _with_labels(
        job, wl.read_sequences(job.data, labelled=True, **job.reading.for_sequences())
    )
    say(f"Read {corpus.summary()}")
    require(len(corpus.batch.tokens), f"Every sequence of {job.data} is empty.")
    if job.task == "classify":
        sizes = Counter(corpus.labels).most_common()
        listed = ", ".join(f"{label!r:.30} ({n:,})" for label, n in sizes[:20])
        say(f"{len(sizes):,} classes: {listed}{', ...' * (len(sizes) > 20)}")
        for label, n in sizes:  # NA may as well be Namibia, so it is neither dropped nor refused
            if str(label).lower() in MISSING_MARKS:
                say(
                    f"{label!r} is learned as a class. If it means that there is no label, "
                    f"remove those {n:,} sequences."
                )
    return model, corpus


def _with_labels(job: Job, corpus: wl.Corpus) -> wl.Corpus:
    """Leave out the strings that a competition's file marks as having no label."""
    is_labelled = np.array([label is not None for label in corpus.labels or ()])
    if not is_labelled.all():
        say(f"Left out {np.sum(~is_labelled):,} sequences that are marked as unlabelled.")
        corpus = corpus[is_labelled]
    if job.task == "regress":
        try:
            values = as_values(corpus.labels or [], lambda i: f"of sequence {corpus.ids[i]}")
        except InputError as error:
            raise InputError(f"{job.data}: {error}") from None
        corpus.labels = values.tolist()
    return corpus


def predict(job: Job, fitted: Any, top: int = 1, explain: bool = False) -> None:
    require(
        top == 1 or (job.task == "classify" and not explain),
        "--top ranks classes; it does not go with --explain or with the task regress.",
    )
    corpus = read_for(fitted, job.data, job.reading)
    name = "label" if job.task == "classify" else "value"
    rows: Any
    if explain:
        columns = ["id", name, "position", "symbol", "influence"]
        each = corpus.ids, fitted.predict(corpus).tolist(), corpus, fitted.explain(corpus)
        rows = (
            (key, guess, position, *pair)
            for key, guess, symbols, influences in zip(*each, strict=True)
            for position, pair in enumerate(zip(symbols, influences.tolist(), strict=True), 1)
        )
    elif job.task == "regress":
        columns, rows = ["id", name], zip(corpus.ids, fitted.predict(corpus).tolist(), strict=True)
    else:
        columns, chances = ["id", "rank", name, "probability"], fitted.predict_proba(corpus)
        best = likeliest(chances, min(top, chances.shape[1]))
        ranked = fitted.classes_[best].tolist(), np.take_along_axis(chances, best, 1).tolist()
        rows = (
            (key, rank, *pair)
            for key, *lists in zip(corpus.ids, *ranked, strict=True)
            for rank, pair in enumerate(zip(*lists, strict=True), 1)
        )
    write_table(columns, rows, job.output)


def evaluate(job: Job, fitted: Any) -> dict[str, float]:
    corpus = _with_labels(job, read_for(fitted, job.data, job.reading, labelled=True))
    if job.task == "regress":
        return value_measures(fitted.predict(corpus), np.array(corpus.labels))
    # A file cannot tell the class 1 from the word "1", and may write it as 1.0.
    by_name = {str(label): code for code, label in enumerate(fitted.labels_)}
    by_value = dict(zip(as_numbers(list(fitted.labels_)).tolist(), count()))
    labels = corpus.labels or []
    pairs = zip(labels, as_numbers(labels).tolist(), strict=True)
    truth = np.array([by_name.get(str(label), by_value.get(value, -1)) for label, value in pairs])
    require(
        truth.max() >= 0,
        f"{job.data} has labels such as {labels[0]!r:.40}, and none of the model's, "
        f"such as {fitted.labels_[0]!r:.40}.",
    )
    if (truth < 0).any():
        example = labels[int(truth.argmin())]
        say(f"Labels that the model does not know: {np.sum(truth < 0):,}, such as {example!r:.40}.")
    return class_measures(fitted.predict_proba(corpus), truth)


COMMANDS = Commands(prepare, predict, evaluate)
