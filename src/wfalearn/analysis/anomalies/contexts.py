"""How many cases of a history did what, in each context. Kept in one hash table.

A context is a summary of a case so far: its last few events, the latest on a tier, which events it
has had, or how often.

Counts are of cases, not of occurrences, so one subtraction takes a case out of them. That is how a
case of the history is judged by the others alone, without a refit.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from wfalearn.analysis.anomalies.settings import SCAN
from wfalearn.analysis.anomalies.tiers import latest_on_tier, moved_to_front
from wfalearn.data.batch import Batch
from wfalearn.data.keys import MULTIPLIER
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel, widened

# An entry stands for a context, for an event in a context, or for a trail.
ENTRY = np.dtype(
    [
        ("key", np.int64),
        ("cases", np.float32),  # weighted by trust; a context has the sum over its events
        ("copies", np.float32),  # not weighted; a context has the number of its once-seen events
        ("n_followers", np.float32),  # of a context: how many different events came next
        ("likeliest", np.int32),
        ("likeliest_cases", np.float32),
        ("last_counted", np.int32),  # the case, from 1
    ]
)
# A reading of a case so far: as written, or with one repair. The contexts come from its first part.
READING = np.dtype(
    [
        ("recency", np.int64),
        ("last", np.int32),
        ("second_last", np.int32),
        ("third_last", np.int32),
        ("fourth_last", np.int32),
        ("repeats", np.int32),  # how often the last event had occurred before
        ("set_hash", np.int32),  # of the events so far, in any order
        ("multiset_hash", np.int32),
        ("odds", np.float32),  # against the case as written; 0 where there is no repair
        ("age", np.int32),  # the events read since the one that is repaired
        ("bits", np.float32),  # this field and the rest are as in a finding
        ("fault", np.int32),
        ("observed", np.int32),
        ("expected", np.int32),
        ("subject", np.int32),
    ]
)
START = -1
MOST_TRACKED = 128  # the commonest events, whose number in each case is followed
LARGEST_COUNT = 255
# In `contexts_of`: the stem's last context, and the first of the second and third chains.
STEM, BY_EVENTS, BY_NUMBERS = 2, 6, 8
EVERYWHERE = 1  # the key of the empty context; 0 marks a free entry
# Seeds that keep the kinds of key apart.
MEMBER, TRAIL, RECENT, TIER, SET, MULTISET, REPEATS, EVENT, GAP = range(1 << 40, 10 << 40, 1 << 40)

Record = Any


class Contexts(NamedTuple):
    """The counts of a history. `uniform` is the chance of an event that is drawn blindly."""

    table: Array
    tiers: Array
    uniform: float


@kernel
def mixed(key: int, value: int) -> int:
    key = (key + value) * MULTIPLIER
    return (key ^ (key >> 31)) * MULTIPLIER


@kernel
def find(table: Array, key: int) -> Record:
    """Return a key's entry or, if there is none, the free one where it belongs."""
    mask = len(table) - 1
    slot = (key >> 31) & mask
    while table[slot].key != key and table[slot].key != 0:
        slot = (slot + 1) & mask
    return table[slot]


@kernel
def begin(path: Record) -> None:
    path.last = path.second_last = path.third_last = path.fourth_last = START
    path.recency = path.repeats = path.set_hash = path.multiset_hash = 0


@kernel
def extend(path: Record, token: int, n_before: int) -> None:
    """Add an event that the path has had `n_before` times."""
    path.fourth_last, path.third_last = path.third_last, path.second_last
    path.second_last, path.last = path.last, token
    path.repeats = min(n_before, SCAN.most_repeats)
    path.recency = moved_to_front(path.recency, token)
    if token < MOST_TRACKED:
        share = mixed(MEMBER, token) >> 32
        path.set_hash += share * (n_before == 0)
        path.multiset_hash += share * (n_before < SCAN.most_repeats)


@kernel
def count_of(counts: Array, token: int) -> int:
    """Return how often a case has had an event, or 0 if that is not followed."""
    return widened(counts[token]) if token < len(counts) else 0


@kernel
def tally(counts: Array, token: int) -> None:
    if token < len(counts) and counts[token] < LARGEST_COUNT:
        counts[token] += 1


@kernel
def trail_after(trail: int, token: int) -> int:
    """Return the key of a case's last 32 events: each shift pushes the oldest further out."""
    return (trail << 2) + mixed(TRAIL, token)


@kernel
def contexts_of(path: Record, tiers: Array) -> tuple[int, ...]:
    """Return the keys of a path's contexts: a stem of three, then the rest of three chains."""
    one = mixed(RECENT, path.last)
    tier = tiers[path.last] if 0 <= path.last < len(tiers) else 0
    state = mixed(one + TIER, latest_on_tier(path.recency, tier))
    two = mixed(state, path.second_last)
    three = mixed(two, path.third_last)
    events, numbers = mixed(SET, path.set_hash), mixed(MULTISET, path.multiset_hash)
    return (
        widened(EVERYWHERE),
        one,
        state,
        two,
        three,
        mixed(three, path.fourth_last),
        mixed(events, state),
        mixed(numbers, state),
        mixed(state + REPEATS, path.repeats),
        events,
        numbers,
    )


@kernel
def event_in(context: int, token: int) -> int:
    return mixed(context + EVENT, token)


@kernel
def gap_between(before: int, after: int) -> int:
    """Return the context whose events are those that came between two others."""
    return mixed(mixed(GAP, before), after)


