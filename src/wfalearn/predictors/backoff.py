"""The back-off automaton: an n-gram model of any order, in arrays."""

from dataclasses import dataclass

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.predictors.protocol import N_CONFIDENCE, Predictor, State, TokenScores
from wfalearn.runtime.arrays import Array, check_array, check_indices, check_offsets
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.errors import require
from wfalearn.runtime.tags import stored

MOST_DEPTH = 256


@stored("BackoffAutomaton")
@dataclass(frozen=True, eq=False)
class BackoffAutomaton(Predictor):
    """A deterministic automaton whose states are contexts, with a failure arc from each.

    A state's arcs are `offsets[state]:offsets[state + 1]`, in order of symbol. A symbol with no
    arc costs `backoff_weights[state]` and is tried again from the shorter context
    `backoff_states[state]`. State 0 is the empty context, and has an arc for every outcome.

    Attributes:
        depths: The length of each context.
        counts: How often each context was seen.
    """

    initial: int
    offsets: Array
    symbols: Array
    probabilities: Array
    targets: Array
    backoff_weights: Array
    backoff_states: Array
    depths: Array
    counts: Array

    def __post_init__(self) -> None:
        check_array("probabilities", self.probabilities, np.float64, None)
        check_array("backoff_weights", self.backoff_weights, np.float64, None)
        check_array("depths", self.depths, np.uint8, self.n_states)
        check_array("counts", self.counts, np.float32, self.n_states)
        check_offsets("offsets", self.offsets, self.n_states, self.n_arcs)
        require(0 <= self.initial < self.n_states, "The initial state does not exist.")
        check_indices("symbols", self.symbols, self.n_arcs, self.n_outcomes)
        check_indices("targets", self.targets, self.n_arcs, self.n_states)
        check_indices("backoff_states", self.backoff_states, self.n_states, self.n_states)
        require(
            (self.backoff_states[1:] < np.arange(1, self.n_states)).all(),
            "A state must back off to an earlier one.",
        )

    @property
    def n_outcomes(self) -> int:
        return int(self.offsets[1])

    @property
    def n_states(self) -> int:
        return len(self.backoff_weights)

    @property
    def n_arcs(self) -> int:
        return len(self.probabilities)

    def start(self, n: int) -> State:
        return (np.full(n, self.initial, np.int32),)

    def advance(self, state: State, batch: Batch) -> TokenScores:
        reading = TokenScores(
            np.empty(len(batch.tokens)), np.empty((len(batch.tokens), N_CONFIDENCE))
        )
        _follow(
            self.offsets, self.symbols, self.probabilities, self.targets,
            self.backoff_weights, self.backoff_states, self.depths, self.counts,
            *batch, state[0], *reading,
        )  # fmt: skip
        return reading

    def distribution(self, state: State) -> Array:
        out = np.empty((len(state[0]), self.n_outcomes))
        _spread(
            self.offsets, self.symbols, self.probabilities,
            self.backoff_weights, self.backoff_states, state[0], out,
        )  # fmt: skip
        return out


@kernel
def _follow(
    arcs: Array,
    symbols: Array,
    arc_probabilities: Array,
    targets: Array,
    backoff_weights: Array,
    backoff_states: Array,
    depths: Array,
    counts: Array,
    tokens: Array,
    offsets: Array,
    states: Array,
    probabilities: Array,
    confidence: Array,
) -> None:
    """Back off until a state has an arc for the token. Costs O(order · log alphabet) a token.

    The tables are passed one by one: in tuples, scoring measured about a tenth slower.
    """
    for i in range(len(states)):
        state = states[i]
        for place in range(offsets[i], offsets[i + 1]):
            confidence[place, 0] = np.sqrt(np.float32(depths[state]))
            confidence[place, 1] = np.float32(1) / np.sqrt(np.sqrt(counts[state] + np.float32(1)))
            confidence[place, 2] = np.sqrt(backoff_weights[state])
            symbol, weight = tokens[place], 1.0
            arc = np.int64(symbol)
            while state:
                low, size = arcs[state], arcs[state + 1] - arcs[state]
                while size > 1:  # binary search
                    half = size >> 1
                    low = low + half if symbols[low + half] <= symbol else low
                    size -= half
                if size and symbols[low] == symbol:
                    arc = low
                    break
                weight *= backoff_weights[state]
                state = backoff_states[state]
            probabilities[place] = weight * arc_probabilities[arc]
            state = targets[arc]
        states[i] = state


@kernel
def _spread(
    arcs: Array,
    symbols: Array,
    arc_probabilities: Array,
    backoff_weights: Array,
    backoff_states: Array,
    states: Array,
    out: Array,
) -> None:
    """Write the shortest context's arcs first, and let each longer one overwrite."""
    chain, weights = np.empty(MOST_DEPTH, np.int64), np.empty(MOST_DEPTH)
    for i in range(len(states)):
        state, weight, depth = states[i], 1.0, 0
        while state and depth < MOST_DEPTH:
            chain[depth], weights[depth] = state, weight
            depth += 1
            state, weight = backoff_states[state], weight * backoff_weights[state]
        for symbol in range(out.shape[1]):
            out[i, symbol] = weight * arc_probabilities[symbol]
        for link in range(depth - 1, -1, -1):
            for arc in range(arcs[chain[link]], arcs[chain[link] + 1]):
                out[i, symbols[arc]] = weights[link] * arc_probabilities[arc]
