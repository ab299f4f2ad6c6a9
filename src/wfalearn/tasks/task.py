"""The record that tells the command line and the model file about a task.

A task's own `task.py` must stay light, since `--help` imports them all. So it names its commands
and its estimators by functions that import them.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, NamedTuple

from wfalearn.runtime.errors import require
from wfalearn.terminal.options import ReadOptions, as_flags, given


class Option(NamedTuple):
    """An option of `fit`, `predict` or `evaluate`. Tasks may share a name, each with its own help.

    Attributes:
        name: The keyword of the task's function. The flag is this, without any `n_`.
        type: `bool` for a flag, or the type of its value.
    """

    name: str
    type: Any
    help: str
    group: str = "Task"


EFFORT = Option(
    "effort",
    Literal["quick", "normal", "thorough"],
    "Seconds, up to half a minute (the default), or minutes.",
)
STATES = Option("n_states", int, "The number of states of one automaton.")


class Job(NamedTuple):
    """What a command was given, whatever its task."""

    task: str
    data: str
    reading: ReadOptions
    output: Path | None = None
    on_cluster: bool = False
    keep_symbols: bool = False

    @property
    def is_guessed(self) -> bool:
        """Whether the user has left the layout to the reader, and not vouched for the symbols."""
        own = self.reading
        options = own.format, own.separator, own.split, own.symbol, own.sequence
        return not (self.keep_symbols or any(options))

    def reading_options(self, *usable: str) -> dict[str, Any]:
        """Return the reading options that were given, which must be among the usable ones."""
        options = given(**asdict(self.reading))
        _check_options(self.task, options, usable)
        return options


class Commands(NamedTuple):
    """What a task does on the command line. Each function takes the options given as keywords.

    Attributes:
        prepare: Takes a job. Returns an estimator, and then the arguments of its `fit`.
        predict: Takes a job and a model, and writes the output. So does `score`.
        evaluate: Takes a job and a model, and returns measures by name.
        update: Takes a job and a fitted estimator, and returns the data for `partial_fit`.
        sample: Takes a model, the count, prefix, maximum length and seed, and the output.
        rehearsal: A module that compiles the default learner's later kernels when it is run.
    """

    prepare: Callable[..., tuple]
    predict: Callable[..., None]
    evaluate: Callable[..., dict[str, float]]
    score: Callable[[Job, Any], None] | None = None
    update: Callable[..., Any] | None = None
    sample: Callable[[Any, int, str, int | None, int, Path | None], None] | None = None
    rehearsal: str | None = None


class Task(NamedTuple):
    """A job that `fit --task` can learn.

    Attributes:
        commands: Imports them, and with them the task's model, but not scikit-learn.
        estimators: Imports them. Their keys are their tags in a model file.
        options: For each of `fit`, `predict` and `evaluate`, the options that it takes.
    """

    name: str
    commands: Callable[[], Commands]
    estimators: Callable[[], Mapping[str, type]]
    options: Mapping[str, Sequence[Option]]

    def checked(self, command: str, values: Any) -> dict[str, Any]:
        """Return the options that were given in a dataclass, which the task must take."""
        options = given(**vars(values))
        _check_options(self.name, options, [each.name for each in self.options.get(command, ())])
        return options


def _check_options(task: str, options: Iterable[str], usable: Sequence[str]) -> None:
    refused = [name for name in options if name not in usable]
    instead = f" It takes {as_flags(usable)}." if usable else ""
    require(not refused, f"The task {task} does not take {as_flags(refused)}.{instead}")
