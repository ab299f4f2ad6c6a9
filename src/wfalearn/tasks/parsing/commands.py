"""Parsing on the command line."""

from typing import Any

import wfalearn as wl
from wfalearn.runtime.errors import require
from wfalearn.tasks.parsing.estimator import MOST_WORDS
from wfalearn.tasks.parsing.files import read_sentences
from wfalearn.tasks.task import Commands, Job
from wfalearn.terminal.console import say
from wfalearn.terminal.tables import write_table, write_text


def _read(job: Job) -> list[wl.Tree]:
    return wl.read_trees(job.data, **job.reading_options("encoding"))


def prepare(job: Job, method: str = "auto", n_states: int | None = None) -> tuple:
    trees = _read(job)
    say(f"Read {len(trees):,} trees with {sum(len(tree.words) for tree in trees):,} words")
    return wl.Parser(method, n_states="auto" if n_states is None else n_states), trees


def predict(job: Job, fitted: Any) -> None:
    options = job.reading_options("label", "encoding")
    trees = fitted.predict(*read_sentences(job.data, set(map(str, fitted.tags_)), **options))
    if job.output and job.output.suffix.lower() == ".csv":
        write_table(["id", "tree"], enumerate(map(str, trees), 1), job.output)
    else:
        write_text("".join(f"{tree}\n" for tree in trees), job.output)


def evaluate(job: Job, fitted: Any, max_length: int = MOST_WORDS) -> dict[str, float]:
    trees = [tree for tree in map(wl.Tree.cleaned, _read(job)) if tree]
    gold = [tree for tree in trees if len(tree.words) <= max_length]
    require(gold, f"{job.data} has no sentence of at most {max_length} words.")
    if len(gold) < len(trees):
        say(f"Left out {len(trees) - len(gold):,} sentences of over {max_length} words.")
    guesses = fitted.predict([tree.words for tree in gold], [tree.tags for tree in gold])
    measures = wl.bracket_scores(guesses, gold)
    return {name: value for name, value in measures.items() if name != "tag_accuracy"}


COMMANDS = Commands(prepare, predict, evaluate)
