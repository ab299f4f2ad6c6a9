"""OpenFst's text format. A cost is -ln(weight), and the weights of paths add up."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from wfalearn.automata.epsilons import without_epsilons
from wfalearn.automata.graphs import useful_states
from wfalearn.automata.iowfa import IOWFA
from wfalearn.automata.operators import Arcs
from wfalearn.automata.wfa import WFA
from wfalearn.formats.automata.names import symbols_for, words_for
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import DivergenceError, InputError, require

EPSILONS = ("<eps>", "<epsilon>")
SIDES = ("acceptor", "input", "output", "both")
FIELD = re.compile(r"[^ \t]+")
COST = re.compile(r"[-+]?([\d.]+(e[-+]?\d+)?|inf\w*)", re.IGNORECASE)
Table = dict[str, str] | None
Row = tuple[int, list[str]]


def _rows(text: str) -> list[Row]:
    rows = enumerate(map(FIELD.findall, text.split("\n")), 1)
    return [row for row in rows if row[1]]


def parse_symbols(text: str, name: str) -> dict[str, str]:
    """Return a symbol table as {number: name}."""
    for number, fields in (rows := _rows(text)):
        if len(fields) != 2 or not fields[1].isdecimal():
            raise InputError(f"{name}, line {number}: expected a name and a number.")
    return {fields[1]: fields[0] for _, fields in rows}


def _is_acceptor(arcs: list[Row], name: str) -> bool:
    """Four columns are a weighted acceptor or an unweighted transducer; the whole file decides."""
    widths = {len(fields) for _, fields in arcs}
    if widths != {4}:
        return 5 not in widths
    if all(fields[2] == fields[3] for _, fields in arcs):
        return False
    if not all(COST.fullmatch(fields[3]) for _, fields in arcs):
        return False
    require(
        not all(fields[2].isdecimal() and fields[3].isdecimal() for _, fields in arcs),
        f"{name} has four columns, which may be an acceptor or a transducer; "
        "use --side acceptor, input or output.",
    )
    return True


class _Machine(NamedTuple):
    """A file's contents. The labels are `(input, output)` as written, and the arcs index them."""

    labels: list[tuple[str, str]]
    arcs: Arcs
    final: Array

    def over(self, symbols: Iterable[Any], alphabet: list[Any], name: str) -> WFA:
        """Return the automaton with a symbol for each label, which is None for epsilon."""
        numbers = {symbol: code for code, symbol in enumerate(alphabet)}
        codes = np.array([numbers.get(symbol, -1) for symbol in symbols], int)
        arcs, initial = self.arcs.relabelled(codes), np.eye(1, len(self.final))[0]
        # An epsilon cycle that lies on no path from the start to an end may diverge unharmed.
        _, sources, targets, _ = arcs.take(arcs.values > 0)
        is_useful = useful_states(initial, sources, targets, self.final)
        arcs = arcs.take((arcs.symbols >= 0) | is_useful[arcs.sources])
        try:
            return without_epsilons(initial, arcs, self.final, alphabet)
        except DivergenceError as error:
            raise DivergenceError(f"{name}: {error}") from None


def _machine(text: str, name: str, side: str | None) -> _Machine:
    rows = _rows(text)
    arc_rows = [row for row in rows if len(row[1]) > 2]
    width = 3 if side == "acceptor" or (side is None and _is_acceptor(arc_rows, name)) else 4
    states: dict[str, int] = defaultdict(count().__next__)
    labels: dict[tuple[str, str], int] = defaultdict(count().__next__)
    finals, weights = {}, []
    moves: list[int] = []
    for number, fields in rows:
        n_named = 1 if len(fields) <= 2 else width
        try:
            weight = _weight(fields, n_named, width)
            if not side and n_named > 1 and fields[2] != fields[width - 1]:
                raise InputError(
                    "this is a transducer. Keep one side with --side input or --side output, "
                    "or all of it with --side both."
                )
        except InputError as error:
            raise InputError(f"{name}, line {number}: {error}") from None
        source = states[fields[0]]
        if n_named == 1:
            finals[source] = weight
        else:
            moves += labels[fields[2], fields[width - 1]], source, states[fields[1]]
            weights.append(weight)
    final = np.zeros(len(states))
    final[list(finals)] = list(finals.values())
    arcs = Arcs._make([*np.array(moves, int).reshape(-1, 3).T, np.array(weights)])
    return _Machine(list(labels), arcs, final)


