"""Which earlier events decide what follows an event, however long ago they were.

An event's *tier* is a set of other events, of which the latest counts: after a fix, whether the
ticket was last called urgent or routine; before a write, whether the file was opened or closed.
"""

import math

import numpy as np

from wfalearn.analysis.anomalies.settings import AUDIT
from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel, widened

# A recency list holds a case's latest different events in one word, as codes from 1, latest lowest.
CODE_BITS, N_RECENT = 6, 10
CODE_MASK = N_CODES = (1 << CODE_BITS) - 1  # so only the commonest events are listed
LARGEST_TIER, LEAST_GAIN = AUDIT.largest_tier, AUDIT.tier_gain  # a kernel takes no nested record
MOST_TOKENS = 60_000


@kernel
def moved_to_front(recency: int, token: int) -> int:
    if token >= N_CODES:
        return recency
    shift = 0
    while shift < CODE_BITS * (N_RECENT - 1) and (recency >> shift) & CODE_MASK != token + 1:
        shift += CODE_BITS
    later, earlier = recency & ((1 << shift) - 1), recency >> (shift + CODE_BITS)
    return (((earlier << shift) | later) << CODE_BITS) | (token + 1)


@kernel
def latest_on_tier(recency: int, tier: int) -> int:
    """Return the code of the latest event in a tier, which has a bit for each code; or 0."""
    while recency and not (tier >> (recency & CODE_MASK)) & 1:
        recency >>= CODE_BITS
    return recency & CODE_MASK


def find_tiers(batch: Batch, copies: Array, end: int) -> Array:
    """Return the tier of each of the commonest events, grown greedily while the evidence rises."""
    recencies = np.empty(len(batch.tokens), np.int64)
    _list_recencies(batch.tokens, batch.offsets, recencies)
    places = np.arange(0, len(recencies), len(recencies) // MOST_TOKENS + 1)
    lasts, recencies = batch.shifted(-1, end)[places], recencies[places]
    weights = np.repeat(copies, batch.lengths)[places]
    nexts = np.where(batch.tokens[places] == end, -1, np.minimum(batch.tokens[places], N_CODES))
    tiers = np.zeros(min(end, N_CODES), np.int64)
    for last in range(len(tiers)):
        rows = np.flatnonzero(lasts == last)
        followers, columns = np.unique(nexts[rows], return_inverse=True)
        if len(followers) > 1:
            counts = np.zeros((len(tiers) + 1, len(followers)))
            tiers[last] = _grow_tier(recencies[rows], columns, weights[rows], counts)
    return tiers


@kernel
def _list_recencies(tokens: Array, offsets: Array, recencies: Array) -> None:
    """Note the recency list before each event."""
    for row in range(len(offsets) - 1):
        recency = 0
        for place in range(offsets[row], offsets[row + 1]):
            recencies[place] = recency
            recency = moved_to_front(recency, widened(tokens[place]))


@kernel
def _grow_tier(recencies: Array, columns: Array, weights: Array, counts: Array) -> int:
    tier, evidence = 0, _evidence(0, recencies, columns, weights, counts)
    for _ in range(LARGEST_TIER):
        best, evidence = tier, evidence + LEAST_GAIN
        for code in range(1, len(counts)):
            found = _evidence(tier | (1 << code), recencies, columns, weights, counts)
            if found > evidence:
                best, evidence = tier | (1 << code), found
        if best == tier:
            break
        tier = best
    return tier


@kernel
def _evidence(tier: int, recencies: Array, columns: Array, weights: Array, counts: Array) -> float:
    """Return the log-likelihood of the next events given a tier, under Jeffreys's prior."""
    counts.fill(0)
    for row in range(len(recencies)):
        counts[latest_on_tier(recencies[row], tier), columns[row]] += weights[row]
    evidence, prior = 0.0, counts.shape[1] / 2
    for code in range(len(counts)):
        total = 0.0
        for count in counts[code]:
            if count:
                total += count
                evidence += math.lgamma(count + 0.5) - math.lgamma(0.5)
        if total:
            evidence += math.lgamma(prior) - math.lgamma(total + prior)
    return evidence
