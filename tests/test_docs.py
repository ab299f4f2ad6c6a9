"""Runs the examples in the README and the manual, each page in a folder of its own."""

import doctest
import re
import runpy
import shlex
from operator import attrgetter
from pathlib import Path

import pytest

import wfalearn as wl

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = re.compile(r"^```(pycon|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, cli):
    names = {}
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    for language, code in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "console":
            for command in re.findall(r"^\$ wfalearn (.*)", code, re.MULTILINE):
                outcome = cli(*shlex.split(command, comments=True))
                assert outcome.status == 0, outcome.err
        else:
            example = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
            assert (
                not doctest.DocTestRunner(optionflags=flags).run(example, clear_globs=False).failed
            )
            names = example.globs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_reference_is_built_from_todays_docstrings():
    builder = runpy.run_path(str(ROOT / "docs" / "build_reference.py"))
    assert builder["reference"]() == builder["PAGE"].read_text("utf-8"), "run build_reference.py"


def test_every_call_in_the_table_of_the_literature_exists():
    calls = re.findall(r"`wl\.([\w.]+)", (ROOT / "docs" / "literature.md").read_text("utf-8"))
    assert len(calls) > 40
    assert all(attrgetter(call)(wl) for call in calls)
