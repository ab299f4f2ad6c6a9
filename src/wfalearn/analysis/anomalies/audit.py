"""Makes a detector from a history that may hold faults of its own.

The history is judged once, each case by the others. Planted faults then show which evidence should
lead, and how many of the odd cases are faults. Those are counted again with little weight, so that
they do not vouch for each other, and are left out of the scores that p-values come from.
"""

import math
from typing import NamedTuple

import numpy as np

from wfalearn.analysis.anomalies.contamination import MOST_FAULTY, chances_of_fault, faulty_share
from wfalearn.analysis.anomalies.contexts import MOST_TRACKED, Contexts, count_contexts
from wfalearn.analysis.anomalies.detector import Detector
from wfalearn.analysis.anomalies.findings import Fault
from wfalearn.analysis.anomalies.occurrences import count_occurrences, counts_by_case
from wfalearn.analysis.anomalies.planting import Planted, plant_faults
from wfalearn.analysis.anomalies.reference import Reference
from wfalearn.analysis.anomalies.scanning import Profile, Weighing
from wfalearn.analysis.anomalies.tiers import find_tiers
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import recode
from wfalearn.data.encoding import Encoding
from wfalearn.data.keys import KeyIndex, keys_of
from wfalearn.data.sample import FEWEST_STARTS
from wfalearn.runtime.arrays import Array, spans, sum_by
from wfalearn.tasks.sequences.history import History

# These were chosen on the logs of the `faults` benchmark, and on generated ones.
ORDER_LEADS = Weighing(order=1.0, numbers=0.25, handicap=6.0, adds_rare_events=True)
NUMBERS_LEAD = Weighing(order=0.2, numbers=1.0, handicap=0.0)
NUMBERS_ALONE = Weighing(order=0.0, numbers=1.0, handicap=0.0)
LEAST_TRUST = 0.1  # above 0, so that a repeated oddity still ranks below a unique one
EXCEPTION_BITS = math.log2(25)  # a rule of numbers is broken by under one case in 25
LARGEST_KIND = 0.6  # exceptions that are mostly of one kind are a branch of the process
FEWEST_FAULTY = 0.006  # a clean history has nearly this share of exceptions
FEW_COPIES, FEW_COPIES_SHARE = 2.0, 2e-4

MOST_TOKENS = 400_000
LONG, VERY_LONG, STRETCH = 100, 2000, 50
WHOLE = 1 << 60  # a stretch that no sequence passes


class _Cases(NamedTuple):
    """The distinct cases of a history, in a model's codes and with END if it has one."""

    batch: Batch
    copies: Array
    counts: Array
    n_symbols: int
    stretch: int

    @property
    def end(self) -> int:
        return self.n_symbols + 1


def audit(history: History, encoding: Encoding) -> tuple[Detector, Reference]:
    """Return the detector of a history, and the scores of its ordinary cases."""
    rng = np.random.default_rng(0)
    cases = _cases(history.bounded(MOST_TOKENS, rng), encoding)
    detector = _detector(cases, np.ones(cases.batch.size), ORDER_LEADS)
    if cases.stretch != WHOLE:
        lengths, source = _stretches(cases)
        scores = _as_if_new(detector).judge_pieces(cases.batch, lengths)["score"]
        return detector, Reference.of(scores, cases.copies[source], cases.stretch)
    planted = plant_faults(cases.batch, cases.copies, cases.end, rng)
    if planted.batch.size and _numbers_lead(cases, detector, planted.batch):
        return _audit_numbers(cases, detector)
    return _audit_order(cases, detector, planted)


def is_sampled(history: History) -> bool:
    """Tell whether a detector counts only some of the cases that its model learned from."""
    return history.share < 1 or len(history.batch.tokens) > MOST_TOKENS


def _cases(history: History, encoding: Encoding) -> _Cases:
    batch = encoding.closed(recode(history.batch, history.alphabet, encoding.coded))
    kept = np.flatnonzero(history.weights * batch.lengths)
    batch, copies, n_symbols = batch.take(kept), history.weights[kept], len(encoding.coded)
    mean_length = copies @ batch.lengths / copies.sum()
    are_recordings = not encoding.ends or copies.sum() < FEWEST_STARTS
    is_cut = mean_length > (LONG if are_recordings else VERY_LONG)
    # How often an event occurs in a recording says only how long that is.
    counts = counts_by_case(batch, 0 if is_cut else min(n_symbols, MOST_TRACKED))
    return _Cases(batch, copies, counts, n_symbols, STRETCH if is_cut else WHOLE)


