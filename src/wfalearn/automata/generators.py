"""Random machines with known answers, for tests and experiments."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.random import Generator

from wfalearn.automata.wfa import WFA
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import check_count, require
from wfalearn.runtime.seeds import as_generator


def random_pfa(
    n_states: int,
    n_symbols: int,
    *,
    symbols_per_state: int = 3,
    targets_per_symbol: int = 2,
    mean_length: float = 20.0,
    random_state: Any = 0,
) -> WFA:
    """Draw a sparse probabilistic automaton in which every state can be reached.

    Args:
        n_states: The number of states.
        n_symbols: The number of symbols, which are 0, 1, and so on.
        symbols_per_state: How many symbols each state emits.
        targets_per_symbol: How many next states it has for each of them.
        mean_length: The mean length of a string. Only a third of the states may stop, so one below
            about 10 may not be reached.
        random_state: A seed or a NumPy generator.

    Returns:
        An automaton for a distribution over all strings.

    Examples:
        >>> round(random_pfa(5, 3).total(), 6)
        1.0
    """
    check_count("targets_per_symbol", targets_per_symbol)
    rng = _generator(n_states, n_symbols, random_state)
    emissions = _sparse_rows(n_states, n_symbols, symbols_per_state, rng)
    states, symbols = np.nonzero(emissions)
    # The first arc of each state leads to the next state, so that all lie on one cycle.
    arcs = rng.permutation(len(states))
    onward = arcs[np.unique(states[arcs], return_index=True)[1]]
    forced = np.full(len(states), -1)
    forced[onward] = (states[onward] + 1) % n_states
    targets = _sparse_rows(len(states), n_states, targets_per_symbol, rng, forced)
    transitions = np.zeros((n_symbols, n_states, n_states))
    transitions[symbols, states] = emissions[states, symbols, None] * targets
    return _with_stops(np.eye(n_states)[0], transitions, mean_length, rng)


def random_dpfa(n_states: int, n_symbols: int, **options: Any) -> WFA:
    """Draw a deterministic probabilistic automaton.

    Args:
        n_states: The number of states.
        n_symbols: The number of symbols, which are 0, 1, and so on.
        options: `symbols_per_state`, `mean_length` and `random_state`, as in `random_pfa`.

    Returns:
        An automaton for a distribution over all strings, with at most one path for each.

    Examples:
        >>> random_dpfa(5, 3)
        <WFA with 5 states over 3 symbols>
    """
    return random_pfa(n_states, n_symbols, targets_per_symbol=1, **options)


def random_hmm(
    n_states: int,
    n_symbols: int,
    *,
    symbols_per_state: int = 3,
    targets_per_state: int = 3,
    mean_length: float | None = 20.0,
    random_state: Any = 0,
) -> WFA:
    """Draw a sparse hidden Markov model.

    Args:
        n_states: The number of states.
        n_symbols: The number of symbols, which are 0, 1, and so on.
        symbols_per_state: How many symbols each state emits.
        targets_per_state: How many next states it has.
        mean_length: The mean length of a string, or None for a process that never stops.
        random_state: A seed or a NumPy generator.

    Returns:
        An automaton for the probability of a string or, if it never stops, of a prefix.

    Examples:
        >>> len(random_hmm(4, 3, mean_length=None).sample(1, length=7)[0])
        7
    """
    check_count("targets_per_state", targets_per_state)
    rng = _generator(n_states, n_symbols, random_state)
    onward = (np.arange(n_states) + 1) % n_states
    moves = _sparse_rows(n_states, n_states, targets_per_state, rng, onward)
    emissions = _sparse_rows(n_states, n_symbols, symbols_per_state, rng)
    hmm = WFA.from_hmm(np.eye(n_states)[0], moves, emissions)
    if mean_length is None:
        return hmm
    return _with_stops(hmm.initial, hmm.transitions, mean_length, rng)


def _generator(n_states: int, n_symbols: int, seed: Any) -> Generator:
    check_count("n_states", n_states)
    check_count("n_symbols", n_symbols)
    return as_generator(seed)


def _sparse_rows(
    n_rows: int, width: int, n_filled: int, rng: Generator, forced: Array | None = None
) -> Array:
    """Return distributions on `n_filled` random columns, among them `forced` where it is not -1."""
    n_filled = min(check_count("symbols_per_state", n_filled), width)
    keys = rng.random((n_rows, width))
    if forced is not None:
        keys[forced >= 0, forced[forced >= 0]] = -1
    rows = np.zeros((n_rows, width))
    columns = np.argsort(keys, axis=1)[:, :n_filled]
    np.put_along_axis(rows, columns, rng.dirichlet(np.ones(n_filled), n_rows), axis=1)
    return rows


def _with_stops(initial: Array, transitions: Array, mean_length: float, rng: Generator) -> WFA:
    """Let a third of the states stop, as often as gives the mean length, or as near as they can."""
    is_length = isinstance(mean_length, Real) and mean_length > 0
    require(is_length, f"mean_length must be a positive number; got {mean_length!r}.")
    n_states, total = len(initial), transitions.sum(axis=0)
    relative_rates = rng.uniform(0.5, 1, n_states) * (rng.permutation(n_states) % 3 == 0)
    rate = 1 / mean_length
    for _ in range(30):
        final = np.minimum(rate * relative_rates, 0.9)
        visits = np.linalg.solve(np.eye(n_states) - total * (1 - final[:, None]), np.ones(n_states))
        rate *= (initial @ visits) / (mean_length + 1)
    return WFA(initial, transitions * (1 - final[:, None]), final)
