"""Faults made on purpose, which show what a faulty case of this process would score."""

from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array, row_offsets

N_PLANTED, MOST_PLANTED_TOKENS = 2000, 60_000
WELL_KNOWN = 20  # occurrences
ADDED, DROPPED, SWAPPED, CUT_OFF = KINDS = range(4)
STRAY = len(KINDS)


class Planted(NamedTuple):
    """Faulty cases, and the kind of fault in each."""

    batch: Batch
    kinds: Array


def plant_faults(batch: Batch, copies: Array, end: int, rng: np.random.Generator) -> Planted:
    """Return cases drawn from a history, each with an event added, dropped or swapped, or cut off.

    A case keeps its END, if it has one. Draws that change nothing are left out.
    """
    mean_length = copies @ batch.lengths / copies.sum()
    size = int(min(N_PLANTED, MOST_PLANTED_TOKENS / mean_length + 1))
    drawn = batch.take(rng.choice(batch.size, size, p=copies / copies.sum()))
    # Any event may be added, but the many strays of a faulty history must not crowd out the rest.
    odds = np.minimum(np.bincount(batch.tokens, minlength=end)[:end], WELL_KNOWN)
    extras = rng.choice(end, size, p=odds / odds.sum()).tolist() if odds.any() else []
    faults, places = rng.integers(len(KINDS), size=size).tolist(), rng.random(size).tolist()

    planted, kinds = [], []
    cases = drawn.split(drawn.tokens.tolist())
    for case, fault, where, extra in zip(cases, faults, places, extras, strict=False):
        ending = case[-1:] if case[-1:] == [end] else []
        events = case[: len(case) - len(ending)]
        place = int(where * (len(events) + (fault == ADDED)))
        if fault == ADDED:
            events.insert(place, extra)
        elif fault == DROPPED:
            del events[place : place + 1]
        elif fault == SWAPPED:
            events[place : place + 2] = events[place : place + 2][::-1]
        elif ending:
            del events[place + 1 :]
        if events + ending != case:
            planted.append(events + ending)
            kinds.append(fault)
    tokens = np.array([token for case in planted for token in case], np.int32)
    return Planted(Batch(tokens, row_offsets(planted)), np.array(kinds, np.int64))


def with_stray(planted: Planted, batch: Batch, copies: Array, end: int, stray: int) -> Planted:
    """Add cases in which one given event turns up anywhere, as a warning or a retry does."""
    rng = np.random.default_rng(0)
    drawn = batch.take(rng.choice(batch.size, planted.batch.size // 4, p=copies / copies.sum()))
    n_places = drawn.lengths + (drawn.tokens[drawn.offsets[1:] - 1] != end)
    tokens = np.insert(drawn.tokens, drawn.offsets[:-1] + rng.integers(n_places), stray)
    strays = Batch(tokens, drawn.offsets + np.arange(drawn.size + 1))
    kinds = np.append(planted.kinds, np.full(drawn.size, STRAY))
    return Planted(Batch.joined([planted.batch, strays]), kinds)
