"""Reading the usual ways to write a deterministic finite automaton."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from wfalearn.automata.core import Automaton
from wfalearn.automata.operators import Arcs, operators_for
from wfalearn.data.alphabet import Alphabet, Symbol, in_natural_order
from wfalearn.runtime.errors import require


def from_dfa(
    transitions: Any, start: Any, accepting: Iterable[Any], alphabet: Iterable[Symbol] | None
) -> Automaton:
    """Return the automaton that gives 1 to the accepted strings, and 0 to the others."""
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
    arcs = Arcs._make([*cells.reshape(-1, 3).T, np.ones(len(moves))])
    return Automaton(initial, operators_for(arcs, len(known), len(states)), final, known)
