"""Labelled bracket scores."""

from collections import Counter
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from wfalearn.data.forest import as_trees
from wfalearn.data.tree import Tree
from wfalearn.runtime.errors import require


def cleaned_trees(trees: Iterable[Any]) -> list[Tree]:
    """Drop function tags and empty elements, and the trees that have nothing else."""
    return [tree for tree in map(Tree.cleaned, as_trees(trees)) if tree]


def _brackets(tree: Tree) -> Counter[tuple[Any, int, int]]:
    """Count the label, first word and stop of each node that is above more than a word."""
    before = [0, *accumulate(not arity for arity in tree.arities)]
    return Counter(
        (label, before[node], before[end])
        for node, (label, end) in enumerate(zip(tree.labels, tree.ends(), strict=True))
        if end - node > 2
    )


def bracket_scores(guesses: Iterable[Any], truth: Iterable[Any]) -> dict[str, float]:
    """Compare parses with true trees, by their labelled brackets (PARSEVAL).

    Function tags, empty elements and a top node that only wraps the rest are not scored.
    Punctuation is.

    Args:
        guesses: Trees, or anything that `Tree.of` takes.
        truth: The true tree of each, over the same words.

    Returns:
        `f1`, `precision` and `recall`; `exact`, the share of trees with all their brackets right;
        and `tag_accuracy`. Each is from 0 to 1.

    Examples:
        >>> guess, gold = wl.parse_trees("(S (N dogs) (V bark)) (S (NP (N dogs)) (V bark))")
        >>> scores = wl.bracket_scores([guess], [gold])
        >>> scores["precision"], scores["recall"]
        (1.0, 0.5)
    """
    ours = [tree.cleaned() or tree for tree in as_trees(guesses)]
    theirs = [tree.cleaned() or tree for tree in as_trees(truth)]
    sizes = f"There are {len(ours)} guesses and {len(theirs)} true trees."
    require(len(ours) == len(theirs) > 0, sizes)
    n_right = n_guessed = n_true = n_exact = 0
    tags: list[bool] = []
    for row, (guess, gold) in enumerate(zip(ours, theirs, strict=True)):
        is_aligned = len(guess.words) == len(gold.words)
        require(is_aligned, f"The trees at index {row} have different words.")
        guessed, true = _brackets(guess), _brackets(gold)
        n_right += (guessed & true).total()
        n_guessed += guessed.total()
        n_true += true.total()
        n_exact += guessed == true
        tags += [a == b for a, b in zip(guess.tags, gold.tags, strict=True)]
    return {
        "f1": 2 * n_right / (n_guessed + n_true) if n_guessed + n_true else 1.0,
        "precision": n_right / n_guessed if n_guessed else 1.0,
        "recall": n_right / n_true if n_true else 1.0,
        "exact": n_exact / len(ours),
        "tag_accuracy": sum(tags) / len(tags),
    }
