"""The rational operations: sum, product, concatenation, star and reversal.

They work on lists of arcs, so sparse automata stay sparse.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from wfalearn.automata.core import Automaton, derived
from wfalearn.automata.operators import Arcs, SparseOperators, joined, operators_for
from wfalearn.automata.scaling import without_residues
from wfalearn.data.alphabet import Alphabet, Symbol
from wfalearn.runtime.arrays import Array, spans
from wfalearn.runtime.errors import InputError, require
from wfalearn.runtime.limits import check_memory

BYTES_PER_ARC = 80


def rebuilt(
    initial: Array, arcs: Arcs, final: Array, *sources: Automaton, **changes: Any
) -> Automaton:
    """Return the automaton with these arcs, as `derived` from those that they came from."""
    n_symbols = len(changes.get("alphabet", sources[0].alphabet))
    operators = operators_for(arcs, n_symbols, len(initial))
    return derived(*sources, initial=initial, transitions=operators, final=final, **changes)


def aligned(first: Automaton, second: Automaton) -> Automaton:
    """Return the second automaton with its symbols in the first one's order."""
    require(isinstance(second, Automaton), f"Expected a WFA; got {type(second).__name__}.")
    if first.alphabet == second.alphabet:
        return second
    if different := set(first.alphabet) ^ set(second.alphabet):
        raise InputError(
            f"The automata have different alphabets: only one has {next(iter(different))!r}. "
            "Give them the same one with .with_alphabet()."
        )
    operators = second.operators.take(second.alphabet.encode(first.alphabet))
    return derived(second, transitions=operators, alphabet=first.alphabet)


def with_alphabet(wfa: Automaton, symbols: Iterable[Symbol]) -> Automaton:
    alphabet = Alphabet(symbols)
    if not wfa.operators.layout.stores_arcs:
        operators = wfa.operators.take(wfa.alphabet.encode(alphabet))
        return derived(wfa, transitions=operators, alphabet=alphabet)
    arcs = wfa.arcs().relabelled(alphabet.encode(wfa.alphabet))
    arcs = arcs.take(arcs.symbols < len(alphabet))
    return rebuilt(wfa.initial, arcs, wfa.final, wfa, alphabet=alphabet)


def _side_by_side(first: Automaton, second: Automaton) -> Arcs:
    """Return the arcs of both, with the second one's states numbered after the first one's."""
    arcs, offset = aligned(first, second).arcs(), first.n_states
    shifted = arcs._replace(sources=arcs.sources + offset, targets=arcs.targets + offset)
    return joined(first.arcs(), shifted)


def _check_arcs(n_arcs: float, job: str) -> None:
    check_memory(BYTES_PER_ARC * float(n_arcs), job, "minimize or truncate first")


def add(first: Automaton, second: Automaton) -> Automaton:
    initial, final = np.append(first.initial, second.initial), np.append(first.final, second.final)
    return rebuilt(initial, _side_by_side(first, second), final, first, second)


def subtract(first: Automaton, second: Automaton) -> Automaton:
    return add(first, derived(second, initial=-second.initial))


def paired(ours: Arcs, symbols: Array, theirs: Arcs, n_theirs: int, job: str) -> Arcs:
    """Join each of our arcs with each of theirs that has its entry of `symbols`.

    Their arcs must be in order of symbol. The states q and r become `q * n_theirs + r`.
    """
    starts = np.searchsorted(theirs.symbols, symbols)
    sizes = np.searchsorted(theirs.symbols, symbols, "right") - starts
    _check_arcs(sizes.sum(), job)
    ours, theirs = ours.take(np.arange(len(sizes)).repeat(sizes)), theirs.take(spans(starts, sizes))
    sources = ours.sources.astype(np.int64) * n_theirs + theirs.sources
    targets = ours.targets.astype(np.int64) * n_theirs + theirs.targets
    return Arcs(ours.symbols, sources, targets, ours.values * theirs.values)