@kernel
def _is_once(cases: float) -> bool:
    return 0.01 < cases < 1.5


@kernel
def _refined(table: Array, situation: Record, token: int, own: float, coarser: float) -> float:
    """Return an event's probability in a context, without `own` cases, given a coarser one's."""
    with_own = find(table, event_in(situation.key, token)).cases
    cases = max(with_own - own, 0.0)
    n_followers = situation.n_followers - min(with_own, 1.0) + min(cases, 1.0)
    n_once_seen = situation.copies - _is_once(with_own) + _is_once(cases)
    strength = SCAN.strength * (1 + min(n_once_seen, SCAN.most_once_seen))
    kept, passed = cases - SCAN.discount * min(cases, 1.0), SCAN.discount * n_followers + strength
    return (kept + passed * coarser) / (max(situation.cases - with_own, 0.0) + cases + strength)


@kernel
def probability(
    counted: Contexts, path: Record, token: int, own: float, written: tuple[int, ...]
) -> float:
    """Return the chance of an event after a path, from three chains of ever finer contexts.

    Their square roots are averaged, so that one chain that is sure the event is wrong is heard.
    The `own` cases leave the counts of the contexts that the path shares with the case as written.
    """
    table, contexts = counted.table, contexts_of(path, counted.tiers)
    estimate, roots, after_stem, after_two = counted.uniform, 0.0, 0.0, 0.0
    is_known = True  # no finer context is known if this one is not
    for level in range(len(contexts)):
        if level == BY_EVENTS:
            roots, estimate, is_known = roots + math.sqrt(estimate), after_two, True
        elif level == BY_NUMBERS:
            roots, estimate, is_known = roots + math.sqrt(estimate), after_stem, True
        if is_known or level == BY_NUMBERS + 1:
            situation = find(table, contexts[level])
            is_known = situation.cases > 0
            if is_known:
                is_shared = contexts[level] == written[level]
                estimate = _refined(table, situation, token, own * is_shared, estimate)
        if level == STEM:
            after_stem = estimate
        elif level == STEM + 1:
            after_two = estimate
    return ((roots + math.sqrt(min(estimate, SCAN.largest_boost * after_stem))) / 3) ** 2


@kernel
def likeliest(table: Array, contexts: tuple[int, ...]) -> tuple[int, float]:
    """Return the next event that some context is surest of, and its share there."""
    best, best_share = 0, 0.0
    for context in contexts:
        situation = find(table, context)
        share = situation.likeliest_cases / (situation.cases + SCAN.strength)
        if share > best_share:
            best, best_share = situation.likeliest, share
    return best, best_share


def count_contexts(
    batch: Batch, copies: Array, trust: Array, stretch: int, n_tracked: int, like: Contexts
) -> Contexts:
    """Count distinct cases, in place of `like`'s. Each `stretch` events of one count as a case."""
    size = max(len(like.table), 1 << (4 * len(batch.tokens) + 1000).bit_length())
    path, counts = np.zeros(1, READING), np.zeros(n_tracked, np.uint8)
    while True:
        counted = like._replace(table=np.zeros(size, ENTRY))
        if _count(counted, batch.tokens, batch.offsets, copies, trust, stretch, path, counts):
            return counted
        size *= 2


@kernel
def _claim(table: Array, key: int, case: int, weight: float, copies: float) -> tuple[bool, bool]:
    """Count a case under a key, once. Return whether it was counted, and whether the key is new."""
    entry = find(table, key)
    if entry.last_counted == case:
        return False, False
    is_new = entry.key == 0
    entry.key, entry.last_counted = key, case
    entry.cases += weight
    entry.copies += copies
    return True, is_new


@kernel
def _count_event(
    table: Array, context: int, token: int, case: int, weight: float, copies: float
) -> int:
    """Return the number of entries that were added."""
    is_counted, is_new = _claim(table, event_in(context, token), case, weight, copies)
    if not is_counted:
        return 0
    cases, situation = find(table, event_in(context, token)).cases, find(table, context)
    n_added = is_new + (situation.key == 0)
    situation.key = context
    situation.cases += weight
    situation.n_followers += min(cases, 1.0) - min(max(cases - weight, 0.0), 1.0)
    situation.copies += _is_once(cases) - _is_once(cases - weight)
    if cases > situation.likeliest_cases:
        situation.likeliest, situation.likeliest_cases = token, cases
    return n_added


@kernel
def _count(
    counted: Contexts,
    tokens: Array,
    offsets: Array,
    copies: Array,
    trust: Array,
    stretch: int,
    paths: Array,
    counts: Array,
) -> bool:
    """Fill the table, or return False as soon as it is three quarters full."""
    table, path, case = counted.table, paths[0], 0
    room = len(table) * 3 // 4
    for row in range(len(copies)):
        begin(path)
        counts.fill(0)
        trail, weight = 0, copies[row] * trust[row]
        for place in range(offsets[row], offsets[row + 1]):
            token = widened(tokens[place])
            case += (place - offsets[row]) % stretch == 0
            trail = trail_after(trail, token)
            room -= _claim(table, trail, case, weight, copies[row])[1]
            for context in contexts_of(path, counted.tiers):
                room -= _count_event(table, context, token, case, weight, copies[row])
            if path.last != START:
                gap = gap_between(path.second_last, token)
                room -= _count_event(table, gap, widened(path.last), case, weight, 0.0)
            if room < 0:
                return False
            extend(path, token, count_of(counts, token))
            tally(counts, token)
    return True
