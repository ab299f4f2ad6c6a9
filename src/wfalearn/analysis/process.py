"""The heavy paths of a model: a few dozen arcs that a person can take in."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import spsolve

from wfalearn.analysis.counted import CountedArcs, count_arcs
from wfalearn.analysis.readable import readable_automaton
from wfalearn.automata.operators import Arcs, joined
from wfalearn.automata.sums import is_probabilistic, summed_transitions
from wfalearn.automata.wfa import WFA
from wfalearn.data.corpus import Corpus
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import check_count, require
from wfalearn.tasks.sequences.model import FittedSequences

FAINTEST_SHARE = 0.01


class Link(NamedTuple):
    """An arc. None as its source is the start, and as its target is the end."""

    source: int | None
    target: int | None
    symbol: Any
    weight: float
    traffic: float


class Process(NamedTuple):
    """Links, and the share of all traffic that they carry.

    `is_probabilistic` says whether weights are probabilities and traffic is expected use.
    """

    links: list[Link]
    coverage: float
    is_probabilistic: bool


def heavy_paths(obj: FittedSequences | WFA, max_edges: int = 36) -> Process:
    """Return the busiest arcs, each with a likely path from the start and on to the end."""
    check_count("max_edges", max_edges)
    if hasattr(obj, "readable_automaton"):
        obj = obj.readable_automaton()
    require(
        isinstance(obj, FittedSequences | WFA),
        "Only a WFA, or a model of sequences or of their labels, has a state diagram.",
    )
    wfa: WFA = obj if isinstance(obj, WFA) else readable_automaton(obj)
    return _process(*_all_arcs(wfa), max_edges)


def counted_paths(
    model: FittedSequences, corpus: Corpus, finished: bool, max_edges: int
) -> Process:
    """Like `heavy_paths`, with the model's states and the data's own arcs, shares and traffic."""
    check_count("max_edges", max_edges)
    require(len(corpus), "There are no sequences to draw.")
    wfa = readable_automaton(model, deterministic=True)
    return _process(count_arcs(wfa, corpus, finished and bool(model.ends)), True, max_edges)


def _process(graph: CountedArcs, is_stochastic: bool, max_edges: int) -> Process:
    arcs, traffic, alphabet, start = graph
    shown, links = _busiest_paths(graph, is_stochastic, max_edges), []
    for arc in sorted(shown, key=lambda arc: (-traffic[arc], arc)):
        code, source, target, weight = (column[arc].item() for column in arcs)
        source = None if source == start else source
        target = None if target == start + 1 else target
        symbol = alphabet[code] if code >= 0 else None
        links.append(Link(source, target, symbol, weight, float(traffic[arc])))
    is_event = arcs.symbols >= 0
    covered = sum(traffic[arc] for arc in shown if is_event[arc])
    return Process(links, float(covered / (traffic[is_event].sum() or 1)), is_stochastic)


def _busiest_paths(graph: CountedArcs, is_stochastic: bool, max_edges: int) -> set[int]:
    """Choose arcs by traffic, each with the likeliest path that joins it to those chosen."""
    arcs, traffic = graph.arcs, graph.traffic
    start, end = graph.n_states, graph.n_states + 1
    sizes = np.abs(arcs.values) / max(np.abs(arcs.values).max(initial=0), 1)
    # Between two states the heaviest arc stands for the rest.
    by_size = np.argsort(sizes, kind="stable")
    pairs = zip(arcs.sources[by_size].tolist(), arcs.targets[by_size].tolist(), strict=True)
    heaviest = dict(zip(pairs, by_size.tolist(), strict=True))
    main = np.array(list(heaviest.values()), int)
    ends = arcs.sources[main].astype(np.int32), arcs.targets[main].astype(np.int32)
    costs = sparse.csr_array((1e-9 - np.log(sizes[main]), ends), (end + 1, end + 1))
    before = dijkstra(costs, indices=start, return_predecessors=True)[1]
    after = dijkstra(costs.T, indices=end, return_predecessors=True)[1]

    def walk(state: int, onward: Array, near: Array, far: Array, ahead: bool) -> Iterator[int]:
        """Follow the cheapest arcs until an arc that is shown already takes over."""
        while onward[state] >= 0 and not any(near[a] == state != far[a] for a in shown):
            yield heaviest[(state, onward[state]) if ahead else (onward[state], state)]
            state = onward[state]

    def with_paths(arc: int) -> set[int]:
        _, sources, targets, _ = arcs
        back = walk(sources[arc], before, targets, sources, ahead=False)
        return {arc, *back, *walk(targets[arc], after, sources, targets, ahead=True)}

    shown: set[int] = set()
    for arc in np.argsort(-traffic, kind="stable")[: 4 * max_edges].tolist():
        if is_stochastic and traffic[arc] < FAINTEST_SHARE * traffic.max():
            break
        path = with_paths(arc) - shown
        if len(shown) + len(path) <= max_edges:
            shown |= path
    return shown or set(np.argsort(-traffic)[:max_edges].tolist())


def _all_arcs(wfa: WFA) -> tuple[CountedArcs, bool]:
    """Return the arcs with their expected uses, and whether the weights are probabilities."""
    n_states, total = wfa.n_states, summed_transitions(wfa)
    inner, stops = wfa.arcs(), is_probabilistic(wfa, ends=True)
    is_endless = not stops and is_probabilistic(wfa, ends=False)
    first = np.flatnonzero(wfa.initial)
    last = first[:0] if is_endless else np.flatnonzero(wfa.final)
    outer = Arcs(
        np.full(len(first) + len(last), -1),
        np.append(np.full_like(first, n_states), last),
        np.append(first, np.full_like(last, n_states + 1)),
        np.append(wfa.initial[first], wfa.final[last]),
    )
    arcs = joined(inner, outer)
    if not (stops or is_endless):
        return CountedArcs(arcs, np.abs(arcs.values), wfa.alphabet, n_states), False
    # A slight discount keeps the visits finite where the process never stops.
    discount = 1 - (1e-3 if is_endless else 1e-9)
    visits = spsolve(sparse.eye_array(n_states, format="csr") - total.T * discount, wfa.initial)
    traffic = np.append(visits, 1)[arcs.sources] * arcs.values
    return CountedArcs(arcs, traffic, wfa.alphabet, n_states), True
