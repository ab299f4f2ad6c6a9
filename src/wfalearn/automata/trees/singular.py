"""The singular value tree automaton (Rabusseau, Balle and Cohen 2016)."""

from typing import Any

import numpy as np

from wfalearn.automata.trees.tensors import transformed
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import DivergenceError

MOST_ROUNDS = 5000


def _fixed_point(grow: Any, start: Array) -> Array:
    for _ in range(MOST_ROUNDS):
        start, before = grow(start), start
        size = np.abs(start).max(initial=0)
        if np.abs(start - before).max(initial=0) <= 1e-14 * size:
            return start
        if size > 1e30:
            break
    raise DivergenceError("The sum of the squared weights of all trees diverges.")


def _paired(first: Array, second: Array, free: int, matrices: list[Array]) -> Array:
    """Join two tensors through a matrix on every axis but the free one."""
    moved = transformed(np.moveaxis(first, free, -1), matrices)
    columns = np.moveaxis(second, free, -1).reshape(-1, second.shape[free])
    return moved.reshape(len(moved), -1) @ columns


def inside_gramian(first: Any, second: Any) -> Array:
    """Return the sum over all trees of the outer product of their two inside vectors."""
    shared = [(first.tensor(*s), second.tensor(*s)) for s in first.alphabet if s in second.alphabet]
    zero = np.zeros((first.n_states, second.n_states))
    leaves = sum((np.outer(a, b) for a, b in shared if a.ndim == 1), zero)
    inner = [(a, b) for a, b in shared if a.ndim > 1]

    def grow(gramian: Array) -> Array:
        return sum((_paired(a, b, 0, [gramian] * (a.ndim - 1)) for a, b in inner), leaves)

    return _fixed_point(grow, leaves)


def balancing(wta: Any) -> tuple[Array, Array, Array]:
    """Return the change of basis, both ways, that makes both Gramians diag(singular values)."""
    below, top = inside_gramian(wta, wta), np.outer(wta.root, wta.root)
    inner = [wta.tensor(*symbol) for symbol in wta.alphabet if symbol[1]]

    def grow(above: Array) -> Array:
        terms = (
            _paired(tensor, tensor, child, [above, *[below] * (tensor.ndim - 2)])
            for tensor in inner
            for child in range(1, tensor.ndim)
        )
        return sum(terms, top)

    left, right = _root(_fixed_point(grow, top)), _root(below)
    u, values, v = np.linalg.svd(left.T @ right)
    rank = int((values > 1e-7 * values.max(initial=0)).sum())
    roots = np.sqrt(values[:rank])
    return left @ u[:, :rank] / roots, right @ v[:rank].T / roots, values[:rank]


def _root(gramian: Array) -> Array:
    values, vectors = np.linalg.eigh(gramian)
    return vectors * np.sqrt(np.maximum(values, 0))
