"""Trees. They are stored flat, so nothing about them recurses and any depth is safe."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from wfalearn.data.alphabet import Symbol
from wfalearn.runtime.errors import InputError
from wfalearn.runtime.tags import stored

TOPS = ("", "ROOT", "TOP")
EMPTY_ELEMENT = "-NONE-"
_FUNCTION_TAGS = re.compile(r"(?<=.)[-=].+")
ESCAPES = {"(": "-LRB-", ")": "-RRB-"}
_ESCAPING = str.maketrans(ESCAPES)


@stored("Joined")
@dataclass(frozen=True)
class Joined:
    """The label of a node that stands for a chain of nodes with one child each."""

    labels: tuple[Symbol, ...]

    def __str__(self) -> str:
        return "+".join(map(str, self.labels))


@stored("Part")
@dataclass(frozen=True)
class Part:
    """The label of a node that holds the first few children of a wider one."""

    label: Symbol

    def __str__(self) -> str:
        return f"@{self.label}"


class Tree:
    """A label and its children. A child that is not a `Tree` is a leaf. Immutable.

    Args:
        label: Any hashable value.
        children: Trees, or the labels of leaves.

    Attributes:
        labels, arities: Each node's label and number of children, parents first.

    Examples:
        >>> wl.Tree("S", [wl.Tree("NP", ["dogs"]), "bark"])
        <Tree (S (NP dogs) bark)>
    """

    __slots__ = ("arities", "labels")
    labels: tuple[Any, ...]
    arities: tuple[int, ...]

    def __init__(self, label: Symbol, children: Iterable[Any] = ()) -> None:
        labels, arities = [label], [0]
        for child in children:
            arities[0] += 1
            if isinstance(child, Tree):
                labels += child.labels
                arities += child.arities
            else:
                labels.append(child)
                arities.append(0)
        self.labels, self.arities = tuple(labels), tuple(arities)

    @classmethod
    def flat(cls, nodes: Iterable[tuple[Any, int]]) -> Tree:
        """Build a tree from its nodes in preorder, without checking them.

        Args:
            nodes: Each node's label and number of children, parents first.

        Returns:
            The tree.

        Examples:
            >>> wl.Tree.flat([("f", 2), ("a", 0), ("b", 0)])
            <Tree (f a b)>
        """
        tree, cells = cls.__new__(cls), tuple(chain.from_iterable(nodes))
        tree.labels, tree.arities = cells[::2], cells[1::2]
        return tree

    @classmethod
    def of(cls, root: Any, split: Callable[[Any], tuple[Any, Iterable]] | None = None) -> Tree:
        """Convert another kind of tree.

        Args:
            root: Nested `(label, *children)`, an NLTK tree, or a node of Python's `ast`.
            split: For anything else, a function that gives a node's label and its children.

        Returns:
            The tree.

        Examples:
            >>> wl.Tree.of(("S", ("NP", "dogs"), "bark"))
            <Tree (S (NP dogs) bark)>
        """
        nodes: list[tuple[Any, int]] = []
        pending = [root]
        while pending:
            node = pending.pop()
            if isinstance(node, Tree):
                nodes += node.nodes()
                continue
            label, children = (split or _split)(node)
            children = list(children)
            nodes.append((label, len(children)))
            pending += reversed(children)
        return cls.flat(nodes)

    def nodes(self) -> Iterator[tuple[Any, int]]:
        """Walk the tree in preorder.

        Returns:
            Each node's label and number of children, as `flat` takes them.

        Examples:
            >>> list(wl.Tree("f", "ab").nodes())
            [('f', 2), ('a', 0), ('b', 0)]
        """
        return zip(self.labels, self.arities, strict=True)

    @property
    def label(self) -> Any:
        return self.labels[0]

    @property
    def children(self) -> list[Tree]:
        ends, start, children = self.ends(), 1, []
        for _ in range(self.arities[0]):
            span = slice(start, ends[start])
            children.append(Tree.flat(zip(self.labels[span], self.arities[span], strict=True)))
            start = span.stop
        return children

    def ends(self) -> list[int]:
        """Find where each node's subtree ends, in preorder.

        Returns:
            For each node, the place after its last descendant.

        Examples:
            >>> wl.Tree.of(("S", ("NP", "dogs"), "bark")).ends()
            [4, 3, 3, 4]
        """
        ends: list[int] = [0] * len(self.arities)
        for node in reversed(range(len(ends))):
            end = node + 1
            for _ in range(self.arities[node]):
                end = ends[end]
            ends[node] = end
        return ends

    @property
    def words(self) -> list[Any]:
        """The labels of the leaves."""
        return [label for label, arity in self.nodes() if not arity]

    @property
    def tags(self) -> list[Any]:
        """For each leaf, its parent's label if it is an only child, or else None."""
        return [
            self.labels[i - 1] if i and self.arities[i - 1] == 1 else None
            for i, arity in enumerate(self.arities)
            if not arity
        ]

    def __eq__(self, other: object) -> bool:
        same_shape = isinstance(other, Tree) and self.arities == other.arities
        return same_shape and self.labels == other.labels  # type: ignore[attr-defined]

    def __hash__(self) -> int:
        return hash((self.labels, self.arities))

    def __str__(self) -> str:
        """Penn brackets. In a label, a bracket is spelled -LRB- or -RRB-, and white space _."""
        parts, open_ends = [], []
        for node, (label, end) in enumerate(zip(self.labels, self.ends(), strict=True)):
            name = "_".join(str(label).translate(_ESCAPING).split())
            if self.arities[node]:
                open_ends.append(end)
            parts.append(f" ({name}" if self.arities[node] else f" {name or '_'}")
            while open_ends and open_ends[-1] == node + 1:
                open_ends.pop()
                parts.append(")")
        return "".join(parts)[1:] if self.arities[0] else f"({parts[0][1:]})"

    def __repr__(self) -> str:
        text = str(self)
        return f"<Tree {text if len(text) < 2000 else text[:2000] + '...'}>"

    def _repr_svg_(self) -> str | None:
        from wfalearn.data.tree_picture import as_svg

        return as_svg(self)

    def binarised(self, collapse: bool = True) -> Tree:
        """Give every node at most two children, in a way that `unbinarised` undoes exactly.

        Args:
            collapse: Whether also to join each chain of only children, down to just above a leaf.

        Returns:
            The binary tree. Its new nodes print as `@label`, and joined ones as `upper+lower`.

        Examples:
            >>> wl.Tree("S", "abc").binarised()
            <Tree (S (@S a b) c)>
        """
        nodes: list[tuple[Any, int]] = []
        above: list[Any] = []
        for node, (label, arity) in enumerate(self.nodes()):
            if collapse and arity == 1 and self.arities[node + 1]:
                above.append(label)
                continue
            is_marked = above or type(label) in (Joined, Part)
            if is_marked or arity > 2:
                nodes.append((Joined((*above, label)) if is_marked else label, min(arity, 2)))
                nodes += [(Part(label), 2)] * (arity - 2)
                above = []
            else:
                nodes.append((label, arity))
        return Tree.flat(nodes)

    def unbinarised(self) -> Tree:
        """Undo `binarised`.

        Returns:
            The tree with its wide nodes and its chains restored.

        Examples:
            >>> wl.Tree("S", "abc").binarised().unbinarised()
            <Tree (S a b c)>
        """
        nodes: list[tuple[Any, int]] = []
        for label, arity in self.nodes():
            if isinstance(label, Part):
                nodes[-1] = nodes[-1][0], nodes[-1][1] + 1
                continue
            *above, last = label.labels if isinstance(label, Joined) else [label]
            nodes += [*((each, 1) for each in above), (last, arity)]
        return Tree.flat(nodes)

    def cleaned(self) -> Tree | None:
        """Drop function tags (NP-SBJ), empty elements, and a top node that only wraps the rest.

        Returns:
            The cleaned tree, or None if nothing is left.

        Examples:
            >>> wl.parse_trees("(ROOT (S (NP-SBJ (N dogs)) (V bark) (-NONE- *)))")[0].cleaned()
            <Tree (S (NP (N dogs)) (V bark))>
        """
        nodes = list(self.nodes())
        if EMPTY_ELEMENT in self.labels:
            nodes = _without_empty(nodes)
        if len(nodes) > 2 and nodes[0][1] == 1 and nodes[0][0] in TOPS and nodes[1][1]:
            del nodes[0]
        for i, (label, arity) in enumerate(nodes):
            is_phrase = arity > 1 or (arity and nodes[i + 1][1])
            if is_phrase and isinstance(label, str) and len(label) > 2 and label[0] != "-":
                nodes[i] = _FUNCTION_TAGS.sub("", label), arity
        return Tree.flat(nodes) if nodes else None


def _without_empty(nodes: list[tuple[Any, int]]) -> list[tuple[Any, int]]:
    kept: list[tuple[Any, int]] = []
    sizes: list[int] = []  # of the subtrees that await a parent, the first child's last
    for label, arity in reversed(nodes):
        below = [sizes.pop() for _ in range(arity)]
        if arity and (label == EMPTY_ELEMENT or not any(below)):
            del kept[len(kept) - sum(below) :]
            sizes.append(0)
        else:
            kept.append((label, sum(map(bool, below))))
            sizes.append(sum(below) + 1)
    return kept[::-1]


def _split(node: Any) -> tuple[Any, Iterable[Any]]:
    if isinstance(node, ast.AST):
        return type(node).__name__, ast.iter_child_nodes(node)
    if isinstance(node, list) and callable(getattr(node, "label", None)):
        return node.label(), node  # type: ignore[attr-defined]
    if isinstance(node, list | tuple):
        if not node:
            raise InputError("A nested tree is (label, *children); one node is empty.")
        return node[0], node[1:]
    return node, ()
