"""PAutomaC's model files: `A[s][q, r] = (1 - F[q]) S[q, s] T[q, s, r]`."""

import re
from collections import defaultdict

import numpy as np

from wfalearn.automata.operators import Arcs
from wfalearn.automata.sums import check_probabilistic
from wfalearn.automata.wfa import WFA, from_arcs
from wfalearn.formats.automata.names import LARGEST_NUMBER, numbered
from wfalearn.runtime.arrays import sum_by
from wfalearn.runtime.errors import InputError, require

SECTIONS = {"I": "state", "F": "state", "S": "state,symbol", "T": "state,symbol,state"}
ENTRY = re.compile(r"\(([\d, ]+)\)\s*(\S+)")
Tables = dict[str, dict[tuple[int, ...], float]]


def parse_pautomac(text: str, name: str) -> WFA:
    tables: Tables = {}
    section = ""
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line[:1].upper() in SECTIONS and line[1:2] == ":":
            section = line[0].upper()
            require(section not in tables, f"{name}, line {number}: a second section {section}.")
            tables[section] = {}
        elif line:
            try:
                ((indices, word),) = ENTRY.findall(line)
                key, value = tuple(map(int, indices.split(","))), float(word)
                fits = len(key) == SECTIONS[section].count(",") + 1 and max(key) <= LARGEST_NUMBER
            except KeyError, ValueError:
                fits = False
            if not (fits and 0 <= value <= 1 + 1e-6):
                expected = f"({SECTIONS[section]}) and a probability" if section else "I: (state)"
                raise InputError(f"{name}, line {number}: expected {expected}.")
            tables[section][key] = value
    for section in SECTIONS:
        require(section in tables, f"{name} has no section {section}; it may be truncated.")
    leading = {key[:2] for key in tables["T"]}
    for key, value in tables["S"].items():
        if value and key not in leading:
            raise InputError(f"{name} has no T entry for {key}; it may be truncated.")
    states = (state for table in tables.values() for key in table for state in key[::2])
    n_states = 1 + max(states, default=0)
    initial, final = np.zeros((2, n_states))
    for vector, section in ((initial, "I"), (final, "F")):
        vector[[q for (q,) in tables[section]]] = list(tables[section].values())
    sources, symbols, targets = np.array(list(tables["T"]), int).reshape(-1, 3).T
    shares = [tables["S"].get(key[:2], 0) * p for key, p in tables["T"].items()]
    values = (1 - final[sources]) * shares
    alphabet = range(1 + max((symbol for _, symbol in tables["S"]), default=-1))
    return from_arcs(initial, Arcs(symbols, sources, targets, values), final, alphabet)


def format_pautomac(wfa: WFA) -> str:
    check_probabilistic(wfa, "A PAutomaC model", ends=True)
    wfa = numbered(wfa)
    symbols, sources, targets, values = wfa.arcs()
    leaving = sum_by(sources, values, wfa.n_states)
    columns = (column.tolist() for column in (sources, symbols, targets, values))
    arcs = sorted(zip(*columns, strict=True))
    emitted: dict[tuple[int, ...], float] = defaultdict(float)
    for source, symbol, _, value in arcs:
        emitted[source, symbol] += value
    tables: Tables = {
        "I": {(q,): p for q, p in enumerate(wfa.initial.tolist()) if p},
        "F": {(q,): p for q, p in enumerate(wfa.final.tolist()) if p},
        "S": {key: p / float(leaving[key[0]]) for key, p in emitted.items()},
        "T": {arc[:3]: arc[3] / emitted[arc[:2]] for arc in arcs},
    }
    if wfa.alphabet:  # a reader takes the largest symbol that is named for the last
        tables["S"].setdefault((0, len(wfa.alphabet) - 1), 0.0)
    lines = []
    for section, table in tables.items():
        lines.append(f"{section}: ({SECTIONS[section]})\n")
        lines += (f"\t({','.join(map(str, key))}) {p!r}\n" for key, p in table.items())
    return "".join(lines)
