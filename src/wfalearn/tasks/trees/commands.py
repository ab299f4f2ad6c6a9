"""Models of trees on the command line."""

from wfalearn.data.tree import Tree
from wfalearn.formats.penn import read_trees
from wfalearn.runtime.units import in_bits
from wfalearn.tasks.task import Commands, Job
from wfalearn.tasks.trees.model import FittedTreeModel
from wfalearn.terminal.console import say
from wfalearn.terminal.tables import write_table


def _read(job: Job) -> list[Tree]:
    return read_trees(job.data, **job.reading_options("encoding"))


def prepare(job: Job, n_states: int | None = None) -> tuple:
    from wfalearn.tasks.trees.estimator import TreeModel

    trees = _read(job)
    say(f"Read {len(trees):,} trees with {sum(len(tree.labels) for tree in trees):,} nodes")
    return TreeModel("auto" if n_states is None else n_states), trees


def score(job: Job, model: FittedTreeModel) -> None:
    logs = model.score_samples(_read(job)).tolist()
    write_table(["id", "log_probability"], enumerate(logs, 1), job.output)


def evaluate(job: Job, model: FittedTreeModel) -> dict[str, float]:
    return {"bits_per_node": in_bits(-model.score(_read(job)))}


COMMANDS = Commands(prepare, score, evaluate, score)
