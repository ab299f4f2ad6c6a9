"""Trees in Penn brackets."""

import re

from wfalearn.data.tree import TOPS, Tree
from wfalearn.formats.files import PathLike
from wfalearn.formats.source import open_source
from wfalearn.runtime.errors import InputError, require

TOKEN = re.compile(r"[()]|[^\s()]+")
# Stanford's tools write a word such as "8 1/2" with a no-break space.
TOKEN_WITH_NO_BREAK_SPACES = re.compile(r"[()]|[^\s()]+(?:\u00a0[^\s()]+)*")
COMMENTS = ("#", "*", "%", ";", "<")


def read_trees(
    path: PathLike, *, labelled: bool | None = None, encoding: str | None = None
) -> list[Tree]:
    """Read a file of bracketed trees, which may span lines. Nothing in them is changed.

    Args:
        path: The file, which may be gzipped, or `-`.
        labelled: False if no bracket has a label, as in `((the dog) barks)`. By default that is
            assumed if many brackets have none, and some words have no tag.
        encoding: The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.

    Returns:
        The trees.

    Examples:
        >>> _ = Path("bank.mrg").write_text("(S (N dogs) (V bark))")
        >>> wl.read_trees("bank.mrg")[0].words
        ['dogs', 'bark']
    """
    with open_source(path, encoding) as source:
        trees = parse_trees(source.read(), labelled=labelled, name=source.name)
    require(trees, f"{source.name} holds no trees.")
    return trees


def parse_trees(text: str, *, labelled: bool | None = None, name: str = "The text") -> list[Tree]:
    """Read bracketed trees from a string.

    Args:
        text: Any number of trees.
        labelled: As for `read_trees`.
        name: What an error calls the text.

    Returns:
        The trees.

    Examples:
        >>> wl.parse_trees("(S (N dogs) (V bark))")[0].tags
        ['N', 'V']
    """
    trees = _parse(text, labelled is not False, name)
    # Labelled brackets always begin with a label, except for one around the whole tree.
    n_blank = sum("" in t.labels[1:] or (t.label == "" and t.arities[0] > 1) for t in trees)
    if labelled is None and 4 * n_blank > len(trees) and any(None in t.tags for t in trees):
        return _parse(text, False, name)
    return trees


def _parse(text: str, labelled: bool, name: str) -> list[Tree]:
    trees: list[Tree] = []
    labels: list[str] = []
    arities: list[int] = []
    stack: list[int] = []
    opened, wants_label = 0, False
    tokens = TOKEN_WITH_NO_BREAK_SPACES if "\u00a0" in text and " " in text else TOKEN

    def unclosed() -> InputError:
        lacking = "1 closing bracket" if len(stack) == 1 else f"{len(stack)} closing brackets"
        return InputError(f"{name}, line {opened}: the tree that begins here lacks {lacking}.")

    for number, line in enumerate(text.split("\n"), 1):
        if not stack and line.lstrip().startswith(COMMENTS):
            continue
        for token in tokens.findall(line):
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
                problem = f"{token!r:.40} stands outside any bracket"
                raise InputError(f"{name}, line {number}: {problem}.")
    if stack:
        raise unclosed()
    return trees
