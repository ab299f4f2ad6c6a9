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
LANES = 64
ROW, PLACE, STATE, SYMBOL, ARC, N_ARCS = range(6)
ONE = np.uint64(1)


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

    @property
    def reads_in_lockstep(self) -> bool:
        return False

    def start(self, n: int) -> State:
        return (np.full(n, self.initial, np.int32),)

    def advance(self, state: State, batch: Batch) -> TokenScores:
        return self._read(state, batch, np.empty((len(batch.tokens), N_CONFIDENCE)))

    def token_probabilities(self, batch: Batch) -> Array:
        return self._read(self.start(batch.size), batch, np.empty((0, N_CONFIDENCE))).probabilities

    def _read(self, state: State, batch: Batch, confidence: Array) -> TokenScores:
        """`confidence` has a row for each token, or no rows if it is not wanted."""
        scores = TokenScores(np.ones(len(batch.tokens)), confidence)
        _follow(
            self.offsets, self.symbols, self.probabilities, self.targets,
            self.backoff_weights, self.backoff_states, self.depths, self.counts,
            *batch, state[0], *scores, np.empty((LANES, 6), np.uint64), np.empty(LANES, np.uint64),
        )  # fmt: skip
        return scores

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
    lanes: Array,
    searching: Array,
) -> None:
    """Back off until a state has an arc for the token. Costs O(order · log alphabet) a token.

    One sequence is a chain of cache misses, each waiting for the last. So several are read at once,
    one in each lane, and every stage is a loop over the lanes, whose misses overlap. Lanes are
    unsigned, which spares the test for a negative index. `probabilities` must begin as ones.
    """
    n_lanes = n_started = 0
    while True:
        while n_lanes < len(lanes) and n_started < len(states):
            lanes[n_lanes, ROW], lanes[n_lanes, PLACE] = n_started, offsets[n_started]
            lanes[n_lanes, STATE] = states[n_started]
            n_lanes += offsets[n_started] < offsets[n_started + 1]
            n_started += 1
        if not n_lanes:
            return
        n_searching = 0
        for i in range(n_lanes):
            state, symbol = lanes[i, STATE], tokens[lanes[i, PLACE]]
            size = arcs[state + ONE] - arcs[state] if state else 1
            lanes[i, ARC], lanes[i, N_ARCS] = arcs[state] if state else symbol, size
            lanes[i, SYMBOL], searching[n_searching] = symbol, i
            n_searching += size > 1
        while n_searching:  # a step of each lane's binary search, with no branch to mispredict
            n_left = 0
            for k in range(n_searching):
                lane = searching[k]
                arc, n_arcs = lanes[lane, ARC], lanes[lane, N_ARCS]
                half = n_arcs >> ONE
                lanes[lane, ARC] = arc + half * (
                    np.uint64(symbols[arc + half]) <= lanes[lane, SYMBOL]
                )
                lanes[lane, N_ARCS], searching[n_left] = n_arcs - half, lane
                n_left += n_arcs - half > ONE
            n_searching = n_left
        for i in range(n_lanes - 1, -1, -1):
            row, place, state, arc = lanes[i, ROW], lanes[i, PLACE], lanes[i, STATE], lanes[i, ARC]
            if state and not (lanes[i, N_ARCS] and symbols[arc] == tokens[place]):
                probabilities[place] *= backoff_weights[state]
                lanes[i, STATE] = backoff_states[state]
                continue
            if len(confidence):
                before = states[row]
                confidence[place, 0] = np.sqrt(np.float32(depths[before]))
                confidence[place, 1] = np.float32(1) / np.sqrt(
                    np.sqrt(counts[before] + np.float32(1))
                )
                confidence[place, 2] = np.sqrt(backoff_weights[before])
            probabilities[place] *= arc_probabilities[arc]
            lanes[i, STATE] = states[row] = targets[arc]
            lanes[i, PLACE] = place + ONE
            if place + ONE == np.uint64(offsets[row + ONE]):
                n_lanes -= 1
                for field in (ROW, PLACE, STATE):
                    lanes[i, field] = lanes[n_lanes, field]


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
