"""One recursion over five semirings.

An automaton's weights are always real. Each semiring reads them its own way: the log and tropical
ones as costs, -ln(weight), as OpenFst does; the Boolean one as whether they are non-zero.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wfalearn.automata.algebra import from_arcs, joined
from wfalearn.automata.lockstep import CHUNK_TOKENS
from wfalearn.automata.operators import Arcs, HMMOperators, SparseOperators
from wfalearn.automata.scaling import is_rounded
from wfalearn.automata.wfa import WFA, LogWeights
from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.errors import check_choice, require
from wfalearn.runtime.threads import parallel_do

ADD, MAXIMUM, MINIMUM, LOG_ADD = range(4)
FANS_A_SEARCH = 16  # as many can be passed over in the time of one search
ROW_SUM_ERROR = 2e-3  # an HMM's probabilities may have been typed to three places


def _cost(weights: Array) -> Array:
    with np.errstate(divide="ignore"):
        return -np.log(weights)


class Semiring(NamedTuple):
    lift: Callable[[Array], Array]
    plus: int
    allows_signs: bool


SEMIRINGS = {
    "real": Semiring(np.array, ADD, True),
    "log": Semiring(_cost, LOG_ADD, False),
    "max-times": Semiring(np.array, MAXIMUM, False),
    "tropical": Semiring(_cost, MINIMUM, False),
    "boolean": Semiring(lambda weights: (weights != 0).astype(float), MAXIMUM, True),
}


def evaluate(wfa: WFA, batch: Batch, semiring: str, trail: Array | None = None) -> Array:
    """Return each sequence's value. A `trail` gets each state's best predecessor, a row a token.

    Its last row gets the best final state, in column 0. It needs a column more than the states,
    for the one that `with_last_move_summed` adds.
    """
    check_choice("semiring", semiring, SEMIRINGS)
    lift, plus, allows_signs = SEMIRINGS[semiring]
    require(
        plus in (ADD, LOG_ADD) or not is_rounded(wfa),
        f"The {semiring} semiring reads single paths, and this automaton's mean nothing: it comes "
        "from a change of basis, such as minimize, truncate or spectral learning. Ask the "
        "automaton from before that change, or use .weights(), which a change of basis keeps.",
    )
    require(
        allows_signs or not wfa.is_signed,
        f"The {semiring} semiring cannot hold negative weights, and this automaton has some.",
    )
    if plus in (MAXIMUM, MINIMUM) and has_idle_last_move(wfa):
        wfa = with_last_move_summed(wfa)
    values, _ = _run(wfa, batch, lift, plus, trail)
    return values > 0 if semiring == "boolean" else values


def has_idle_last_move(wfa: WFA) -> bool:
    """Tell whether this is an HMM whose move after the last symbol bears on no weight.

    That is so if it never stops. If it does stop, the last state emits the end, and counts.
    """
    hmm = wfa.operators
    return isinstance(hmm, HMMOperators) and np.allclose(
        hmm.moves @ wfa.final, wfa.final, rtol=ROW_SUM_ERROR, atol=0
    )


def with_last_move_summed(wfa: WFA) -> WFA:
    """Return an automaton for the same function in which the last symbol leads to a new state."""
    endings, end = wfa.operators.times(wfa.final), wfa.n_states
    symbols, sources = np.nonzero(endings)
    last = Arcs(symbols, sources, np.full(len(sources), end), endings[symbols, sources])
    initial, final = np.append(wfa.initial, wfa.initial @ wfa.final), np.append(np.zeros(end), 1)
    return from_arcs(initial, joined(wfa.arcs(), last), final, wfa.alphabet, wfa.has_paths)


def rescaled_weights(wfa: WFA, batch: Batch) -> LogWeights:
    """Weigh sequences at a cost that follows the states in play, and not all the states."""
    return LogWeights.of(*_run(wfa, batch, np.array, ADD, None, rescales=True))


def _run(
    wfa: WFA, batch: Batch, lift: Callable, plus: int, trail: Array | None, rescales: bool = False
) -> tuple[Array, Array]:
    operators = wfa.operators
    if not isinstance(operators, SparseOperators):
        operators = SparseOperators.from_arcs(wfa.arcs(), len(wfa.alphabet), wfa.n_states)
    lifted = operators._replace(values=lift(operators.values))
    ends = lift(wfa.initial), lift(wfa.final)
    walk = partial(_evaluate, lifted, np.flatnonzero(wfa.initial), *ends, plus, rescales)
    values, log_scales = np.zeros((2, batch.size))
    trail = np.empty((0, 0), np.int32) if trail is None else trail

    def run(rows: slice) -> None:
        walk(*batch.window(rows), values[rows], log_scales[rows], trail)

    parallel_do(run, batch.runs(CHUNK_TOKENS, CHUNK_TOKENS))
    return values, log_scales


@kernel
def _plus(kind: int, a: float, b: float) -> float:
    if kind == ADD:
        return a + b
    if kind == MAXIMUM:
        return max(a, b)
    if kind == MINIMUM or max(a, b) == np.inf:
        return min(a, b)
    return min(a, b) - np.log1p(np.exp(-abs(a - b)))


@kernel
def _fan_of(sources: Array, low: int, high: int, source: int) -> int:
    """Return where a source is among some in rising order, or -1."""
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if sources[middle] <= source else (low, middle)
    return low if low < high and sources[low] == source else -1


@kernel
def _evaluate(
    operators: Any,
    starts: Array,
    initial: Array,
    final: Array,
    plus: int,
    rescales: bool,
    tokens: Array,
    offsets: Array,
    values: Array,
    log_scales: Array,
    trail: Array,
) -> None:
    """Only the states in play are listed and visited. The others stay at zero."""
    fans, sources, arcs, targets, weights, n_states = operators
    is_cost = plus >= MINIMUM
    zero = np.inf if is_cost else 0.0
    state, stepped = np.full(n_states, zero), np.full(n_states, zero)
    playing, reached = np.empty(n_states, np.int32), np.empty(n_states, np.int32)
    last_reached = np.full(n_states, -1)
    for i in range(len(values)):
        n_playing = len(starts)
        for j, start in enumerate(starts):
            playing[j], state[start] = start, initial[start]
        for place in range(offsets[i], offsets[i + 1]):
            low, high, n_reached = fans[tokens[place]], fans[tokens[place] + 1], 0
            are_few = FANS_A_SEARCH * n_playing < high - low
            for j in range(n_playing if are_few else high - low):
                fan = _fan_of(sources, low, high, playing[j]) if are_few else low + j
                if fan < 0 or state[sources[fan]] == zero:
                    continue
                here = state[sources[fan]]
                for arc in range(np.uint64(arcs[fan]), np.uint64(arcs[fan + 1])):
                    target = np.uint32(targets[arc])
                    if last_reached[target] != place:
                        last_reached[target], reached[n_reached] = place, target
                        n_reached += 1
                    path = here + weights[arc] if is_cost else here * weights[arc]
                    total = _plus(plus, stepped[target], path)
                    if len(trail) and total != stepped[target]:
                        trail[place, target] = sources[fan]
                    stepped[target] = total
            for j in range(n_playing):
                state[playing[j]] = zero
            state, stepped, playing, reached, n_playing = (
                stepped,
                state,
                reached,
                playing,
                n_reached,
            )
            size = 0.0
            for j in range(n_playing * rescales):
                size += abs(state[playing[j]])
            if size and not 1e-8 < size < 1e8:
                log_scales[i] += np.log(size)
                for j in range(n_playing):
                    state[playing[j]] /= size
        values[i] = zero
        for q in playing[:n_playing]:
            total = _plus(plus, values[i], state[q] + final[q] if is_cost else state[q] * final[q])
            if len(trail) and total != values[i]:
                trail[-1, 0] = q
            values[i], state[q] = total, zero
