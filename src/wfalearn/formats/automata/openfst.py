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

# Epsilon's names where no table gives one. The last two are foma's and HFST's.
EPSILONS = ("<eps>", "<epsilon>", "@0@", "@_EPSILON_SYMBOL_@")
LABELS = ("names", "numbers")
# The magic numbers that OpenFst's binary files begin with: what each is, and how to get its text.
BINARY = {
    2125659606: ("FST", "fstprint {} machine.txt"),
    2125658996: ("symbol table", "pywrapfst.SymbolTable.read(...).write_text(...)"),
    2125656924: ("archive of FSTs", "farextract {}, and then fstprint"),
    5656924: ("archive of FSTs", "farextract {}, and then fstprint"),
}
SIDES = ("acceptor", "input", "output", "both")
FIELD = re.compile(r"[^ \t]+")
COST = re.compile(r"[-+]?([\d.]+(e[-+]?\d+)?|inf\w*)", re.IGNORECASE)
NUMBER = re.compile(r"[0-9]{1,19}")
Table = dict[str, int] | None
Row = tuple[int, list[str]]


def refuse_binary(head: bytes, name: str) -> None:
    if found := BINARY.get(int.from_bytes(head[:4], "little")):
        kind, command = found
        raise InputError(
            f"{name} is a binary {kind}, and only OpenFst's text format is read. "
            f"Print it with: {command.format(name)}"
        )


def _rows(text: str) -> list[Row]:
    rows = enumerate(map(FIELD.findall, text.split("\n")), 1)
    return [row for row in rows if row[1]]


def parse_symbols(text: str, name: str) -> dict[str, int]:
    """Return a symbol table as {name: number}. Names may share a number."""
    table: dict[str, int] = {}
    for number, fields in _rows(text):
        if len(fields) != 2 or not NUMBER.fullmatch(fields[1]):
            raise InputError(f"{name}, line {number}: expected a name and a number.")
        table.setdefault(fields[0], int(fields[1]))
    return table


def _are_numbers(labels: Iterable[str]) -> bool:
    return all(map(NUMBER.fullmatch, labels))


def _covers(table: Table, labels: set[str]) -> bool:
    """Tell whether a table has all the labels, as its names or as its numbers."""
    if not table:
        return False
    return labels <= table.keys() or (
        _are_numbers(labels) and set(map(int, labels)) <= {0, *table.values()}
    )


def _is_acceptor(arcs: list[Row], name: str, side: str | None, tables: tuple[Table, Table]) -> bool:
    """Four columns are a weighted acceptor or an unweighted transducer; the whole file decides."""
    widths = {len(fields) for _, fields in arcs}
    if side == "acceptor" or widths != {4}:
        return side == "acceptor" or 5 not in widths
    third, fourth = ({fields[i] for _, fields in arcs} for i in (2, 3))
    if side or not all(map(COST.fullmatch, fourth)) or _covers(tables[1], fourth):
        return False
    if tables[0]:
        are_names = not _are_numbers(third)
        may_be_labels = fourth <= tables[0].keys() if are_names else _are_numbers(fourth)
    else:
        may_be_labels = _are_numbers(third | fourth) or all(f[2] == f[3] for _, f in arcs)
    require(
        not may_be_labels,
        f"{name} has four columns, and the last may be costs or output labels. Use --side acceptor "
        "for costs, and --side input, output or both for labels.",
    )
    return True


def _is_as_written(arcs: list[Row]) -> bool:
    """Recognise `format_openfst`, whose labels are numbers even where the names are digits too.

    Every arc has a cost, and the arcs labelled 0:0 are just those that leave a new start state.
    """
    return all(
        len(fields) == 5 and fields[1] != "0" and (fields[0] == "0") == (fields[2:4] == ["0", "0"])
        for _, fields in arcs
    )


class _Machine(NamedTuple):
    """A file's contents. The labels are `(input, output)` as written, and the arcs index them."""

    labels: list[tuple[str, str]]
    arcs: Arcs
    final: Array
    is_as_written: bool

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


def _machine(text: str, name: str, side: str | None, tables: tuple[Table, Table]) -> _Machine:
    rows = _rows(text)
    arc_rows = [row for row in rows if len(row[1]) > 2]
    width = 3 if _is_acceptor(arc_rows, name, side, tables) else 4
    states: dict[int, int] = defaultdict(count().__next__)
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
        source = states[int(fields[0])]
        if n_named == 1:
            finals[source] = weight
        else:
            moves += labels[fields[2], fields[width - 1]], source, states[int(fields[1])]
            weights.append(weight)
    final = np.zeros(len(states))
    final[list(finals)] = list(finals.values())
    arcs = Arcs._make([*np.array(moves, int).reshape(-1, 3).T, np.array(weights)])
    return _Machine(list(labels), arcs, final, _is_as_written(arc_rows))


