"""`fit --task tag`."""

from wfalearn.tasks.task import STATES, Commands, Option, Task


def _commands() -> Commands:
    from wfalearn.tasks.tagging.commands import COMMANDS

    return COMMANDS


def _estimators() -> dict[str, type]:
    from wfalearn.tasks.tagging.estimator import Tagger

    return {"Tagger": Tagger}


METHOD = Option("method", str, "For tag: spectral.")
TAG = Task("tag", _commands, _estimators, {"fit": (METHOD, STATES)})
