"""wfalearn convert"""

import zipfile
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import wfalearn as wl
from wfalearn.terminal.console import say
from wfalearn.terminal.options import check_output


def convert(
    source: Path,
    target: Path,
    /,
    *,
    source_format: Annotated[
        Literal["splearn", "pautomac", "openfst"] | None, Parameter(name="--from")
    ] = None,
    to: Literal["wfa", "splearn", "pautomac", "openfst", "arpa"] | None = None,
    symbols: Path | None = None,
    side: Literal["acceptor", "input", "output", "both"] | None = None,
    labels: Literal["names", "numbers"] | None = None,
) -> None:
    """Convert an automaton between .wfa and other tools' formats.

    Args:
        source: A model file, or another tool's automaton.
        target: The file to write: .wfa, .json (splearn), .pautomac, .fst (OpenFst) or .arpa.
        source_format: The source's format. Found from its contents by default.
        to: The target's format, if its name does not say.
        symbols: An OpenFst symbol table for the source.
        side: Which side of an OpenFst transducer to keep, or both, or that it is an acceptor.
        labels: Whether OpenFst labels made of digits are the symbol table's names or its numbers.
    """
    from wfalearn.analysis.exchange import automaton_of, format_for
    from wfalearn.formats.automata.names import keeps_its_numbers

    check_output(target, source, symbols)
    is_ours = source_format is None and (source.suffix == ".wfa" or zipfile.is_zipfile(source))
    obj = (
        wl.load(source)
        if is_ours
        else wl.read_automaton(source, source_format, symbols=symbols, side=side, labels=labels)
    )
    if to == "wfa" or (to is None and target.suffix == ".wfa"):
        wl.save(obj, target)
    else:
        wl.write_automaton(obj, target, to)
        if format_for(target, to) in ("splearn", "pautomac") and not keeps_its_numbers(
            automaton_of(obj)
        ):
            numbers = (f"{n} {symbol!r}" for n, symbol in enumerate(automaton_of(obj).alphabet))
            say(f"This format numbers its symbols: {', '.join(numbers)}")
    say(f"Saved to {target}")
