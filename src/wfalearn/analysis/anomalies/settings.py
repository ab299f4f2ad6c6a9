"""The tuned numbers of the anomaly detector.

They were chosen on the six logs of the `faults` benchmark, and checked on generated logs. Kernels
compile them in, so delete this folder's Numba cache after a change.
"""

import math
from typing import NamedTuple


class Weighing(NamedTuple):
    """A score is the weighted sum of the two kinds of bits, or the numbers' less the handicap.

    Attributes:
        ordinary_bits: Numbers add only what is above this to the sum.
        adds_rare_events: Whether several very rare events count for more than the rarest.
    """

    order: float
    numbers: float
    handicap: float
    ordinary_bits: float = 0.0
    adds_rare_events: bool = False


class ScanSettings(NamedTuple):
    """How a case is scored.

    Attributes:
        discount, strength: Of the Pitman-Yor smoothing of contexts. The strength is added again for
            each event that has followed a context only once, up to `most_once_seen` times.
        largest_boost: By which a context without the last event may raise the stem's estimate.
        most_repeats: More occurrences of an event than this look alike to a context.
        surprising: A likelier event starts no repair.
        oldest_repair, least_odds: A repair that is older, or less likely, is given up.
        new_event_odds: How much likelier a stray event is to be new than to be any known one.
        early_end_odds, replacement_odds: Of those faults, against an event dropped at that place.
        further_fault: The chance, in a faulty case, that another event is drawn blindly.
        fault_rate: A case's prior chance of a fault, where one fault is told from the next.
        extra_places: A case has this share of the mean length as more places for a fault.
        half_seen: The cases that stand in for none, in a share.
        rare_bits: A misplaced event that is this rare is reported as rare.
        very_rare_bits: Events that are this rare add up.
    """

    discount: float = 0.8
    strength: float = 8.0
    most_once_seen: float = 8.0
    largest_boost: float = 16.0
    most_repeats: int = 4
    surprising: float = 0.2
    oldest_repair: int = 12
    least_odds: float = 0.05
    new_event_odds: float = 8.0
    early_end_odds: float = 1.5
    replacement_odds: float = 0.25
    further_fault: float = 0.02
    fault_rate: float = 0.01
    extra_places: float = 0.2
    half_seen: float = 0.3
    rare_bits: float = 8.0
    very_rare_bits: float = 10.0


class AuditSettings(NamedTuple):
    """How a history is searched for its own faults.

    Attributes:
        few_copies, few_copies_share: A path with no more copies, or share, leaves the counts whole.
        novelty_share: An unseen event is taken to be in this many cases for each once-seen event.
        largest_tier, tier_gain: The most events in a tier, and the nats that admit one.
        least_trust: A fault's weight. Above 0, so that a repeated oddity ranks below a unique one.
        most_faulty: A tenth of the history, and room for the estimate's error.
        exception_bits: A rule of numbers is one that under one case in 25 breaks.
        strong_bits: The median score that planted faults of one kind need, to be looked for.
        least_caught: Numbers may lead if they show this share of planted faults.
        fewest_exceptions, least_of_one_kind: Clean logs have nearly these shares of exceptions, and
            of cases that look like one kind of fault.
        largest_kind, most_extra: Exceptions are a branch of the process if this share are of one
            kind, and its options if this share only add a rare event.
    """

    order_leads: Weighing = Weighing(
        order=1.0, numbers=0.35, handicap=6.0, ordinary_bits=3.0, adds_rare_events=True
    )
    numbers_lead: Weighing = Weighing(order=0.2, numbers=1.0, handicap=0.0)
    few_copies: float = 2.0
    few_copies_share: float = 2e-4
    novelty_share: float = 0.125
    largest_tier: int = 6
    tier_gain: float = 8.0
    least_trust: float = 0.1
    most_faulty: float = 0.125
    exception_bits: float = math.log2(25)
    strong_bits: float = 4.2
    least_caught: float = 0.5
    fewest_exceptions: float = 0.006
    least_of_one_kind: float = 0.015
    largest_kind: float = 0.6
    most_extra: float = 0.9


SCAN, AUDIT = ScanSettings(), AuditSettings()
