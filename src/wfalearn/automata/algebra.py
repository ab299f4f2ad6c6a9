"""Building automata from automata. Sparse operators stay sparse."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from wfalearn.automata.operators import Arcs, HMMOperators, SparseOperators
from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Alphabet, Symbol, in_natural_order
from wfalearn.runtime.arrays import Array, spans
from wfalearn.runtime.errors import InputError, require
from wfalearn.runtime.limits import check_memory

BYTES_PER_ARC = 80
DENSE_SHARE = 0.1


def from_arcs(
    initial: Array, arcs: Arcs, final: Array, alphabet: Sequence[Symbol], has_paths: bool = True
) -> WFA:
    """Return an automaton with whichever storage suits the number of arcs."""
    n_states, arcs = len(initial), arcs.take(arcs.values != 0)
    operators = SparseOperators.from_arcs(arcs, len(alphabet), n_states)
    is_full = len(operators.values) >= DENSE_SHARE * len(alphabet) * n_states**2
    return WFA(initial, operators.dense() if is_full else operators, final, alphabet, has_paths)


def joined(*parts: Arcs) -> Arcs:
    return Arcs(*map(np.concatenate, zip(*parts, strict=True)))


def from_dfa(
    transitions: Any, start: Any, accepting: Iterable[Any], alphabet: Iterable[Symbol] | None
) -> WFA:
    known = None if alphabet is None else Alphabet(alphabet)
    listed: list[Any] = []
    if not isinstance(transitions, Mapping):
        width = max(map(len, transitions), default=0)
        require(known is None or len(known) == width, "The table needs a column for each symbol.")
        transitions = {
            (state, column if known is None else known[column]): None if target == -1 else target
            for state, row in enumerate(np.asarray(transitions, object).tolist())
            for column, target in enumerate(row)
        }
    elif all(isinstance(row, Mapping) for row in transitions.values()):
        listed = list(transitions)
        transitions = {(q, s): r for q, row in transitions.items() for s, r in row.items()}
    require(
        all(isinstance(key, tuple) and len(key) == 2 for key in transitions),
        "A DFA's transitions are {(state, symbol): state}, {state: {symbol: state}}, or a table.",
    )
    if known is None:
        known = Alphabet(in_natural_order(dict.fromkeys(symbol for _, symbol in transitions)))
    moves = [(q, s, r) for (q, s), r in transitions.items() if r is not None]
    for _, symbol, _ in moves:
        require(symbol in known, f"The DFA reads {symbol!r}, which is not in the alphabet.")
    named = [*listed, *(q for q, _ in transitions), *(r for *_, r in moves)] or [start]
    states = {q: i for i, q in enumerate(in_natural_order(dict.fromkeys(named)))}
    initial, final = np.zeros((2, len(states)))
    for vector, chosen in ((initial, [start]), (final, accepting)):
        for state in chosen:
            require(state in states, f"The DFA has no state {state!r}.")
            vector[states[state]] = 1
    cells = np.array([(known.code(s), states[q], states[r]) for q, s, r in moves], int)
    return from_arcs(
        initial, Arcs._make([*cells.reshape(-1, 3).T, np.ones(len(moves))]), final, known
    )


def aligned(first: WFA, second: WFA) -> WFA:
    """Return the second automaton with its symbols in the first one's order."""
    require(isinstance(second, WFA), f"Expected a WFA; got {type(second).__name__}.")
    if first.alphabet == second.alphabet:
        return second
    if different := set(first.alphabet) ^ set(second.alphabet):
        raise InputError(
            f"The automata have different alphabets: only one has {next(iter(different))!r}. "
            "Give them the same one with .with_alphabet()."
        )
    operators = second.operators.take(second.alphabet.encode(first.alphabet))
    return WFA(second.initial, operators, second.final, first.alphabet, second.has_paths)


