"""Strings that bring out the small parts of two automata.

A small part can hide behind a large one on every string of a spanning set. It shows on strings
that the large part cannot read, or on long ones if it grows faster. So probes go through the
lightest arcs, walk on regardless of weight, and repeat the cycles that they meet.
"""

import numpy as np
import scipy

from wfalearn.automata.core import Automaton, LogWeights, derived
from wfalearn.automata.graphs import components, search_tree
from wfalearn.automata.operators import Arcs, joined, weights_of
from wfalearn.automata.rational import absolute, rebuilt
from wfalearn.automata.scaling import shows_rounding
from wfalearn.automata.semirings import evaluate
from wfalearn.runtime.arrays import Array

N_WALKS, LONGEST_WALK = 48, 12
N_CYCLES = 6
N_FAINT_ARCS, FAINT_SHARE, BEAM = 4, 1e-6, 64
STRIDE, MOST_BOUND_WORK = 16, 3e8
PUMPED_LENGTHS = (16, 128, 1024, 4096)
MOST_PUMPED_WORK = 2e7  # a probe's length times the weights that a step reads
STEP_OVERHEAD = 1000
LOG_RANGE = np.log(1e-250)
LOG_ROUNDING = 1e-15  # of a log-weight, at each step
Weighed = tuple[Array, Array, Array]  # signs; logs; logs of the scale that errors are relative to


def differing_probe(first: Automaton, second: Automaton, tolerance: float) -> list[int] | None:
    """Return the codes of a probe that two trimmed automata weigh differently, if there is one."""
    longest = MOST_PUMPED_WORK / (max(map(_step_cost, (first, second))) + STEP_OVERHEAD)
    distinct = {*_probes(first, longest), *_probes(second, longest)}
    probes = sorted(distinct, key=lambda probe: (len(probe), probe))
    if not probes:
        return None
    first, second = (derived(wfa, alphabet=None) for wfa in (first, second))  # to read codes
    strings = [np.array(probe, np.int64) for probe in probes]
    quick = _weighed(first, strings), _weighed(second, strings)
    for row in np.flatnonzero(_differ(*quick, strings, tolerance)):
        suspect = [strings[row]]
        ceiling = max(_norm_bounds(wfa, suspect)[0] for wfa in (first, second))
        if max(logs[row] for _, logs, _ in quick) > ceiling + LOG_RANGE:
            return list(probes[row])
        # The quick pass loses a state that falls this far below others, so logs have the last word.
        careful = _weighed_in_logs(first, suspect), _weighed_in_logs(second, suspect)
        if _differ(*careful, suspect, tolerance)[0]:
            return list(probes[row])
    return None


def _step_cost(wfa: Automaton) -> int:
    n_weights = sum(weights.size for weights in weights_of(wfa.operators).values())
    return min(n_weights, wfa.n_states**2)


def _differ(ours: Weighed, theirs: Weighed, strings: list[Array], tolerance: float) -> Array:
    scales = np.maximum(ours[2], theirs[2])
    scales = np.where(np.isfinite(scales), scales, 0)
    gaps = ours[0] * np.exp(ours[1] - scales) - theirs[0] * np.exp(theirs[1] - scales)
    n_factors = np.array([len(string) + 2 for string in strings])
    return np.abs(gaps) > n_factors * (tolerance + LOG_ROUNDING * np.abs(scales))


def _weighed(wfa: Automaton, strings: list[Array]) -> Weighed:
    signs, logs = wfa.log_weights(strings)
    if shows_rounding(wfa):
        return signs, logs, _norm_bounds(wfa, strings)
    if not wfa.is_signed:
        return signs, logs, logs
    sizes = np.minimum(absolute(wfa).log_weights(strings).logs, _norm_bounds(wfa, strings))
    return signs, logs, np.maximum(sizes, logs)


