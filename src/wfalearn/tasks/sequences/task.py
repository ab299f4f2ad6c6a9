"""`fit --task model`, the default."""

from pathlib import Path
from typing import Literal

from wfalearn.tasks.task import EFFORT, STATES, Commands, Option, Task


def _commands() -> Commands:
    from wfalearn.tasks.sequences import kinds  # noqa: F401  (declares what a file may hold)
    from wfalearn.tasks.sequences.commands import COMMANDS

    return COMMANDS


def _estimators() -> dict[str, type]:
    from wfalearn.tasks.sequences.estimators import ESTIMATORS

    return ESTIMATORS


SPECTRAL, AHEAD = "Spectral method", "Looking further ahead"
Statistic = Literal["string", "prefix", "substring", "trajectory"]
Basis = Literal["all", "frequent", "matching"]
Symbols = tuple[str, ...]

FIT = (
    Option("method", str, "If not auto. For model: spectral, em, ngram, merging, recurrent."),
    EFFORT,
    STATES._replace(help=f"{STATES.help} With no method, model learns it by em."),
    Option("order", int, "The order of an n-gram."),
    Option("no_ends", bool, "The sequences are stretches of a process that never stops."),
    Option("hankel", Statistic, "What the Hankel block counts.", SPECTRAL),
    Option("basis", Basis, "Which strings index the block.", SPECTRAL),
    Option("basis_length", int, "The longest string in the basis.", SPECTRAL),
    Option("max_memory", float, "Gigabytes above which a basis is refused.", SPECTRAL),
)
PREDICT = (
    Option("top", int, "How many to rank. By default 5 next symbols."),
    Option("ranking", bool, "Write SPiCe's ranking file, with -1 for the end."),
    Option("continuations", bool, "Give the likeliest ways to finish.", AHEAD),
    Option("steps_left", bool, "Add the expected number of symbols still to come.", AHEAD),
    Option(
        "occurs", Symbols, "Add the chance that this symbol still occurs. May be repeated.", AHEAD
    ),
    Option("horizon", int, "Look no further than this many steps: 1,000 if sequences end.", AHEAD),
)
EVALUATE = (
    Option("targets", Path, "SPiCe targets, for the NDCG@5 of the data as prefixes."),
    Option("solution", Path, "A PAutomaC solution, for the PAutomaC score."),
)
MODEL = Task(
    "model", _commands, _estimators, {"fit": FIT, "predict": PREDICT, "evaluate": EVALUATE}
)
