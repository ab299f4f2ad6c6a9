"""Trees in Penn brackets."""

import re

from wfalearn.data.tree import TOPS, Tree
from wfalearn.formats.files import PathLike
from wfalearn.formats.source import open_source
from wfalearn.runtime.errors import InputError, require

TOKEN = re.compile(r"[()]|[^\s()]+")
COMMENTS = ("#", "*", "%", ";", "<")


def read_trees(
    path: PathLike, *, labelled: bool | None = None, encoding: str | None = None
) -> list[Tree]:
    """Read a file of bracketed trees, which may span lines. Nothing in them is changed.

    Args:
        labelled: False if no bracket has a label, as in `((the dog) barks)`. By default that is
            assumed if many brackets have none, and some words have no tag.
    """
    with open_source(path, encoding) as source:
        trees = parse_trees(source.read(), labelled=labelled, name=source.name)
    require(trees, f"{source.name} holds no trees.")
    return trees


def parse_trees(text: str, *, labelled: bool | None = None, name: str = "The text") -> list[Tree]:
    """Like `read_trees`, from a string."""
    trees = _parse(text, labelled is not False, name)
    # Labelled brackets always begin with a label, except for one around the whole tree.
    n_blank = sum(
        "" in tree.labels[1:] or (tree.label == "" and tree.arities[0] > 1) for tree in trees
    )
    if labelled is None and 4 * n_blank > len(trees) and any(None in t.tags for t in trees):
        return _parse(text, False, name)
    return trees


def _parse(text: str, labelled: bool, name: str) -> list[Tree]:
    trees: list[Tree] = []
    labels: list[str] = []
    arities: list[int] = []
    stack: list[int] = []
    opened, wants_label = 0, False

    def unclosed() -> InputError:
        return InputError(
            f"{name}, line {opened}: the tree that begins here lacks {len(stack)} closing "
            f"bracket{'s' * (len(stack) > 1)}."
        )

    for number, line in enumerate(text.split("\n"), 1):
        if not stack and line.lstrip().startswith(COMMENTS):
            continue
        for token in TOKEN.findall(line):
            if token == ")":
                if not stack:
                    raise InputError(f"{name}, line {number}: a closing bracket has no partner.")
                stack.pop()
                wants_label = False
                if not stack:
                    trees.append(Tree.flat(zip(labels, arities, strict=True)))
                    labels, arities = [], []
            elif wants_label and token != "(":
                if len(stack) > 1 and token == labels[0] and token in TOPS:
                    stack.pop()
                    raise unclosed()
                labels[-1], wants_label = token, False
            elif stack or token == "(":
                if stack:
                    arities[stack[-1]] += 1
                else:
                    opened = number
                labels.append("" if token == "(" else token)
                arities.append(0)
                if token == "(":
                    stack.append(len(labels) - 1)
                    wants_label = labelled
            else:
                raise InputError(
                    f"{name}, line {number}: {token!r:.40} stands outside any bracket."
                )
    if stack:
        raise unclosed()
    return trees
