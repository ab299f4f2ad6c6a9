"""The `.wfa` file: a zip of arrays and a JSON header. Nothing in it is ever run."""

import json
import zipfile
from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from wfalearn.formats.files import PathLike, replacing
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError, ModelFileError
from wfalearn.runtime.tags import KINDS, Kind
from wfalearn.storage.migrations import MIGRATIONS

FORMAT_NAME = "wfalearn"
FORMAT_VERSION = 2
HEADER = "header.json"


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
}


def write_model(value: Any, path: PathLike) -> None:
    """Store a value. A failure leaves any file already at the path whole."""
    kinds = PLAIN_KINDS | KINDS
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


def read_model(path: PathLike, imports: Iterator[object]) -> Any:
    """Return the value stored in a file, or raise `ModelFileError` with the cause.

    A kind is known once its module is imported. `imports` is advanced while a tag is unknown.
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
                return _Decoder(archive, header["version"], imports).decode(header["content"])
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

    def __init__(self, archive: zipfile.ZipFile, version: int, imports: Iterator[object]) -> None:
        self._archive, self._version, self._imports = archive, version, imports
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
        return self._build(self._version, tag, self.decode(content))

    def _build(self, version: int, tag: str, content: Any) -> Any:
        """Put a value together, through each migration since its version that bears on it."""
        for old in range(version, FORMAT_VERSION):
            if migrate := MIGRATIONS[old].get(tag):
                return migrate(content, partial(self._build, old + 1))
        while not (kind := PLAIN_KINDS.get(tag) or KINDS.get(tag)):
            if next(self._imports, None) is None:
                raise ModelFileError(
                    f"{self._archive.filename} holds a {tag!r}, which this wfalearn does not know. "
                    "It may be from a newer version; upgrade wfalearn to open it."
                )
        return kind.put_together(content)

    def _array(self, name: str) -> Array:
        if name not in self._arrays:
            with self._archive.open(name) as member:
                self._arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
                if member.read(1):
                    raise ValueError(f"{name} is longer than its shape")
        return self._arrays[name]
