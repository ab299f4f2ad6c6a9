"""Models of trees on the command line."""

from typing import Any

import wfalearn as wl
from wfalearn.runtime.units import in_bits
from wfalearn.tasks.task import Commands, Job
from wfalearn.terminal.console import say
from wfalearn.terminal.tables import write_table


def read(job: Job) -> list[wl.Tree]:
    return wl.read_trees(job.data, **job.reading_options("encoding"))


def prepare(job: Job, n_states: int | None = None) -> tuple:
    trees = read(job)
    say(f"Read {len(trees):,} trees with {sum(len(tree.labels) for tree in trees):,} nodes")
    return wl.TreeModel("auto" if n_states is None else n_states), trees


def score(job: Job, fitted: Any) -> None:
    logs = fitted.score_samples(read(job)).tolist()
    write_table(["id", "log_probability"], enumerate(logs, 1), job.output)


predict = score


def evaluate(job: Job, fitted: Any) -> dict[str, float]:
    return {"bits_per_node": in_bits(-fitted.score(read(job)))}


COMMANDS = Commands(prepare, predict, evaluate, score)
