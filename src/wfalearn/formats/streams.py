"""`stream_sequences`: files or a Dask collection as parts that are read one at a time."""

from typing import Any

from wfalearn.data.stream import Stream
from wfalearn.formats.collections import stream_collection
from wfalearn.formats.files import PathLike
from wfalearn.formats.layout import Layout
from wfalearn.formats.parts import PART_BYTES, stream_files


def stream_sequences(
    source: PathLike, format: str | None = None, *, part_bytes: int = PART_BYTES, **options: Any
) -> Stream:
    r"""Open a file, a glob, a folder or a Dask collection, to be read in parts.

    The largest file decides the format. Tables are read together, so a case may span files.

    Args:
        source: A path, a glob, a folder, or a Dask bag or data frame.
        format: As for `read_sequences`.
        part_bytes: About how much of a file goes into one part.
        **options: The other options of `read_sequences`.

    Returns:
        A stream, which every model of sequences takes in place of a list.

    Examples:
        >>> _ = Path("words.txt").write_text("open close\nopen\nopen fix close\n")
        >>> wl.stream_sequences("words.txt", "words").survey().n_sequences
        3
    """
    if hasattr(type(source), "to_delayed"):
        return stream_collection(source, **options)
    return stream_files(source, Layout(format=format, **options), part_bytes)
