"""The weighted tree automaton. Its methods are short calls into the modules beside it."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wfalearn.automata.trees import grammars, passes, singular, sums
from wfalearn.automata.trees.tensors import Packed, Rules, Tensor, as_dense, transformed
from wfalearn.automata.wfa import LogWeights, as_floats
from wfalearn.data.alphabet import Alphabet, Symbol
from wfalearn.data.forest import Forest, as_trees
from wfalearn.data.tree import Tree
from wfalearn.runtime.arrays import Array, check_array, check_indices, read_only
from wfalearn.runtime.errors import InputError, check_count, require
from wfalearn.runtime.seeds import as_generator
from wfalearn.runtime.tags import store_as


class WTA:
    """A weighted tree automaton: `f(t) = root @ inside(t)`. Immutable.

    Args:
        root: A weight per state.
        transitions: `{label: tensor[parent, *children]}`, so a leaf has a vector. A label with
            several numbers of children is given in a list of `(label, tensor)`.

    Attributes:
        alphabet: The ranked symbols, `(label, arity)`.
    """

    def __init__(self, root: ArrayLike, transitions: Mapping[Symbol, Any] | Iterable[Any]) -> None:
        self.root = read_only(as_floats("root", root))
        check_array("root", self.root, np.float64, None)
        pairs: list[Any] = list(
            transitions.items() if isinstance(transitions, Mapping) else transitions
        )
        self.tensors = [self._checked(f"The tensor of {a!r}", tensor) for a, tensor in pairs]
        arities = (tensor.ndim - 1 for tensor in self.tensors)
        self.alphabet = Alphabet(zip((label for label, _ in pairs), arities, strict=True))

    def _checked(self, name: str, tensor: Any) -> Tensor:
        if not isinstance(tensor, Rules):
            tensor = as_floats(name, tensor)
            check_array(name, tensor, np.float64, *[self.n_states] * max(tensor.ndim, 1))
            return read_only(tensor)
        check_array(name, tensor.weights, np.float64, None)
        for states in tensor.states:
            check_indices(name, states, len(tensor.weights), self.n_states)
        return tensor

    @classmethod
    def from_grammar(cls, rules: Any, start: Symbol | None = None) -> "WTA":
        """Return the automaton that weighs a grammar's derivations.

        `rules` is NLTK's `PCFG`, or a list of `(left, [right, ...], weight)`, in which whatever is
        never on the left is a word. The start is by default the first rule's left side.
        """
        return cls(*grammars.from_grammar(rules, start))

    def to_grammar(self) -> list[tuple[Any, list[Any], float]]:
        """Return rules that give each string its weight. They begin with the start's."""
        return grammars.to_grammar(self)

    def to_nltk(self) -> Any:
        """Return NLTK's `PCFG` for the strings' shares of the total weight."""
        return grammars.to_nltk(self)

    @property
    def n_states(self) -> int:
        return len(self.root)

    def tensor(self, label: Symbol, arity: int) -> Array:
        require((label, arity) in self.alphabet, f"There is no {label!r} with {arity} children.")
        return as_dense(self.tensors[self.alphabet.code((label, arity))], self.n_states)

    def __repr__(self) -> str:
        return f"<WTA with {self.n_states:,} states over {len(self.alphabet):,} symbols>"

    def __call__(self, tree: Any) -> float:
        return float(self.weights([tree])[0])

    @cached_property
    def _packed(self) -> Packed:
        return Packed.of(self.tensors)

    def _encode(self, trees: Iterable[Any]) -> Forest:
        forest, symbols = Forest.of(as_trees(trees))
        for label, arity in (symbol for symbol in symbols if symbol not in self.alphabet):
            raise InputError(f"The automaton has no symbol {label!r} with {arity} children.")
        return forest.recoded(self.alphabet.encode(symbols))

    def weights(self, trees: Iterable[Any]) -> Array:
        signs, logs = self.log_weights(trees)
        with np.errstate(over="ignore"):
            return signs * np.exp(logs)

    def log_weights(self, trees: Iterable[Any]) -> LogWeights:
        """Return the sign, and the log of the size, of each tree's weight."""
        forest = self._encode(trees)
        vectors, logs = passes.inside(self._packed, forest, self.n_states)
        return LogWeights.of(vectors[forest.roots] @ self.root, logs[forest.roots])

    def inside(self, tree: Any) -> Array:
        """Return the vector of each node's subtree, parents first."""
        return passes.inside(self._packed, self._encode([tree]), self.n_states).plain()

    def outside(self, tree: Any) -> Array:
        """Return the vector of each node's context. Its product with the inside is f(tree)."""
        forest = self._encode([tree])
        below = passes.inside(self._packed, forest, self.n_states)
        return passes.outside(self._packed, forest, self.root, below).plain()

    def total(self) -> float:
        """Return the sum of the weights of all trees."""
        return float(self.root @ sums.inside_totals(self))

    def string_weight(self, words: Iterable[Symbol], log: bool = False) -> float:
        """Return the sum over the trees with these leaves, or the log of its size."""
        signs, logs = sums.string_weight(self, list(words))
        return float(logs if log else signs * np.exp(logs))

    def sample(self, n: int = 1, random_state: Any = 0) -> list[Tree]:
        """Draw trees in proportion to their weights, which must not be negative."""
        return sums.sample(self, check_count("n", n, 0), as_generator(random_state))

    def inner(self, other: "WTA") -> float:
        """Return the sum of f(t) g(t) over all trees."""
        return float(self.root @ singular.inside_gramian(self, other) @ other.root)

    def distance(self, other: "WTA") -> float:
        """Return the l2 norm of the difference of the two functions."""
        return max(self.inner(self) - 2 * self.inner(other) + other.inner(other), 0) ** 0.5

    def singular_values(self) -> Array:
        """Return the non-zero singular values of the Hankel matrix of contexts by subtrees."""
        return singular.balancing(self)[2]

    def truncate(self, n: int | None = None) -> "WTA":
        """Return the n leading states of the singular value tree automaton, or all of it."""
        into, back, _ = singular.balancing(self)
        kept = slice(None if n is None else check_count("The number of states", n))
        return self.projected(into[:, kept], back[:, kept])

    def projected(self, into: Array, back: Array) -> "WTA":
        """Return the automaton whose inside vector is `inside @ into`, which `@ back.T` undoes."""
        tensors = (
            (label, transformed(self.tensor(label, arity), [into, *[back] * arity]))
            for label, arity in self.alphabet
        )
        return WTA(self.root @ back, tensors)


store_as(
    "WTA",
    WTA,
    lambda wta: [wta.root, [[a, t] for (a, _), t in zip(wta.alphabet, wta.tensors, strict=True)]],
    lambda parts: WTA(*parts),
)
