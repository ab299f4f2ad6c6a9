"""The one limit on a job's memory."""

import os
from contextlib import suppress

from wfalearn.runtime.errors import InputError, LimitError

USUAL_GIGABYTES = 8.0
VARIABLE = "WFALEARN_MAX_MEMORY"


def memory_limit() -> float:
    """Return the most bytes that one job may need."""
    given = os.environ.get(VARIABLE) or USUAL_GIGABYTES
    with suppress(ValueError):
        if float(given) > 0:
            return float(given) * 1e9
    raise InputError(f"{VARIABLE} must be a positive number of gigabytes; got {given!r}.")


def check_memory(needed: float, job: str, remedy: str, limit: float | None = None) -> None:
    """Refuse a job, before it allocates, if its estimate in bytes is over the limit.

    `limit` is for a caller who was given one by the user.
    """
    if limit is None:
        limit, remedy = memory_limit(), f"{remedy}, or set {VARIABLE}"
    if needed > limit:
        raise LimitError(
            f"{job} needs about {needed / 1e9:.3g} GB of memory, "
            f"over the limit of {limit / 1e9:.3g} GB; {remedy}."
        )
