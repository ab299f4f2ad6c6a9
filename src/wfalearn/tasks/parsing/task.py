"""`fit --task parse`."""

from wfalearn.tasks.task import STATES, Commands, Option, Task


def _commands() -> Commands:
    from wfalearn.tasks.parsing.commands import COMMANDS

    return COMMANDS


def _estimators() -> dict[str, type]:
    from wfalearn.tasks.parsing.estimator import Parser

    return {"Parser": Parser}


PARSE = Task(
    "parse",
    _commands,
    _estimators,
    {
        "fit": (Option("method", str, "For parse: spectral, em."), STATES),
        "evaluate": (
            Option("max_length", int, "Leave out sentences of more words, in measuring a parser."),
        ),
    },
)
