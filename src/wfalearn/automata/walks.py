"""Drawing strings from an automaton whose weights are not negative."""

import numpy as np

from wfalearn.automata.operators import DenseOperators, SparseOperators
from wfalearn.automata.sums import Series
from wfalearn.automata.wfa import WFA
from wfalearn.data.batch import Batch
from wfalearn.predictors.given import filter_of
from wfalearn.predictors.protocol import draw_sequences
from wfalearn.runtime.arrays import Array, offsets_of
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.errors import require

STOP = -1
DRAWS_AT_ONCE = 1 << 14


def draw_strings(wfa: WFA, n: int, length: int | None, rng: np.random.Generator) -> Batch:
    """Walk along single paths, at a cost for each symbol that ignores the automaton's size."""
    if not isinstance(wfa.operators, DenseOperators | SparseOperators):  # its arcs may be too many
        exact = filter_of(wfa, length is None, floor=1e-60)
        return draw_sequences(exact, wfa.encode([[]]), n, len(wfa.alphabet), length, rng)
    ahead, stopping = wfa.final, 0 * wfa.final
    if length is None:
        series = Series(wfa)
        wfa, ahead, stopping = series.wfa, series.after, series.wfa.final
    total = wfa.initial @ ahead
    require(total > 0, f"The weights sum to {total:g}, so they are not a distribution.")
    # One more state stands before the start, and a stop leads back to it.
    arcs, origin, states = wfa.arcs(), wfa.n_states, np.arange(wfa.n_states)
    symbols = np.concatenate([arcs.symbols, np.full(2 * origin, STOP)])
    sources = np.concatenate([arcs.sources, states, np.full(origin, origin)])
    targets = np.concatenate([arcs.targets, np.full(origin, origin), states])
    odds = np.concatenate([arcs.values * ahead[arcs.targets], stopping, wfa.initial * ahead])
    order = np.flatnonzero(odds > 0)
    order = order[np.argsort(sources[order], kind="stable")]
    sources, odds = sources[order], odds[order]
    marks = np.cumsum(odds / np.bincount(sources, odds)[sources])
    table = (
        offsets_of(np.bincount(sources, minlength=origin + 1)),
        marks,
        symbols[order],
        targets[order],
    )
    lengths, parts, state, row = np.zeros(n, np.int64), [np.empty(0, np.int32)], origin, 0
    while row < n:
        tokens, most = np.empty(DRAWS_AT_ONCE, np.int32), -1 if length is None else length
        state, row, size = _walk(*table, rng.random(len(tokens)), most, state, row, lengths, tokens)
        parts.append(tokens[:size])
    return Batch(np.concatenate(parts), offsets_of(lengths))


@kernel
def _walk(
    offsets: Array,
    marks: Array,
    symbols: Array,
    targets: Array,
    spots: Array,
    most: int,
    state: int,
    row: int,
    lengths: Array,
    tokens: Array,
) -> tuple[int, int, int]:
    """Take an arc for each spot. Return the state and the row reached, and the tokens written."""
    origin, size = len(offsets) - 2, 0
    for spot in spots:
        low, high = offsets[state], offsets[state + 1] - 1
        if low <= high:
            mark = marks[high] - spot
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if marks[middle] < mark else (low, middle)
            if symbols[low] != STOP:
                tokens[size], size = symbols[low], size + 1
                lengths[row] += 1
        state = targets[low] if low <= high else origin
        if state == origin or lengths[row] == most:
            state, row = origin, row + 1
            if row == len(lengths):
                break
    return state, row, size
