"""Every public name has a full docstring, and every example in a docstring runs."""

import doctest
import importlib
import inspect
import pkgutil
from pathlib import Path

import numpy as np
import pytest

import wfalearn as wl

pytestmark = pytest.mark.usefixtures("little_effort")

MODULES = [
    found.name
    for found in pkgutil.walk_packages(wl.__path__, "wfalearn.")
    if ">>> " in Path(found.module_finder.find_spec(found.name).origin).read_text("utf-8")
]


def public_things():
    """Yield each public function and class, and each public method of such a class."""
    things = {name: getattr(wl, name) for name in wl.__all__}
    things |= {
        f"bounds.{name}": thing
        for name, thing in vars(wl.bounds).items()
        if getattr(thing, "__module__", "") == wl.bounds.__name__ and not name.startswith("_")
    }
    for name, thing in things.items():
        if inspect.isfunction(thing) or inspect.isclass(thing):
            yield name, thing
        if inspect.isclass(thing):
            for method, function in inspect.getmembers(thing, inspect.isroutine):
                is_ours = (getattr(function, "__module__", "") or "").startswith("wfalearn")
                if is_ours and not method.startswith("_") and callable(function):
                    yield f"{name}.{method}", function


def missing_sections(thing):
    text = inspect.getdoc(thing) or ""
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return [] if text else ["a description"]
    needed = ["Examples:"]
    if not inspect.isclass(thing):
        signature = inspect.signature(thing)
        needed += ["Args:"] * bool(set(signature.parameters) - {"self"})
        needed += ["Returns:"] * (signature.return_annotation not in (None, "None"))
    return [section for section in needed if section not in text]


def test_every_public_name_has_a_full_docstring():
    missing = {name: missing_sections(thing) for name, thing in public_things()}
    assert {name: sections for name, sections in missing.items() if sections} == {}


@pytest.mark.parametrize("name", MODULES)
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = doctest.testmod(
        importlib.import_module(name),
        extraglobs={"wl": wl, "np": np, "Path": Path},
        optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE,
    )
    assert results.attempted
    assert not results.failed
