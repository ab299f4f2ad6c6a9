"""What `fit`, `predict` and `evaluate` do for each task. A task's module loads when it is used.

Each has `prepare`, which returns an estimator and the arguments of its `fit`; `predict`, which
writes the output; and `evaluate`, which returns measures. Their keywords are the options they take.
"""

import inspect
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple

from wfalearn.cli.options import ReadOptions, as_flags
from wfalearn.runtime.errors import require

Task = Literal["model", "classify", "regress"]
MODULES = {"model": "sequences", "classify": "labels", "regress": "labels"}


class Job(NamedTuple):
    task: str
    data: str
    reading: ReadOptions
    output: Path | None = None

    def run(self, step: str, *arguments: Any, **options: Any) -> Any:
        function = getattr(import_module(f"{__name__}.{MODULES[self.task]}"), step)
        signature = inspect.getfullargspec(function)
        foreign = [] if signature.varkw else [key for key in options if key not in signature.args]
        require(not foreign, f"The task {self.task} does not take {as_flags(foreign)}.")
        return function(self, *arguments, **options)
