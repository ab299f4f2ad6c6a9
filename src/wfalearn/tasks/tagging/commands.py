"""Tagging on the command line."""

from itertools import chain
from operator import eq
from typing import Any

from wfalearn.data.corpus import Corpus
from wfalearn.runtime.errors import require
from wfalearn.tasks.tagging.files import FIELDS, Tagged, format_columns, format_conllu, read_tagged
from wfalearn.tasks.tagging.model import FittedTagger
from wfalearn.tasks.task import Commands, Job
from wfalearn.terminal.console import say
from wfalearn.terminal.tables import names_a_table, suffix_of, write_table, write_text


def _read(job: Job, fitted: FittedTagger | None, labelled: bool = True) -> tuple[Tagged, Any]:
    """Read the job's file as a model's own was read. Also return the name of the column of tags."""
    like = dict(fitted.reading) | {"tags": set(map(str, fitted.tags))} if fitted else {}
    options = job.reading_options("label", "encoding")
    label = options.pop("label", None)
    tagged = read_tagged(job.data, label, labelled=labelled, like=like, **options)
    if tagged.lines and label and label.isdecimal():
        label = FIELDS[int(label) - 1]
    return tagged, label or like.get("label")


def prepare(job: Job, method: str = "auto", n_states: int | None = None) -> tuple:
    from wfalearn.tasks.tagging.estimator import Tagger  # loads scikit-learn

    (words, tags, _), label = _read(job, None)
    corpus = Corpus(words)
    assert tags is not None
    say(f"Read {corpus.summary()}. Its first word is {words[0][0]!r:.40}: {tags[0][0]!r:.40}")
    corpus.reading = corpus.reading.but(label=label)
    method = "spectral" if n_states and method == "auto" else method
    return Tagger(method, n_states="auto" if n_states is None else n_states), corpus, tags


def predict(job: Job, fitted: FittedTagger) -> None:
    source, label = _read(job, fitted, labelled=False)
    tags = fitted.predict(source.words)
    if names_a_table(job.output):
        rows = (
            (key, position, *pair)
            for key, sentence in enumerate(zip(source.words, tags, strict=True), 1)
            for position, pair in enumerate(zip(*sentence, strict=True), 1)
        )
        write_table(["id", "position", "word", "tag"], rows, job.output)
        return
    suffix = suffix_of(job.output)
    is_conllu = suffix == ".conllu" or (source.lines and suffix not in (".tsv", ".txt"))
    text = format_conllu(source, tags, label) if is_conllu else format_columns(source.words, tags)
    write_text(text, job.output)


def evaluate(job: Job, fitted: FittedTagger) -> dict[str, float]:
    (words, truth, _), _ = _read(job, fitted)
    assert truth is not None
    has_tags = set(map(str, fitted.tags)) & set(chain.from_iterable(truth))
    require(has_tags, f"{job.data} has none of the model's tags; name their column with --label.")
    guesses = [list(map(str, tags)) for tags in fitted.predict(words)]
    n_right = sum(map(eq, chain.from_iterable(guesses), chain.from_iterable(truth), strict=True))
    sentence_accuracy = sum(map(eq, guesses, truth, strict=True)) / len(truth)
    return {"accuracy": n_right / sum(map(len, truth)), "sentence_accuracy": sentence_accuracy}


COMMANDS = Commands(prepare, predict, evaluate)
