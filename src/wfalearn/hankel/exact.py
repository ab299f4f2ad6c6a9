"""Hankel blocks with labels: of an automaton, and back to one."""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import numpy as np

from wfalearn.automata.lockstep import map_chunks
from wfalearn.automata.recursions import forward
from wfalearn.automata.wfa import MOST_DENSE_BYTES, WFA
from wfalearn.data.alphabet import Symbol
from wfalearn.data.corpus import Sequences
from wfalearn.hankel.factorisation import RANK_TOLERANCE
from wfalearn.runtime.arrays import Array, check_array
from wfalearn.runtime.errors import check_count, check_memory, require

Strings = list[tuple[Symbol, ...]]


class HankelBlock(NamedTuple):
    """`values[i, j] = f(prefixes[i] + suffixes[j])`, and `shifted[s]` has s between the two.

    An automaton's block is `forward @ backward`, and `forward @ A[s] @ backward` when shifted.
    """

    prefixes: Strings
    suffixes: Strings
    values: Array
    shifted: dict[Symbol, Array]
    forward: Array | None = None
    backward: Array | None = None


def hankel_block(
    wfa: WFA, prefixes: int | Sequences, suffixes: int | Sequences | None = None
) -> HankelBlock:
    """Return an automaton's block on the given strings, or on all those up to a length."""
    sides = [prefixes, prefixes if suffixes is None else suffixes]
    k = len(wfa.alphabet)
    given = [
        int(side) if isinstance(side, int | np.integer) else [tuple(x) for x in side]
        for side in sides
    ]
    sizes = [
        sum(k**n for n in range(min(check_count("The length", s, 0), 99) + 1))
        if isinstance(s, int)
        else len(s)
        for s in given
    ]
    needed = 8.0 * (k + 1) * sizes[0] * sizes[1] + 200.0 * sum(sizes)
    check_memory(needed, MOST_DENSE_BYTES, "The block", "use shorter strings")
    rows, columns = (
        [x for n in range(side + 1) for x in product(wfa.alphabet, repeat=n)]
        if isinstance(side, int)
        else side
        for side in given
    )
    before, after = _states(wfa, rows), _states(wfa.reverse(), [x[::-1] for x in columns]).T
    shifted = dict(zip(wfa.alphabet, before @ wfa.transitions @ after, strict=True))
    return HankelBlock(rows, columns, before @ after, shifted, before, after)


def _states(wfa: WFA, strings: Iterable[tuple[Symbol, ...]]) -> Array:
    batch = wfa.encode(strings)
    states = np.empty((batch.size, wfa.n_states))
    for rows, reached in map_chunks(
        lambda chunk: forward(wfa.operators, chunk, wfa.initial), batch
    ):
        states[rows] = reached.states * np.exp(reached.log_scales)[:, None]
    return states


def evening_scales(values: Array, shifted: Array, power: float = 1.0) -> tuple[Array, Array]:
    """Return factors that bring rows, then columns, to like size. Rounding noise is left small."""
    sizes = np.maximum(np.abs(values), np.abs(shifted).max(axis=0, initial=0))

    def inverse(largest: Array) -> Array:
        return (
            np.where(largest > 1e-13 * largest.max(initial=0), np.maximum(largest, 1e-300), np.inf)
            ** -power
        )

    rows = inverse(sizes.max(axis=1))
    return rows, inverse((sizes * rows[:, None] if power == 1 else sizes).max(axis=0))


def reconstruct(block: HankelBlock, n_states: int | None = None, *, evening: float = 1.0) -> WFA:
    """Return the minimal automaton of a block that has the function's rank, or one of `n_states`.

    Both the prefixes and the suffixes must include the empty string. Rows and columns are first
    divided by their size to the power `evening`, which changes only an approximation.
    """
    lengths = [[len(x) for x in strings] for strings in (block.prefixes, block.suffixes)]
    require(
        all(0 in side for side in lengths),
        "The prefixes and suffixes must include the empty string.",
    )
    values, shape = np.array(block.values, float), tuple(map(len, lengths))
    check_array("values", values, np.float64, *shape)
    for symbol, matrix in block.shifted.items():
        check_array(f"shifted[{symbol!r}]", np.array(matrix, float), np.float64, *shape)
    shifted = np.array(list(block.shifted.values()), float).reshape(-1, *shape)
    rows, columns = evening_scales(values, shifted, evening)
    left, singular, right = np.linalg.svd(values * rows[:, None] * columns, full_matrices=False)
    rank = int((singular > RANK_TOLERANCE * singular[0]).sum())
    rank = rank if n_states is None else min(rank, check_count("n_states", n_states))
    roots = np.sqrt(singular[:rank])
    left, right = (left[:, :rank] / roots).T * rows, right[:rank].T / roots * columns[:, None]
    initial, final = values[lengths[0].index(0)] @ right, left @ values[:, lengths[1].index(0)]
    return WFA(initial, left @ shifted @ right, final, block.shifted)
