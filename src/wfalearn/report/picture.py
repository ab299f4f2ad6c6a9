"""A picture that notebooks show and that saves as a file."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from wfalearn.formats.files import PathLike, replacing
from wfalearn.runtime.errors import InputError
from wfalearn.terminal.console import printable


def plot_package(name: str) -> Any:
    """Import a package of the `plot` extra, or say how to get it."""
    try:
        return importlib.import_module(name)
    except ImportError:
        raise InputError(
            f"This needs {name.split('.')[0]}, from wfalearn's plot extra. In the checkout, run: "
            'pip install ".[plot]"'
        ) from None


def visible(symbol: Any, longest: int = 40) -> str:
    """Return a symbol as short text that can be seen, even if it is a space or a control code."""
    text = printable(str(symbol))
    text = text if text.strip() else text.replace(" ", "␣")
    return text if len(text) <= longest else text[: longest - 1] + "…"


class Picture:
    """Made by `wl.draw` and the plots. Shows itself in a notebook."""

    def __init__(self, render: Callable[[str], bytes], formats: tuple[str, ...]) -> None:
        self._render, self.formats = render, formats

    def render(self, format: str = "svg") -> bytes:
        """Return the picture in one of its `formats`."""
        endings = ", ".join(f".{each}" for each in self.formats)
        if format not in self.formats:
            raise InputError(f"This picture can be saved as {endings}, not as .{format}.")
        return self._render(format)

    def save(self, path: PathLike) -> None:
        """Write the picture, in the format that the file's name ends with."""
        content = self.render(Path(path).suffix.lower().removeprefix("."))
        with replacing(path) as stream:
            stream.write(content)

    def _repr_svg_(self) -> str:
        svg = self.render("svg").decode()
        return svg[svg.index("<svg") :]
