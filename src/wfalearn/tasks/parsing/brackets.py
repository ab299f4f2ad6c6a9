"""Labelled bracket scores."""

from collections import Counter
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from wfalearn.data.forest import as_trees
from wfalearn.data.tree import Tree
from wfalearn.runtime.errors import require


def _brackets(tree: Tree) -> Counter[tuple[Any, int, int]]:
    before = [0, *accumulate(not arity for arity in tree.arities)]
    return Counter(
        (label, before[node], before[end])
        for node, (label, end) in enumerate(zip(tree.labels, tree.ends(), strict=True))
        if end - node > 2
    )


def bracket_scores(guesses: Iterable[Any], truth: Iterable[Any]) -> dict[str, float]:
    """Return labelled bracket F1, precision and recall, and the shares of right trees and tags.

    Function tags, empty elements and a top node that only wraps the rest are not scored.
    Punctuation is.
    """
    ours, theirs = (
        [tree.cleaned() or tree for tree in as_trees(side)] for side in (guesses, truth)
    )
    require(
        len(ours) == len(theirs) > 0, f"There are {len(ours)} guesses and {len(theirs)} true trees."
    )
    n_right = n_guessed = n_true = n_exact = 0
    tags: list[bool] = []
    for row, (guess, gold) in enumerate(zip(ours, theirs, strict=True)):
        require(
            len(guess.words) == len(gold.words), f"The trees at index {row} have different words."
        )
        guessed, true = _brackets(guess), _brackets(gold)
        n_right += (guessed & true).total()
        n_guessed, n_true = n_guessed + guessed.total(), n_true + true.total()
        n_exact += guessed == true
        tags += [a == b for a, b in zip(guess.tags, gold.tags, strict=True)]
    return {
        "f1": 2 * n_right / (n_guessed + n_true) if n_guessed + n_true else 1.0,
        "precision": n_right / n_guessed if n_guessed else 1.0,
        "recall": n_right / n_true if n_true else 1.0,
        "exact": n_exact / len(ours),
        "tag_accuracy": sum(tags) / len(tags),
    }
