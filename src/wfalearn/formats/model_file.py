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
FORMAT_VERSION = 1
HEADER = "header.json"


class Kind(NamedTuple):
    """A class that may be stored: how to take one apart into plain values, and put it together."""

    cls: type
    take_apart: Callable[[Any], Any]
    put_together: Callable[[Any], Any]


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


def read_model(path: PathLike, kinds: Mapping[str, Kind]) -> Any:
    """Return the value stored in a file, or raise `ModelFileError` with the cause."""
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
                return _decode(header["content"], archive, {**PLAIN_KINDS, **kinds}, {})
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


def _decode(
    item: Any, archive: zipfile.ZipFile, kinds: Mapping[str, Kind], arrays: dict[str, Array]
) -> Any:
    if isinstance(item, list):
        return [_decode(element, archive, kinds, arrays) for element in item]
    if not isinstance(item, dict):
        return item
    ((name, content),) = item.items()
    if name == "dict":
        return {key: _decode(element, archive, kinds, arrays) for key, element in content.items()}
    if name == "pairs":
        return dict(_decode(content, archive, kinds, arrays))
    if name == "array":
        if content not in arrays:
            with archive.open(content) as member:
                arrays[content] = np.lib.format.read_array(member, allow_pickle=False)
                if member.read(1):
                    raise ValueError(f"{content} is longer than its shape")
        return arrays[content]
    if name not in kinds:
        raise ModelFileError(
            f"{archive.filename} holds a {name!r}, which this wfalearn does not know. It may be "
            "from a newer version; upgrade wfalearn to open it."
        )
    return kinds[name].put_together(_decode(content, archive, kinds, arrays))
