"""`fit --task transduce`."""

from pathlib import Path

from wfalearn.tasks.task import EFFORT, Commands, Option, Task


def _commands() -> Commands:
    from wfalearn.tasks.transduction.commands import COMMANDS

    return COMMANDS


def _estimators() -> dict[str, type]:
    from wfalearn.tasks.transduction.estimator import Transducer

    return {"Transducer": Transducer}


LEXICON = Option(
    "lexicon", Path, "A file of the outputs that a transducer may give, one to a line."
)
TOP = Option("top", int, "One output.")
OPTIONS = {"fit": (EFFORT,), "predict": (TOP, LEXICON), "evaluate": (LEXICON,)}
TRANSDUCE = Task("transduce", _commands, _estimators, OPTIONS)
