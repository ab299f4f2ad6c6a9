"""`fit --task control`."""

from wfalearn.tasks.task import STATES, Commands, Option, Task


def _commands() -> Commands:
    from wfalearn.tasks.control.commands import COMMANDS

    return COMMANDS


def _estimators() -> dict[str, type]:
    from wfalearn.tasks.control.estimator import PSR

    return {"PSR": PSR}


TOP = Option("top", int, "Every action.")
PLAN = Option("plan", str, "Actions, as A,B,C. Give what they would bring a controlled system.")
CONTROL = Task("control", _commands, _estimators, {"fit": (STATES,), "predict": (TOP, PLAN)})
