"""Red-blue state merging (Lang, Pearlmutter and Price 1998), on labels or on frequencies.

Red states are settled. A blue one hangs from a red one, with a tree below it, and is either folded
into a red one or turns red. Only the evidence for a fold differs between the two uses.
"""

from typing import NamedTuple

import numpy as np

from wfalearn.automata.operators import Arcs
from wfalearn.data.prefixes import PrefixTree
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.threads import stop_if_abandoned

# The columns of the table of nodes. An arc has the number of the node that it first led to.
FIRST, NEXT, SYMBOL, TARGET, LABEL, RED, TESTED, PARTNER = range(8)
N_COLUMNS = 8
# The columns of the table of counts.
VISITS, USES, EVIDENCE = range(3)
CLASH = -1e300  # the evidence for a fold that is ruled out
WORK_AT_ONCE = 10_000_000  # between chances to stop


class Rules(NamedTuple):
    """How to merge.

    Attributes:
        tolerance: ALERGIA's √(ln(2/α) / 2), or 0 to judge by labels.
        window: How many of the heaviest blue states compete to be folded first.
        most_states: With this many red states, a blue one goes where it clashes least.
        most_work: The arcs to visit before the window closes, and twice that before the rest
            are forced into the first few states.
        gives_up: Whether to return None in place of either.
        n_forced: How many states those are. This and the next two were set by hand.
        small_tree: Of many rare states some clash by chance, so the visits that a state needs to
            be tested grow with a tree of more nodes than this.
        most_caution: They grow by at most this factor.
    """

    tolerance: float
    window: int
    most_states: int
    most_work: float
    gives_up: bool = False
    n_forced: int = 16
    small_tree: int = 50_000
    most_caution: float = 4.0


class Merged(NamedTuple):
    """A deterministic automaton that starts in state 0. Its arcs hold how often each was used."""

    n_states: int
    arcs: Arcs


def merge_states(
    tree: PrefixTree, visits: Array, labels: Array, rarities: Array, rules: Rules, end: int = -1
) -> Merged | None:
    """Merge the nodes of a tree, each with a weight of visits and a label, or -1 for none.

    `rarities` are the symbols' inverse frequencies, by which frequencies are compared.
    What follows the symbol `end` is no state.
    """
    nodes, counts = np.zeros((tree.size, N_COLUMNS), np.int32), np.zeros((tree.size, 3))
    # NumPy sorts narrow integers by radix.
    narrow = tree.symbols.astype(np.min_scalar_type(-tree.symbols.max(initial=0) - 1))
    _link((*tree[:2], visits, labels), np.argsort(narrow, kind="stable"), end, nodes, counts)
    nodes[0, RED] = 1
    reds = np.zeros(min(rules.most_states, tree.size), np.int32)
    stack = np.empty((tree.size + 1, 2), np.int32)
    changes = np.empty((3 * tree.size + 1, 3), np.int32)
    # A state with fewer than tolerance² visits could not clash.
    tolerance = float(rules.tolerance)
    fewest = tolerance**2 * min(max(tree.size / rules.small_tree, 1.0), rules.most_caution)
    merger = nodes, counts, stack, changes, rarities, tolerance, fewest
    room, sources = np.empty((2, tree.size), np.int32)
    n_reds, work = 1, 0
    while True:
        stop_if_abandoned()
        used = room[: _list_arcs(nodes, reds[:n_reds], room, sources)]
        blues = used[nodes[nodes[used, TARGET], RED] == 0]
        if not len(blues):
            break
        is_late = work > rules.most_work
        if rules.gives_up and (is_late or n_reds == rules.most_states):
            return None
        blues = blues[np.argsort(-counts[blues, USES], kind="stable")]
        competes = rules.window > 1 and not is_late and n_reds < len(reds)
        uses = counts[blues, USES]
        tried = blues[: rules.window] if competes else blues[2 * uses >= uses[0]]
        n_forced = rules.n_forced if work > 2 * rules.most_work else 0
        n_reds, spent, has_folded = _settle(merger, reds, n_reds, tried, competes, n_forced)
        work += spent + len(used) + 2 * len(blues)
        if has_folded:
            nodes[blues, TESTED] = 0
    targets = nodes[nodes[used, TARGET], RED] - 1
    arcs = Arcs(tree.symbols[used], sources[: len(used)], targets, counts[used, USES])
    return Merged(n_reds, arcs)


