"""The `.wfa` file: a zip of arrays and a JSON header. Nothing in it is ever run."""

import json
import zipfile
from collections.abc import Callable, Mapping
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from wfalearn.data.alphabet import Marker
from wfalearn.formats.files import PathLike, replacing
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError, ModelFileError

FORMAT_NAME = "wfalearn"
FORMAT_VERSION = 2
HEADER = "header.json"


class Kind(NamedTuple):
    """A class that may be stored: how to take one apart into plain values, and put it together."""

    cls: type
    take_apart: Callable[[Any], Any]
    put_together: Callable[[Any], Any]


class Migration(NamedTuple):
    """How the values of one format version become those of the next.

    Attributes:
        changes: For a tag, a function from the old content to the new. The values inside the
            content have been loaded already.
        tags: For a tag that was replaced, the new one.
    """

    changes: Mapping[str, Callable[[Any], Any]]
    tags: Mapping[str, str]


PLAIN_KINDS = {
    "tuple": Kind(tuple, list, tuple),
    "set": Kind(set, list, set),
    "frozenset": Kind(frozenset, list, frozenset),
    "range": Kind(
        range, lambda span: [span.start, span.stop, span.step], lambda args: range(*args)
    ),
    "bytes": Kind(bytes, bytes.hex, bytes.fromhex),
    "complex": Kind(complex, repr, complex),
    "decimal": Kind(Decimal, str, Decimal),
    "fraction": Kind(Fraction, lambda x: list(x.as_integer_ratio()), lambda pair: Fraction(*pair)),
    "date": Kind(date, date.isoformat, date.fromisoformat),
    "datetime": Kind(datetime, datetime.isoformat, datetime.fromisoformat),
    "datetime64": Kind(np.datetime64, str, np.datetime64),
    "marker": Kind(Marker, str, Marker),
}


def write_model(value: Any, path: PathLike, kinds: Mapping[str, Kind]) -> None:
    """Store a value. A failure leaves any file already at the path whole."""
    kinds = {**PLAIN_KINDS, **kinds}
    names = {kind.cls: name for name, kind in kinds.items()}
    arrays: dict[int, tuple[str, Array]] = {}

    def encode(item: Any) -> Any:
        if isinstance(item, np.generic) and not isinstance(item, np.datetime64):
            item = item.item()
        if item is None or type(item) in (bool, int, float, str):
            return item
        if type(item) is list:
            return [encode(element) for element in item]
        if type(item) is dict:
            if not all(type(key) is str for key in item):
                return {"pairs": encode([list(pair) for pair in item.items()])}
            return {"dict": {key: encode(element) for key, element in item.items()}}
        if isinstance(item, np.ndarray):
            if item.dtype.hasobject:
                return encode(item.tolist())
            return {"array": arrays.setdefault(id(item), (f"{len(arrays)}.npy", item))[0]}
        if type(item) not in names and isinstance(item, tuple):
            item = tuple(item)
        if type(item) not in names:
            raise InputError(
                f"A model file cannot hold {item!r:.60}, a {type(item).__name__}. Symbols may be "
                "strings, numbers, bytes, dates and tuples of those."
            )
        name = names[type(item)]
        return {name: encode(kinds[name].take_apart(item))}

    header = {"format": FORMAT_NAME, "version": FORMAT_VERSION, "content": encode(value)}
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header))
        for name, array in arrays.values():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def is_model_file(path: PathLike) -> bool:
    """Tell whether a file begins as a model does, whole or not."""
    with open(path, "rb") as stream:
        stream.seek(30)  # where a zip has the name of its first member
        return stream.read(len(HEADER)) == HEADER.encode()


def read_model(
    path: PathLike, kinds: Mapping[str, Kind], migrations: Mapping[int, Migration]
) -> Any:
    """Return the value stored in a file, or raise `ModelFileError` with the cause.

    `migrations` has, for each earlier format version, the step to the next.
    """
    foreign = ModelFileError(f"{path} is not a wfalearn model file.")
    with open(path, "rb") as stream:
        opening = stream.read(4)
        if not opening:
            raise ModelFileError(f"{path} is empty, so it is not a wfalearn model file.")
        if not opening.startswith(b"PK\3\4"[: len(opening)]):
            raise foreign
        try:
            with zipfile.ZipFile(stream) as archive:
                if HEADER not in archive.namelist():
                    raise foreign
                _check_sizes(archive, stream.seek(0, 2))
                header = json.loads(archive.read(HEADER))
                if header.get("format") != FORMAT_NAME:
                    raise foreign
                if header["version"] > FORMAT_VERSION:
                    raise ModelFileError(
                        f"{path} has format version {header['version']}, newer than this "
                        f"wfalearn's {FORMAT_VERSION}; upgrade wfalearn to open it."
                    )
                steps = [migrations[old] for old in range(header["version"], FORMAT_VERSION)]
                return _Decoder(archive, {**PLAIN_KINDS, **kinds}, steps).decode(header["content"])
        except ModelFileError:
            raise
        except Exception as error:  # damage can surface as almost any error of zipfile or NumPy
            cause = "its index is missing" if "not a zip" in str(error) else str(error)[:200]
            raise ModelFileError(
                f"{path} is truncated or damaged ({cause.rstrip('.')})."
            ) from error


def _check_sizes(archive: zipfile.ZipFile, file_size: int) -> None:
    """Members are stored as they are, so a file that swells when read is not ours."""
    if sum(member.file_size for member in archive.infolist()) > 100 * file_size:
        raise ValueError("its parts are far larger than the file")


class _Decoder:
    """Puts a header's values together, from the inside out."""

    def __init__(
        self, archive: zipfile.ZipFile, kinds: Mapping[str, Kind], steps: list[Migration]
    ) -> None:
        self._archive, self._kinds, self._steps = archive, kinds, steps
        self._arrays: dict[str, Array] = {}

    def decode(self, item: Any) -> Any:
        if isinstance(item, list):
            return [self.decode(element) for element in item]
        if not isinstance(item, dict):
            return item
        ((tag, content),) = item.items()
        if tag == "dict":
            return {key: self.decode(element) for key, element in content.items()}
        if tag == "pairs":
            return dict(self.decode(content))
        if tag == "array":
            return self._array(content)
        content = self.decode(content)
        for step in self._steps:
            if tag in step.changes:
                content = step.changes[tag](content)
            tag = step.tags.get(tag, tag)
        if tag not in self._kinds:
            raise ModelFileError(
                f"{self._archive.filename} holds a {tag!r}, which this wfalearn does not know. It "
                "may be from a newer version; upgrade wfalearn to open it."
            )
        return self._kinds[tag].put_together(content)

    def _array(self, name: str) -> Array:
        if name not in self._arrays:
            with self._archive.open(name) as member:
                self._arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
                if member.read(1):
                    raise ValueError(f"{name} is longer than its shape")
        return self._arrays[name]
