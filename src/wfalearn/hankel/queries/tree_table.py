"""A Hankel block of contexts by subtrees that grows by queries (Bailly, Habrard and Denis 2010)."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from scipy import linalg

from wfalearn.automata.trees.tensors import transformed
from wfalearn.automata.trees.wta import WTA
from wfalearn.hankel.exact import equilibration
from wfalearn.hankel.queries.oracle import Oracle
from wfalearn.hankel.queries.settings import SETTINGS
from wfalearn.hankel.queries.spectrum import Spectrum, ranks_to_try, spectrum_of
from wfalearn.hankel.queries.tree_codes import Context, Nodes, RankedAlphabet, pick
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.limits import memory_limit

MOST_CUTS, MOST_EXAMPLES = 300, 100
# Trees keep growing if the rank is infinite, so their codes may take only a part of the memory.
MEMORY_SHARE, BYTES_PER_NODE = 1 / 20, 8

Cut = tuple[Context, Nodes]


class TreeTable:
    """`values[i, j]` is f of `subtrees[j]` in `contexts[i]`.

    Each round draws a new block around the pivots: as many contexts and subtrees as there are
    states, which span the last block. Tensors cost states^(arity + 1) queries, so they are asked
    for only at the pivots, and only once the rank has stopped rising.
    """

    def __init__(
        self,
        oracle: Oracle[Nodes],
        alphabet: RankedAlphabet,
        examples: Sequence[Nodes],
        most_states: int,
        rng: np.random.Generator,
    ) -> None:
        self.oracle, self.alphabet, self.most_states, self.rng = oracle, alphabet, most_states, rng
        smallest = sorted(examples, key=len)[:MOST_EXAMPLES]
        self._example_cuts = [cut for tree in smallest for cut in alphabet.cuts(tree)]
        self.pivot_contexts: list[Context] = []
        self.pivot_subtrees: list[Nodes] = []
        self._set_block([Context()], alphabet.leaves, reserve=0)

    @property
    def rank(self) -> int:
        return len(self.pivot_subtrees)

    def hypothesis(self) -> WTA:
        """Return the automaton whose states are the pivot subtrees."""
        scales = self.spectrum.column_scales[self._columns]
        into, tensors = self._to_states().T, []
        for code, (label, arity) in enumerate(self.alphabet.symbols):
            trees = [sum(below, (code,)) for below in product(self.pivot_subtrees, repeat=arity)]
            block = self._ask(self.pivot_contexts, trees).reshape((self.rank,) * (arity + 1))
            tensors.append((label, transformed(block, [into, *[np.diag(scales)] * arity])))
        return WTA(self.values[0, self._columns] * scales, tensors)

    def _to_states(self) -> Array:
        """Return the matrix from a subtree's values in the pivot contexts to its inside vector."""
        rows = self.spectrum.row_scales[self._rows]
        columns = self.spectrum.column_scales[self._columns]
        core = self.values[np.ix_(self._rows, self._columns)] * rows[:, None] * columns
        return np.linalg.inv(core) * rows

    def approximations(self, n_states: int | None) -> list[WTA]:
        """Project the hypothesis on the leading singular vectors of the block."""
        whole, found = self.hypothesis(), []
        outside = self.values[:, self._columns] * self.spectrum.column_scales[self._columns]
        inside = self._to_states() @ self.values[self._rows]
        for power in SETTINGS.tree_powers if self.rank else ():
            scales = equilibration(self.values, self.values[None], power)
            spectrum = Spectrum.of(outside @ inside, *scales)
            roots = np.sqrt(spectrum.singular_values[: spectrum.rank])
            into = (outside.T * spectrum.row_scales) @ spectrum.left[:, : len(roots)] / roots
            back = (inside * spectrum.column_scales) @ spectrum.right[:, : len(roots)] / roots
            ranks = [n_states] if n_states else ranks_to_try(spectrum, spectrum.rank)
            found += [whole.projected(into[:, :rank], back[:, :rank]) for rank in ranks]
        return found

    def extend(self, reserve: int) -> bool:
        return self._explore([], SETTINGS.n_fresh, reserve)

    def add_counterexample(self, witness: Nodes, reserve: int) -> bool:
        cuts = self._some(self.alphabet.cuts(witness), MOST_CUTS)
        # What the hypothesis lacks may show only where parts of the witness meet the pivots.
        sizes = [SETTINGS.n_fresh * 2**attempt for attempt in range(SETTINGS.n_attempts)]
        return any(self._explore(cuts, n_fresh, reserve) for n_fresh in sizes)

    def _explore(self, cuts: list[Cut], n_fresh: int, reserve: int) -> bool:
        """Draw blocks until one adds nothing. Tell whether the rank rose, or proved to be noise."""
        has_changed = False
        while self._set_block(*self._draw_block(cuts, n_fresh), reserve):
            has_changed, cuts = True, []
        return has_changed

    def _draw_block(self, cuts: list[Cut], n_fresh: int) -> tuple[list[Context], list[Nodes]]:
        n, rng = n_fresh + SETTINGS.fresh_per_state * self.rank, self.rng
        cuts = cuts + self._some(self._example_cuts, SETTINGS.n_fresh)
        tops = [Context(), *self.pivot_contexts, *(context for context, _ in cuts)]
        fillers = [*self.alphabet.leaves, *self.pivot_subtrees, *(subtree for _, subtree in cuts)]
        steps = [self.alphabet.random_step(fillers, rng) for _ in range(2 * n)]
        deeper = [pick(tops, rng).around(step) for step in steps[:n]]
        taller = [step.filled(pick(fillers, rng)) for step in steps[n:]]
        return list(dict.fromkeys(tops + deeper)), list(dict.fromkeys(fillers + taller))

    def _some(self, cuts: list[Cut], n: int) -> list[Cut]:
        return [cuts[i] for i in self.rng.permutation(len(cuts))[:n]]

    def _set_block(self, contexts: list[Context], subtrees: list[Nodes], reserve: int) -> bool:
        """Adopt a block if it says more than the last, and its tensors are within the budget."""
        context_sizes, subtree_sizes = [c.size for c in contexts], [len(s) for s in subtrees]
        size = float(np.mean(context_sizes) + np.mean(subtree_sizes))
        if len(contexts) * len(subtrees) > self._n_affordable(size, reserve):
            return False
        values = self._ask(contexts, subtrees)
        spectrum = spectrum_of(values, values[None])
        rank = min(spectrum.rank, self.most_states)
        while rank and self._tensor_cost(rank) > self._n_affordable(size, reserve):
            rank -= 1
        # Until a block shows the noise, some of its rank is noise. So showing it counts for more.
        if self.rank and (bool(spectrum.noise), rank) <= (bool(self.spectrum.noise), self.rank):
            return False
        left, right = spectrum.left[:, :rank], spectrum.right[:, :rank]
        self._rows = _pivots(left, contexts, context_sizes, self.pivot_contexts)
        self._columns = _pivots(right, subtrees, subtree_sizes, self.pivot_subtrees)
        self.values: Array = values
        self.spectrum: Spectrum = spectrum
        self.pivot_contexts = [contexts[i] for i in self._rows]
        self.pivot_subtrees = [subtrees[j] for j in self._columns]
        return rank > 0

    def _n_affordable(self, size: float, reserve: int) -> float:
        """Return how many more trees of this size the budget and the memory allow."""
        room = (MEMORY_SHARE * memory_limit() / BYTES_PER_NODE - self.oracle.total_size) / size
        return min(self.oracle.n_left - reserve, room)

    def _tensor_cost(self, rank: int) -> int:
        return sum(rank ** (arity + 1) for arity in self.alphabet.arities)

    def _ask(self, contexts: Sequence[Context], subtrees: Sequence[Nodes]) -> Array:
        trees = [context.filled(subtree) for context in contexts for subtree in subtrees]
        return self.oracle.ask(trees).reshape(len(contexts), len(subtrees))


def _pivots(vectors: Array, names: Sequence[Any], sizes: list[int], before: Sequence[Any]) -> Array:
    """Return rows that span the vectors. Small ones and earlier pivots are cheaper to ask about."""
    if not vectors.shape[1]:
        return np.zeros(0, int)
    kept = set(before)
    bonuses = np.array([SETTINGS.keeping_bonus if name in kept else 1.0 for name in names])
    weighted = vectors.T * bonuses / np.sqrt(1.0 + np.array(sizes))
    return linalg.qr(weighted, mode="r", pivoting=True)[1][: vectors.shape[1]]
