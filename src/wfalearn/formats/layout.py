"""What is known of a file's layout: from the user, or from a file read before."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wfalearn.formats.tables.times import ORDERS
from wfalearn.runtime.errors import check_choice

NONE = "none"


@dataclass(frozen=True)
class Layout:
    """The options of `read_sequences`. Those given must hold; those in `like` apply if they can."""

    case: str | None = None
    symbol: str | Sequence[str] | None = None
    time: str | None = None
    label: str | None = None
    sequence: str | None = None
    date_order: str | None = None
    separator: str | None = None
    sheet: str | None = None
    like: Mapping[str, Any] = field(default_factory=dict)
    labelled: bool = False

    def __post_init__(self) -> None:
        if self.separator in ("\\t", "tab"):
            object.__setattr__(self, "separator", "\t")
        if self.date_order is not None:
            check_choice("date_order", self.date_order, ORDERS)

    @property
    def names_columns(self) -> bool:
        return any((self.case, self.symbol, self.time, self.label, self.sequence))

    def declines(self, role: str) -> bool:
        """Tell whether the user wants no column for a role."""
        return str(getattr(self, role) or self.like.get(role, "")).lower() == NONE
