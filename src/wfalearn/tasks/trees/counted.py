"""The grammar that a sample shows on its face: a state for each label, and relative frequencies.

It is the maximum-likelihood PCFG, so no weight is negative and the weights of all trees sum to one.
"""

from typing import Any, NamedTuple

import numpy as np

from wfalearn.automata.trees.tensors import Rules
from wfalearn.data.forest import Forest, grouped
from wfalearn.data.keys import keys_of
from wfalearn.data.tree import Part
from wfalearn.predictors.backoff import BackoffAutomaton
from wfalearn.runtime.arrays import Array, at
from wfalearn.tasks.trees.predictor import N_UNKNOWN, TreePredictor
from wfalearn.tasks.trees.settings import SETTINGS


class RankedSymbols(NamedTuple):
    """For each symbol: its arity, its label's code, and whether binarisation made it."""

    arities: Array
    labels: Array
    is_part: Array

    @classmethod
    def of(cls, symbols: list[tuple[Any, int]]) -> RankedSymbols:
        """Describe pairs of a label and an arity, and then an unknown label of each arity."""
        codes: dict[Any, int] = {}
        rows = [(n, codes.setdefault(x, len(codes)), isinstance(x, Part)) for x, n in symbols]
        rows += [(arity, len(codes), False) for arity in range(N_UNKNOWN)]
        return cls(*map(np.array, zip(*rows, strict=True)))


def fit_grammar(forest: Forest, symbols: RankedSymbols, ngrams: BackoffAutomaton) -> TreePredictor:
    """Weigh each rule by its share of the nodes in its parent state. Costs O(nodes · log nodes)."""
    states = _states(forest, symbols)
    visits = np.bincount(states)
    tensors = [Rules(np.zeros((n + 1, 0), np.int32), np.zeros(0)) for n in symbols.arities]
    for nodes in grouped(forest.symbols):
        symbol = forest.symbols[nodes[0]]
        family = [nodes, *forest.children(nodes, symbols.arities[symbol])]
        shape = (len(visits),) * len(family)
        cells = np.ravel_multi_index(tuple(states[member] for member in family), shape)
        distinct, counts = np.unique(cells, return_counts=True)
        rules = np.array(np.unravel_index(distinct, shape), np.int32)
        tensors[symbol] = Rules(rules, counts / visits[rules[0]])
    root = np.bincount(states[forest.roots], minlength=len(visits)) / len(forest.roots)
    totals, average = np.ones(len(root)), visits / visits.sum()
    return TreePredictor(root, tensors, totals, average, ngrams)


def _states(forest: Forest, symbols: RankedSymbols) -> Array:
    """Return each node's state. Where there would be too many, the rarest are pooled.

    The words under a tag share a state, so that a vocabulary does not need one for each word. A
    part of a wide node remembers its children, so that binarising does not mix up rules.
    """
    labels = symbols.labels[forest.symbols].astype(np.int64)
    is_leaf, parent_labels = forest.arities == 0, at(labels, forest.links.parents)
    is_word = is_leaf & (at(forest.arities, forest.links.parents) == 1)
    plain = np.where(is_word, keys_of(0, parent_labels), keys_of(1, labels, is_leaf.astype(int)))
    parts = np.flatnonzero(symbols.is_part[forest.symbols])
    detailed, (left, right) = plain.copy(), forest.children(parts, 2)
    for _ in range(SETTINGS.remembered_children):
        detailed[parts] = keys_of(2, plain[parts], detailed[left], plain[right])
    keys = np.where(_is_frequent(plain, SETTINGS.most_states - 2), plain, is_leaf.astype(int))
    n_spare = SETTINGS.most_states - len(np.unique(keys))
    remembering = parts[_is_frequent(detailed[parts], n_spare)]
    keys[remembering] = detailed[remembering]
    return np.unique(keys, return_inverse=True)[1]


def _is_frequent(keys: Array, n: int) -> Array:
    """Tell which keys are among the n most frequent."""
    _, numbers, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.isin(numbers, np.argsort(-counts, kind="stable")[:n])
