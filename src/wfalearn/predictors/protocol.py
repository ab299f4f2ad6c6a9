"""The predictor protocol, and scoring, ranking and sampling, written once over it."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple, Protocol

import numpy as np

from wfalearn.automata.lockstep import (
    draw_in_groups,
    longest_first,
    map_chunks,
    per_sequence,
    per_sequence_unsorted,
    per_token,
    rows_at_once,
)
from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.threads import parallel_do, slices, stop_if_abandoned

State = tuple[Array, ...]
"""One or more arrays, of any types and shapes, each with a row per sequence."""

N_CONFIDENCE = 3
LONGEST_PIECE = 256


class TokenScores(NamedTuple):
    """For each token: its probability, and how sure the predictor was before it.

    `confidence` is (tokens, N_CONFIDENCE): features for a mixture's gate, which may be left at 0.
    """

    probabilities: Array
    confidence: Array

    @classmethod
    def blank(cls, n_tokens: int) -> TokenScores:
        return cls(np.empty(n_tokens), np.zeros((n_tokens, N_CONFIDENCE)))


class Lookahead(NamedTuple):
    """What a state says of the next token. `move` reads one a row, and reuses that work."""

    distribution: Array
    confidence: Callable[[], Array]
    move: Callable[[Array], object]


class Predictor(Protocol):
    """A machine that gives a proper distribution over the next outcome after any prefix."""

    @property
    def n_outcomes(self) -> int:
        """The number of codes: the symbols, UNKNOWN, and END if sequences end."""

    @property
    def reads_in_lockstep(self) -> bool:
        """Whether it needs its sequences longest first. If not, scoring skips the sort."""
        return True

    def start(self, n: int) -> State:
        """Return the state of n empty sequences."""

    def advance(self, state: State, batch: Batch) -> TokenScores:
        """Read a sequence per row of the state, longest first, and update the state in place.

        The cost of a token does not grow in proportion to the alphabet.
        """

    def distribution(self, state: State) -> Array:
        """Return the probability of every outcome, for each row of the state."""

    def token_probabilities(self, batch: Batch) -> Array:
        """Like `advance` from the start, without confidence. Override it where that saves work."""
        return self.advance(self.start(batch.size), batch).probabilities

    def look_ahead(self, state: State) -> Lookahead:
        """Return the distribution and a way to move on. Override it where the two share work."""

        def confidence() -> Array:
            # It does not depend on the token, so any token, on a copy, reveals it.
            trial = tuple(part.copy() for part in state)
            return self.advance(trial, one_each(np.zeros(len(state[0])))).confidence

        return Lookahead(
            self.distribution(state),
            confidence,
            lambda tokens: self.advance(state, one_each(tokens)),
        )


def take_rows(state: State, rows: Array) -> State:
    """Return a copy of some rows of a state."""
    return tuple(part[rows] for part in state)


def one_each(tokens: Array) -> Batch:
    """Return the batch of one-token sequences."""
    return Batch(tokens.astype(np.int32), np.arange(len(tokens) + 1, dtype=np.int64))


def read(predictor: Predictor, batch: Batch) -> TokenScores:
    """Return the probability and cues of every token, given those before it in its sequence."""
    result = TokenScores.blank(len(batch.tokens))
    readings = map_chunks(
        lambda chunk: predictor.advance(predictor.start(chunk.size), chunk), batch
    )
    for rows, reading in readings:
        positions = batch.positions(rows)
        result.probabilities[positions], result.confidence[positions] = reading
    return result


def log_probabilities(predictor: Predictor, batch: Batch) -> Array:
    """Return the natural log of each sequence's probability."""

    def score(chunk: Batch) -> Array:
        return chunk.sums(np.log(predictor.token_probabilities(chunk)))

    return (per_sequence if predictor.reads_in_lockstep else per_sequence_unsorted)(score, batch)


def after_each(
    predictor: Predictor, prefixes: Batch, function: Callable[[State], Array], *shape: int
) -> Array:
    """Return (prefixes, *shape) from `function(state)`, in chunks of modest distributions."""

    def finish(chunk: Batch) -> Array:
        state = predictor.start(chunk.size)
        predictor.advance(state, chunk)
        return function(state)

    return per_sequence(finish, prefixes, *shape, most_rows=rows_at_once(predictor.n_outcomes))


