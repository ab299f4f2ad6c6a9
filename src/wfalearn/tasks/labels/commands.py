"""Classification and regression on the command line."""

from collections import Counter
from itertools import count
from typing import Any

import numpy as np
import scipy

from wfalearn.data.corpus import Corpus
from wfalearn.formats.numbers import as_numbers
from wfalearn.formats.plausibility import check_plausible
from wfalearn.formats.sequences import read_sequences
from wfalearn.predictors.protocol import likeliest
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError, require
from wfalearn.tasks.inputs import read_for
from wfalearn.tasks.labels.model import FittedClassifier, FittedRegressor
from wfalearn.tasks.labels.targets import as_values
from wfalearn.tasks.task import Commands, Job
from wfalearn.terminal.console import say
from wfalearn.terminal.tables import write_table

# As R, pandas, Excel, SQL and Weka write a missing value, in lower case.
MISSING_MARKS = ("na", "n/a", "#n/a", "nan", "null", "<na>", "?")
Fitted = FittedClassifier | FittedRegressor


def prepare(
    job: Job,
    method: str = "auto",
    effort: str = "normal",
    n_states: int | None = None,
    balanced: bool = False,
) -> tuple:
    from wfalearn.tasks.labels.estimator import SequenceClassifier, SequenceRegressor

    require(
        effort == "normal" or (method == "auto" and n_states is None),
        "--effort is for the default learner, so it does not go with --method or --states.",
    )
    require(job.task == "classify" or not balanced, "--balanced is for --task classify.")
    method = "gradient" if n_states and method == "auto" else method
    kind = SequenceClassifier if job.task == "classify" else SequenceRegressor
    estimator = kind(method, effort=effort, n_states="auto" if n_states is None else n_states)
    if balanced:
        estimator.set_params(class_weight="balanced")
    corpus = read_sequences(job.data, labelled=True, **job.reading.for_sequences())
    corpus = _with_labels(job, corpus)
    say(f"Read {corpus.summary()}")
    if job.is_guessed:
        check_plausible(corpus, job.data)
    require(len(corpus.batch.tokens), f"Every sequence of {job.data} is empty.")
    if job.task == "classify":
        sizes = Counter(corpus.labels).most_common()
        listed = ", ".join(f"{label!r:.30} ({n:,})" for label, n in sizes[:20])
        say(f"{len(sizes):,} classes: {listed}{', ...' if len(sizes) > 20 else ''}")
        for label, n in sizes:  # NA may as well be Namibia, so it is neither dropped nor refused
            if str(label).lower() in MISSING_MARKS:
                advice = f"If it means that there is no label, remove those {n:,} sequences."
                say(f"{label!r} is learned as a class. {advice}")
    return estimator, corpus


def _with_labels(job: Job, corpus: Corpus) -> Corpus:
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


def predict(job: Job, model: Fitted, top: int = 1, explain: bool = False) -> None:
    require(
        top == 1 or (job.task == "classify" and not explain),
        "--top ranks classes; it does not go with --explain or with the task regress.",
    )
    corpus = read_for(model, job.data, job.reading)
    name = "label" if job.task == "classify" else "value"
    rows: Any
    if explain:
        columns = ["id", name, "position", "symbol", "influence"]
        each = corpus.ids, model.predict(corpus).tolist(), corpus, model.explain(corpus)
        rows = (
            (key, guess, position, *pair)
            for key, guess, symbols, influences in zip(*each, strict=True)
            for position, pair in enumerate(zip(symbols, influences.tolist(), strict=True), 1)
        )
    elif isinstance(model, FittedRegressor):
        columns, rows = ["id", name], zip(corpus.ids, model.predict(corpus).tolist(), strict=True)
    else:
        columns, probabilities = ["id", "rank", name, "probability"], model.predict_proba(corpus)
        best = likeliest(probabilities, min(top, probabilities.shape[1]))
        ranked = model.classes[best], np.take_along_axis(probabilities, best, axis=1)
        rows = (
            (key, rank, *pair)
            for key, *lists in zip(corpus.ids, *(part.tolist() for part in ranked), strict=True)
            for rank, pair in enumerate(zip(*lists, strict=True), 1)
        )
    write_table(columns, rows, job.output)


def evaluate(job: Job, model: Fitted) -> dict[str, float]:
    corpus = _with_labels(job, read_for(model, job.data, job.reading, labelled=True))
    if isinstance(model, FittedRegressor):
        return _value_measures(model.predict(corpus), np.array(corpus.labels))
    # A file cannot tell the class 1 from the word "1", and may write it as 1.0.
    by_name = {str(label): code for code, label in enumerate(model.labels)}
    by_value = dict(zip(as_numbers(list(model.labels)).tolist(), count()))
    labels = corpus.labels or []
    pairs = zip(labels, as_numbers(labels).tolist(), strict=True)
    truth = np.array([by_name.get(str(label), by_value.get(value, -1)) for label, value in pairs])
    require(
        truth.max() >= 0,
        f"{job.data} has labels such as {labels[0]!r:.40}, and none of the model's, "
        f"such as {model.labels[0]!r:.40}.",
    )
    if (truth < 0).any():
        example = labels[int(truth.argmin())]
        say(f"Labels that the model does not know: {np.sum(truth < 0):,}, such as {example!r:.40}.")
    return _class_measures(model.predict_proba(corpus), truth)


def _class_measures(probabilities: Array, truth: Array) -> dict[str, float]:
    """A truth of -1 is a class that the model lacks, and is wrong. Some truth must be known."""
    is_right, is_known = probabilities.argmax(axis=1) == truth, truth >= 0
    recalls = [is_right[truth == label].mean() for label in np.unique(truth)]
    measures = {"accuracy": is_right.mean(), "balanced_accuracy": np.mean(recalls)}
    measures["log_loss"] = -np.log(probabilities[is_known, truth[is_known]].clip(1e-300)).mean()
    return {name: float(value) for name, value in measures.items()}


def _value_measures(guesses: Array, truth: Array) -> dict[str, float]:
    """What a constant leaves undefined is left out."""
    errors = guesses - truth
    measures = {"rmse": np.sqrt(np.mean(errors**2)), "mae": np.abs(errors).mean()}
    if np.ptp(truth):
        measures["r2"] = 1 - np.mean(errors**2) / truth.var()
        if np.ptp(guesses):
            measures["spearman"] = scipy.stats.spearmanr(guesses, truth).statistic
    return {name: float(value) for name, value in measures.items()}


COMMANDS = Commands(prepare, predict, evaluate)