def _weighed_in_logs(wfa: Automaton, strings: list[Array]) -> Weighed:
    """Sum the positive and the negative paths apart, in two copies of the states."""
    if shows_rounding(wfa):
        return _weighed(wfa, strings)
    (symbols, sources, targets, values), n = wfa.arcs(), wfa.n_states
    flips, sizes = n * (values < 0), np.abs(values)
    from_positive = Arcs(symbols, sources, targets + flips, sizes)
    arcs = joined(from_positive, Arcs(symbols, sources + n, targets + n - flips, sizes))
    initial, final = (np.append(end, -end) for end in (wfa.initial, wfa.final))
    halves = (rebuilt(initial.clip(0), arcs, end.clip(0), wfa) for end in (final, -final))
    positive, negative = (-evaluate(half, wfa.encode(strings), "log") for half in halves)
    scales = np.logaddexp(positive, negative)
    shift = np.where(np.isfinite(scales), scales, 0)
    shares = np.exp(positive - shift) - np.exp(negative - shift)
    return *LogWeights.of(shares, shift), scales


def _norm_bounds(wfa: Automaton, strings: list[Array]) -> Array:
    """Return the log of the most that a string of each length could weigh.

    Unconnected parts are bounded apart, lest the growth of one multiply the size of another.
    """
    transitions, lengths = wfa.transitions, np.array([len(string) for string in strings])
    bounds = np.full(len(strings), -np.inf)
    parts = components(transitions.any(axis=0), "weak")
    for part in np.unique(parts):
        states = np.flatnonzero(parts == part)
        ends = _log(np.abs(wfa.initial[states]).sum()) + _log(np.abs(wfa.final[states]).sum())
        growth = _product_bounds(transitions[:, states[:, None], states], lengths)
        bounds = np.logaddexp(bounds, ends + growth)
    return bounds


def _log(size: float) -> float:
    return float(np.log(max(size, 1e-300)))


def _product_bounds(transitions: Array, lengths: Array) -> Array:
    """Bound the log of the norm of a product of the matrices, for each number of factors."""
    n_symbols, n, _ = transitions.shape
    largest = np.linalg.norm(transitions, axis=(1, 2)).max(initial=0)
    if not largest or n == 1 or STRIDE * n_symbols * n**3 > MOST_BOUND_WORK:
        return lengths * _log(largest)
    # A skewed basis inflates the norm of each matrix, but that of a long product only once. No
    # product of t factors exceeds the root of the norm of Σ A[x]ᵀ A[x] over strings of length t.
    gramian, logs, steps = np.eye(n), np.zeros(STRIDE + 1), transitions / largest
    for t in range(STRIDE):
        gramian = (steps.transpose(0, 2, 1) @ gramian @ steps).sum(axis=0)
        size = max(float(np.linalg.norm(gramian)), 1e-300)
        gramian, logs[t + 1] = gramian / size, logs[t] + np.log(size) / 2
    # An error in one factor is carried by the products on either side, even if the whole cancels.
    logs[1:] = [max(logs[t], (logs[:t] + logs[t - 1 :: -1]).max()) for t in range(1, STRIDE + 1)]
    by_strides = lengths // STRIDE * logs[-1] + logs[lengths % STRIDE]
    return lengths * _log(largest) + np.minimum(by_strides, 0)


class _ShortestStrings:
    """For each state, a shortest string from where `ends` is not zero, along the given arcs."""

    def __init__(self, ends: Array, arcs: Arcs) -> None:
        self.parents = search_tree(ends, arcs.sources, arcs.targets)
        in_tree = self.parents[arcs.targets] == arcs.sources
        self.symbols = np.full(len(ends), -1)
        self.symbols[arcs.targets[in_tree]] = arcs.symbols[in_tree]

    def back_from(self, state: int) -> list[int]:
        codes = []
        while self.symbols[state] >= 0:
            codes.append(int(self.symbols[state]))
            state = self.parents[state]
        return codes


