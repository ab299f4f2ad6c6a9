"""The options that choose some of a log's cases: `where`, `since` and `until`."""

import datetime
import operator
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from wfalearn.data.alphabet import is_missing
from wfalearn.data.reading import names_in
from wfalearn.runtime.errors import InputError, require

COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
CONDITION = re.compile(r"(.+?)\s*(!=|<=|>=|==?|<|>)\s*(.*)", re.DOTALL)
ISO_DATE = re.compile(r"\d{4}(-\d\d(-\d\d)?)?")


class Condition(NamedTuple):
    """A column, `=`, `!=` or a comparison, and values of which any may match."""

    column: str
    relation: str
    values: list[str]

    def __str__(self) -> str:
        return f"{self.column}{self.relation}{' or '.join(self.values)}"


def conditions_of(where: Any) -> list[Condition]:
    """Read `"COLUMN=VALUE"`, a list of such, or a dictionary from columns to values."""
    if isinstance(where, Mapping):
        return [Condition(str(name), "=", _texts(value)) for name, value in where.items()]
    values: dict[tuple[str, str], list[str]] = {}
    comparisons = []
    for text in names_in(where or None):
        match = CONDITION.fullmatch(text.strip())
        if not match:
            raise InputError(f"--where takes COLUMN=VALUE, or !=, <, <=, > or >=; got {text!r}.")
        column, relation, value = match[1], match[2].replace("==", "="), match[3]
        if relation in COMPARISONS:
            comparisons.append(Condition(column, relation, [value]))
        else:
            values.setdefault((column, relation), []).append(value)
    return [*(Condition(*key, each) for key, each in values.items()), *comparisons]


def _texts(values: Any) -> list[str]:
    """Take one value, or a set, an array or a list of them. A missing one is an empty cell."""
    is_several = isinstance(values, Iterable) and not isinstance(values, str)
    return ["" if is_missing(x) else str(x) for x in (values if is_several else [values])]


def period_of(value: Any, option: str) -> tuple[np.datetime64, np.datetime64]:
    """Return the first and last microsecond of a year, month or day, or a time twice, in UTC."""
    text = str(value).strip().replace("/", "-")
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text)
    text = re.sub(r"(?<=[- T])(?=\d\b)", "0", text)
    try:
        if ISO_DATE.fullmatch(text):
            unit: Any = "YMD"[text.count("-")]
            start = np.datetime64(text)
            stop = start + np.timedelta64(1, unit)
            return start.astype("datetime64[us]"), stop - np.timedelta64(1, "us")
        require(re.match(r"\d{4}-", text), "")
        time = datetime.datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{option} takes a date with its year first, such as 2024-03, 2024-03-31 or "
            f"2024-03-31T14:00; got {value!r}."
        ) from None
    moment = np.datetime64(time.replace(tzinfo=None) - (time.utcoffset() or datetime.timedelta()))
    return moment, moment
