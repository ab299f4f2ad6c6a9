"""The record of how a file is read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from wfalearn.runtime.errors import require
from wfalearn.runtime.tags import store_as

NONE = "none"
"""In place of a column or a duration, says that none is wanted."""

type Columns = str | Sequence[str]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reading(Mapping[str, Any]):
    """How a file was read. A model stores it, and reads other files likewise.

    The fields are options of `read_sequences`, and None where they do not apply. It is also a
    mapping of those that do.

    Attributes:
        action, reward: The columns of an agent's logs.
        outputs: How the outputs of a file of pairs are split.
        markup: What lines have besides symbols: `"comments"`, `"quotes"` around cells, both joined
            by `+`, or the marks of `"spmf"`.
        unicode: `"verbatim"` leaves accents as the file has them; otherwise text is put in NFC.
    """

    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    case: str | None = None
    symbol: Columns | None = None
    time: Columns | None = None
    sequence: Columns | None = None
    label: str | None = None
    weight: str | None = None
    action: str | None = None
    reward: str | None = None
    date_order: str | None = None
    split: str | None = None
    gap: str | None = None
    window: str | None = None
    outputs: Reading | None = None
    markup: str | None = None
    unicode: str | None = None

    @staticmethod
    def of(options: Mapping[str, Any] | None) -> Reading:
        """Return a reading as it is, or the one that a dictionary describes."""
        if isinstance(options, Reading):
            return options
        known = {name: value for name, value in (options or {}).items() if name in NAMES}
        if known.get("outputs") is not None:
            known["outputs"] = Reading.of(known["outputs"])
        return Reading(**known)

    def but(self, **changes: Any) -> Self:
        """Return a copy with some fields changed."""
        return replace(self, **changes)

    def __getitem__(self, name: str) -> Any:
        if name not in NAMES or (value := getattr(self, name)) is None:
            raise KeyError(name)
        return value

    def __iter__(self) -> Iterator[str]:
        return (name for name in NAMES if getattr(self, name) is not None)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"Reading({', '.join(f'{name}={value!r}' for name, value in self.items())})"

    def __str__(self) -> str:
        return ", ".join(f"{name} {value!r}" for name, value in self.items())


NAMES = tuple(field.name for field in fields(Reading))
UNREAD = Reading()
"""That of sequences which came from no file."""


def reading_of(sequences: Any) -> Reading:
    """Return how a corpus or a stream was read."""
    return Reading.of(getattr(sequences, "reading", None))


def names_in(columns: Any) -> list[str]:
    """Return a column's name, or several, as a list."""
    if isinstance(columns, list | tuple):
        return list(map(str, columns))
    return [] if columns is None else [str(columns)]


def _put_together(content: dict[str, Any]) -> Reading:
    for name, value in content.items():
        may_be_several = name in ("symbol", "time", "sequence") and isinstance(value, list)
        kind = Reading if name == "outputs" else str
        is_valid = all(isinstance(each, kind) for each in (value if may_be_several else [value]))
        require(is_valid, f"The reading's {name} is {value!r:.40}.")
    return Reading(**content)


store_as("Reading", Reading, dict, _put_together)
