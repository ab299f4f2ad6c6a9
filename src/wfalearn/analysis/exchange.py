"""Taking automata to and from other tools."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from wfalearn.automata.iowfa import IOWFA
from wfalearn.automata.operators import HMMOperators
from wfalearn.automata.sums import is_endless
from wfalearn.automata.wfa import WFA
from wfalearn.formats.automata import arpa, names, openfst, pautomac, splearn
from wfalearn.formats.files import PathLike, replacing
from wfalearn.formats.source import open_source
from wfalearn.runtime.errors import InputError, check_choice, require
from wfalearn.runtime.limits import check_memory
from wfalearn.tasks.model import on_model
from wfalearn.tasks.sequences.kinds import FittedNGram
from wfalearn.tasks.sequences.model import FittedAutomaton, FittedSequences

TABLE_SUFFIXES = (".syms", ".osyms")
READ_FORMATS = ("splearn", "pautomac", "openfst")
SUFFIXES = {".json": "splearn", ".pautomac": "pautomac", ".fst": "openfst", ".arpa": "arpa"}


@on_model
def automaton_of(obj: Any) -> WFA:
    """Return an automaton itself, or the one that a model learned."""
    if isinstance(obj, FittedAutomaton):
        return obj.automaton
    if hasattr(obj, "readable_automaton"):
        return obj.readable_automaton()
    require(not isinstance(obj, IOWFA), "This format holds no transducer; OpenFst's does.")
    require(
        isinstance(obj, WFA | FittedSequences),
        "This is not one weighted automaton, and has no such form.",
    )
    require(
        isinstance(obj, WFA),
        "This model is not one weighted automaton; make one with compress --states N.",
    )
    return obj


def _text(path: PathLike) -> str:
    with open_source(path) as source:
        require(source.head.strip(), f"{source.name} is empty.")
        return source.read()


def read_automaton(
    path: PathLike,
    format: str | None = None,
    *,
    symbols: PathLike | None = None,
    side: str | None = None,
    output_symbols: PathLike | None = None,
) -> Any:
    """Read a `"splearn"`, `"pautomac"` or `"openfst"` file. The format is found by default.

    Args:
        symbols: An OpenFst symbol table. By default `PATH.syms`, if there is one.
        side: `"input"` or `"output"` of an OpenFst transducer, `"both"` for an `IOWFA`, or
            `"acceptor"`.
        output_symbols: The table of the outputs. By default `PATH.osyms`, or else `symbols`.
    """
    text, name = _text(path), os.fspath(path)
    opening = text.lstrip()[:2].upper()
    format = format or (
        "splearn" if opening[0] == "{" else "pautomac" if opening == "I:" else "openfst"
    )
    check_choice("format", format, READ_FORMATS)
    if format != "openfst":
        return (splearn.parse_splearn if format == "splearn" else pautomac.parse_pautomac)(
            text, name
        )
    if side is not None:
        check_choice("side", side, openfst.SIDES)

    def table(given: PathLike | None, suffix: str) -> openfst.Table:
        beside = Path(f"{name}{suffix}")
        given = given or (beside if beside.exists() else None)
        return openfst.parse_symbols(_text(given), os.fspath(given)) if given else None

    inputs = table(symbols, TABLE_SUFFIXES[0])
    outputs = table(output_symbols or (side == "output" and symbols) or None, TABLE_SUFFIXES[1])
    if side == "both":
        return openfst.parse_transducer(text, name, (inputs, outputs or inputs))
    return openfst.parse_openfst(text, name, (side == "output" and outputs) or inputs, side)


def format_for(path: PathLike, format: str | None) -> str:
    known = [
        SUFFIXES[suffix] for suffix in Path(os.fspath(path).lower()).suffixes if suffix in SUFFIXES
    ]
    if format is None and not known:
        raise InputError(
            f"Name a format for {path} with --to, or end it with {', '.join(SUFFIXES)}."
        )
    format = format or known[-1]
    check_choice("format", format, list(SUFFIXES.values()))
    return format


@on_model
def write_automaton(obj: Any, path: PathLike, format: str | None = None) -> None:
    """Write an automaton as `"splearn"`, `"pautomac"` or `"openfst"`, or an n-gram as `"arpa"`.

    By default the format follows the name: .json, .pautomac, .fst or .arpa. OpenFst's symbol table
    goes to `PATH.syms`, and that of an `IOWFA`'s outputs to `PATH.osyms`.
    """
    format = format_for(path, format)
    tables: list[str] = []
    if format == "arpa":
        require(isinstance(obj, FittedNGram), "ARPA holds only an NGramModel.")
        text = arpa.format_arpa(obj.predictor, obj.encoding.coded)
    elif format == "openfst":
        text, tables = openfst.format_openfst(obj if isinstance(obj, IOWFA) else automaton_of(obj))
    else:
        text = (splearn.format_splearn if format == "splearn" else pautomac.format_pautomac)(
            automaton_of(obj)
        )
    with replacing(path) as stream:
        stream.write(text.encode())
        for suffix, table in zip(TABLE_SUFFIXES, tables, strict=False):
            with replacing(f"{os.fspath(path)}{suffix}") as beside:
                beside.write(table.encode())


def from_hmmlearn(hmm: Any) -> WFA:
    """Return the automaton of a fitted hmmlearn `CategoricalHMM`."""
    require(hasattr(hmm, "emissionprob_"), "Expected a fitted CategoricalHMM.")
    return WFA.from_hmm(hmm.startprob_, hmm.transmat_, hmm.emissionprob_)


@on_model
def to_hmmlearn(obj: Any) -> Any:
    """Return a `CategoricalHMM` for a probabilistic automaton, or for a model that has one.

    Where sequences end, the end is one more symbol, after the alphabet. An automaton that is not
    an HMM becomes one with a state for each pair of state and symbol.
    """
    from hmmlearn.hmm import CategoricalHMM

    wfa = automaton_of(obj)
    require(
        not wfa.is_signed, "An HMM holds probabilities, and this automaton has negative weights."
    )
    operators, ends = wfa.operators, not is_endless(wfa)
    numbered = names.numbered(wfa)
    emissions = numbered.operators.times(np.ones(wfa.n_states))
    emissions = np.vstack([emissions, wfa.final][: 1 + ends]).T
    require(
        np.allclose(emissions.sum(axis=1), 1) and np.isclose(wfa.initial.sum(), 1),
        "An HMM holds probabilities, and this automaton's do not sum to 1 in each state.",
    )
    if isinstance(operators, HMMOperators):
        start, moves = wfa.initial, operators.moves
    else:
        states, symbols = np.nonzero(emissions)
        check_memory(8.0 * len(states) ** 2, "The HMM", "compress it first")
        chances = emissions[states, symbols]
        restart = np.outer(wfa.final, wfa.initial)[None]
        onward = np.concatenate([numbered.transitions, restart])[symbols, states]
        start, moves = (
            wfa.initial[states] * chances,
            (onward / chances[:, None])[:, states] * chances,
        )
        emissions = np.eye(emissions.shape[1])[symbols]
    hmm = CategoricalHMM(len(start), n_features=emissions.shape[1], init_params="")
    hmm.startprob_, hmm.transmat_, hmm.emissionprob_ = map(np.array, (start, moves, emissions))
    return hmm
