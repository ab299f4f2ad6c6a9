"""Tagging on the command line."""

from itertools import chain
from operator import eq

from wfalearn.data.corpus import Corpus
from wfalearn.runtime.errors import require
from wfalearn.tasks.tagging.conll import format_columns, format_conllu
from wfalearn.tasks.tagging.files import read_tagged
from wfalearn.tasks.tagging.model import FittedTagger
from wfalearn.tasks.tagging.tagged import Tagged
from wfalearn.tasks.task import Commands, Job
from wfalearn.terminal.console import say
from wfalearn.terminal.tables import names_a_table, suffix_of, write_table, write_text

OPTIONS = "label", "symbol", "case", "sequence", "split", "separator", "sheet", "encoding"


def _read(job: Job, fitted: FittedTagger, labelled: bool) -> Tagged:
    """Read the job's file as the model's own was read."""
    options, tags = job.reading_options(*OPTIONS), set(map(str, fitted.tags))
    return read_tagged(job.data, labelled=labelled, like=fitted.reading, tags=tags, **options)


def prepare(job: Job, method: str = "auto", n_states: int | None = None) -> tuple:
    from wfalearn.tasks.tagging.estimator import Tagger  # loads scikit-learn

    words, tags, _ = read_tagged(job.data, **job.reading_options(*OPTIONS))
    assert tags is not None
    corpus = Corpus(words)
    corpus.reading = words.reading
    first = (next(chain.from_iterable(side), "") for side in (words, tags))
    say(f"Read {corpus.summary()}. Its first word is {next(first)!r:.40}: {next(first)!r:.40}")
    method = "spectral" if n_states and method == "auto" else method
    return Tagger(method, n_states="auto" if n_states is None else n_states), corpus, tags


def predict(job: Job, fitted: FittedTagger) -> None:
    source = _read(job, fitted, labelled=False)
    tags = fitted.predict(source.words)
    if names_a_table(job.output):
        rows = (
            (key, position, *pair)
            for key, sentence in enumerate(zip(source.words, tags, strict=True), 1)
            for position, pair in enumerate(zip(*sentence, strict=True), 1)
        )
        write_table(["id", "position", "word", "tag"], rows, job.output)
        return
    suffix, label = suffix_of(job.output), job.reading.label or fitted.reading.label
    is_conllu = suffix == ".conllu" or (source.lines and suffix not in (".tsv", ".txt"))
    text = format_conllu(source, tags, label) if is_conllu else format_columns(source.words, tags)
    write_text(text, job.output)


def evaluate(job: Job, fitted: FittedTagger) -> dict[str, float]:
    words, truth, _ = _read(job, fitted, labelled=True)
    assert truth is not None
    has_tags = set(map(str, fitted.tags)) & set(chain.from_iterable(truth))
    require(has_tags, f"{job.data} has none of the model's tags; name their column with --label.")
    guesses = [list(map(str, tags)) for tags in fitted.predict(words)]
    n_right = sum(map(eq, chain.from_iterable(guesses), chain.from_iterable(truth), strict=True))
    sentence_accuracy = sum(map(eq, guesses, truth, strict=True)) / len(truth)
    return {"accuracy": n_right / sum(map(len, truth)), "sentence_accuracy": sentence_accuracy}


COMMANDS = Commands(prepare, predict, evaluate)
