"""Between tree automata and weighted context-free grammars."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from wfalearn.automata.trees.sums import inside_totals
from wfalearn.automata.trees.tensors import Rules, as_rules
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import require

Rule = tuple[Any, list[Any], float]


@dataclass(frozen=True)
class State:
    """A nonterminal that stands for a state, or for the start if it has no number."""

    number: int | None = None

    def __repr__(self) -> str:
        return "START" if self.number is None else f"Q{self.number}"


def from_grammar(grammar: Any, start: Any) -> tuple[Array, list[tuple[Any, Rules]]]:
    """There is a state for each nonterminal and each word."""
    is_nltk = hasattr(grammar, "productions")
    if is_nltk:
        start = grammar.start() if start is None else type(grammar.start())(start)
        productions = grammar.productions()
        grammar = [(p.lhs(), p.rhs(), p.prob() if hasattr(p, "prob") else 1) for p in productions]
    rules = list(grammar)
    require(rules and all(len(rule) == 3 for rule in rules), "A rule is (left, [right], weight).")
    states: dict[Any, int] = defaultdict(count().__next__)
    tables: dict[tuple[Any, int], list[tuple[list[int], float]]] = defaultdict(list)
    for left, right, weight in rules:
        require(len(right), f"A rule of {left!r} has an empty right side, which no tree has.")
        label = left.symbol() if is_nltk else left
        tables[label, len(right)].append(([states[part] for part in (left, *right)], weight))
    lefts = {left for left, *_ in rules}
    start = rules[0][0] if start is None else start
    require(start in lefts, f"The start, {start!r}, has no rule.")
    tables |= {(word, 0): [([state], 1)] for word, state in states.items() if word not in lefts}
    tensors = []
    for (label, _), rows in tables.items():
        cells, weights = zip(*rows, strict=True)
        tensors.append((label, Rules(np.array(cells, np.int32).T.copy(), np.array(weights, float))))
    return np.eye(1, len(states), states[start])[0], tensors


def to_grammar(wta: Any) -> list[Rule]:
    weights: dict[tuple[Any, ...], float] = defaultdict(float)
    for state in np.flatnonzero(wta.root).tolist():
        weights[State(), State(state)] = float(wta.root[state])
    for (label, arity), tensor in zip(wta.alphabet, wta.tensors, strict=True):
        states, values = as_rules(tensor)
        word = [] if arity else [label]
        for cell, value in zip(states.T.tolist(), values.tolist(), strict=True):
            weights[(*map(State, cell), *word)] += value
    return [(left, right, weight) for (left, *right), weight in weights.items()]


def to_nltk(wta: Any) -> Any:
    import nltk

    rules, below = to_grammar(wta), inside_totals(wta)
    require(all(weight >= 0 for *_, weight in rules), "A PCFG cannot hold negative weights.")
    totals = {State(q): total for q, total in enumerate(below)} | {State(): wta.root @ below}

    def named(part: Any) -> Any:
        return nltk.Nonterminal(repr(part)) if isinstance(part, State) else part

    productions = []
    for left, right, weight in rules:
        if share := weight * np.prod([totals.get(part, 1) for part in right]):
            sides = named(left), list(map(named, right))
            productions.append(nltk.ProbabilisticProduction(*sides, prob=share / totals[left]))
    return nltk.PCFG(named(State()), productions)
