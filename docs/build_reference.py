"""Writes reference.md from the docstrings of the public names."""

import inspect
import re
import textwrap
from functools import cached_property
from pathlib import Path

import wfalearn as wl
from wfalearn.tasks.estimator import ReadingEstimator
from wfalearn.tasks.labels.estimator import SupervisedEstimator
from wfalearn.tasks.sequences.estimator import AutomatonEstimator, SequenceEstimator

PAGE = Path(__file__).with_name("reference.md")
BASES = [AutomatonEstimator, SequenceEstimator, ReadingEstimator, SupervisedEstimator]


def call(name, function):
    signature = inspect.signature(function)
    plain = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    return f"{name}{signature.replace(parameters=plain, return_annotation=signature.empty)}"


def prose(thing):
    """Turn a docstring's sections into lists, a sentence and a block of code."""
    text, _, example = (inspect.getdoc(thing) or "").partition("\n\nExamples:\n")
    text = re.sub(r"\n {8}", " ", text)
    text = re.sub(
        r"^Returns:((?:\n {4}.*)+)", lambda m: " ".join(m[0].split()), text, flags=re.MULTILINE
    )
    text = re.sub(r"^(Args|Attributes|Raises):$", r"\1:\n", text, flags=re.MULTILINE)
    text = re.sub(r"^ {4}([*\w, ]+): ", r"- `\1`: ", text, flags=re.MULTILINE)
    return f"{text}\n\n```python\n{textwrap.dedent(example)}\n```" if example else text


def members(cls):
    for name, member in vars(cls).items():
        function = getattr(cls, name, None)
        if name.startswith("_"):
            continue
        if isinstance(member, property | cached_property):
            yield f"`.{name}`", member
        elif inspect.isroutine(function) and function.__module__.startswith("wfalearn"):
            yield f"`.{call(name, function)}`", function


def entry(name, thing):
    lines = [f"## {name}"]
    if inspect.isfunction(thing) or (thing not in BASES and not issubclass(thing, Exception)):
        lines.append(f"`wl.{call(name, thing)}`")
    lines.append(prose(thing))
    if inspect.isclass(thing):
        bases = [base.__name__ for base in thing.__mro__[1:] if base in BASES]
        if bases:
            lines.append(f"It also has the methods of [{bases[0]}](#{bases[0].lower()}).")
        for head, member in members(thing):
            lines += [f"### {head}", prose(member)]
    return "\n\n".join(filter(None, lines))


def reference():
    things = {name: getattr(wl, name) for name in wl.__all__}
    things |= {f"bounds.{name}": thing for name, thing in vars(wl.bounds).items()}
    things |= {base.__name__: base for base in BASES}
    entries = (
        entry(name, thing)
        for name, thing in sorted(things.items(), key=lambda pair: pair[0].lower())
        if (inspect.isclass(thing) or inspect.isfunction(thing))
        and ("." not in name or (thing.__module__ == "wfalearn.bounds" and "._" not in name))
    )
    opening = "# API reference\n\nBuilt from the docstrings. `wl` is wfalearn, and `np` is NumPy."
    return "\n\n".join([opening, *entries]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
