"""How many cases of a history are faulty, judged by how planted faults score.

If a share π of the history is faulty, then at every level of score the history's share above it is
at least π times the faults' share above it. So the least ratio of the two bounds π, and equals it
at a level that no ordinary case reaches.
"""

import math

import numpy as np

from wfalearn.analysis.anomalies.planting import KINDS, STRAY
from wfalearn.analysis.anomalies.reference import Reference
from wfalearn.analysis.anomalies.settings import AUDIT
from wfalearn.runtime.arrays import Array

FEWEST_PLANTED = 100
LEVELS = np.linspace(0.1, 0.9, 17)  # quantiles of the planted faults' scores
MEDIAN = len(LEVELS) // 2


def chances_of_fault(scores: Array, share: float) -> Array:
    """Return each case's chance of being faulty. A score is about the log of the summed odds."""
    odds = np.expm1(np.minimum(scores, 100) * math.log(2)) / len(KINDS)
    return share * odds / (share * odds + 1 - share)


def faulty_share(scores: Array, copies: Array, planted: Array, kinds: Array) -> tuple[float, Array]:
    """Return the share of faults in a history, and which of the planted ones they are like.

    Args:
        scores, copies: Of the history's distinct cases.
        planted, kinds: The score and kind of each planted fault.
    """
    history, likeliest = Reference.of(scores, copies), _likeliest_share(scores, copies)
    mixed = _of_every_kind(_bound(history, planted[kinds != STRAY]), likeliest)
    single = [_of_one_kind(history, planted[kinds == kind], AUDIT.strong_bits) for kind in KINDS]
    single.append(_of_one_kind(history, planted[kinds == STRAY], least_bits=0.0))
    # Faults of one kind vouch for each other, so EM finds fewer of them than the bound does.
    if max(single) > 2 * mixed and likeliest <= min(1.2 * max(single), AUDIT.most_faulty):
        return min(max(single), AUDIT.most_faulty), kinds == np.argmax(single)
    return min(mixed, AUDIT.most_faulty), kinds != STRAY


def _ratios(history: Reference, planted: Array) -> Array:
    levels = np.quantile(planted, LEVELS)
    return history.shares(levels) / Reference.of(planted, np.ones(len(planted))).shares(levels)


def _bound(history: Reference, planted: Array) -> float:
    """Where a gap parts the odd cases from the rest, the ratio is level over the milder faults.

    The worst faults are then passed over: a history whose faults repeat has none so bad.
    """
    ratios = _ratios(history, planted)
    milder = ratios[: MEDIAN + 1]
    has_gap = milder.max() <= min(2 * milder.min(), AUDIT.most_faulty)
    return float(milder.min() if has_gap else ratios.min())


def _likeliest_share(scores: Array, copies: Array) -> float:
    """Return the share of faults that explains the scores best, by EM."""
    share = 0.05
    for _ in range(50):
        share = float(np.average(chances_of_fault(scores, share), weights=copies))
    return share


def _of_every_kind(bound: float, likeliest: float) -> float:
    """Check the bound against EM's share.

    Ordinary cases that look like faults, as in natural language, raise the bound. They raise EM's
    share far more, so part of the difference is taken off.
    """
    share = min(bound - max(likeliest - bound, 0) / 4, 1.5 * likeliest)
    are_told_apart = share < 2 * AUDIT.most_faulty and likeliest < 0.6
    return max(share, 0.0) if are_told_apart else 0.0


def _of_one_kind(history: Reference, planted: Array, least_bits: float) -> float:
    """Trust the bound only if the ratio is about level over the higher half of the faults.

    Their median must reach `least_bits`: an ordinary branch of a simple process can pass for a weak
    fault.
    """
    if len(planted) < FEWEST_PLANTED or np.median(planted) < least_bits:
        return 0.0
    bound, at_median = _bound(history, planted), _ratios(history, planted)[MEDIAN]
    is_level = at_median <= 1.5 * bound <= 2 * AUDIT.most_faulty
    return bound if is_level and bound >= AUDIT.least_of_one_kind else 0.0
