"""The grammar that a sample shows on its face: a state for each label, and relative frequencies.

It is the maximum-likelihood PCFG, so no weight is negative and the weights of all trees sum to one.
"""

from typing import NamedTuple

import numpy as np

from wfalearn.automata.trees.tensors import Rules, Tensor
from wfalearn.data.forest import Forest, grouped
from wfalearn.data.keys import keys_of
from wfalearn.runtime.arrays import Array, at

MOST_STATES = 200
REMEMBERED_CHILDREN = 8


class RankedSymbols(NamedTuple):
    """For each symbol: its arity, its label's code, and whether binarisation made it."""

    arities: Array
    labels: Array
    is_part: Array


class CountedGrammar(NamedTuple):
    """A tree automaton, with the share of the sample's nodes that is in each state."""

    root: Array
    tensors: list[Tensor]
    frequencies: Array


def count_grammar(forest: Forest, symbols: RankedSymbols) -> CountedGrammar:
    """Weigh each rule by its share of the nodes in its parent state. Costs O(nodes · log nodes)."""
    states = _states(forest, symbols)
    visits = np.bincount(states)
    tensors: list[Tensor] = [
        Rules(np.zeros((arity + 1, 0), np.int32), np.zeros(0)) for arity in symbols.arities
    ]
    for nodes in grouped(forest.symbols):
        symbol = forest.symbols[nodes[0]]
        family = [nodes, *forest.children(nodes, symbols.arities[symbol])]
        shape = (len(visits),) * len(family)
        cells = np.ravel_multi_index(tuple(states[member] for member in family), shape)
        distinct, counts = np.unique(cells, return_counts=True)
        rules = np.array(np.unravel_index(distinct, shape), np.int32)
        tensors[symbol] = Rules(rules, counts / visits[rules[0]])
    root = np.bincount(states[forest.roots], minlength=len(visits)) / len(forest.roots)
    return CountedGrammar(root, tensors, visits / visits.sum())


def _states(forest: Forest, symbols: RankedSymbols) -> Array:
    """Return each node's state. Where there would be too many, the rarest are pooled."""
    labels = symbols.labels[forest.symbols].astype(np.int64)
    is_leaf, parent_labels = forest.arities == 0, at(labels, forest.parents)
    # The words under a tag share a state, so that a vocabulary does not need one for each word.
    is_word = is_leaf & (at(forest.arities, forest.parents) == 1)
    plain = np.where(is_word, keys_of(0, parent_labels), keys_of(1, labels, 1 * is_leaf))
    # A part of a wide node remembers its children, so that binarising does not mix up rules.
    parts = np.flatnonzero(symbols.is_part[forest.symbols])
    detailed, (left, right) = plain.copy(), forest.children(parts, 2)
    for _ in range(REMEMBERED_CHILDREN):
        detailed[parts] = keys_of(2, plain[parts], detailed[left], plain[right])
    keys = np.where(_is_frequent(plain, MOST_STATES - 2), plain, 1 * is_leaf)
    n_spare = MOST_STATES - len(np.unique(keys))
    remembering = parts[_is_frequent(detailed[parts], n_spare)]
    keys[remembering] = detailed[remembering]
    return np.unique(keys, return_inverse=True)[1]


def _is_frequent(keys: Array, n: int) -> Array:
    """Tell which keys are among the n most frequent."""
    _, numbers, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.isin(numbers, np.argsort(-counts, kind="stable")[:n])
