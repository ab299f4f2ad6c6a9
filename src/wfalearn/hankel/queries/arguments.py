"""Checks of the arguments that `learn_function` and `learn_tree_function` share."""

from collections.abc import Iterable

from wfalearn.runtime.errors import require


def check_evidence(examples: object, counterexample: object) -> None:
    """Refuse examples that are not a list, and an equivalence oracle that is not a function."""
    require(
        isinstance(examples, Iterable) and not isinstance(examples, str | bytes),
        f"examples must be a list; got {examples!r:.80}. Write [example] for one.",
    )
    require(
        counterexample is None or callable(counterexample),
        "counterexample must be a function that takes an automaton and returns an input on which "
        "it is wrong, or None. Give known inputs as examples=.",
    )
