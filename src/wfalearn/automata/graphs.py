"""Searches of the graph of an automaton's arcs, whatever their weights."""

from typing import Any

import numpy as np
import scipy

from wfalearn.runtime.arrays import Array


def search_tree(origins: Array, sources: Array, targets: Array) -> Array:
    """Search breadth first from all the states where `origins` is not zero.

    Returns each state's parent: `len(origins)` for an origin, and negative if it is not reached.
    """
    root, starts = len(origins), np.flatnonzero(origins)
    cells = np.append(sources, np.full_like(starts, root)), np.append(targets, starts)
    graph = scipy.sparse.csr_matrix((np.ones(len(cells[0])), cells), (root + 1, root + 1))
    return scipy.sparse.csgraph.breadth_first_order(graph, root)[1][:root]


def useful_states(initial: Array, sources: Array, targets: Array, final: Array) -> Array:
    """Mark the states that lie on a path from an initial state to a final one."""
    is_accessible = search_tree(initial, sources, targets) >= 0
    return is_accessible & (search_tree(final, targets, sources) >= 0)


def components(links: Any, connection: str = "strong") -> Array:
    """Number each state by its connected component. `links[from, to]` may be sparse."""
    graph = scipy.sparse.csr_array(links)
    return scipy.sparse.csgraph.connected_components(graph, connection=connection)[1]