@kernel
def _link(tree: tuple, order: Array, end: int, nodes: Array, counts: Array) -> None:
    """Fill in the nodes, and list each one's arcs in order of symbol. 0 ends a list."""
    parents, symbols, visits, labels = tree
    for node, symbol in enumerate(symbols):
        nodes[node, SYMBOL], nodes[node, TARGET], nodes[node, RED] = symbol, node, symbol == end
        nodes[node, LABEL] = labels[node] if len(labels) else -1
        counts[node, VISITS] = counts[node, USES] = visits[node]
    for i in range(len(order) - 1, 0, -1):
        node = order[i]
        nodes[node, NEXT] = nodes[parents[node], FIRST]
        nodes[parents[node], FIRST] = node


@kernel
def _list_arcs(nodes: Array, reds: Array, arcs: Array, sources: Array) -> int:
    """List the arcs out of red states, and return how many there are."""
    n_arcs = 0
    for source, red in enumerate(reds):
        arc = nodes[red, FIRST]
        while arc:
            arcs[n_arcs], sources[n_arcs] = arc, source
            arc, n_arcs = nodes[arc, NEXT], n_arcs + 1
    return n_arcs


@kernel
def _settle(
    merger: tuple, reds: Array, n_reds: int, blues: Array, competes: bool, n_forced: int
) -> tuple[int, int, bool]:
    """Settle each blue state in turn or, if they compete, only one.

    Unless `n_forced` is 0, each is forced into one of that many first red states.
    Return the number of red states, the work done, and whether a fold was made.
    """
    nodes, counts = merger[:2]
    work = chosen = 0
    yes, no = len(blues) > 0, len(blues) < 0  # constants would each compile a copy of the fold
    for i, arc in enumerate(blues):
        if competes and work > WORK_AT_ONCE:
            return n_reds, work, False
        is_forced = n_forced > 0 or n_reds == len(reds)
        # Until the next fold, what was tried for an arc still holds.
        if not (competes and nodes[arc, TESTED]):
            nodes[arc, TESTED], counts[arc, EVIDENCE] = 0, CLASH
        for red in reds[nodes[arc, TESTED] : min(n_reds, n_forced or n_reds)]:
            evidence, cost = _fold(merger, arc, red, is_forced, no)
            work += cost
            if evidence > counts[arc, EVIDENCE]:
                nodes[arc, PARTNER], counts[arc, EVIDENCE] = red, evidence
        nodes[arc, TESTED] = n_reds
        if counts[arc, EVIDENCE] == CLASH:
            reds[n_reds] = nodes[arc, TARGET]
            nodes[nodes[arc, TARGET], RED] = n_reds + 1
            n_reds += 1
            if competes:
                return n_reds, work, False
            continue
        if not (competes and chosen) or counts[arc, EVIDENCE] > counts[chosen, EVIDENCE]:
            chosen = arc
        if not competes or i == len(blues) - 1:
            work += _fold(merger, chosen, nodes[chosen, PARTNER], yes, yes)[1]
            if work > WORK_AT_ONCE:
                break
    return n_reds, work, True