def with_alphabet(wfa: WFA, symbols: Iterable[Symbol]) -> WFA:
    alphabet = Alphabet(symbols)
    if isinstance(hmm := wfa.operators, HMMOperators):
        padded = np.vstack([hmm.emissions, np.zeros(wfa.n_states)])
        operators = hmm._replace(emissions=padded[wfa.alphabet.encode(alphabet)])
        return WFA(wfa.initial, operators, wfa.final, alphabet, wfa.has_paths)
    arcs = wfa.arcs()
    arcs = arcs._replace(symbols=alphabet.encode(wfa.alphabet)[arcs.symbols])
    arcs = arcs.take(arcs.symbols < len(alphabet))
    return from_arcs(wfa.initial, arcs, wfa.final, alphabet, wfa.has_paths)


def _shifted(arcs: Arcs, offset: int) -> Arcs:
    return arcs._replace(sources=arcs.sources + offset, targets=arcs.targets + offset)


def _check_arcs(n_arcs: float, job: str) -> None:
    check_memory(BYTES_PER_ARC * float(n_arcs), job, "minimize or truncate first")


def add(first: WFA, second: WFA) -> WFA:
    second = aligned(first, second)
    arcs = joined(first.arcs(), _shifted(second.arcs(), first.n_states))
    initial, final = np.append(first.initial, second.initial), np.append(first.final, second.final)
    return from_arcs(initial, arcs, final, first.alphabet, first.has_paths and second.has_paths)


def paired(ours: Arcs, symbols: Array, theirs: Arcs, n_theirs: int, job: str) -> Arcs:
    """Join each of our arcs with each of theirs that has its entry of `symbols`.

    Their arcs must be in order of symbol. The states q and r become `q * n_theirs + r`.
    """
    starts = np.searchsorted(theirs.symbols, symbols)
    sizes = np.searchsorted(theirs.symbols, symbols, "right") - starts
    _check_arcs(sizes.sum(), job)
    ours, theirs = ours.take(np.arange(len(sizes)).repeat(sizes)), theirs.take(spans(starts, sizes))
    sources, targets = (ours[i].astype(np.int64) * n_theirs + theirs[i] for i in (1, 2))
    return Arcs(ours.symbols, sources, targets, ours.values * theirs.values)


def product(first: WFA, second: WFA) -> WFA:
    ours, theirs, job = first.arcs(), aligned(first, second).arcs(), "The pointwise product"
    _check_arcs(first.n_states * second.n_states, job)
    arcs = paired(ours, ours.symbols, theirs, second.n_states, job)
    initial, final = np.kron(first.initial, second.initial), np.kron(first.final, second.final)
    return from_arcs(initial, arcs, final, first.alphabet, first.has_paths and second.has_paths)


def _handovers(wfa: WFA, initial: Array) -> Arcs:
    """Return the arcs `A[s] @ final @ initial.T`: read a last symbol, then start again."""
    endings, targets = wfa.operators.times(wfa.final), np.flatnonzero(initial)
    symbols, sources = np.nonzero(endings)
    _check_arcs(len(sources) * len(targets), "Joining the automata")
    values = np.outer(endings[symbols, sources], initial[targets]).ravel()
    n = len(targets)
    return Arcs(symbols.repeat(n), sources.repeat(n), np.tile(targets, len(sources)), values)


def concatenate(first: WFA, second: WFA) -> WFA:
    second, offset = aligned(first, second), first.n_states
    onward = np.append(np.zeros(offset), second.initial)
    arcs = joined(first.arcs(), _shifted(second.arcs(), offset), _handovers(first, onward))
    initial = np.append(first.initial, (first.initial @ first.final) * second.initial)
    final = np.append(np.zeros(offset), second.final)
    return from_arcs(initial, arcs, final, first.alphabet, first.has_paths and second.has_paths)


