"""Taking automata to and from other tools."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from wfalearn.automata.iowfa import IOWFA
from wfalearn.automata.sums import check_probabilistic, is_endless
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
    remedy = "make one with compress --states N"
    if isinstance(obj, FittedSequences):
        raise InputError(f"This model is not one weighted automaton; {remedy}.")
    require(not isinstance(obj, IOWFA), "This format holds no transducer; OpenFst's does.")
    require(isinstance(obj, WFA), "This is not one weighted automaton, and has no such form.")
    return obj


def _text(path: PathLike) -> str:
    with open_source(path) as source:
        require(source.head.strip(), f"{source.name} is empty.")
        openfst.refuse_binary(source.head, source.name)
        return source.read()


def _format_of(text: str) -> str:
    opening = text.lstrip()[:2].upper()
    if opening.startswith("{") or text.lstrip().startswith("automaton:"):
        return "splearn"
    return "pautomac" if opening == "I:" else "openfst"


def read_automaton(
    path: PathLike,
    format: str | None = None,
    *,
    symbols: PathLike | None = None,
    side: str | None = None,
    output_symbols: PathLike | None = None,
    labels: str | None = None,
) -> Any:
    """Read an automaton from another tool's file.

    Args:
        path: The file.
        format: `"splearn"`, `"pautomac"` or `"openfst"`. By default it is found from the contents.
        symbols: An OpenFst symbol table. By default `PATH.syms`, if there is one.
        side: `"input"` or `"output"` of an OpenFst transducer, `"both"`, or `"acceptor"`.
        output_symbols: The table of the outputs. By default `PATH.osyms`, or else `symbols`.
        labels: Whether OpenFst labels are the table's `"names"` or its `"numbers"`. By default
            they are names if the table has them all.

    Returns:
        A `WFA`, or with `side="both"` an `IOWFA`.

    Examples:
        >>> _ = Path("ab.fst").write_text("0 1 a\\n1 2 b\\n2\\n")
        >>> read_automaton("ab.fst")("ab")
        1.0
    """
    text, name = _text(path), os.fspath(path)
    format = format or _format_of(text)
    check_choice("format", format, READ_FORMATS)
    if format == "splearn":
        return splearn.parse_splearn(text, name)
    if format == "pautomac":
        return pautomac.parse_pautomac(text, name)
    if side is not None:
        check_choice("side", side, openfst.SIDES)
    if labels is not None:
        check_choice("labels", labels, openfst.LABELS)

    def table(given: PathLike | None, suffix: str) -> openfst.Table:
        beside = Path(f"{name}{suffix}")
        given = given or (beside if beside.exists() else None)
        return openfst.parse_symbols(_text(given), os.fspath(given)) if given else None

    inputs = table(symbols, TABLE_SUFFIXES[0])
    if side == "output":  # the one table that was named is that of the side kept
        output_symbols = output_symbols or symbols
    outputs = table(output_symbols, TABLE_SUFFIXES[1])
    return openfst.parse_openfst(text, name, (inputs, outputs), side, labels)


def format_for(path: PathLike, format: str | None) -> str:
    """Return the format that was named, or else that of the path's suffix."""
    suffixes = Path(os.fspath(path).lower()).suffixes
    known = [SUFFIXES[suffix] for suffix in suffixes if suffix in SUFFIXES]
    remedy = f"Name a format for {path} with --to, or end it with {', '.join(SUFFIXES)}."
    require(format is not None or known, remedy)
    format = format or known[-1]
    check_choice("format", format, list(SUFFIXES.values()))
    return format


@on_model
def write_automaton(obj: Any, path: PathLike, format: str | None = None) -> None:
    """Write an automaton, or an n-gram model, for another tool.

    OpenFst's symbol table goes to `PATH.syms`, and that of an `IOWFA`'s outputs to `PATH.osyms`.

    Args:
        obj: A `WFA`, an `IOWFA`, or a model that is one automaton.
        path: The file.
        format: `"splearn"`, `"pautomac"`, `"openfst"` or, for an `NGramModel`, `"arpa"`. By default
            it follows the name: .json, .pautomac, .fst or .arpa.

    Raises:
        InputError: If the format cannot hold these weights.

    Examples:
        >>> write_automaton(wl.random_pfa(5, 3), "machine.fst")
        >>> read_automaton("machine.fst").equivalent(wl.random_pfa(5, 3))
        True
    """
    format = format_for(path, format)
    tables: list[str] = []
    if format == "arpa":
        require(isinstance(obj, FittedNGram), "ARPA holds only an NGramModel.")
        text = arpa.format_arpa(obj.predictor, obj.encoding.coded)
    elif format == "openfst":
        text, tables = openfst.format_openfst(obj if isinstance(obj, IOWFA) else automaton_of(obj))
    elif format == "splearn":
        text = splearn.format_splearn(automaton_of(obj))
    else:
        text = pautomac.format_pautomac(automaton_of(obj))
    with replacing(path) as stream:
        stream.write(text.encode())
        for suffix, table in zip(TABLE_SUFFIXES, tables, strict=False):
            with replacing(f"{os.fspath(path)}{suffix}") as beside:
                beside.write(table.encode())


def from_hmmlearn(hmm: Any) -> WFA:
    """Take a hidden Markov model from hmmlearn.

    Args:
        hmm: A fitted `CategoricalHMM`.

    Returns:
        The automaton for the probability that its output begins with a string.

    Examples:
        >>> hmm = wl.WFA.from_hmm([1], [[1]], [[0.9, 0.1]])
        >>> round(from_hmmlearn(to_hmmlearn(hmm))([0, 1]), 6)
        0.09
    """
    require(hasattr(hmm, "emissionprob_"), "Expected a fitted CategoricalHMM.")
    return WFA.from_hmm(hmm.startprob_, hmm.transmat_, hmm.emissionprob_)


@on_model
def to_hmmlearn(obj: Any) -> Any:
    """Hand a probabilistic automaton to hmmlearn.

    Where sequences end, the end is one more symbol, after the alphabet. An automaton that is not
    an HMM becomes one with a state for each pair of state and symbol.

    Args:
        obj: A probabilistic automaton, or a model that has one.

    Returns:
        A `CategoricalHMM`.

    Examples:
        >>> to_hmmlearn(wl.WFA.from_hmm([1], [[1]], [[0.9, 0.1]])).emissionprob_.tolist()
        [[0.9, 0.1]]
    """
    from hmmlearn.hmm import CategoricalHMM

    wfa = automaton_of(obj)
    ends = not is_endless(wfa)
    check_probabilistic(wfa, "An HMM", ends)
    numbered = names.numbered(wfa)
    emissions = numbered.operators.times(np.ones(wfa.n_states)).T
    if ends:
        emissions = np.column_stack([emissions, wfa.final])
    start, moves = wfa.initial, wfa.operators.layout.moves
    if moves is None:
        states, symbols = np.nonzero(emissions)
        check_memory(8.0 * len(states) ** 2, "The HMM", "compress it first")
        emitted = emissions[states, symbols]
        restart = np.outer(wfa.final, wfa.initial)[None]
        onward = np.concatenate([numbered.transitions, restart])[symbols, states]
        start = wfa.initial[states] * emitted
        moves = (onward / emitted[:, None])[:, states] * emitted
        emissions = np.eye(emissions.shape[1])[symbols]
    hmm = CategoricalHMM(len(start), n_features=emissions.shape[1], init_params="")
    hmm.startprob_, hmm.transmat_, hmm.emissionprob_ = map(np.array, (start, moves, emissions))
    return hmm