def _string_through(wfa: Automaton, arcs: Arcs, arc: int) -> list[tuple[int, ...]]:
    """Look for a string whose every path takes this arc, by a beam search over sets of states.

    A row marks the states that paths reach without the arc, and then those reached with it.
    """
    n, n_symbols = wfa.n_states, len(wfa.alphabet)
    if BEAM * n_symbols * n > MOST_PUMPED_WORK / LONGEST_WALK:
        return []
    columns = 2 * n * arcs.symbols.astype(np.int64) + arcs.targets
    switches = n * (np.arange(len(columns)) == arc)
    cells = np.append(arcs.sources, arcs.sources + n), np.append(columns + switches, columns + n)
    step = scipy.sparse.csr_array((np.ones(len(cells[0])), cells), (2 * n, 2 * n * n_symbols))
    strings: list[tuple[int, ...]] = [()]
    rows, seen = np.append(wfa.initial != 0, np.zeros(n, bool))[None], set()
    for _ in range(3 * LONGEST_WALK):
        rows = (rows @ step > 0).reshape(-1, 2 * n)
        avoiding, using = rows[:, :n], rows[:, n:]
        is_found = using[:, wfa.final != 0].any(axis=1) & ~avoiding[:, wfa.final != 0].any(axis=1)
        ratios = (using.sum(axis=1) + 0.5) / (avoiding.sum(axis=1) + 0.5)
        priority = np.where(is_found, np.inf, ratios)
        kept: list[int] = []
        for row in np.argsort(-priority, kind="stable"):
            if len(kept) < BEAM and rows[row].any() and (key := rows[row].tobytes()) not in seen:
                seen.add(key)
                kept.append(int(row))
        strings, rows = [(*strings[i // n_symbols], i % n_symbols) for i in kept], rows[kept]
        if is_found.any() or not kept:
            return strings[:1]
    return []


def _probes(wfa: Automaton, longest: float) -> list[tuple[int, ...]]:
    """Return accepted strings: random walks, some through the lightest arcs, and pumped cycles."""
    arcs, n = wfa.arcs(), wfa.n_states
    n_arcs = len(arcs.values)
    if not n_arcs:
        return []
    arcs = arcs.take(np.argsort(arcs.sources, kind="stable"))
    offsets = np.searchsorted(arcs.sources, np.arange(n + 1))
    entries = _ShortestStrings(wfa.initial, arcs)
    exits = _ShortestStrings(wfa.final, arcs.reversed())
    rng = np.random.default_rng(0)
    n_lightest = min(N_WALKS // 4, n_arcs)
    lightest = np.argpartition(np.abs(arcs.values), n_lightest - 1)[:n_lightest]
    first_arcs = np.append(np.tile(lightest, 2), rng.permutation(n_arcs)[: N_WALKS // 2])
    probes, cycles = [], {}
    for arc in rng.permutation(first_arcs):
        states = [int(arcs.sources[arc])]
        entry, walk = entries.back_from(states[0])[::-1], []
        for _ in range(rng.integers(LONGEST_WALK) + 1):
            walk.append(int(arcs.symbols[arc]))
            state = int(arcs.targets[arc])
            if state in states:
                start = states.index(state)
                cycles[tuple(walk[start:])] = entry + walk[:start], exits.back_from(state)
            states.append(state)
            if offsets[state] == offsets[state + 1]:
                break
            arc = rng.integers(offsets[state], offsets[state + 1])
        probes.append((*entry, *walk, *exits.back_from(states[-1])))
    for arc in lightest[np.argsort(np.abs(arcs.values[lightest]))][:N_FAINT_ARCS]:
        if abs(arcs.values[arc]) < FAINT_SHARE * np.abs(arcs.values).max():
            probes += _string_through(wfa, arcs, arc)
    for cycle in sorted(cycles, key=len)[:N_CYCLES]:
        before, after = cycles[cycle]
        lengths = (length for length in PUMPED_LENGTHS if length <= longest)
        probes += [(*before, *cycle * (length // len(cycle)), *after) for length in lengths]
    return probes
