"""OpenFst's text format. A cost is -ln(weight), and the weights of paths add up."""

import math
import re
from collections import defaultdict
from itertools import count

import numpy as np
from scipy import sparse

from wfalearn.automata.algebra import from_arcs
from wfalearn.automata.operators import Arcs
from wfalearn.automata.sums import BELOW_ONE, spectral_radius
from wfalearn.automata.wfa import WFA
from wfalearn.formats.automata.names import symbols_for, words_for
from wfalearn.runtime.errors import DivergenceError, require

EPSILONS = ("<eps>", "<epsilon>")
SIDES = {"acceptor": 2, "input": 2, "output": 3}
Row = tuple[int, list[str]]


def _rows(text: str) -> list[Row]:
    rows = (
        (number, re.findall(r"[^ \t]+", line)) for number, line in enumerate(text.split("\n"), 1)
    )
    return [(number, fields) for number, fields in rows if fields]


def parse_symbols(text: str, name: str) -> dict[str, str]:
    """Return a symbol table as {number: name}."""
    for number, fields in (rows := _rows(text)):
        require(
            len(fields) == 2 and fields[1].isdecimal(),
            f"{name}, line {number}: expected a name and a number.",
        )
    return {fields[1]: fields[0] for _, fields in rows}


def _is_acceptor(arcs: list[Row], name: str) -> bool:
    """Four columns are a weighted acceptor or an unweighted transducer; the whole file decides."""
    widths = {len(fields) for _, fields in arcs}
    if widths != {4}:
        return 5 not in widths
    if all(fields[2] == fields[3] for _, fields in arcs):
        return False
    if not all(
        re.fullmatch(r"[-+]?([\d.]+(e[-+]?\d+)?|inf\w*)", f[3], re.IGNORECASE) for _, f in arcs
    ):
        return False
    require(
        not all(fields[2].isdecimal() and fields[3].isdecimal() for _, fields in arcs),
        f"{name} has four columns, which may be an acceptor or a transducer; "
        "use --side acceptor, input or output.",
    )
    return True


def parse_openfst(text: str, name: str, table: dict[str, str] | None, side: str | None) -> WFA:
    """Read an acceptor, or one side of a transducer, and remove its epsilon arcs."""
    rows = _rows(text)
    arc_rows = [row for row in rows if len(row[1]) > 2]
    width = 3 if side == "acceptor" or (side is None and _is_acceptor(arc_rows, name)) else 4
    labels = {fields[SIDES[side or "input"]] for _, fields in arc_rows if len(fields) >= width}
    is_numeric = all(label.isdecimal() for label in labels)
    epsilons = {"0"} if is_numeric else {*EPSILONS, (table or {}).get("0")}
    states: dict[str, int] = defaultdict(count().__next__)
    finals, moves = {}, []
    for number, fields in rows:
        place, n_named = f"{name}, line {number}", 1 if len(fields) <= 2 else width
        require(
            len(fields) in (n_named, n_named + 1),
            f"{place}: expected {width} or {width + 1} columns.",
        )
        require(
            all(map(str.isdecimal, fields[: min(n_named, 2)])), f"{place}: a state is a number."
        )
        weight, source = _weight(fields[n_named:], place), states[fields[0]]
        if n_named == 1:
            finals[source] = weight
            continue
        require(
            side or fields[2] == fields[width - 1],
            f"{place}: this is a transducer. Keep one side with --side input or --side output.",
        )
        moves.append((fields[SIDES[side or "input"]], source, states[fields[1]], weight))
    used = sorted(labels - epsilons, key=lambda label: (int(label) if is_numeric else 0, label))
    names = used
    if table and is_numeric:
        missing = labels - epsilons - table.keys()
        require(
            not missing, f"{name}: label {min(missing, default='')} is not in the symbol table."
        )
        used = [label for label in table if label != "0"]
        names = [table[label] for label in used]
    codes = {label: code for code, label in enumerate(used)}
    cells = np.array([(codes.get(label, -1), q, r) for label, q, r, _ in moves], int).reshape(-1, 3)
    arcs = Arcs._make([*cells.T, np.array([move[3] for move in moves])])
    closure = _closure(arcs.take(arcs.symbols < 0), len(states), name)
    arcs, final = arcs.take(arcs.symbols >= 0), np.zeros(len(states))
    final[list(finals)] = list(finals.values())
    # Each arc goes on to wherever epsilon arcs lead from its target.
    onward = closure[arcs.targets].tocoo()
    arcs = arcs.take(onward.row)
    arcs = arcs._replace(targets=onward.col, values=arcs.values * onward.data)
    return from_arcs(closure[[0]].toarray()[0], arcs, final, symbols_for(names))


def _weight(cost: list[str], place: str) -> float:
    try:
        weight = math.exp(-float(cost[0])) if cost else 1.0
    except (ValueError, OverflowError):
        weight = math.nan
    require(
        math.isfinite(weight) and (weight > 0 or float(cost[0]) == math.inf),
        f"{place}: {''.join(cost)!r:.40} is not a usable cost.",
    )
    return weight


def _closure(arcs: Arcs, n_states: int, name: str) -> sparse.csr_array:
    """Return I + E + E² + ... as (I + E)(I + E²)(I + E⁴)..., which stays sparse."""
    power = sparse.csr_array((arcs.values, (arcs.sources, arcs.targets)), (n_states, n_states))
    if spectral_radius(power) >= BELOW_ONE:
        raise DivergenceError(f"{name}: the sum over a cycle of epsilon arcs diverges.")
    closure = sparse.eye_array(n_states, format="csr")
    while power.nnz:
        closure, power = closure + closure @ power, power @ power
    return closure


def format_openfst(wfa: WFA) -> tuple[str, str]:
    """Return the text, with labels from 1, and its symbol table."""
    require(
        not wfa.is_signed,
        "OpenFst stores -ln(weight), so it cannot hold this automaton's negative weights.",
    )
    names = [EPSILONS[0], *words_for(wfa.alphabet, EPSILONS)]
    # The start state has no weight, so it is a new one, with epsilon arcs to the initial states.
    opening = [(-1, -1, state, wfa.initial[state]) for state in np.flatnonzero(wfa.initial)]
    arcs = zip(*(column.tolist() for column in wfa.arcs()), strict=True)
    lines = [
        f"{q + 1}\t{r + 1}\t{s + 1}\t{s + 1}\t{0.0 - math.log(w)!r}\n"
        for s, q, r, w in (*opening, *arcs)
    ]
    lines += (f"{q + 1}\t{0.0 - math.log(w)!r}\n" for q, w in enumerate(wfa.final) if w)
    text = "".join(lines) if opening else "0\tInfinity\n"
    return text, "".join(f"{word}\t{label}\n" for label, word in enumerate(names))