@kernel
def _fold(merger: tuple, into: int, red: int, is_forced: bool, is_kept: bool) -> tuple[float, int]:
    """Point an arc at a red state and fold in what hung from it. Return the evidence and cost."""
    nodes, counts, stack, changes, rarities, tolerance, fewest = merger
    # Labels can clash only once the fold is made, so their trials are made and then undone.
    writes = is_kept or not tolerance
    stack[0, 0], stack[0, 1] = red, nodes[into, TARGET]
    n_changes = _change(nodes, changes, 0, into, TARGET, red) if writes else 0
    height, evidence, cost = 1, 0.0, 0
    while height:
        height, cost = height - 1, cost + 1
        kept, folded = stack[height, 0], stack[height, 1]
        clashes = False
        if nodes[folded, LABEL] >= 0:
            if nodes[kept, LABEL] < 0:
                n_changes = _change(nodes, changes, n_changes, kept, LABEL, nodes[folded, LABEL])
            else:
                clashes = nodes[kept, LABEL] != nodes[folded, LABEL]
                evidence += -1 if clashes else 1
        if not writes:
            gain, clashes, n_arcs = _compare(nodes, counts, rarities, kept, folded, tolerance)
            evidence, cost = evidence + gain, cost + n_arcs
            if is_forced:
                break
        if clashes and not is_forced:
            evidence = CLASH
            break
        if is_kept:
            counts[kept, VISITS] += counts[folded, VISITS]
        # Both lists are in order. `match` hangs from `nodes[before, link]`.
        arc, before, link = nodes[folded, FIRST], kept, FIRST
        while arc:
            match, following, cost = nodes[before, link], nodes[arc, NEXT], cost + 1
            if match and nodes[match, SYMBOL] < nodes[arc, SYMBOL]:
                before, link = match, NEXT
                continue
            if match and nodes[match, SYMBOL] == nodes[arc, SYMBOL]:
                if is_kept:
                    counts[match, USES] += counts[arc, USES]
                if writes or counts[arc, USES] > fewest:
                    stack[height, 0], stack[height, 1] = nodes[match, TARGET], nodes[arc, TARGET]
                    height += 1
            elif writes:
                if is_kept:  # nothing will be undone, so the log need not grow
                    n_changes = 0
                n_changes = _change(nodes, changes, n_changes, arc, NEXT, match)
                n_changes = _change(nodes, changes, n_changes, before, link, arc)
            arc = following
    for i in range(0 if is_kept else n_changes, 0, -1):
        nodes[changes[i - 1, 0], changes[i - 1, 1]] = changes[i - 1, 2]
    return evidence, cost


@kernel
def _change(nodes: Array, changes: Array, n: int, row: int, column: int, value: int) -> int:
    changes[n, 0], changes[n, 1], changes[n, 2] = row, column, nodes[row, column]
    nodes[row, column] = value
    return n + 1


@kernel
def _compare(
    nodes: Array, counts: Array, rarities: Array, kept: int, folded: int, tolerance: float
) -> tuple[float, bool, int]:
    """Apply Hoeffding's test to what follows two states (Carrasco and Oncina 1994).

    Also return how much better the first predicts the second's symbols than their frequencies do.
    """
    n_kept, n_folded = counts[kept, VISITS], counts[folded, VISITS]
    bound = tolerance * (1 / np.sqrt(n_kept) + 1 / np.sqrt(n_folded))
    ours, theirs = nodes[kept, FIRST], nodes[folded, FIRST]
    gain, clashes, cost = 0.0, False, 0
    if not ours or not theirs:
        return gain, clashes, cost
    while theirs or (ours and bound < 1):
        has_ours = ours and (not theirs or nodes[ours, SYMBOL] <= nodes[theirs, SYMBOL])
        has_theirs = theirs and (not ours or nodes[theirs, SYMBOL] <= nodes[ours, SYMBOL])
        first = counts[ours, USES] if has_ours else 0.0
        second = counts[theirs, USES] if has_theirs else 0.0
        clashes |= abs(first / n_kept - second / n_folded) > bound
        if has_theirs:
            gain += second * np.log((first * rarities[nodes[theirs, SYMBOL]] + 1) / (n_kept + 1))
            theirs = nodes[theirs, NEXT]
        if has_ours:
            ours = nodes[ours, NEXT]
        cost += 1
    return gain, clashes, cost