def star(wfa: WFA) -> WFA:
    empty = float(wfa.initial @ wfa.final)
    require(abs(empty) < 1, f"The star diverges: the empty string has weight {empty:.6g}.")
    # A piece ends in the new last state, or hands over to the next; empty pieces sum geometrically.
    again = np.append(wfa.initial, 1) / (1 - empty)
    arcs = joined(wfa.arcs(), _handovers(wfa, again))
    return from_arcs(again, arcs, np.append(np.zeros(wfa.n_states), 1), wfa.alphabet, wfa.has_paths)


def reverse(wfa: WFA) -> WFA:
    arcs = wfa.arcs()
    turned = arcs._replace(sources=arcs.targets, targets=arcs.sources)
    return from_arcs(wfa.final, turned, wfa.initial, wfa.alphabet, wfa.has_paths)


def projected(wfa: WFA, into: Array, back: Array) -> WFA:
    """Return the automaton whose state is `state @ into`, which `@ back` undoes."""
    transitions = back @ wfa.transitions @ into
    return WFA(wfa.initial @ into, transitions, back @ wfa.final, wfa.alphabet, has_paths=False)


def change_basis(wfa: WFA, matrix: ArrayLike) -> WFA:
    matrix, shape = np.asarray(matrix, float), (wfa.n_states, wfa.n_states)
    require(matrix.shape == shape, f"The matrix must have shape {shape}; got {matrix.shape}.")
    require(
        not matrix.size or (np.isfinite(matrix).all() and np.linalg.cond(matrix) < 1e14),
        "The matrix is singular.",
    )
    inverse = np.linalg.inv(matrix)
    if np.count_nonzero(matrix) > wfa.n_states:
        return projected(wfa, matrix, inverse)
    # The matrix only renumbers and rescales the states, so every path keeps its weight.
    operators: Array | HMMOperators
    if isinstance(hmm := wfa.operators, HMMOperators):
        operators = HMMOperators(hmm.emissions @ (matrix != 0), inverse @ hmm.moves @ matrix)
    else:
        operators = inverse @ wfa.transitions @ matrix
    return WFA(wfa.initial @ matrix, operators, inverse @ wfa.final, wfa.alphabet, wfa.has_paths)


def trim(wfa: WFA) -> WFA:
    n, is_sparse = wfa.n_states, isinstance(wfa.operators, SparseOperators)
    links = wfa.arcs()[1:3] if is_sparse else np.nonzero(wfa.transitions.any(axis=0))
    if len(links[0]) == n * n and not is_sparse and wfa.initial.any() and wfa.final.any():
        return wfa

    def reached(origins: Array, sources: Array, targets: Array) -> Array:
        origins = np.flatnonzero(origins)
        cells = np.append(sources, np.full_like(origins, n)), np.append(targets, origins)
        graph = sparse.csr_matrix((np.ones(len(cells[0])), cells), (n + 1, n + 1))
        return np.isin(np.arange(n), breadth_first_order(graph, n, return_predecessors=False))

    useful = reached(wfa.initial, *links) & reached(wfa.final, *links[::-1])
    if useful.all():
        return wfa
    initial, final = wfa.initial[useful], wfa.final[useful]
    if isinstance(hmm := wfa.operators, HMMOperators):
        emissions = hmm.emissions.compress(useful, axis=1)
        operators = HMMOperators(emissions, hmm.moves[np.ix_(useful, useful)])
        return WFA(initial, operators, final, wfa.alphabet, wfa.has_paths)
    arcs = wfa.arcs()
    arcs, numbers = arcs.take(useful[arcs.sources] & useful[arcs.targets]), np.cumsum(useful) - 1
    arcs = arcs._replace(sources=numbers[arcs.sources], targets=numbers[arcs.targets])
    return from_arcs(initial, arcs, final, wfa.alphabet, wfa.has_paths)


def absolute(wfa: WFA) -> WFA:
    """Return the automaton with every weight made positive, which bounds |f| from above."""
    arcs = wfa.arcs()
    arcs = arcs._replace(values=np.abs(arcs.values))
    return from_arcs(np.abs(wfa.initial), arcs, np.abs(wfa.final), wfa.alphabet, wfa.has_paths)
