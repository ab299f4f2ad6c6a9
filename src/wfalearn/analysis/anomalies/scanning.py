"""Reads cases an event at a time, and weighs the evidence that each is faulty.

There are two kinds of evidence. *Order*: beside the case as written, the scan follows a few
repairs of it, each with one event removed, added, replaced or swapped. The odds of a fault are how
much likelier the repairs are, so a rare path that goes on as such paths do counts for little.
*Numbers*: an event is rare, occurs too often or too seldom, or is absent.
"""

import math
from typing import NamedTuple

import numpy as np

from wfalearn.analysis.anomalies.contexts import (
    EVERYWHERE,
    READING,
    START,
    Contexts,
    Record,
    begin,
    contexts_of,
    count_of,
    event_in,
    extend,
    find,
    gap_between,
    likeliest,
    probability,
    tally,
    trail_after,
)
from wfalearn.analysis.anomalies.findings import Fault
from wfalearn.analysis.anomalies.occurrences import NO_PARTNER, Occurrences
from wfalearn.analysis.anomalies.settings import SCAN, Weighing
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel, widened

CASE = np.dtype(
    [
        ("length", np.int64),
        ("trail", np.int64),
        ("last_chance", np.float32),
        ("rare_bits", np.float32),  # summed over its very rare events
        ("new_bits", np.float32),  # for its latest new event: each of the first few is worse
    ]
)
WRITTEN, PREVIOUS, FIRST_REPAIR = 0, 1, 2  # a case's readings
N_REPAIRS = 2
NEW_EVENT_BITS = 64.0  # an event that no other case has is worse than any misplaced one
MOST_NEW_EVENTS = 3


class Profile(NamedTuple):
    """What is ordinary, and how the evidence is weighed.

    Attributes:
        n_cases, n_copies: The cases that were counted, weighted by trust and not.
        novelty: The cases that even an unseen event is taken to have. Some logs keep showing new
            events, and there one more says little.
        end: The code of END.
        stretch: The events of a long sequence that count as one case.
        few_copies: A path with up to this many copies is judged without any of them.
    """

    counted: Contexts
    occurrences: Occurrences
    n_cases: float
    n_copies: float
    novelty: float
    end: int
    mean_length: float
    stretch: int
    few_copies: float
    weighing: Weighing


class Cases(NamedTuple):
    """The state of each open case, a row for each slot."""

    progress: Array
    readings: Array
    counts: Array

    @classmethod
    def empty(cls, size: int, profile: Profile) -> Cases:
        n_tracked = len(profile.occurrences.partners)
        readings = np.zeros((size, FIRST_REPAIR + N_REPAIRS), READING)
        return cls(np.zeros(size, CASE), readings, np.zeros((size, n_tracked), np.uint8))


@kernel
def scan(
    profile: Profile,
    cases: Cases,
    slots: Array,
    is_first: Array,
    tokens: Array,
    rows: Array,
    findings: Array,
) -> None:
    """Read events into the slots of their cases. Each may improve on its row of `findings`."""
    repairs = np.zeros(N_REPAIRS + 4, READING)  # those kept, and up to four new ones
    table, weighing = profile.counted.table, profile.weighing
    for place in range(len(tokens)):
        slot, token = slots[place], widened(tokens[place])
        case, readings, counts = cases.progress[slot], cases.readings[slot], cases.counts[slot]
        if is_first[place]:
            _open(case, readings, counts)
        case.trail = trail_after(case.trail, token)
        own = _own_cases(find(table, case.trail), profile.few_copies)
        others = max(find(table, event_in(EVERYWHERE, token)).cases - own, 0.0)
        is_new = others < 0.01 and token != profile.end
        if is_new:
            case.new_bits = min(case.new_bits + NEW_EVENT_BITS, MOST_NEW_EVENTS * NEW_EVENT_BITS)
        contexts = contexts_of(readings[WRITTEN], profile.counted.tiers)

        n_repairs, chance = _repair(profile, case, readings, counts, token, own, is_new, repairs)
        odds, worst = 0.0, repairs[0]
        for repair in repairs[:n_repairs]:
            odds += repair.odds
            if (repair.bits, repair.odds) > (worst.bits, worst.odds):
                worst = repair
        # A fault is as likely anywhere in a case, so a long one has more chances to seem faulty.
        n_places = min(case.length + 1, profile.stretch) + SCAN.extra_places * profile.mean_length
        order_bits = math.log2(1 + odds / n_places)
        share, fault, subject, detail = _oddest_number(profile, counts, token, own, others)
        number_bits = -math.log2(share)
        if case.length % profile.stretch == 0:
            case.rare_bits = 0
        is_very_rare = fault == Fault.RARE.value and number_bits > SCAN.very_rare_bits
        if weighing.adds_rare_events and is_very_rare:
            number_bits = case.rare_bits = case.rare_bits + number_bits

        by_order = weighing.order * order_bits
        by_number = weighing.numbers * max(number_bits - weighing.ordinary_bits, 0.0)
        score = max(by_order + by_number, number_bits - weighing.handicap)
        finding = findings[rows[place]]
        if score > finding.score:
            finding.score = score
            if n_repairs and by_order > max(by_number, number_bits - weighing.handicap):
                _blame_repair(profile, finding, worst, case.length)
            else:
                finding.position, finding.observed = case.length, token
                finding.expected = likeliest(table, contexts)[0]
                finding.fault, finding.subject, finding.detail = fault, subject, detail
                if fault == Fault.RARE.value:
                    _blame_rarity(profile, finding)
                finding.bits = number_bits + case.new_bits * is_new

        _keep_likeliest(repairs, n_repairs, readings)
        readings[PREVIOUS] = readings[WRITTEN]
        extend(readings[WRITTEN], token, count_of(counts, token))
        tally(counts, token)
        case.length, case.last_chance = case.length + 1, chance


