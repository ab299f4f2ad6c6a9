"""`fit --task classify` and `fit --task regress`."""

from wfalearn.tasks.task import EFFORT, STATES, Commands, Option, Task


def _commands() -> Commands:
    from wfalearn.tasks.labels.commands import COMMANDS

    return COMMANDS


def _estimators() -> dict[str, type]:
    from wfalearn.tasks.labels.estimator import SequenceClassifier, SequenceRegressor

    return {"SequenceClassifier": SequenceClassifier, "SequenceRegressor": SequenceRegressor}


FIT = (
    Option("method", str, "For labels: gradient, completion, and for classes generative, merging."),
    EFFORT,
    STATES._replace(help="For labels it is learned by gradient."),
)
EXPLAIN = Option("explain", bool, "Give what each position adds to a class or a value.")
CLASSIFY = Task(
    "classify",
    _commands,
    _estimators,
    {
        "fit": (*FIT, Option("balanced", bool, "Give every class the same weight.")),
        "predict": (Option("top", int, "One class."), EXPLAIN),
    },
)
REGRESS = Task("regress", _commands, _estimators, {"fit": FIT, "predict": (EXPLAIN,)})
