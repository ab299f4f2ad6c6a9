"""What is known of a file's layout: from the user, or from a file read before."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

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

    @property
    def names_columns(self) -> bool:
        return any((self.case, self.symbol, self.time, self.label, self.sequence))

    def declines(self, role: str) -> bool:
        """Tell whether the user wants no column for a role."""
        return str(getattr(self, role) or self.like.get(role, "")).lower() == NONE