@kernel
def _open(case: Record, readings: Array, counts: Array) -> None:
    case.length, case.trail, case.last_chance, case.new_bits = 0, 0, 1.0, 0.0
    begin(readings[WRITTEN])
    for reading in readings:
        reading.odds = 0
    counts.fill(0)


@kernel
def _own_cases(trail: Record, few_copies: float) -> float:
    """Return the weight of the history's cases that may be this very one.

    Whether a case is in the history is never asked: those that have gone the same way so far leave
    the counts if they are few, and one of them otherwise.
    """
    return np.float64(trail.cases if trail.copies <= few_copies else trail.cases / trail.copies)


@kernel
def _repair(
    profile: Profile,
    case: Record,
    readings: Array,
    counts: Array,
    token: int,
    own: float,
    is_new: bool,
    repairs: Array,
) -> tuple[int, float]:
    """Fill `repairs` with the old ones after this event, and the new ones that it suggests.

    Return their number, and the chance of the event in the case as written.
    """
    counted, written = profile.counted, readings[WRITTEN]
    table, tiers, uniform = counted
    contexts, n_before = contexts_of(written, tiers), count_of(counts, token)
    chance = probability(counted, written, token, own, contexts)

    # An event that an earlier fault explains is not a second fault.
    n_repairs, explained, total, prior = 0, chance, 1.0, SCAN.fault_rate / profile.mean_length
    for old in readings[FIRST_REPAIR:]:
        if old.odds > SCAN.least_odds and old.age < SCAN.oldest_repair:
            repairs[n_repairs] = old
            repair, n_repairs = repairs[n_repairs], n_repairs + 1
            its_chance = probability(counted, repair, token, own, contexts)
            explained += prior * old.odds * its_chance
            total += prior * old.odds
            its_chance = max(its_chance, SCAN.further_fault * uniform)
            repair.odds, repair.age = min(old.odds * its_chance / chance, 1e30), old.age + 1
            added = old.fault == Fault.DROPPED.value and old.subject == token
            removed = old.fault == Fault.INSERTED.value and old.observed == token
            extend(repair, token, max(n_before + added - removed, 0))
    if chance * case.last_chance >= SCAN.surprising:
        return n_repairs, chance

    bits = case.new_bits * is_new - math.log2(explained / total)
    written.bits, written.age, written.observed = bits, 0, token
    written.expected, its_share = likeliest(table, contexts)
    if chance > its_share / 2 and case.last_chance > its_share / 2:
        return n_repairs, chance  # anything may happen here, so no repair would be much likelier
    if chance < SCAN.surprising:
        repairs[n_repairs] = written
        repair, n_repairs = repairs[n_repairs], n_repairs + 1
        is_end = token == profile.end
        repair.fault = Fault.EARLY_END.value if is_end else Fault.INSERTED.value
        stray = uniform * (SCAN.new_event_odds if is_new else 1.0)
        repair.odds = (SCAN.early_end_odds if is_end else stray) / chance

        if not is_end and written.expected not in (token, profile.end):
            repairs[n_repairs] = written
            repair, n_repairs = repairs[n_repairs], n_repairs + 1
            repair.fault, repair.subject = Fault.REPLACED.value, written.expected
            repair.odds = SCAN.replacement_odds * its_share * stray / chance
            extend(repair, widened(written.expected), count_of(counts, widened(written.expected)))

        gap = find(table, gap_between(written.last, token))
        if gap.cases > 0:
            repairs[n_repairs] = written
            repair, n_repairs = repairs[n_repairs], n_repairs + 1
            missing = widened(gap.likeliest)
            repair.fault, repair.subject = Fault.DROPPED.value, missing
            both = probability(counted, repair, missing, 0.0, contexts)
            extend(repair, missing, count_of(counts, missing))
            both *= probability(counted, repair, token, own, contexts)
            extend(repair, token, n_before + (missing == token))
            repair.odds = both / chance

    last = widened(written.last)
    if last != START and last != token and token != profile.end:
        repairs[n_repairs] = readings[PREVIOUS]
        repair, n_repairs = repairs[n_repairs], n_repairs + 1
        if case.last_chance >= SCAN.surprising:  # so the last event was not looked into
            repair.bits, repair.observed, repair.expected = 0, last, token
        repair.fault, repair.subject, repair.age = Fault.SWAPPED.value, token, 1
        both = probability(counted, repair, token, 0.0, contexts)
        extend(repair, token, n_before)
        both *= probability(counted, repair, last, 0.0, contexts)
        extend(repair, last, max(count_of(counts, last) - 1, 0))
        repair.odds = both / (chance * case.last_chance)
        if repair.odds * math.sqrt(chance) > 1:  # the swap accounts for this event's surprise too
            repair.bits = max(repair.bits, bits)
    return n_repairs, chance


