"""Opening the model that a command is given."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wfalearn.runtime.errors import InputError, require

if TYPE_CHECKING:
    from wfalearn.tasks.sequences.model import FittedSequences


@contextmanager
def opened(path: Path, jobs: int = -1) -> Iterator[Any]:
    """Load a model, and give it threads. A bare automaton is a model of sequences."""
    from wfalearn.runtime.threads import threads
    from wfalearn.tasks.saving import load_model

    with threads(jobs):
        model = load_model(path)
        if not hasattr(model, "task"):
            from wfalearn.automata.wfa import WFA
            from wfalearn.tasks.sequences.kinds import FittedGiven

            message = f"{path} holds an automaton to use from Python, not a model."
            require(isinstance(model, WFA), message)
            model = FittedGiven.of(model)
        yield model


@contextmanager
def opened_for_sequences(path: Path, jobs: int = -1) -> Iterator[FittedSequences]:
    with opened(path, jobs) as model:
        if model.task != "model":
            raise not_of_sequences(model.task, path)
        yield model


def not_of_sequences(task: str, path: Path) -> InputError:
    return InputError(f"{path} was fitted with --task {task}, and this needs a model of sequences.")
