"""The tags under which values are stored in a model file.

A class declares its own tag, beside its definition. Tags and stored field names are the file
format: classes, modules and attributes may be renamed freely, and a change to a tag or a stored
name needs a migration.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple


class Kind(NamedTuple):
    """A class that may be stored: how to take one apart into plain values, and put it together."""

    cls: type
    take_apart: Callable[[Any], Any]
    put_together: Callable[[Any], Any]
    fields: tuple[str, ...] = ()


KINDS: dict[str, Kind] = {}


def store_as(
    tag: str, cls: type, take_apart: Callable[[Any], Any], put_together: Callable[[Any], Any]
) -> None:
    """Let a class that is not a plain record be stored."""
    KINDS[tag] = Kind(cls, take_apart, put_together)


def stored[Class: type](tag: str, **stored_names: str) -> Callable[[Class], Class]:
    """Let a dataclass or a named tuple be stored field by field. Its constructor checks them.

    Args:
        tag: The name of the kind in the file.
        stored_names: For an attribute whose name in the file is another, that name.
    """

    def register(cls: Class) -> Class:
        attributes = getattr(cls, "_fields", None) or [f.name for f in dataclasses.fields(cls)]
        by_field = {stored_names.get(name, name): name for name in attributes}
        KINDS[tag] = Kind(
            cls,
            lambda record: {field: getattr(record, name) for field, name in by_field.items()},
            lambda content: cls(**{by_field[field]: value for field, value in content.items()}),
            tuple(by_field),
        )
        return cls

    return register
