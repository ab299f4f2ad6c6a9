"""What is known of a file's layout before it is read: from the user, or from an earlier file."""

from dataclasses import dataclass
from typing import Any

from wfalearn.data.reading import NONE, UNREAD, Reading, names_in
from wfalearn.formats.durations import Duration
from wfalearn.formats.tables.spelling import ORDERS
from wfalearn.runtime.errors import check_choice, require

SPELLED_MARKS = {"\\t": "\t", "tab": "\t"}
SPELLED_SPLITS = SPELLED_MARKS | {" ": "words", "space": "words", "chars": "characters"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Layout(Reading):
    """The options of a reader. Those given must hold; those in `like` apply where they can.

    Attributes:
        labelled: Whether there must be labels.
        where, since, until: Which cases to keep. A model does not remember these.
    """

    like: Reading = UNREAD
    labelled: bool = False
    where: Any = None
    since: Any = None
    until: Any = None

    def __post_init__(self) -> None:
        tidied: dict[str, Any] = {"like": Reading.of(self.like)}
        tidied["separator"] = SPELLED_MARKS.get(self.separator or "", self.separator or None)
        tidied["split"] = SPELLED_SPLITS.get(self.split or "", self.split)
        for name in ("gap", "window"):
            if (value := getattr(self, name)) is not None and str(value).lower() != NONE:
                duration = Duration.of(value, f"The {name}")
                require(duration.amount > 0, f"The {name} must be more than 0.")
                tidied[name] = str(duration)
        vars(self).update(tidied)
        require(self.split != "", "To split into characters, use --split characters.")
        if self.date_order is not None:
            check_choice("date_order", self.date_order, ORDERS)

    def chosen(self, name: str) -> Any:
        """Return an option as it was given, or else as it was before."""
        return getattr(self, name) or getattr(self.like, name)

    def declines(self, role: str) -> bool:
        """Tell whether the user wants no column for a role."""
        return str(self.chosen(role) or "").lower() == NONE

    def duration(self, name: str) -> Duration | None:
        """Return the `gap` or the `window`. Giving either sets aside those of an earlier file."""
        value = getattr(self if self.gap or self.window else self.like, name)
        return None if value is None or value.lower() == NONE else Duration.of(value, name)

    @property
    def cuts(self) -> bool:
        """Whether time divides the events into cases."""
        return bool(self.duration("gap") or self.duration("window"))

    @property
    def selects(self) -> bool:
        return bool(self.where) or self.since is not None or self.until is not None

    @property
    def names_columns(self) -> bool:
        """Whether some option is about a table's columns."""
        roles = self.case, self.symbol, self.time, self.label, self.sequence, self.weight
        return any(map(names_in, roles)) or bool(self.gap or self.window) or self.selects

    @property
    def needs_table(self) -> bool:
        """Plain lines can only have their first field for the case, or none."""
        is_for_lines = str(self.case or "").lower() in ("1", NONE)
        return (self.but(case=None) if is_for_lines else self).names_columns

    @property
    def composes_accents(self) -> bool:
        return self.chosen("unicode") != "verbatim"