def _named_symbols(labels: set[str], table: Table, name: str) -> dict[str, Any]:
    if table:
        if missing := labels - table.keys() - set(EPSILONS):
            raise InputError(f"{name}: label {min(missing)!r:.40} is not in the symbol table.")
        by_number = {number: word for word, number in table.items()}
        words = {label: by_number[table[label]] for label in labels if table.get(label)}
    else:
        words = {label: label for label in labels if label not in EPSILONS}
    distinct = list(set(words.values()))
    symbols: dict[str, Any] = dict(zip(distinct, symbols_for(distinct), strict=True))
    return {
        label: symbols[words[label]] for label in sorted(words, key=lambda w: symbols[words[w]])
    }


def _numbered_symbols(labels: set[str], table: Table, name: str) -> dict[str, Any]:
    if not _are_numbers(labels):
        word = min(label for label in labels if not NUMBER.fullmatch(label))
        raise InputError(f"{name}: label {word!r:.40} is not a number.")
    used = sorted(set(map(int, labels)) - {0})
    words = {n: word for word, n in table.items() if n} if table else {n: str(n) for n in used}
    if missing := set(used) - words.keys():
        raise InputError(f"{name}: label {min(missing)} is not in the symbol table.")
    symbols = dict(zip(words, symbols_for(list(words.values())), strict=True))
    spelled = {label: symbols[int(label)] for label in labels if int(label)}
    return {str(number): symbol for number, symbol in symbols.items()} | spelled


def _symbols(
    machine: _Machine, column: int, tables: tuple[Table, Table], kind: str | None, name: str
) -> dict[str, Any]:
    """Return the symbol of each input (column 0) or output label, in order. Epsilon has none."""
    labels, table = {pair[column] for pair in machine.labels}, tables[column]
    if column and not table and (_are_numbers(labels) or _covers(tables[0], labels)):
        table = tables[0]
    if kind is None:
        # Given a table, fstcompile looks every label up by its name, even one made of digits.
        is_named = table and labels <= table.keys() and not machine.is_as_written
        kind = "names" if is_named or not _are_numbers(labels) else "numbers"
    return (_named_symbols if kind == "names" else _numbered_symbols)(labels, table, name)


def parse_openfst(
    text: str, name: str, tables: tuple[Table, Table], side: str | None, labels: str | None = None
) -> WFA | IOWFA:
    """Read an acceptor, a transducer or one side of one, and remove its epsilon arcs.

    Args:
        text: The file's contents.
        name: What an error calls it.
        tables: Those of the inputs and of the outputs. The first serves both if it can.
        side: One of `SIDES`, or None for an acceptor in either layout.
        labels: One of `LABELS`, or None to tell from the file and the tables.
    """
    machine = _machine(text, name, side, tables)
    if side == "both":
        inputs, outputs = (_symbols(machine, column, tables, labels, name) for column in (0, 1))
        pairs = [(inputs.get(a), outputs.get(b)) for a, b in machine.labels]
        alphabet = [pair for pair in dict.fromkeys(pairs) if pair != (None, None)]
        return IOWFA.from_pairs(machine.over(pairs, alphabet, name))
    column = int(side == "output")
    symbols = _symbols(machine, column, tables, labels, name)
    on_arcs = (symbols.get(pair[column]) for pair in machine.labels)
    return machine.over(on_arcs, list(dict.fromkeys(symbols.values())), name)


def _weight(fields: list[str], n_named: int, width: int) -> float:
    """Check a row whose first `n_named` fields are states and labels, and return its weight."""
    if not 0 <= len(fields) - n_named <= 1:
        raise InputError(f"expected {width} or {width + 1} columns.")
    states = fields[:2] if n_named > 1 else fields[:1]
    require(_are_numbers(states), "a state is a number.")
    try:
        cost = float(fields[-1]) if len(fields) > n_named else 0.0
        weight = math.exp(-cost)
        if 0 < weight < math.inf or cost == math.inf:
            return weight
    except ValueError, OverflowError:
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
    tables = ([EPSILONS[0], *words_for(alphabet, EPSILONS[:2])] for alphabet in alphabets)
    return text, ["".join(f"{word}\t{n}\n" for n, word in enumerate(words)) for words in tables]