def product(first: Automaton, second: Automaton) -> Automaton:
    """Return the automaton for f(x) g(x), which has a state for each pair of states."""
    ours, theirs, job = first.arcs(), aligned(first, second).arcs(), "The pointwise product"
    _check_arcs(first.n_states * second.n_states, job)
    arcs = paired(ours, ours.symbols, theirs, second.n_states, job)
    initial, final = np.kron(first.initial, second.initial), np.kron(first.final, second.final)
    return rebuilt(initial, arcs, final, first, second)


def _endings(wfa: Automaton) -> tuple[Array, float, bool]:
    """Return `A[s] @ final`, the weight of the empty string, and whether they lost digits."""
    values = np.append(wfa.operators.times(wfa.final), wfa.initial @ wfa.final)
    is_rounded = False
    if wfa.is_signed and not wfa.is_rounded:
        sizes = _endings(absolute(wfa))
        values, is_rounded = without_residues(values, np.append(sizes[0], sizes[1]))
    return values[:-1].reshape(len(wfa.alphabet), wfa.n_states), float(values[-1]), is_rounded


def merged(arcs: Arcs, n_symbols: int, n_states: int) -> tuple[Arcs, bool]:
    """Add up parallel arcs, which may cancel, and tell whether any sum lost digits."""
    if (arcs.values >= 0).all():
        return arcs, False
    sizes = SparseOperators.from_arcs(arcs._replace(values=abs(arcs.values)), n_symbols, n_states)
    arcs = SparseOperators.from_arcs(arcs, n_symbols, n_states).arcs()
    values, is_rounded = without_residues(arcs.values, sizes.values)
    return arcs._replace(values=values), is_rounded


def restart_arcs(endings: Array, initial: Array) -> Arcs:
    """Return the arcs `outer(endings[s], initial)`: read a last symbol, then start again."""
    (symbols, sources), targets = np.nonzero(endings), np.flatnonzero(initial)
    _check_arcs(len(sources) * len(targets), "Joining the automata")
    values = np.outer(endings[symbols, sources], initial[targets]).ravel()
    n = len(targets)
    return Arcs(symbols.repeat(n), sources.repeat(n), np.tile(targets, len(sources)), values)


def concatenate(first: Automaton, second: Automaton) -> Automaton:
    arcs, zeros = _side_by_side(first, second), np.zeros(first.n_states)
    endings, empty, is_rounded = _endings(first)
    arcs = joined(arcs, restart_arcs(endings, np.append(zeros, second.initial)))
    initial = np.append(first.initial, empty * second.initial)
    final = np.append(zeros, second.final)
    return rebuilt(initial, arcs, final, first, second, is_rounded=is_rounded)


def star(wfa: Automaton) -> Automaton:
    endings, empty, is_rounded = _endings(wfa)
    require(abs(empty) < 1, f"The star diverges: the empty string has weight {empty:.6g}.")
    # A piece ends in the new last state, or hands over to the next; empty pieces sum geometrically.
    initial, final = np.append(wfa.initial, 1) / (1 - empty), np.append(np.zeros(wfa.n_states), 1)
    arcs = joined(wfa.arcs(), restart_arcs(endings, initial))
    arcs, has_lost_digits = merged(arcs, len(wfa.alphabet), len(initial))
    return rebuilt(initial, arcs, final, wfa, is_rounded=is_rounded or has_lost_digits)


def reverse(wfa: Automaton) -> Automaton:
    return rebuilt(wfa.final, wfa.arcs().reversed(), wfa.initial, wfa)


def absolute(wfa: Automaton) -> Automaton:
    """Return the automaton with every weight made positive, which bounds |f| from above."""
    arcs = wfa.arcs()
    arcs = arcs._replace(values=np.abs(arcs.values))
    return rebuilt(np.abs(wfa.initial), arcs, np.abs(wfa.final), wfa)
