"""wfalearn demo"""

from pathlib import Path
from typing import Annotated

import wfalearn as wl
from wfalearn.data.examples import EVENT_COLUMNS, as_events
from wfalearn.terminal.console import say, working
from wfalearn.terminal.options import OUTPUT, check_table_output
from wfalearn.terminal.tables import names_a_table, show_table, suffix_of, write_table, write_text

OPEN_TICKETS = [
    "open",
    "open routine ask",
    "open routine ask reply fix",
    "open urgent ask reply fix",
    "open urgent fix review approve close",
]


def demo(*, output: Annotated[Path | None, OUTPUT] = None) -> None:
    """Learn from generated support tickets and show predictions.

    Args:
        output: Only write the tickets to this file, to try the other commands on: an event log
            if it is a .csv, .tsv, .xlsx, .parquet or .jsonl file, and otherwise a ticket a line.
    """
    check_table_output(output)
    tickets = wl.example_tickets()
    if names_a_table(output) or suffix_of(output) == ".tsv":
        write_table(EVENT_COLUMNS, as_events(tickets), output)
        return
    if output:
        write_text("".join(" ".join(ticket) + "\n" for ticket in tickets), output)
        return
    say(f"Generated {len(tickets):,} support tickets, such as: {' '.join(tickets[0])}")
    from wfalearn.runtime.compiled import compiling_ahead
    from wfalearn.runtime.threads import threads
    from wfalearn.tasks.sequences.commands import REHEARSAL

    with working("Learning (the first run also compiles)"), threads(), compiling_ahead(REHEARSAL):
        model = wl.SequenceModel().fit(tickets)
        symbols, probabilities = model.rank([ticket.split() for ticket in OPEN_TICKETS], 3)
    say(model.summary())
    guesses = (
        ", ".join(
            f"{symbol} {chance:.0%}" for symbol, chance in zip(*row, strict=True) if chance >= 0.01
        )
        for row in zip(symbols, probabilities, strict=True)
    )
    show_table(["ticket so far", "what comes next"], zip(OPEN_TICKETS, guesses, strict=True))
