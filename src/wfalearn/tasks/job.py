"""What `fit`, `predict` and `evaluate` do for each task. A task's module loads when it is used.

Each has `prepare`, which returns an estimator and the arguments of its `fit`; `predict`, which
writes the output; and `evaluate`, which returns measures. Their keywords are the options they take.
"""

import inspect
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple

from wfalearn.runtime.errors import require
from wfalearn.terminal.options import ReadOptions, as_flags, given

Task = Literal["model", "classify", "regress", "tag", "transduce", "control", "parse", "trees"]
MODULES = {
    "model": "sequences",
    "classify": "labels",
    "regress": "labels",
    "tag": "tags",
    "transduce": "pairs",
    "control": "control",
    "parse": "parsing",
    "trees": "trees",
}
FOR_CLASSES = ("balanced", "top")


class Job(NamedTuple):
    task: str
    data: str
    reading: ReadOptions
    output: Path | None = None
    n_jobs: int = -1
    on_cluster: bool = False

    def reading_options(self, *usable: str) -> dict[str, Any]:
        """Return the reading options that were given, which must be among the usable ones."""
        options = given(**asdict(self.reading))
        self._check(options, usable)
        return options

    def _check(self, options: Iterable[str], usable: Sequence[str]) -> None:
        refused = [key for key in options if key not in usable]
        listed = [key for key in usable if self.task != "regress" or key not in FOR_CLASSES]
        instead = f" It takes {as_flags(listed)}." if listed else ""
        require(not refused, f"The task {self.task} does not take {as_flags(refused)}.{instead}")

    def run(self, step: str, *arguments: Any, **options: Any) -> Any:
        function = getattr(import_module(f"{__name__}.{MODULES[self.task]}"), step)
        signature = inspect.getfullargspec(function)
        if not signature.varkw:
            self._check(options, signature.args[1 + len(arguments) :])
        return function(self, *arguments, **options)
