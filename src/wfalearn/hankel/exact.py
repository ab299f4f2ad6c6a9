"""Hankel blocks with labels: of an automaton, and back to one."""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import numpy as np

from wfalearn.automata.lockstep import per_sequence
from wfalearn.automata.recursions import forward
from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Symbol
from wfalearn.data.corpus import Sequences
from wfalearn.hankel.factorisation import RANK_TOLERANCE
from wfalearn.hankel.refinement import can_refine, refined
from wfalearn.hankel.shifts import Strings, shifts_within
from wfalearn.runtime.arrays import Array, check_array
from wfalearn.runtime.errors import check_count, require
from wfalearn.runtime.limits import check_memory

MOST_TRIED_RANKS = 24
NOISE_SHARE = 5e-3  # of a noisy block's norm; a state that explains less is left out


class HankelBlock(NamedTuple):
    """`values[i, j] = f(prefixes[i] + suffixes[j])`, and `shifted[s]` has s between the two.

    An automaton's block is `forward @ backward`, and `forward @ A[s] @ backward` when shifted.
    In a completed block, `observed` is True for the cells whose strings were in the data.

    Examples:
        >>> coin = wl.WFA([1.0], [[[0.25]], [[0.25]]], [0.5], "ht")
        >>> block = wl.hankel_block(coin, 1)
        >>> block.prefixes, block.shifted["h"].shape
        ([(), ('h',), ('t',)], (3, 3))
    """

    prefixes: Strings
    suffixes: Strings
    values: Array
    shifted: dict[Symbol, Array]
    forward: Array | None = None
    backward: Array | None = None
    observed: Array | None = None


def hankel_block(
    wfa: WFA, prefixes: int | Sequences, suffixes: int | Sequences | None = None
) -> HankelBlock:
    """Compute a block of an automaton's Hankel matrix.

    Args:
        wfa: The automaton.
        prefixes: The strings of the rows, or a length for all the strings up to it.
        suffixes: The same for the columns. By default they are the prefixes.

    Returns:
        The block, with its shifted blocks and its factors.

    Raises:
        LimitError: If the block would not fit in memory.

    Examples:
        >>> coin = wl.WFA([1.0], [[[0.25]], [[0.25]]], [0.5], "ht")
        >>> wl.hankel_block(coin, ["", "h"]).values.round(5).tolist()
        [[0.5, 0.125], [0.125, 0.03125]]
    """
    n_rows, rows = _side(wfa, prefixes)
    n_columns, columns = (n_rows, rows) if suffixes is None else _side(wfa, suffixes)
    needed = 8.0 * (len(wfa.alphabet) + 1) * n_rows * n_columns + 200.0 * (n_rows + n_columns)
    check_memory(needed, "The block", "use shorter strings")
    rows = list(rows)
    columns = list(rows if suffixes is None else columns)
    before, after = _states(wfa, rows), _states(wfa.reverse(), [x[::-1] for x in columns]).T
    shifted = dict(zip(wfa.alphabet, before @ wfa.transitions @ after, strict=True))
    return HankelBlock(rows, columns, before @ after, shifted, before, after)


def _side(wfa: WFA, side: int | Sequences) -> tuple[int, Iterable[tuple[Symbol, ...]]]:
    """Count a side's strings before they are made, since there may be too many."""
    if not isinstance(side, int | np.integer):
        strings = [tuple(x) for x in side]
        return len(strings), strings
    lengths = range(check_count("The length", side, 0) + 1)
    size = sum(len(wfa.alphabet) ** n for n in lengths[:100])
    return size, (x for n in lengths for x in product(wfa.alphabet, repeat=n))


def _states(wfa: WFA, strings: Iterable[tuple[Symbol, ...]]) -> Array:
    batch, start = wfa.encode(strings), wfa.initial
    return per_sequence(lambda x: forward(wfa.operators, x, start).plain(), batch, len(start))


def equilibration(values: Array, shifted: Array, power: float = 1.0) -> tuple[Array, Array]:
    """Return factors that bring rows, then columns, to like size. Rounding noise is left small."""
    sizes = np.maximum(np.abs(values), np.abs(shifted).max(axis=0, initial=0))

    def inverse(largest: Array) -> Array:
        is_signal = largest > 1e-13 * largest.max(initial=0)
        return np.where(is_signal, np.maximum(largest, 1e-300), np.inf) ** -power

    rows = inverse(sizes.max(axis=1))
    return rows, inverse((sizes * rows[:, None] if power == 1 else sizes).max(axis=0))