@kernel
def _keep_likeliest(repairs: Array, n_repairs: int, readings: Array) -> None:
    for slot in range(FIRST_REPAIR, len(readings)):
        best = 0
        for other in range(1, n_repairs):
            if repairs[other].odds > repairs[best].odds:
                best = other
        readings[slot].odds = 0
        if n_repairs:
            readings[slot] = repairs[best]
            repairs[best].odds = 0


@kernel
def _blame_repair(profile: Profile, finding: Record, repair: Record, length: int) -> None:
    finding.position, finding.bits, finding.fault = length - repair.age, repair.bits, repair.fault
    finding.observed, finding.expected = repair.observed, repair.expected
    finding.subject = repair.subject
    cases = find(profile.counted.table, event_in(EVERYWHERE, widened(repair.observed))).cases
    is_stray = repair.fault in (Fault.INSERTED.value, Fault.REPLACED.value)
    if repair.bits > NEW_EVENT_BITS or (is_stray and cases * 2**SCAN.rare_bits < profile.n_cases):
        _blame_rarity(profile, finding)


@kernel
def _blame_rarity(profile: Profile, finding: Record) -> None:
    copies = find(profile.counted.table, event_in(EVERYWHERE, widened(finding.observed))).copies
    finding.fault = Fault.RARE.value if copies else Fault.NEW.value
    finding.detail = 1e6 * copies / profile.n_copies


@kernel
def _share(cases: float, among: float, own: float) -> float:
    return min(
        (max(cases - own, 0.0) + SCAN.half_seen) / (max(among - own, 0.0) + SCAN.half_seen), 1.0
    )


@kernel
def _oddest_number(
    profile: Profile, counts: Array, token: int, own: float, others: float
) -> tuple[float, int, int, int]:
    """Return the least share of cases whose numbers of events are as odd, and what is odd.

    Too many shows at once. Too few shows only at the end.
    """
    at_least, at_most, partners, unequal = profile.occurrences
    if token != profile.end:
        count = count_of(counts, token)
        if count == 0:
            share = _share(max(others, profile.novelty), profile.n_cases, 0.0)
            return share, Fault.RARE.value, token, 1
        count = min(count + 1, at_least.shape[1] - 1)
        share = _share(at_least[token, count], at_least[token, 1], own)
        return share * (1 - count / 4096), Fault.TOO_MANY.value, token, count  # blame the last

    oddest = 1.0, Fault.NONE.value, 0, 0
    for event in range(len(counts)):
        count, partner = count_of(counts, event), partners[event]
        share = _share(at_most[event, count], at_least[event, min(count, 1)], own)
        if share < oddest[0]:
            oddest = share, Fault.TOO_FEW.value if count else Fault.ABSENT.value, event, count
        if partner != NO_PARTNER and counts[partner] != count:
            share = _share(unequal[event], at_least[event, 1], own)
            if share < oddest[0]:
                oddest = share, Fault.UNEQUAL.value, event, partner
    return oddest
