"""Importance sampling of strings, for sums over all of them that random strings would miss.

Each proposal draws a string a symbol at a time, by the weight that a guiding automaton has left
after each choice. A string's probability is the mean over the proposals.
"""

from collections import Counter
from collections.abc import Callable

import numpy as np
from scipy import linalg

from wfalearn.automata.wfa import WFA
from wfalearn.hankel.queries.report import WeightedInputs
from wfalearn.hankel.queries.settings import SETTINGS
from wfalearn.runtime.arrays import Array

Proposal = Callable[[Array, Array], Array]
"""From states `(n, states)` and their successors `(symbols, n, states)`, the probability of each
symbol and then of stopping: `(symbols + 1, n)`."""

LONGEST = 2000
MOST_GRAMIAN_STEPS, GRAMIAN_TOLERANCE = 500, 1e-4


def importance_sample(guide: WFA, n: int, rng: np.random.Generator) -> WeightedInputs | None:
    """Draw at most n strings, or return None if the guide's squared weights do not sum."""
    gramian = _backward_gramian(guide)
    if gramian is None:
        return None
    transitions, final = guide.transitions, guide.final

    def by_squares(states: Array, successors: Array) -> Array:
        remaining = np.abs((successors @ gramian * successors).sum(axis=2))
        return _shares(np.vstack([remaining, (states @ final) ** 2]))

    def exploring(states: Array, successors: Array) -> Array:
        """The error may lie where the guide has little weight, or none."""
        tempered = _shares(np.sqrt(by_squares(states, successors)))
        return (1 - SETTINGS.exploration) * tempered + SETTINGS.exploration / len(tempered)

    proposals: list[Proposal] = [by_squares, exploring]
    total = transitions.sum(axis=0)
    covers_mass = bool(np.abs(linalg.eigvals(total)).max() < 1 - 1 / LONGEST)
    if covers_mass:
        remaining_mass = linalg.solve(np.eye(guide.n_states) - total, final)

        def by_mass(states: Array, successors: Array) -> Array:
            return _shares(np.abs(np.vstack([successors @ remaining_mass, states @ final])))

        proposals.append(by_mass)
    if n < len(proposals):
        return None
    strings, log_probabilities = _draw(guide, proposals, n // len(proposals), rng)
    counts = Counter(strings)
    log_probability = dict(zip(strings, log_probabilities.tolist(), strict=True))
    n_drawn = n - n % len(proposals)
    log_counts = np.array([np.log(counts[x] / n_drawn) - log_probability[x] for x in counts])
    return WeightedInputs(list(counts), log_counts, covers_mass)


def _shares(weights: Array) -> Array:
    shares = weights / (weights.sum(axis=0) + 1e-300) + 1e-300  # so that each has a log
    return shares / shares.sum(axis=0)


def _backward_gramian(wfa: WFA) -> Array | None:
    """Return G with v G vᵀ ≈ the sum of the squared weights of all strings read from state v."""
    transitions = wfa.transitions
    gramian = term = np.outer(wfa.final, wfa.final)
    start = np.trace(gramian)
    for _ in range(MOST_GRAMIAN_STEPS):
        term = (transitions @ term @ transitions.transpose(0, 2, 1)).sum(axis=0)
        gramian = gramian + term
        if not np.trace(gramian) <= 1e30 * start:
            return None
        if np.trace(term) <= GRAMIAN_TOLERANCE * np.trace(gramian):
            return gramian
    return None


def _draw(
    guide: WFA, proposals: list[Proposal], n_each: int, rng: np.random.Generator
) -> tuple[list[tuple[int, ...]], Array]:
    """Return the strings that ended in time, and the log of each one's probability."""
    n, stop = n_each * len(proposals), len(guide.alphabet)
    strings: list[list[int]] = [[] for _ in range(n)]
    log_probabilities = np.zeros((len(proposals), n))
    active, states = np.arange(n), np.tile(guide.initial, (n, 1))
    for _ in range(LONGEST):
        successors, rows = states @ guide.transitions, np.arange(len(active))
        probabilities = np.array([proposal(states, successors) for proposal in proposals])
        own = probabilities[active // n_each, :, rows]
        choices = (own / rng.exponential(size=own.shape)).argmax(axis=1)
        log_probabilities[:, active] += np.log(probabilities[:, choices, rows])
        goes_on = choices < stop
        active, states = active[goes_on], successors[choices[goes_on], rows[goes_on]]
        if not len(active):
            break
        states /= np.linalg.norm(states, axis=1, keepdims=True) + 1e-300
        for row, code in zip(active.tolist(), choices[goes_on].tolist(), strict=True):
            strings[row].append(code)
    ended = np.setdiff1d(np.arange(n), active)
    log_mixture = np.logaddexp.reduce(log_probabilities[:, ended]) - np.log(len(proposals))
    return [tuple(strings[row]) for row in ended], log_mixture