def reconstruct(block: HankelBlock, n_states: int | None = None, *, evening: float = 1.0) -> WFA:
    """Return the minimal automaton of a block that has the function's rank, or one of `n_states`.

    Args:
        block: Its prefixes and suffixes must both include the empty string. If its `shifted` is
            empty, as from `complete_hankel`, the transitions are fitted to the rows and columns
            that extend others by a symbol, and a small automaton then to the `observed` cells.
        n_states: The most states. By default the block's rank or, without `shifted`, as few as
            reproduce the block's observed cells.
        evening: With `shifted`, rows and columns are first divided by their size to this power,
            which changes only an approximation.

    Returns:
        An automaton in the basis of the block's singular vectors.

    Examples:
        >>> coin = WFA([1.0], [[[0.3]], [[0.2]]], [0.5], "ht")
        >>> reconstruct(hankel_block(coin, 1)).equivalent(coin)
        True
    """
    lengths = [[len(x) for x in strings] for strings in (block.prefixes, block.suffixes)]
    has_empty = all(0 in side for side in lengths)
    require(has_empty, "The prefixes and suffixes must include the empty string.")
    values, shape = np.array(block.values, float), tuple(map(len, lengths))
    check_array("values", values, np.float64, *shape)
    if not block.shifted and any(map(any, lengths)):
        return _from_own_shifts(block._replace(values=values), n_states)
    for symbol, matrix in block.shifted.items():
        check_array(f"shifted[{symbol!r}]", np.array(matrix, float), np.float64, *shape)
    shifted = np.array(list(block.shifted.values()), float).reshape(-1, *shape)
    rows, columns = equilibration(values, shifted, evening)
    left, singular, right = np.linalg.svd(values * rows[:, None] * columns, full_matrices=False)
    rank = int((singular > RANK_TOLERANCE * singular[0]).sum())
    rank = rank if n_states is None else min(rank, check_count("n_states", n_states))
    roots = np.sqrt(singular[:rank])
    left, right = (left[:, :rank] / roots).T * rows, right[:rank].T / roots * columns[:, None]
    initial, final = values[lengths[0].index(0)] @ right, left @ values[:, lengths[1].index(0)]
    return WFA(initial, left @ shifted @ right, final, block.shifted, has_paths=False)


def _observations(block: HankelBlock) -> tuple[Strings, Array]:
    """Return the distinct strings of the observed cells, and their values."""
    if block.observed is None:
        return [], np.empty(0)
    check_array("observed", np.asarray(block.observed), np.bool_, *block.values.shape)
    cells = np.argwhere(block.observed)
    known = {(*block.prefixes[i], *block.suffixes[j]): block.values[i, j] for i, j in cells}
    return list(known), np.array(list(known.values()))


def _from_own_shifts(block: HankelBlock, n_states: int | None) -> WFA:
    """A completed block is of low rank only to its solver's accuracy, so ranks are compared."""
    prefixes, suffixes = [tuple(x) for x in block.prefixes], [tuple(x) for x in block.suffixes]
    values, shifts = block.values, shifts_within(prefixes, suffixes)
    strings, targets = _observations(block)
    left, singular, right = np.linalg.svd(values, full_matrices=False)
    before, after = left * np.sqrt(singular), right * np.sqrt(singular)[:, None]
    initial, final = before[prefixes.index(())], after[:, suffixes.index(())]

    def leading(rank: int) -> WFA:
        transitions = [shift.operator(before[:, :rank], after[:rank]) for shift in shifts.values()]
        return WFA(initial[:rank], transitions, final[:rank], shifts, has_paths=False)

    def error(wfa: WFA) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            columns = _states(wfa.reverse(), [x[::-1] for x in suffixes])
            gap = np.linalg.norm(_states(wfa, prefixes) @ columns.T - values)
        return float(gap) if np.isfinite(gap) else np.inf

    highest = int((singular > RANK_TOLERANCE * singular[0]).sum())
    if n_states is not None:
        highest = min(highest, check_count("n_states", n_states))
    if not highest:
        return leading(0)
    for rank in range(1, highest + 1) if n_states is None else [highest]:
        if can_refine(rank, len(shifts), len(strings)):
            wfa = refined(leading(rank), strings, targets)
            misfit = np.linalg.norm(wfa.weights(strings) - targets)
            if n_states is not None or misfit <= NOISE_SHARE * np.linalg.norm(targets):
                return wfa
    if n_states is not None:
        return leading(highest)
    ladder = np.geomspace(1, highest, MOST_TRIED_RANKS).round().astype(int)
    ranks = np.union1d(ladder, np.arange(1, min(highest, MOST_TRIED_RANKS) + 1))
    errors = np.array([error(leading(rank)) for rank in ranks])
    # Singular values that vanish show a block without noise, whose every state is real.
    noise = NOISE_SHARE * np.linalg.norm(singular) if highest == len(singular) else 0
    return leading(ranks[np.argmax(errors <= errors.min() + noise)])
