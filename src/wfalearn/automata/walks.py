"""Drawing strings from an automaton whose weights are not negative."""

from collections.abc import Iterator
from itertools import count

import numpy as np
from numpy.random import Generator

from wfalearn.automata.core import Automaton
from wfalearn.automata.lockstep import draw_in_groups
from wfalearn.automata.recursions import step_each
from wfalearn.automata.sums import Series
from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array, offsets_of
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.errors import require
from wfalearn.runtime.threads import stop_if_abandoned

STOP = -1
DRAWS_AT_ONCE = 1 << 14


def draw_strings(wfa: Automaton, n: int, length: int | None, rng: Generator) -> Batch:
    """Draw whole strings or, with a `length`, prefixes from a process that never stops."""
    ahead, stopping = wfa.final, np.zeros(wfa.n_states)
    if length is None:
        series = Series(wfa)
        wfa, ahead, stopping = series.wfa, series.after, series.wfa.final
    total = wfa.initial @ ahead
    require(total > 0, f"The weights sum to {total:g}, so they are not a distribution.")
    draw = _draw_paths if wfa.operators.layout.stores_arcs else _draw_symbols
    return draw(wfa, ahead, stopping, n, length, rng)


def _draw_symbols(
    wfa: Automaton, ahead: Array, stopping: Array, n: int, length: int | None, rng: Generator
) -> Batch:
    """Draw each symbol given the forward vector of those before it, which needs no list of arcs."""
    readout = np.vstack([wfa.operators.times(ahead), stopping]).cumsum(axis=0)

    def walk(size: int, own_rng: Generator) -> Iterator[Array]:
        running, states = np.arange(size), np.tile(wfa.initial, (size, 1))
        for _ in count() if length is None else range(length):
            stop_if_abandoned()
            cumulative = readout @ states.T
            thresholds = own_rng.random(len(running)) * cumulative[-1]
            tokens = (cumulative <= thresholds).sum(axis=0)
            if not (goes_on := tokens < len(wfa.alphabet)).any():
                break
            running, tokens = running[goes_on], tokens[goes_on]
            states = step_each(wfa.operators, tokens, states.compress(goes_on, axis=0)).states
            yield np.array([running, tokens])

    return draw_in_groups(walk, n, len(readout), rng)


def _draw_paths(
    wfa: Automaton, ahead: Array, stopping: Array, n: int, length: int | None, rng: Generator
) -> Batch:
    """Walk along single paths, at a cost for each symbol that ignores the automaton's size."""
    # One more state stands before the start, and a stop leads back to it.
    arcs, origin, states = wfa.arcs(), wfa.n_states, np.arange(wfa.n_states)
    symbols = np.concatenate([arcs.symbols, np.full(2 * origin, STOP)])
    sources = np.concatenate([arcs.sources, states, np.full(origin, origin)])
    targets = np.concatenate([arcs.targets, np.full(origin, origin), states])
    weights = np.concatenate([arcs.values * ahead[arcs.targets], stopping, wfa.initial * ahead])
    order = np.flatnonzero(weights > 0)
    order = order[np.argsort(sources[order], kind="stable")]
    sources, weights = sources[order], weights[order]
    cumulative = np.cumsum(weights / np.bincount(sources, weights)[sources])
    offsets = offsets_of(np.bincount(sources, minlength=origin + 1))
    table = offsets, cumulative, symbols[order], targets[order]
    lengths, parts = np.zeros(n, np.int64), [np.empty(0, np.int32)]
    state, row = origin, 0
    while row < n:
        tokens, most = np.empty(DRAWS_AT_ONCE, np.int32), -1 if length is None else length
        state, row, size = _walk(table, rng.random(len(tokens)), most, state, row, lengths, tokens)
        parts.append(tokens[:size])
    return Batch(np.concatenate(parts), offsets_of(lengths))


@kernel
def _walk(
    table: tuple, uniforms: Array, most: int, state: int, row: int, lengths: Array, tokens: Array
) -> tuple[int, int, int]:
    """Take an arc for each uniform. Return the state and row reached, and the tokens written."""
    offsets, cumulative, symbols, targets = table
    origin, size = len(offsets) - 2, 0
    for uniform in uniforms:
        low, high = offsets[state], offsets[state + 1] - 1
        if low <= high:
            threshold = cumulative[high] - uniform
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if cumulative[middle] < threshold else (low, middle)
            if symbols[low] != STOP:
                tokens[size], size = symbols[low], size + 1
                lengths[row] += 1
        state = targets[low] if low <= high else origin
        if state == origin or lengths[row] == most:
            state, row = origin, row + 1
            if row == len(lengths):
                break
    return state, row, size
