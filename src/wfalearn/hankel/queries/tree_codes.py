"""Trees as tuples of codes, parents first, so that filling a context is a concatenation."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from wfalearn.data.alphabet import Alphabet
from wfalearn.data.tree import Tree
from wfalearn.runtime.errors import InputError, require

Nodes = tuple[int, ...]


class Context(NamedTuple):
    """A tree with a hole: the nodes before the hole, and those after it."""

    before: Nodes = ()
    after: Nodes = ()

    @property
    def size(self) -> int:
        return len(self.before) + len(self.after)

    def filled(self, subtree: Nodes) -> Nodes:
        return self.before + subtree + self.after

    def around(self, inner: Context) -> Context:
        return Context(self.before + inner.before, inner.after + self.after)

    def repeated(self, times: int) -> Context:
        return Context(self.before * times, self.after * times)


class RankedAlphabet:
    """Symbols `(label, arity)`, and the ways to take apart and build trees of their codes."""

    def __init__(self, symbols: Iterable[tuple[Any, int]]) -> None:
        listed = list(symbols)
        for symbol in listed:
            is_pair = isinstance(symbol, tuple | list) and len(symbol) == 2
            require(
                is_pair and isinstance(symbol[1], int | np.integer) and symbol[1] >= 0,
                f"A symbol is (label, number of children); got {symbol!r:.80}.",
            )
        self.symbols = [(label, int(arity)) for label, arity in listed]
        self._codes = Alphabet(self.symbols)
        self.arities = [arity for _, arity in self.symbols]
        self.leaves: list[Nodes] = [(code,) for code, arity in enumerate(self.arities) if not arity]
        self.inner = [code for code, arity in enumerate(self.arities) if arity]
        require(self.leaves, "The alphabet has no leaf, which is a symbol (label, 0).")

    def encode(self, tree: Tree, role: str) -> Nodes:
        for label, arity in tree.nodes():
            if (label, arity) not in self._codes:
                problem = f"{role} has {label!r} with {arity} children."
                raise InputError(f"{problem} Add that to the alphabet.")
        return tuple(self._codes.code(symbol) for symbol in tree.nodes())

    def decode(self, nodes: Nodes) -> Tree:
        return Tree.flat(map(self.symbols.__getitem__, nodes))

    def spans(self, nodes: Nodes) -> list[tuple[int, int]]:
        """Return where each node's subtree starts and stops."""
        return list(enumerate(self.decode(nodes).ends()))

    def cuts(self, nodes: Nodes) -> list[tuple[Context, Nodes]]:
        """Return each node's context and subtree."""
        return [(Context(nodes[:i], nodes[j:]), nodes[i:j]) for i, j in self.spans(nodes)]

    def random_step(self, fillers: Sequence[Nodes], rng: np.random.Generator) -> Context:
        """Return a symbol above a hole, with fillers as its other children."""
        if not self.inner:
            return Context()
        code = pick(self.inner, rng)
        siblings = [pick(fillers, rng) for _ in range(self.arities[code] - 1)]
        place = int(rng.integers(self.arities[code]))
        return Context(sum(siblings[:place], (code,)), sum(siblings[place:], ()))


def pick(choices: Sequence[Any], rng: np.random.Generator) -> Any:
    return choices[int(rng.random() * len(choices))]
