"""A tree as SVG, which needs no other package."""

from html import escape
from typing import Any

MOST_NODES = 2000
CHARACTER, GAP, LEVEL = 8, 14, 42


def as_svg(tree: Any) -> str | None:
    """Return None for a tree too large to look at."""
    if len(tree.labels) > MOST_NODES:
        return None
    names = ["".join(filter(str.isprintable, str(label)))[:30] for label in tree.labels]
    ends, children = tree.ends(), []
    for node, arity in enumerate(tree.arities):
        below = [node + 1] if arity else []
        while len(below) < arity:
            below.append(ends[below[-1]])
        children.append(below)
    widths, lefts, depths = [0.0] * len(names), [0.0] * len(names), [0] * len(names)
    for node in reversed(range(len(names))):
        own_width = CHARACTER * len(names[node]) + GAP
        widths[node] = max(own_width, sum(widths[child] for child in children[node]))
    lines, texts = [], []
    for node, name in enumerate(names):
        x, y = lefts[node] + widths[node] / 2, LEVEL * depths[node] + 16
        left = x - sum(widths[child] for child in children[node]) / 2
        for child in children[node]:
            lefts[child], depths[child] = left, depths[node] + 1
            left += widths[child]
            lines.append(f"M{x:g} {y + 5}L{left - widths[child] / 2:g} {y + LEVEL - 14}")
        colour = "#3b6ea5" if children[node] else "#1d2939"
        texts.append(f'<text x="{x:g}" y="{y}" fill="{colour}">{escape(name)}</text>')
    size = f'width="{widths[0]:g}" height="{LEVEL * max(depths) + 24}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="monospace" font-size="13" '
        f'text-anchor="middle"><rect {size} fill="white"/>'
        f'<path d="{"".join(lines)}" stroke="#98a2b3"/>{"".join(texts)}</svg>'
    )
