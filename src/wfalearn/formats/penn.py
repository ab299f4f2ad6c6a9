"""Trees in Penn brackets."""

import re
from collections.abc import Collection
from typing import Any

from wfalearn.data.tree import ESCAPES, TOPS, Tree
from wfalearn.formats.files import PathLike
from wfalearn.formats.source import open_source
from wfalearn.formats.tagged import parse_tagged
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


def read_sentences(
    path: PathLike, tags: Collection[str], label: str | None = None, encoding: str | None = None
) -> tuple[list[list[Any]], list[list[Any]] | None]:
    """Read words to parse from trees, from tagged words or from plain lines.

    The file's tags come too, if most of them are among `tags`.
    """
    with open_source(path, encoding) as source:
        first = next((x for x in map(str.strip, source.opening) if x and x[0] not in COMMENTS), "")
        has_aside = first.count("(") == first.count(")") and not first.endswith(")")
        if re.match(r"\([^\s)]|\(\s*(\(|$)", first) and not has_aside:
            given = parse_trees(source.read(), name=source.name)
            trees = [tree for tree in map(Tree.cleaned, given) if tree]
            return [tree.words for tree in trees], [tree.tags for tree in trees]
        like = {"tags": tags, "label": "xpos"}
        words = parse_tagged(source, label, bool(label), like).words
        words = [[ESCAPES.get(word, word) for word in sentence] for sentence in words]
        try:
            found = parse_tagged(source, label, True, like).tags or []
        except InputError:  # there is no column of tags
            return words, None
    is_known = [tag in tags for sentence in found for tag in sentence]
    fits = list(map(len, found)) == list(map(len, words)) and 2 * sum(is_known) > len(is_known)
    return words, found if fits else None
