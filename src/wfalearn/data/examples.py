"""A small made-up data set to try the library on."""

import random
from datetime import datetime, timedelta
from numbers import Integral
from typing import Any

from wfalearn.runtime.errors import check_count

EVENT_COLUMNS = ["Ticket", "Activity", "Timestamp"]
# state: [(probability, event, next state)]. What follows "fix" depends on the triage.
_TICKETS = {
    "new": [(1.0, "open", "opened")],
    "opened": [(0.6, "routine", "easy"), (0.3, "urgent", "hard"), (0.1, "duplicate", "settled")],
    "easy": [(0.3, "ask", "easy asked"), (0.7, "fix", "settled")],
    "easy asked": [(0.85, "reply", "easy"), (0.15, "timeout", "settled")],
    "hard": [(0.6, "ask", "hard asked"), (0.4, "fix", "hard fixed")],
    "hard asked": [(1.0, "reply", "hard")],
    "hard fixed": [(1.0, "review", "reviewed")],
    "reviewed": [(0.75, "approve", "settled"), (0.25, "reject", "hard")],
    "settled": [(1.0, "close", "closed")],
}


def example_tickets(n: int = 2000, random_state: Any = 0) -> list[list[str]]:
    """Generate the event histories of support tickets.

    Args:
        n: The number of tickets.
        random_state: The seed: a whole number, or a NumPy `Generator` or `RandomState`.

    Returns:
        A list of events for each ticket.

    Examples:
        >>> example_tickets(1)[0][0]
        'open'
    """
    from wfalearn.runtime.seeds import as_generator  # the command line starts without NumPy

    if isinstance(random_state, Integral):
        rng = random.Random(int(random_state))
    else:
        rng = random.Random(as_generator(random_state).bytes(16))
    tickets = []
    for _ in range(check_count("n", n)):
        state, events = "new", []
        while state in _TICKETS:
            arcs = _TICKETS[state]
            _, event, state = rng.choices(arcs, [arc[0] for arc in arcs])[0]
            events.append(event)
        tickets.append(events)
    return tickets


def as_events(tickets: list[list[str]]) -> list[tuple[str, str, datetime]]:
    """Return the rows of an event log of tickets, under `EVENT_COLUMNS`, in order of time."""
    began = datetime(2026, 1, 5, 9)
    events = sorted(
        (began + timedelta(minutes=37 * number + 95 * step), f"T{number:04}", event)
        for number, ticket in enumerate(tickets, 1)
        for step, event in enumerate(ticket)
    )
    return [(case, name, time) for time, case, name in events]
