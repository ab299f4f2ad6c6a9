"""Makes a detector from a history that may hold faults of its own.

The history is judged once, each case by the others. Planted faults then show which evidence should
lead, and how many of the odd cases are faults. Those are counted again with little weight, so that
they do not vouch for each other, and are left out of the scores that p-values come from.
"""

from typing import NamedTuple

import numpy as np

from wfalearn.analysis.anomalies.contamination import chances_of_fault, faulty_share
from wfalearn.analysis.anomalies.contexts import MOST_TRACKED, Contexts, count_contexts
from wfalearn.analysis.anomalies.detector import Detector
from wfalearn.analysis.anomalies.findings import Fault
from wfalearn.analysis.anomalies.occurrences import count_occurrences, counts_by_case
from wfalearn.analysis.anomalies.planting import Planted, plant_faults, with_stray
from wfalearn.analysis.anomalies.reference import Reference
from wfalearn.analysis.anomalies.scanning import Profile
from wfalearn.analysis.anomalies.settings import AUDIT, Weighing
from wfalearn.analysis.anomalies.tiers import find_tiers
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import recode
from wfalearn.data.encoding import Encoding
from wfalearn.data.keys import KeyIndex, keys_of
from wfalearn.data.sample import FEWEST_STARTS
from wfalearn.runtime.arrays import Array, spans, sum_by
from wfalearn.tasks.sequences.history import History

NUMBERS_ALONE = Weighing(order=0.0, numbers=1.0, handicap=0.0)

FEWEST_PATHS = 10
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
    detector = _detector(cases, np.ones(cases.batch.size), AUDIT.order_leads)
    if cases.stretch != WHOLE:
        lengths, source = _stretches(cases)
        scores = _as_if_new(detector).judge_pieces(cases.batch, lengths)["score"]
        return detector, Reference.of(scores, cases.copies[source], cases.stretch)
    planted = plant_faults(cases.batch, cases.copies, cases.end, rng)
    if planted.batch.size and _numbers_lead(cases, detector, planted.batch):
        return _audit_numbers(cases, detector)
    return _audit_order(cases, detector, planted)


def _cases(history: History, encoding: Encoding) -> _Cases:
    batch = encoding.closed(recode(history.batch, history.alphabet, encoding.coded))
    kept = np.flatnonzero(history.weights * batch.lengths)
    batch, copies, n_symbols = batch.take(kept), history.weights[kept], len(encoding.coded)
    copies = copies / _times_given(copies)
    mean_length = copies @ batch.lengths / copies.sum()
    are_recordings = not encoding.ends or copies.sum() < FEWEST_STARTS
    is_cut = mean_length > (LONG if are_recordings else VERY_LONG)
    # How often an event occurs in a recording says only how long that is.
    counts = counts_by_case(batch, 0 if is_cut else min(n_symbols, MOST_TRACKED))
    return _Cases(batch, copies, counts, n_symbols, STRETCH if is_cut else WHOLE)


def _times_given(copies: Array) -> float:
    """Tell how many times over a log was given, by weights or by updates with the same cases.

    The cases that were seen once show what a new one may look like, so they must count as one.
    """
    values, n_paths = np.unique(copies, return_counts=True)
    is_common = n_paths.max() >= max(len(copies) / 3, FEWEST_PATHS)
    is_least = n_paths[: n_paths.argmax()].sum() <= n_paths.max() / 10
    return max(float(values[n_paths.argmax()]), 1.0) if is_common and is_least else 1.0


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
        n_copies=float(copies[source].sum()),
        novelty=np.count_nonzero(totals == 1) * AUDIT.novelty_share,
        end=cases.end,
        mean_length=float(np.average(lengths, weights=copies[source])),
        stretch=cases.stretch,
        few_copies=max(AUDIT.few_copies, AUDIT.few_copies_share * n_cases),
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
    caught = np.mean(by_numbers.judge(planted)["score"] >= AUDIT.exception_bits)
    flagged = np.average(_scores(by_numbers, cases) >= AUDIT.exception_bits, weights=cases.copies)
    return bool(caught >= AUDIT.least_caught and flagged <= 2 * AUDIT.most_faulty)


def _entropy(counts: Array) -> float:
    shares = counts / counts.sum()
    return float(-shares @ np.log2(shares))


def _audit_numbers(cases: _Cases, detector: Detector) -> tuple[Detector, Reference]:
    """Take as faults the cases that break a rule of numbers, if they do so in several ways."""
    found = _as_if_new(detector.weighing(NUMBERS_ALONE)).judge(cases.batch)
    is_count = np.isin(found["fault"], (Fault.TOO_MANY, Fault.TOO_FEW))
    is_fixed = detector.profile.occurrences.has_fixed_count.take(found["subject"], mode="clip")
    is_fault = (found["score"] >= AUDIT.exception_bits) & (is_fixed | ~is_count)
    kinds = sum_by(found["subject"][is_fault], cases.copies[is_fault], 1)
    share = kinds.sum() / cases.copies.sum()
    is_extra = np.isin(found["fault"], (Fault.RARE, Fault.NEW))
    are_options = cases.copies[is_fault & is_extra].sum() >= AUDIT.most_extra * kinds.sum()
    is_branch = kinds.max() >= AUDIT.largest_kind * kinds.sum()
    if are_options or is_branch or not AUDIT.fewest_exceptions <= share <= AUDIT.most_faulty:
        is_fault[:] = False
        detector = detector.weighing(AUDIT.numbers_lead)
    else:
        detector = _detector(
            cases, np.where(is_fault, AUDIT.least_trust, 1), AUDIT.numbers_lead, detector
        )
    return detector, Reference.of(_scores(detector, cases), cases.copies * ~is_fault)


def _audit_order(cases: _Cases, detector: Detector, planted: Planted) -> tuple[Detector, Reference]:
    """Take as faults as many of the oddest cases as the planted faults' scores allow."""
    found = _as_if_new(detector).judge(cases.batch)
    scores = found["score"]
    if not planted.batch.size:
        return detector, Reference.of(scores, cases.copies)
    if (stray := _likeliest_stray(cases, found)) is not None:
        planted = with_stray(planted, cases.batch, cases.copies, cases.end, stray)
    planted_scores = detector.judge(planted.batch)["score"]
    share, are_alike = faulty_share(scores, cases.copies, planted_scores, planted.kinds)
    if share * cases.copies.sum() < 1:
        return detector, Reference.of(scores, cases.copies)
    trust = 1 - (1 - AUDIT.least_trust) * chances_of_fault(scores, share)
    detector = _detector(cases, trust, AUDIT.order_leads, detector)
    history = Reference.of(_scores(detector, cases), cases.copies)
    faults = detector.judge(planted.batch.take(np.flatnonzero(are_alike)))["score"]
    return detector, history.without(Reference.of(faults, np.ones(len(faults))), share)


def _likeliest_stray(cases: _Cases, found: Array) -> int | None:
    """Return the event that is most often out of place, if few enough cases have it at all."""
    is_blamed = np.isin(found["fault"], (Fault.INSERTED, Fault.RARE)) & (found["score"] > 1)
    if not is_blamed.any():
        return None
    stray = int(sum_by(found["observed"][is_blamed], cases.copies[is_blamed], 1).argmax())
    has_it = cases.batch.sums(cases.batch.tokens == stray) > 0
    return stray if np.average(has_it, weights=cases.copies) <= AUDIT.most_faulty else None