def _stretches(cases: _Cases) -> tuple[Array, Array]:
    """Return the length of each stretch, and the case that it is part of."""
    lengths = cases.batch.lengths
    n_stretches = -(-lengths // cases.stretch)
    source = np.repeat(np.arange(len(lengths)), n_stretches)
    n_before = cases.stretch * spans(np.zeros_like(lengths), n_stretches)
    return np.minimum(lengths[source] - n_before, cases.stretch), source


def _detector(
    cases: _Cases, trust: Array, weighing: Weighing, earlier: Detector | None = None
) -> Detector:
    """Count the cases, each with its trust. An earlier detector spares the search for tiers."""
    batch, copies, n_tracked = cases.batch, cases.copies, cases.counts.shape[1]
    totals = sum_by(batch.tokens, np.repeat(copies, batch.lengths), cases.end + 1)
    if earlier:
        like = earlier.profile.counted
    else:
        tiers = find_tiers(batch, copies, cases.end)
        like = Contexts(np.zeros(0), tiers, uniform=1 / (np.count_nonzero(totals) + 1))
    lengths, source = _stretches(cases)
    n_cases = float((copies * trust)[source].sum())
    profile = Profile(
        counted=count_contexts(batch, copies, trust, cases.stretch, n_tracked, like),
        occurrences=count_occurrences(cases.counts, copies * trust),
        n_cases=n_cases,
        novelty=np.count_nonzero(totals == 1) / 8,
        end=cases.end,
        mean_length=float(np.average(lengths, weights=copies[source])),
        stretch=cases.stretch,
        few_copies=max(FEW_COPIES, FEW_COPIES_SHARE * n_cases),
        weighing=weighing,
    )
    return Detector(profile)


def _as_if_new(detector: Detector) -> Detector:
    """A case of the history has one more copy in it than a new case would find."""
    return Detector(detector.profile._replace(few_copies=detector.profile.few_copies + 1))


def _scores(detector: Detector, cases: _Cases) -> Array:
    return _as_if_new(detector).judge(cases.batch)["score"]


def _numbers_lead(cases: _Cases, detector: Detector, planted: Batch) -> bool:
    """Tell whether the order of events is mostly noise, and their numbers show most faults.

    So it is in the traces of concurrent programs. There a repeated fault hides in the order, where
    many cases are unique, and stands out in the numbers.
    """
    bags = KeyIndex.of(keys_of(0, cases.batch.lengths, *cases.counts.T))[1]
    of_numbers = _entropy(np.bincount(bags, cases.copies))
    if _entropy(cases.copies) - of_numbers <= of_numbers:
        return False
    by_numbers = detector.weighing(NUMBERS_ALONE)
    caught = np.mean(by_numbers.judge(planted)["score"] >= EXCEPTION_BITS)
    flagged = np.average(_scores(by_numbers, cases) >= EXCEPTION_BITS, weights=cases.copies)
    return bool(caught >= 0.5 and flagged <= 2 * MOST_FAULTY)


def _entropy(counts: Array) -> float:
    shares = counts / counts.sum()
    return float(-shares @ np.log2(shares))


def _audit_numbers(cases: _Cases, detector: Detector) -> tuple[Detector, Reference]:
    """Take as faults the cases that break a rule of numbers, if they do so in several ways."""
    found = _as_if_new(detector.weighing(NUMBERS_ALONE)).judge(cases.batch)
    is_count = np.isin(found["fault"], (Fault.TOO_MANY, Fault.TOO_FEW))
    is_fixed = detector.profile.occurrences.has_fixed_count.take(found["subject"], mode="clip")
    is_fault = (found["score"] >= EXCEPTION_BITS) & (is_fixed | ~is_count)
    kinds = sum_by(found["subject"][is_fault], cases.copies[is_fault], 1)
    share = kinds.sum() / cases.copies.sum()
    if LARGEST_KIND * kinds.sum() <= kinds.max() or not FEWEST_FAULTY <= share <= MOST_FAULTY:
        is_fault[:] = False
        detector = detector.weighing(NUMBERS_LEAD)
    else:
        detector = _detector(cases, np.where(is_fault, LEAST_TRUST, 1), NUMBERS_LEAD, detector)
    return detector, Reference.of(_scores(detector, cases), cases.copies * ~is_fault)


def _audit_order(cases: _Cases, detector: Detector, planted: Planted) -> tuple[Detector, Reference]:
    """Take as faults as many of the oddest cases as the planted faults' scores allow."""
    scores = _scores(detector, cases)
    if not planted.batch.size:
        return detector, Reference.of(scores, cases.copies)
    planted_scores = detector.judge(planted.batch)["score"]
    share, are_alike = faulty_share(scores, cases.copies, planted_scores, planted.kinds)
    if share * cases.copies.sum() < 1:
        return detector, Reference.of(scores, cases.copies)
    trust = 1 - (1 - LEAST_TRUST) * chances_of_fault(scores, share)
    detector = _detector(cases, trust, ORDER_LEADS, detector)
    history = Reference.of(_scores(detector, cases), cases.copies)
    faults = detector.judge(planted.batch.take(np.flatnonzero(are_alike)))["score"]
    return detector, history.without(Reference.of(faults, np.ones(len(faults))), share)
