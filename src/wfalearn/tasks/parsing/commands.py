"""Parsing on the command line."""

from wfalearn.data.tree import Tree
from wfalearn.formats.penn import read_trees
from wfalearn.runtime.errors import require
from wfalearn.tasks.parsing.brackets import cleaned_trees
from wfalearn.tasks.parsing.files import read_sentences
from wfalearn.tasks.parsing.model import MOST_WORDS, FittedParser
from wfalearn.tasks.task import Commands, Job
from wfalearn.terminal.console import say
from wfalearn.terminal.tables import names_a_table, write_table, write_text


def _read(job: Job) -> list[Tree]:
    return read_trees(job.data, **job.reading_options("encoding"))


def prepare(job: Job, method: str = "auto", n_states: int | None = None) -> tuple:
    from wfalearn.tasks.parsing.estimator import Parser

    trees = _read(job)
    say(f"Read {len(trees):,} trees with {sum(len(tree.words) for tree in trees):,} words")
    return Parser(method, n_states="auto" if n_states is None else n_states), trees


def predict(job: Job, model: FittedParser) -> None:
    options = job.reading_options("label", "encoding")
    trees = model.predict(*read_sentences(job.data, set(map(str, model.tags)), **options))
    if names_a_table(job.output):
        write_table(["id", "tree"], enumerate(map(str, trees), 1), job.output)
    else:
        write_text("".join(f"{tree}\n" for tree in trees), job.output)


def evaluate(job: Job, model: FittedParser, max_length: int = MOST_WORDS) -> dict[str, float]:
    trees = cleaned_trees(_read(job))
    gold = [tree for tree in trees if len(tree.words) <= max_length]
    require(gold, f"{job.data} has no sentence of at most {max_length} words.")
    if len(gold) < len(trees):
        say(f"Left out {len(trees) - len(gold):,} sentences of over {max_length} words.")
    return {name: x for name, x in model.measures(gold).items() if name != "tag_accuracy"}


COMMANDS = Commands(prepare, predict, evaluate)