def states_before(predictor: Predictor, batch: Batch) -> Array:
    """Return the first part of the state before each token."""

    def step(state: State, tokens: Array) -> Array:
        before = state[0].copy()
        predictor.advance(state, one_each(tokens))
        return before

    return at_each_token(predictor, batch, step, predictor.start(1)[0].shape[1])


def at_each_token(
    predictor: Predictor, batch: Batch, step: Callable[[State, Array], Array], width: int
) -> Array:
    """Return `width` values for each token, from `step(states, tokens)`, which moves the states."""

    def measure(chunk: Batch) -> Array:
        pieces, starts = _resumable_pieces(predictor, chunk)
        order, values = longest_first(pieces), np.empty((len(chunk.tokens), width))

        def walk(group: slice) -> None:
            rows = order[group]
            state = take_rows(starts, rows)
            places, lengths = pieces.offsets[rows], pieces.lengths[rows]
            for position in range(lengths[0]):
                here = places[lengths > position] + position
                state = tuple(part[: len(here)] for part in state)
                values[here] = step(state, chunk.tokens[here])

        parallel_do(walk, slices(pieces.size, rows_at_once(predictor.n_outcomes)))
        return values

    return per_token(measure, batch, width)


def _resumable_pieces(predictor: Predictor, batch: Batch) -> tuple[Batch, State]:
    """Cut long sequences, and find the state before each piece, so that pieces run together."""
    pieces, source = batch.cut(LONGEST_PIECE)
    starts, lengths = predictor.start(pieces.size), pieces.lengths
    continues = np.append(source[1:] == source[:-1], False)
    rows = np.searchsorted(source, np.arange(batch.size))
    while len(rows := rows[continues[rows]]):
        rows = rows[np.argsort(-lengths[rows])]
        state = take_rows(starts, rows)
        predictor.advance(state, pieces.take(rows))
        rows += 1
        for part, reached in zip(starts, state, strict=True):
            part[rows] = reached
    return pieces, starts


def likeliest(probabilities: Array, k: int) -> Array:
    """Return the k largest columns of each row, best first. Ties go to the earlier column."""
    if k > 16:
        return np.argsort(-probabilities, axis=1, kind="stable")[:, :k]
    remaining, rows = probabilities.copy(), np.arange(len(probabilities))
    columns = np.empty((len(rows), k), np.int64)
    for rank in range(k):
        columns[:, rank] = remaining.argmax(axis=1)
        remaining[rows, columns[:, rank]] = -np.inf
    return columns


def draw_sequences(
    predictor: Predictor,
    prefix: Batch,
    n: int,
    n_symbols: int,
    most_steps: int | None,
    rng: np.random.Generator,
) -> Batch:
    """Return n random continuations of one prefix. UNKNOWN is never drawn."""
    origin = predictor.start(1)
    predictor.advance(origin, prefix)

    def walk(size: int, own_rng: np.random.Generator) -> Iterator[Array]:
        running, state = np.arange(size), take_rows(origin, np.zeros(size, int))
        for _ in count() if most_steps is None else range(most_steps):
            stop_if_abandoned()
            prediction, tokens = predictor.look_ahead(state), np.empty_like(running)
            _choose(prediction.distribution, n_symbols, own_rng.random(len(running)), tokens)
            prediction.move(tokens)
            if not (going := tokens < n_symbols).all():
                running, tokens, state = running[going], tokens[going], take_rows(state, going)
            if not len(running):
                break
            yield np.array([running, tokens])

    return draw_in_groups(walk, n, predictor.n_outcomes, rng)


@kernel
def _choose(distributions: Array, unknown: int, uniforms: Array, tokens: Array) -> None:
    """Invert each row's cumulative distribution, without UNKNOWN, at a uniform number.

    The last outcome may be END. The others are in order of frequency, so the search is short.
    """
    n_outcomes = distributions.shape[1]
    for i in range(len(uniforms)):
        going = 0.0
        for token in range(unknown):
            going += distributions[i, token]
        ending = distributions[i, -1] if n_outcomes > unknown + 1 else 0.0
        left = uniforms[i] * (going + ending)
        tokens[i] = n_outcomes - 1
        if left < going or not ending:
            for token in range(unknown):
                left -= distributions[i, token]
                tokens[i] = token
                if left < 0:
                    break
