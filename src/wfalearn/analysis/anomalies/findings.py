"""What a scorer finds in a case, and how that is put into words."""

from enum import IntEnum
from typing import Any, Protocol

import numpy as np

from wfalearn.data.alphabet import END
from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array

# Events are the model's codes. A finding is about the event that is most to blame.
FINDING = np.dtype(
    [
        ("score", np.float64),
        ("position", np.int64),
        ("bits", np.float32),  # how bad that one event is
        ("fault", np.int32),
        ("observed", np.int32),
        ("expected", np.int32),
        ("subject", np.int32),  # the other event that the words name, if any
        ("detail", np.int32),  # occurrences, a share in millionths, or the subject's partner
    ]
)


class Fault(IntEnum):
    NONE = 0
    UNLIKELY = 1
    INSERTED = 2
    DROPPED = 3
    SWAPPED = 4
    EARLY_END = 5
    NEW = 6
    RARE = 7
    TOO_MANY = 8
    TOO_FEW = 9
    UNEQUAL = 10
    ABSENT = 11
    REPLACED = 12


# The view that sees each fault, and the words for it.
EXPLANATIONS = {
    Fault.NONE: ("", ""),
    Fault.UNLIKELY: ("order", "{observed} is unlikely here"),
    Fault.INSERTED: ("order", "{observed} is out of place"),
    Fault.DROPPED: ("order", "{subject} is missing before {observed}"),
    Fault.SWAPPED: ("order", "{observed} and {subject} are swapped"),
    Fault.REPLACED: ("order", "{observed} stands in the place of {subject}"),
    Fault.EARLY_END: ("order", "the case ends early"),
    Fault.NEW: ("rare", "no training case has {observed}"),
    Fault.RARE: ("rare", "{observed} is in {share} of the training cases"),
    Fault.TOO_MANY: ("count", "{observed} has occurred {times} by here, which is often"),
    Fault.TOO_FEW: ("count", "{subject} occurs only {times}"),
    Fault.UNEQUAL: ("count", "{subject} and {partner} do not occur equally often"),
    Fault.ABSENT: ("absent", "{subject} never occurs"),
}


def no_findings(size: int, score: float = 0.0) -> Array:
    findings = np.zeros(size, FINDING)
    findings["score"] = score
    return findings


class Follower(Protocol):
    """Reads many cases at once, an event at a time. Each open case has a numbered slot."""

    def advance(self, slots: Array, is_first: Array, tokens: Array, least: float) -> Array:
        """Return a finding for each event: of no fault, unless its case scores over `least`."""


class Scorer(Protocol):
    """Scores cases in bits. A case's score is the highest that it reaches as it is read."""

    def judge(self, batch: Batch) -> Array:
        """Return a finding for each case. A case that is over has END as its last token."""

    def follower(self) -> Follower: ...


def explain(fault: Fault, finding: Any, observed: Any, outcomes: list[Any]) -> tuple[str, str]:
    """Return the view that saw a fault, and the reason in words. `outcomes` is by code."""
    view, words = EXPLANATIONS[fault]
    detail = int(finding["detail"])
    return view, words.format(
        observed=_named(observed),
        subject=_named(outcomes[finding["subject"]]),
        partner=_named(outcomes[detail]) if fault == Fault.UNEQUAL else "",
        share=f"{detail / 1e4:.2g}%" if detail else "hardly any",
        times={1: "once", 2: "twice"}.get(detail, f"{detail} times"),
    )


def _named(symbol: Any) -> str:
    return "the end" if symbol is END else f"'{symbol}'"
