"""The options of `fit`, `predict` and `evaluate`, gathered from every task."""

from dataclasses import field, make_dataclass
from pathlib import Path
from typing import Annotated, Any, get_origin

from cyclopts import Parameter

from wfalearn.tasks.registry import TASKS
from wfalearn.tasks.task import Option
from wfalearn.terminal.options import as_flags


def options_of(command: str) -> Any:
    """Return a dataclass with a field for each option that some task takes in a command."""
    by_name: dict[str, list[Option]] = {}
    for task in TASKS.values():
        for option in task.options.get(command, ()):
            by_name.setdefault(option.name, []).append(option)
    cls = make_dataclass(f"{command}_options", map(_field, by_name.values()), frozen=True)
    cls.__module__ = __name__  # cyclopts does not look into a class of the standard library
    return Parameter(name="*")(cls)


def files_among(options: Any) -> list[Path]:
    """Return the inputs that the options name, which an output must not replace."""
    return [value for value in vars(options).values() if isinstance(value, Path)]


def _field(alike: list[Option]) -> tuple[str, Any, Any]:
    name, kind, _, group = alike[0]
    help = ""
    for option in alike:
        help += "" if option.help in help else f" {option.help}"
    default = False if kind is bool else () if get_origin(kind) is tuple else None
    parameter = Parameter(name=as_flags([name]), help=help.strip(), group=group, show_default=False)
    annotation = Annotated[kind | None if default is None else kind, parameter]  # type: ignore[valid-type]
    return name, annotation, field(default=default)
