"""State diagrams."""

from collections import defaultdict
from itertools import count

from wfalearn.analysis.anomalies.judgement import as_corpus
from wfalearn.analysis.process import Link, Process, counted_paths, heavy_paths
from wfalearn.automata.wfa import WFA
from wfalearn.data.corpus import Sequences
from wfalearn.data.tree import Tree
from wfalearn.report.picture import Picture, plot_package, visible
from wfalearn.runtime.errors import require
from wfalearn.tasks.model import on_model
from wfalearn.tasks.sequences.model import FittedSequences

FONT = 'fontname="Helvetica,Arial,sans-serif"'
TERMINAL = 'shape=box, style="rounded,filled", width=0.6, height=0.3, fillcolor="#3b6ea5"'


@on_model
def draw(
    obj: FittedSequences | WFA | Tree,
    max_edges: int = 36,
    *,
    data: Sequences | None = None,
    finished: bool = True,
) -> Picture:
    """Return the state diagram of a model or an automaton, as SVG, PNG, PDF or DOT.

    Only the heavy paths are drawn. A model that is not one probabilistic automaton is drawn through
    a small one that is learned from its samples.

    Args:
        obj: A model, an automaton or a tree.
        max_edges: The most arcs to draw.
        data: Sequences to walk through a model's states. The arcs and their shares are then the
            data's own.
        finished: False if those sequences are still in progress, so that stopping is not an end.

    Returns:
        A picture that a notebook shows, and that `save` writes.

    Examples:
        >>> model = wl.MergingModel().fit(["ab", "ac"] * 50)
        >>> b"b (75%)" in wl.draw(model, data=["ab", "ab", "ab", "ac"]).render("dot")
        True
    """
    require(
        data is None or isinstance(obj, FittedSequences),
        f"Only a model of sequences is drawn with data, not a {type(obj).__name__}. For a WFA, "
        "draw wl.as_model(wfa).",
    )
    if isinstance(obj, Tree):
        svg = obj._repr_svg_()
        require(svg, "This tree is too large to draw.")
        return Picture(lambda _: str(svg).encode(), ("svg",))
    if data is not None and isinstance(obj, FittedSequences):
        dot = as_dot(counted_paths(obj, as_corpus(obj, data), finished, max_edges), is_counted=True)
    else:
        dot = as_dot(heavy_paths(obj, max_edges))

    def render(format: str) -> bytes:
        if format == "dot":
            return dot.encode()
        graph = plot_package("pygraphviz").AGraph(string=dot)
        return graph.draw(format=format, prog="dot", args="-Gdpi=120" if format == "png" else "")

    return Picture(render, ("svg", "png", "pdf", "dot"))


def percent(share: float) -> str:
    """Write a share, with a decimal only where it would otherwise round to 0% or 100%."""
    if share < 5e-4:
        return "<0.1%"
    return f"{share:.0%}" if 0.0095 <= share <= 0.995 or share > 0.9995 else f"{share:.1%}"


def _escaped(text: str) -> str:
    """Graphviz reads backslashes and entities in a label."""
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def as_dot(process: Process, is_counted: bool = False) -> str:
    """Write a process in Graphviz's language. Arcs between the same two states share an edge."""
    links = process.links
    starts = [link for link in links if link.source is None]
    # Where there is one way in, that state is the start itself.
    has_one_start = len(starts) == 1 and (process.is_probabilistic or starts[0].weight == 1)
    numbers: dict[int, int] = defaultdict(count(1).__next__)
    first = starts[0].target if has_one_start else None
    edges: dict[tuple[str, str], list[Link]] = defaultdict(list)

    def node(state: int | None, outside: str) -> str:
        if state is None:
            return outside
        return "start" if state == first else f"s{state}"

    for link in links:
        if not (has_one_start and link.source is None):
            edges[node(link.source, "start"), node(link.target, "end")].append(link)
    lines = [
        "digraph automaton {",
        f'graph [{FONT}, fontsize=11, fontcolor="#667085", nodesep=0.35, ranksep=0.3, pad=0.15];',
        f"node [{FONT}, fontsize=10, shape=circle, style=filled, width=0.3, fixedsize=true,",
        '      color="#3b6ea5", fillcolor="#e8f0fa", fontcolor="#3b6ea5"];',
        f'edge [{FONT}, fontsize=11, arrowsize=0.6, fontcolor="#1d2939"];',
    ]
    captions = ["Shares are counted in the data"] if is_counted else []
    if process.coverage < 0.995:
        what = "events" if process.is_probabilistic else "weight"
        captions.append(f"These arcs carry {process.coverage:.0%} of the {what}")
    if captions:
        lines.append(f'label="{". ".join(captions)}";')
    pending, named = ["start"], {"start"}
    for name in pending:  # breadth first, so that numbers rise down the page
        onward = [target for source, target in edges if source == name and target not in named]
        pending += onward
        named.update(onward)
    for name in dict.fromkeys([*pending, *(end for pair in edges for end in pair)]):
        if name in ("start", "end"):
            lines.append(f"{name} [label={name}, {TERMINAL}, fontcolor=white];")
        else:
            state = int(name[1:])
            lines.append(f"{name} [label={numbers[state] if process.is_probabilistic else state}];")
    busiest = max((sum(link.traffic for link in group) for group in edges.values()), default=1)
    for (source, target), group in edges.items():
        share = sum(link.traffic for link in group) / busiest
        texts = (_caption(link, process.is_probabilistic) for link in group)
        label = "".join(f"  {_escaped(text)} \\l" for text in texts)
        colour = "#3b6ea5" if share > 0.1 else "#98a2b3"
        lines.append(
            f'{source} -> {target} [label="{label}", penwidth={0.6 + 3.4 * share**0.6:.2f}, '
            f'color="{colour}", weight={1 + round(20 * share)}];'
        )
    return "\n".join([*lines, "}", ""])


def _caption(link: Link, is_probabilistic: bool) -> str:
    weight = percent(link.weight) if is_probabilistic else f"{link.weight:.3g}"
    if link.symbol is None:
        return "" if weight == "100%" else weight
    return visible(link.symbol) if weight == "100%" else f"{visible(link.symbol)} ({weight})"
