"""Slow, plain twins of the library's computations. They share no code with it."""

import itertools
from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np


class Machine(NamedTuple):
    initial: np.ndarray
    transitions: np.ndarray
    final: np.ndarray

    def weight(self, string):
        state = self.initial
        for symbol in string:
            state = state @ self.transitions[symbol]
        return float(state @ self.final)

    def draw(self, n, rng, length=None):
        """Sample a probabilistic machine; one that never stops needs a length."""
        k, size, _ = self.transitions.shape
        moves = np.hstack([*self.transitions, self.final[:, None] * (length is None)]).cumsum(1)
        strings = []
        for state in rng.choice(size, n, p=self.initial):
            string = []
            while len(string) != length:
                symbol, state = divmod(int(moves[state].searchsorted(rng.random())), size)
                if symbol >= k:
                    break
                string.append(symbol)
            strings.append(string)
        return strings


def strings_up_to(n_symbols, length):
    return [s for n in range(length + 1) for s in itertools.product(range(n_symbols), repeat=n)]


def signed_machine(n_states, n_symbols, seed, size=0.5):
    rng = np.random.default_rng(seed)
    transitions = rng.normal(size=(n_symbols, n_states, n_states)) * size / np.sqrt(n_states)
    return Machine(rng.normal(size=n_states), transitions, rng.normal(size=n_states))


def stochastic_machine(n_states, n_symbols, seed, stop=0.2, evenness=0.3):
    rng = np.random.default_rng(seed)
    final = stop * rng.uniform(0.3, 1.7, n_states)
    moves = rng.dirichlet(np.full(n_symbols * n_states, evenness), n_states) * (1 - final[:, None])
    transitions = moves.reshape(n_states, n_symbols, n_states).transpose(1, 0, 2)
    return Machine(rng.dirichlet(np.ones(n_states)), transitions, final)


def weight_over_paths(machine, string):
    total = 0.0
    for path in itertools.product(range(len(machine.initial)), repeat=len(string) + 1):
        arcs = [machine.transitions[s][path[t], path[t + 1]] for t, s in enumerate(string)]
        total += machine.initial[path[0]] * np.prod(arcs) * machine.final[path[-1]]
    return total


def substring_counts(strings, longest):
    return Counter(
        tuple(string[start : start + n])
        for string in strings
        for n in range(1, longest + 1)
        for start in range(len(string) - n + 1)
    )


def kneser_ney(strings, order, discounts, n_outcomes):
    """Return p(context, symbol) by the formulas of Chen and Goodman (1998)."""
    raw = substring_counts([["^", *string, "$"] for string in strings], order)
    del raw[("^",)]
    preceded = Counter(gram[1:] for gram in raw)
    counts = {g: n if len(g) == order or g[0] == "^" else preceded[g] for g, n in raw.items()}

    def probability(context, symbol):
        shorter = probability(context[1:], symbol) if context else 1 / n_outcomes
        after = {gram[-1]: n for gram, n in counts.items() if gram[:-1] == context}
        if not after:
            return shorter
        taken = {s: discounts[len(context)][min(n, 3) - 1] for s, n in after.items()}
        kept = after.get(symbol, 0) - taken.get(symbol, 0)
        return (kept + sum(taken.values()) * shorter) / sum(after.values())

    return probability


@cache
def trees_of(size):
    """Every tree of `size` nodes, with leaves a and b, a unary g and a binary f."""
    if size == 1:
        return ["a", "b"]
    pairs = (
        pair
        for n in range(1, size - 1)
        for pair in itertools.product(trees_of(n), trees_of(size - 1 - n))
    )
    return [*(("g", t) for t in trees_of(size - 1)), *(("f", *pair) for pair in pairs)]
