"""How a sequence in progress will go on."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from wfalearn.data.alphabet import Symbol
from wfalearn.data.corpus import Sequences
from wfalearn.predictors.protocol import Predictor, State, one_each, take_rows
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.errors import check_count, require
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import parallel_map
from wfalearn.tasks.model import on_model
from wfalearn.tasks.sequences.model import FittedSequences

USUAL_HORIZON = 1000
BEAM = 200
MOST_CELLS = 1 << 22


class Continuation(NamedTuple):
    """Symbols that follow a prefix. Where sequences end, the probability includes ending there."""

    symbols: list[Any]
    probability: float


class Outlook(NamedTuple):
    """For each prefix: the expected number of symbols left, and each asked symbol's chance."""

    steps_left: Array
    chances: Array


@on_model
def continuations(
    model: FittedSequences, prefixes: Sequences, k: int = 3, *, horizon: int | None = None
) -> list[list[Continuation]]:
    """Find the likeliest ways for each prefix to finish, by beam search.

    Args:
        model: A fitted model of sequences.
        prefixes: The sequences so far.
        k: How many to find for each.
        horizon: None is longer than this, 1,000 by default. In an endless process all are this
            long, and it must be given.

    Returns:
        For each prefix a list, likeliest first, of pairs of `symbols` and `probability`.

    Examples:
        >>> model = wl.NGramModel().fit(["abc", "abc", "ad"] * 100)
        >>> [(rest, round(p, 1)) for rest, p in wl.continuations(model, ["a"], 2)[0]]
        [(['b', 'c'], 0.7), (['d'], 0.3)]
    """
    check_count("k", k)
    n_steps = _horizon(model, horizon)
    predictor, coded = model.predictor, model.encoding.coded
    n_symbols, width = len(coded), max(k, min(BEAM, MOST_CELLS // predictor.n_outcomes))

    def search(state: State) -> list[Continuation]:
        paths, logs = np.empty((1, 0), np.int32), np.zeros(1)
        finished: list[tuple[float, Array]] = []
        for length in range(n_steps + 1):
            onward = logs[:, None] + np.log(predictor.distribution(state))
            if model.ends or length == n_steps:
                closed = onward[:, -1] if model.ends else logs
                finished += [(closed[row], paths[row]) for row in np.argsort(-closed)[:k]]
                finished = sorted(finished, key=lambda pair: -pair[0])[:k]
            onward = onward[:, :n_symbols].ravel()
            # A path only loses probability, so one below the k-th finished path is dropped.
            best = np.flatnonzero(onward > (finished[-1][0] if len(finished) == k else -np.inf))
            if len(best) > width:
                best = best[np.argpartition(-onward[best], width)[:width]]
            if not len(best):
                break
            rows, tokens = np.divmod(best, n_symbols)
            paths, logs = np.column_stack([paths[rows], tokens]), onward[best]
            state = _stepped(predictor, state, rows, tokens)
        return [Continuation(coded.decode(path), float(np.exp(log))) for log, path in finished]

    return _for_each(model, prefixes, search)


@on_model
def outlook(
    model: FittedSequences,
    prefixes: Sequences,
    symbols: Iterable[Symbol] = (),
    *,
    horizon: int | None = None,
    n_walks: int = 1000,
) -> Outlook:
    """Estimate the steps left after each prefix, and the chance that each symbol still occurs.

    Walks are shared out among the next symbols in proportion to their probabilities, so the error
    is below that of `n_walks` random ones.

    Args:
        model: A fitted model of sequences.
        prefixes: The sequences so far.
        symbols: Those to give a chance for.
        horizon: Nothing past this many steps counts: 1,000 by default, if sequences end.
        n_walks: The number of walks from each prefix.

    Returns:
        `steps_left`, a number for each prefix, and `chances`, with a column for each symbol.

    Examples:
        >>> ahead = wl.outlook(wl.NGramModel().fit(["abc", "ad"] * 100), ["a"], ["c"])
        >>> ahead.steps_left.round(1).tolist(), ahead.chances.round(1).tolist()
        ([1.5], [[0.5]])
    """
    n_steps = _horizon(model, horizon)
    predictor, coded = model.predictor, model.encoding.coded
    n_walks = min(check_count("n_walks", n_walks), max(100, 4 * MOST_CELLS // predictor.n_outcomes))
    require(
        not isinstance(symbols, str) or len(symbols) < 2,
        f"Give the symbols as a list, such as [{symbols!r}].",
    )
    symbols = list(symbols)
    for symbol in symbols:
        require(symbol in coded, f"The model has no symbol {symbol!r}.")
    wanted, n_going = coded.encode(symbols), len(coded) + 1

    def walk(state: State) -> Array:
        rng = np.random.default_rng(0)  # for each prefix, so that its answer ignores the others
        walkers, is_awaited = np.array([float(n_walks)]), np.ones((1, len(wanted)), bool)
        totals = np.zeros(1 + len(wanted))
        for _ in range(n_steps):
            distributions = predictor.distribution(state)
            going, rows, tokens, shares = _resample(distributions, walkers, n_going, rng.random())
            totals += [going, *walkers @ (distributions[:, wanted] * is_awaited)]
            if not len(rows):
                break
            walkers, is_awaited = shares, is_awaited[rows] & (tokens[:, None] != wanted)
            state = _stepped(predictor, state, rows, tokens)
        return totals / n_walks

    found = np.reshape(_for_each(model, prefixes, walk), (-1, 1 + len(wanted)))
    return Outlook(found[:, 0], np.minimum(found[:, 1:], 1))


@kernel
def _resample(
    distributions: Array, walkers: Array, n_going: int, offset: float
) -> tuple[float, Array, Array, Array]:
    """Systematic sampling: a walker goes wherever the running flow passes a whole number.

    Returns the whole flow, and the row, token and walkers of each way that is taken.
    """
    room = int(walkers.sum()) + 1
    rows, tokens, shares = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    flow, n_placed, n_ways = offset, 0.0, 0
    for row in range(len(walkers)):
        for token in range(n_going):
            flow += distributions[row, token] * walkers[row]
            if flow >= n_placed + 1 and n_ways < room:
                rows[n_ways], tokens[n_ways] = row, token
                shares[n_ways] = np.floor(flow) - n_placed
                n_placed, n_ways = np.floor(flow), n_ways + 1
    return flow - offset, rows[:n_ways], tokens[:n_ways], shares[:n_ways]


def _horizon(model: FittedSequences, horizon: int | None) -> int:
    require(
        model.ends or horizon is not None,
        "This model's sequences never end, so looking ahead needs a --horizon.",
    )
    return USUAL_HORIZON if horizon is None else check_count("horizon", horizon)


def _stepped(predictor: Predictor, state: State, rows: Array, tokens: Array) -> State:
    state = take_rows(state, rows)
    predictor.advance(state, one_each(tokens))
    return state


def _for_each(
    model: FittedSequences, prefixes: Sequences, function: Callable[[State], Any]
) -> list[Any]:
    distinct, inverse = model.encoding.prefixes(prefixes).distinct()

    def after(row: int) -> Any:
        state = model.predictor.start(1)
        model.predictor.advance(state, distinct.window(slice(row, row + 1)))
        return function(state)

    results = list(track(parallel_map(after, range(distinct.size)), "Looking ahead", distinct.size))
    return [results[row] for row in inverse]
