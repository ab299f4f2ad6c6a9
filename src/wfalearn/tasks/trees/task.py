"""`fit --task trees`."""

from wfalearn.tasks.task import STATES, Commands, Task


def _commands() -> Commands:
    from wfalearn.tasks.trees.commands import COMMANDS

    return COMMANDS


def _estimators() -> dict[str, type]:
    from wfalearn.tasks.trees.estimator import TreeModel

    return {"TreeModel": TreeModel}


TREES = Task("trees", _commands, _estimators, {"fit": (STATES,)})
