"""The weighted tree automaton. Its methods are short calls into the modules beside it."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wfalearn.automata.core import LogWeights, as_floats
from wfalearn.automata.trees import grammars, passes, singular, sums
from wfalearn.automata.trees.tensors import Packed, Rules, Tensor, as_dense, transformed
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

    Examples:
        >>> binary = WTA([1], {"f": [[[0.25]]], "a": [0.75]})
        >>> round(binary(wl.parse_trees("(f a a)")[0]), 6)
        0.140625
    """

    def __init__(self, root: ArrayLike, transitions: Mapping[Symbol, Any] | Iterable[Any]) -> None:
        self.root = read_only(as_floats("root", root))
        check_array("root", self.root, np.float64, None)
        listed: Any = transitions.items() if isinstance(transitions, Mapping) else transitions
        pairs = list(listed)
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
    def from_grammar(cls, rules: Any, start: Symbol | None = None) -> WTA:
        """Build the automaton that weighs a context-free grammar's derivations.

        Args:
            rules: NLTK's `PCFG`, or a list of `(left, [right, ...], weight)`, in which whatever is
                never on the left is a word.
            start: The start symbol; by default the first rule's left side.

        Returns:
            An automaton with a state for each nonterminal and each word.

        Examples:
            >>> pairs = WTA.from_grammar([("S", ["S", "S"], 0.25), ("S", ["a"], 0.75)])
            >>> round(pairs(wl.parse_trees("(S a)")[0]), 6)
            0.75
        """
        return cls(*grammars.from_grammar(rules, start))

    def to_grammar(self) -> list[tuple[Any, list[Any], float]]:
        """Write the automaton as a weighted context-free grammar over its leaves.

        Returns:
            Rules `(left, right, weight)` that give each string its weight, the start's first.

        Examples:
            >>> binary = WTA([1], {"f": [[[0.25]]], "a": [0.75]})
            >>> binary.to_grammar()
            [(START, [Q0], 1.0), (Q0, [Q0, Q0], 0.25), (Q0, ['a'], 0.75)]
        """
        return grammars.to_grammar(self)

    def to_nltk(self) -> Any:
        """Write the automaton as a probabilistic grammar. No weight may be negative.

        Returns:
            NLTK's `PCFG` for the strings' shares of the total weight.

        Examples:
            >>> WTA([1], {"a": [2]}).to_nltk().productions()
            [START -> Q0 [1.0], Q0 -> 'a' [1.0]]
        """
        return grammars.to_nltk(self)

    @property
    def n_states(self) -> int:
        return len(self.root)

    def tensor(self, label: Symbol, arity: int) -> Array:
        """Look up the weights of a symbol.

        Args:
            label: Its label.
            arity: Its number of children.

        Returns:
            The dense array `[parent, *children]`.

        Examples:
            >>> binary = WTA([1], {"f": [[[0.25]]], "a": [0.75]})
            >>> binary.tensor("f", 2).tolist()
            [[[0.25]]]
        """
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
        """Weigh trees. See `log_weights` for weights that are too small for a float.

        Args:
            trees: Trees over the automaton's symbols, as from `parse_trees`.

        Returns:
            The weight of each tree.

        Examples:
            >>> binary = WTA([1], {"f": [[[0.25]]], "a": [0.75]})
            >>> binary.weights(wl.parse_trees("(f a a)")).round(6).tolist()
            [0.140625]
        """
        return self.log_weights(trees).plain()

    def log_weights(self, trees: Iterable[Any]) -> LogWeights:
        """Weigh trees of any size, without overflow or underflow.

        Args:
            trees: Trees over the automaton's symbols, as from `parse_trees`.

        Returns:
            The sign of each tree's weight, and the natural log of its size.

        Examples:
            >>> binary = WTA([1], {"f": [[[0.25]]], "a": [0.75]})
            >>> binary.log_weights(wl.parse_trees("(f a a)")).logs.round(2).tolist()
            [-1.96]
        """
        forest = self._encode(trees)
        vectors, logs = passes.inside(self._packed, forest, self.n_states)
        return LogWeights.of(vectors[forest.roots] @ self.root, logs[forest.roots])

    def inside(self, tree: Any) -> Array:
        """Run the inside pass.

        Args:
            tree: A tree over the automaton's symbols.

        Returns:
            The vector of each node's subtree, parents first.

        Examples:
            >>> binary = WTA([1], {"f": [[[0.25]]], "a": [0.75]})
            >>> binary.inside(wl.parse_trees("(f a a)")[0]).round(2).tolist()
            [[0.14], [0.75], [0.75]]
        """
        return passes.inside(self._packed, self._encode([tree]), self.n_states).plain()

    def outside(self, tree: Any) -> Array:
        """Run the outside pass.

        Args:
            tree: A tree over the automaton's symbols.

        Returns:
            The vector of each node's context, whose product with its inside vector is f(tree).

        Examples:
            >>> binary = WTA([1], {"f": [[[0.25]]], "a": [0.75]})
            >>> binary.outside(wl.parse_trees("(f a a)")[0]).round(4).tolist()
            [[1.0], [0.1875], [0.1875]]
        """
        forest = self._encode([tree])
        below = passes.inside(self._packed, forest, self.n_states)
        return passes.outside(self._packed, forest, self.root, below).plain()

    def total(self) -> float:
        """Sum the weights of all trees, by Newton's method.

        Returns:
            The sum.

        Raises:
            DivergenceError: If it diverges.

        Examples:
            >>> binary = WTA([1], {"f": [[[0.25]]], "a": [0.75]})
            >>> round(binary.total(), 6)
            1.0
        """
        return float(self.root @ sums.inside_totals(self))

    def string_weight(self, words: Iterable[Symbol], log: bool = False) -> float:
        """Sum the weights of the trees that have given leaves. Costs O(length³ · rules).

        Args:
            words: The leaves, from left to right.
            log: Whether to return the natural log of the sum's size.

        Returns:
            The sum, or that log.

        Examples:
            >>> pairs = WTA.from_grammar([("S", ["S", "S"], 0.25), ("S", ["a"], 0.75)])
            >>> round(pairs.string_weight("aa"), 6)
            0.140625
        """
        signs, logs = sums.string_weight(self, list(words))
        return float(logs if log else signs * np.exp(logs))

    def sample(self, n: int = 1, random_state: Any = 0) -> list[Tree]:
        """Draw trees in proportion to their weights, which must not be negative.

        Args:
            n: The number of trees.
            random_state: A seed or a NumPy generator.

        Returns:
            The trees.

        Examples:
            >>> binary = WTA([1], {"f": [[[0.25]]], "a": [0.75]})
            >>> len(binary.sample(3))
            3
        """
        return sums.sample(self, check_count("n", n, 0), as_generator(random_state))

    def inner(self, other: WTA) -> float:
        """Take the inner product of two functions.

        Args:
            other: Another tree automaton.

        Returns:
            The sum of f(t) g(t) over all trees.

        Examples:
            >>> binary = WTA([1], {"f": [[[0.25]]], "a": [0.75]})
            >>> round(binary.inner(binary), 3)
            0.584
        """
        return float(self.root @ singular.inside_gramian(self, other) @ other.root)

    def distance(self, other: WTA) -> float:
        """Measure how far apart two functions are.

        Args:
            other: Another tree automaton.

        Returns:
            The l2 norm of f - g over all trees.

        Examples:
            >>> WTA([1], {"a": [3]}).distance(WTA([1], {"b": [4]}))
            5.0
        """
        return max(self.inner(self) - 2 * self.inner(other) + other.inner(other), 0) ** 0.5

    def singular_values(self) -> Array:
        """Find the singular values of the Hankel matrix of contexts by subtrees.

        Returns:
            Those that are not zero, from the largest down.

        Examples:
            >>> binary = WTA([1], {"f": [[[0.25]]], "a": [0.75]})
            >>> binary.singular_values().round(2).tolist()
            [0.79]
        """
        return singular.balancing(self)[2]

    def truncate(self, n: int | None = None) -> WTA:
        """Approximate the function with fewer states.

        Args:
            n: The most states to keep; by default all that are needed.

        Returns:
            The n leading states of the singular value tree automaton.

        Examples:
            >>> pairs = WTA.from_grammar([("S", ["S", "S"], 0.25), ("S", ["a"], 0.75)])
            >>> pairs.n_states, pairs.truncate(1).n_states
            (2, 1)
        """
        into, back, _ = singular.balancing(self)
        kept = slice(None if n is None else check_count("The number of states", n))
        return self.projected(into[:, kept], back[:, kept])

    def projected(self, into: Array, back: Array) -> WTA:
        """Express the automaton in other states, which may be fewer.

        Args:
            into: A matrix `[old, new]`; the new inside vector is `inside @ into`.
            back: A matrix of the same shape, such that `@ back.T` undoes that.

        Returns:
            The automaton in the new states.

        Examples:
            >>> binary = WTA([1], {"f": [[[0.25]]], "a": [0.75]})
            >>> binary.projected(np.array([[2]]), np.array([[0.5]])).tensor("a", 0).tolist()
            [1.5]
        """
        tensors = (
            (label, transformed(self.tensor(label, arity), [into, *[back] * arity]))
            for label, arity in self.alphabet
        )
        return WTA(self.root @ back, tensors)


def _stored_parts(wta: Any) -> list[Any]:
    return [wta.root, [[a, t] for (a, _), t in zip(wta.alphabet, wta.tensors, strict=True)]]


store_as("WTA", WTA, _stored_parts, lambda parts: WTA(*parts))
