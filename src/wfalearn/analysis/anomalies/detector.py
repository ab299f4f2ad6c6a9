"""The scorer that is made from a model's history."""

from dataclasses import dataclass

import numpy as np

from wfalearn.analysis.anomalies.findings import no_findings
from wfalearn.analysis.anomalies.scanning import Cases, Profile, scan
from wfalearn.analysis.anomalies.settings import Weighing
from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.threads import parallel_do

RUN_TOKENS = 1 << 15


@dataclass(frozen=True)
class Detector:
    """Judges any case by the other cases of a history. It costs about a microsecond an event."""

    profile: Profile

    def weighing(self, weighing: Weighing) -> Detector:
        return Detector(self.profile._replace(weighing=weighing))

    def judge(self, batch: Batch) -> Array:
        return self.judge_pieces(batch, batch.lengths)

    def judge_pieces(self, batch: Batch, lengths: Array) -> Array:
        """Return a finding for each of the pieces, of these lengths, that make up the cases."""
        findings, rows = no_findings(len(lengths)), np.repeat(np.arange(len(lengths)), lengths)

        def judge_run(run: slice) -> None:
            window, start = batch.window(run), batch.offsets[run.start]
            size = len(window.tokens)
            is_first = np.zeros(size + 1, bool)
            is_first[window.offsets] = True
            events = np.zeros(size, np.int64), is_first, window.tokens, rows[start : start + size]
            scan(self.profile, Cases.empty(1, self.profile), *events, findings)

        parallel_do(judge_run, batch.runs(RUN_TOKENS, RUN_TOKENS))
        return findings

    def follower(self) -> _Follower:
        return _Follower(self.profile)


class _Follower:
    def __init__(self, profile: Profile) -> None:
        self._profile, self._cases = profile, Cases.empty(0, profile)

    def advance(self, slots: Array, is_first: Array, tokens: Array, least: float) -> Array:
        if (needed := slots.max(initial=-1) + 1) > len(self._cases.progress):
            larger = Cases.empty(needed + needed // 2, self._profile)
            for new, old in zip(larger, self._cases, strict=True):
                new[: len(old)] = old
            self._cases = larger
        findings = no_findings(len(tokens), least)
        scan(self._profile, self._cases, slots, is_first, tokens, np.arange(len(tokens)), findings)
        return findings
