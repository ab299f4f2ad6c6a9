"""import-linter holds the layers. This holds that no cycle hides behind a lazy import."""

import ast
import graphlib
from pathlib import Path

import wfalearn as wl

ROOT = Path(wl.__file__).parent


def imported_by(path):
    """Yield what a module may import: at its top, in a function, or for a type checker."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield from (node.module, f"{node.module}.{alias.name}")


def test_no_modules_import_each_other():
    paths = {
        ".".join(path.relative_to(ROOT.parent).with_suffix("").parts): path
        for path in ROOT.rglob("*.py")
    }
    graph = {name: set(imported_by(path)) for name, path in paths.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) > len(paths)
    # The public names load lazily, which would hide a cycle through any of them.
    below_commands = (name for name in graph if not name.startswith("wfalearn.cli."))
    assert [name for name in below_commands if "wfalearn" in graph[name]] == []
    assert [path.parent for path in ROOT.rglob("*.pyi")] == [ROOT]
