"""Tagging on the command line."""

from itertools import chain
from operator import eq
from typing import Any

import wfalearn as wl
from wfalearn.runtime.errors import require
from wfalearn.tasks.tagging.files import FIELDS, Tagged, format_columns, format_conllu
from wfalearn.tasks.task import Commands, Job
from wfalearn.terminal.console import say
from wfalearn.terminal.tables import write_table, write_text


def _read(job: Job, like: dict[str, Any], labelled: bool = True) -> tuple[Tagged, str | None]:
    options = job.reading_options("label", "encoding")
    label = options.pop("label", None)
    tagged = wl.read_tagged(job.data, label, labelled=labelled, like=like, **options)
    if tagged.lines and label and label.isdecimal():
        label = FIELDS[int(label) - 1]
    return tagged, label or like.get("label")


def _like(fitted: Any) -> dict[str, Any]:
    return {"label": fitted.reading_.get("label"), "tags": set(map(str, fitted.tags_))}


def prepare(job: Job, method: str = "auto", n_states: int | None = None) -> tuple:
    (words, tags, _), label = _read(job, {})
    corpus = wl.Corpus(words)
    assert tags is not None
    say(f"Read {corpus.summary()}. Its first word is {words[0][0]!r:.40}: {tags[0][0]!r:.40}")
    corpus.reading["label"] = label
    model = wl.Tagger("spectral" if n_states and method == "auto" else method)
    return model.set_params(n_states="auto" if n_states is None else n_states), corpus, tags


def predict(job: Job, fitted: Any) -> None:
    source, label = _read(job, _like(fitted), labelled=False)
    tags = fitted.predict(source.words)
    suffix = job.output.suffix.lower() if job.output else ""
    if suffix == ".csv":
        rows = (
            (key, position, *pair)
            for key, sentence in enumerate(zip(source.words, tags, strict=True), 1)
            for position, pair in enumerate(zip(*sentence, strict=True), 1)
        )
        write_table(["id", "position", "word", "tag"], rows, job.output)
        return
    is_conllu = suffix == ".conllu" or (source.lines and suffix not in (".tsv", ".txt"))
    text = format_conllu(source, tags, label) if is_conllu else format_columns(source.words, tags)
    write_text(text, job.output)


def evaluate(job: Job, fitted: Any) -> dict[str, float]:
    (words, truth, _), _ = _read(job, _like(fitted))
    assert truth is not None
    require(
        set(map(str, fitted.tags_)) & set(chain.from_iterable(truth)),
        f"{job.data} has none of the model's tags; name their column with --label.",
    )
    guesses = [list(map(str, tags)) for tags in fitted.predict(words)]
    n_right = sum(map(eq, chain.from_iterable(guesses), chain.from_iterable(truth)))
    return {
        "accuracy": n_right / sum(map(len, truth)),
        "sentence_accuracy": sum(map(eq, guesses, truth)) / len(truth),
    }


COMMANDS = Commands(prepare, predict, evaluate)