def _symbols(labels: set[str], table: Table, name: str) -> dict[str, Any]:
    """Return the symbol of each label of one side, in order. Epsilon has none."""
    is_numeric = all(label.isdecimal() for label in labels)
    labels = labels - ({"0"} if is_numeric else {*EPSILONS, (table or {}).get("0", "")})
    names = used = sorted(labels, key=lambda label: (int(label) if is_numeric else 0, label))
    if table and is_numeric:
        if missing := labels - table.keys():
            raise InputError(f"{name}: label {min(missing)} is not in the symbol table.")
        used = [label for label in table if label != "0"]
        names = [table[label] for label in used]
    return dict(zip(used, symbols_for(names), strict=True))


def parse_openfst(text: str, name: str, table: Table, side: str | None) -> WFA:
    """Read an acceptor, or one side of a transducer, and remove its epsilon arcs."""
    machine = _machine(text, name, side)
    labels = [written if side == "output" else read for read, written in machine.labels]
    symbols = _symbols(set(labels), table, name)
    return machine.over(map(symbols.get, labels), list(symbols.values()), name)


def parse_transducer(text: str, name: str, tables: tuple[Table, Table]) -> IOWFA:
    machine = _machine(text, name, "both")
    inputs, outputs = (_symbols({p[i] for p in machine.labels}, tables[i], name) for i in range(2))
    pairs = [(inputs.get(a), outputs.get(b)) for a, b in machine.labels]
    alphabet = [pair for pair in dict.fromkeys(pairs) if pair != (None, None)]
    return IOWFA.from_pairs(machine.over(pairs, alphabet, name))


def _weight(fields: list[str], n_named: int, width: int) -> float:
    """Check a row whose first `n_named` fields are states and labels, and return its weight."""
    if not 0 <= len(fields) - n_named <= 1:
        raise InputError(f"expected {width} or {width + 1} columns.")
    states = fields[:2] if n_named > 1 else fields[:1]
    require(all(map(str.isdecimal, states)), "a state is a number.")
    try:
        cost = float(fields[-1]) if len(fields) > n_named else 0.0
        weight = math.exp(-cost)
        if 0 < weight < math.inf or cost == math.inf:
            return weight
    except (ValueError, OverflowError):
        pass
    raise InputError(f"{fields[-1]!r:.40} is not a usable cost.")


def format_openfst(machine: WFA | IOWFA) -> tuple[str, list[str]]:
    """Return the text, with labels from 1, and the symbol table of each side that has its own."""
    if isinstance(machine, WFA):
        wfa, alphabets = machine, [machine.alphabet]
        labels = [f"{code}\t{code}" for code in range(1, len(wfa.alphabet) + 1)]
    else:
        wfa, alphabets = machine.pairs, [machine.input_alphabet, machine.output_alphabet]
        labels = [f"{a + 1}\t{b + 1}" for a, b in zip(*machine.codes, strict=True)]
    labels.append("0\t0")
    require(
        not wfa.is_signed,
        "OpenFst stores -ln(weight), so it cannot hold this automaton's negative weights.",
    )
    # The start state has no weight, so it is a new one, with epsilon arcs to the initial states.
    opening = [(-1, -1, state, wfa.initial[state]) for state in np.flatnonzero(wfa.initial)]
    arcs = zip(*(column.tolist() for column in wfa.arcs()), strict=True)
    lines = [
        f"{q + 1}\t{r + 1}\t{labels[s]}\t{0.0 - math.log(w)!r}\n"
        for s, q, r, w in (*opening, *arcs)
    ]
    lines += (f"{q + 1}\t{0.0 - math.log(w)!r}\n" for q, w in enumerate(wfa.final) if w)
    text = "".join(lines) if opening else "0\tInfinity\n"
    tables = ([EPSILONS[0], *words_for(alphabet, EPSILONS)] for alphabet in alphabets)
    return text, ["".join(f"{word}\t{n}\n" for n, word in enumerate(words)) for words in tables]
