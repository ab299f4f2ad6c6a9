"""Trees on which to check an automaton."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from wfalearn.automata.trees.wta import WTA
from wfalearn.hankel.queries.report import WeightedInputs
from wfalearn.hankel.queries.settings import SETTINGS
from wfalearn.hankel.queries.string_tester import LARGEST_FAR_VALUE
from wfalearn.hankel.queries.tree_codes import Context, Nodes, pick
from wfalearn.hankel.queries.tree_table import TreeTable
from wfalearn.runtime.arrays import Array

MOST_SWEPT, LARGEST_SWEPT = 3000, 16


class TreeTester:
    """The `Tester` for trees of codes."""

    noun = "tree"

    def __init__(self, table: TreeTable, rng: np.random.Generator) -> None:
        self.table, self.alphabet, self.rng = table, table.alphabet, rng
        self._counts: dict[tuple[int, int], int] = {}

    def weigh(self, automaton: WTA, inputs: Sequence[Nodes]) -> Array:
        return automaton.weights([self.alphabet.decode(tree) for tree in inputs])

    @property
    def _largest(self) -> int:
        in_contexts = max((context.size for context in self.table.pivot_contexts), default=0)
        in_subtrees = max(map(len, self.table.pivot_subtrees), default=0)
        return max(SETTINGS.check_size, 2 * (in_contexts + in_subtrees))

    def random(self, n: int) -> list[Nodes]:
        sizes = (self._largest * self.rng.random(n) ** 3).round().astype(int)
        return [self._random_tree(size) for size in sizes.tolist()]

    def _random_tree(self, size: int) -> Nodes:
        """Return a tree of about this size. Trees range from chains to bushes."""
        nodes: list[int] = []
        pending, evenness = [size], self.rng.random()
        while pending:
            size = pending.pop()
            if size <= 1 or not self.alphabet.inner:
                nodes += pick(self.alphabet.leaves, self.rng)
                continue
            nodes.append(pick(self.alphabet.inner, self.rng))
            shares = self.rng.random(self.alphabet.arities[nodes[-1]]) ** (1 / (evenness + 0.05))
            pending += ((size - 1) * shares / (shares.sum() + 1e-300)).round().tolist()
        return tuple(nodes)

    def guided(self, automaton: WTA, n: int) -> list[Nodes]:
        """Return random trees, chains, and trees that leave the block by a few symbols."""
        chains = [self._chain(int(self._largest * u**2)) for u in self.rng.random(n // 4)]
        detours = [self._detour() for _ in range(n // 2)]
        return chains + detours + self.random(n - len(chains) - len(detours))

    def _framed(self, middle: Context) -> Nodes:
        top = pick([Context(), *self.table.pivot_contexts], self.rng)
        bottom = pick(self.table.pivot_subtrees or self.alphabet.leaves, self.rng)
        return tuple(top.around(middle).filled(bottom))

    def _steps(self, fillers: Sequence[Nodes]) -> tuple[Context, int]:
        """Return a context of a few steps, and its depth."""
        context, depth = Context(), int(self.rng.integers(1, SETTINGS.longest_detour + 1))
        for _ in range(depth):
            context = context.around(self.alphabet.random_step(fillers, self.rng))
        return context, depth

    def _detour(self) -> Nodes:
        return self._framed(self._steps([*self.alphabet.leaves, *self.table.pivot_subtrees])[0])

    def _chain(self, depth: int) -> Nodes:
        period, period_depth = self._steps(self.alphabet.leaves)
        return self._framed(period.repeated(depth // period_depth))

    def variants(self, known: Sequence[Nodes], n: int) -> list[Nodes]:
        """Exchange and pump subtrees with the same top symbol, which keeps a tree in a grammar."""
        hosts = [pick(known, self.rng) for _ in range(n)]
        all_cuts = [self.alphabet.cuts(tree) for tree in hosts]
        by_top: dict[int, list[Nodes]] = defaultdict(list)
        for cuts in all_cuts:
            for _, subtree in cuts:
                by_top[subtree[0]].append(subtree)
        made = []
        for number, cuts in enumerate(all_cuts):
            context, subtree = pick(cuts, self.rng)
            if number % 3 == 0:
                other = self._pumped(subtree)
            elif number % 3 == 1:
                other = pick(by_top[subtree[0]], self.rng)
            else:
                other = pick(pick(list(by_top.values()), self.rng), self.rng)
            made.append(context.filled(other))
        most = max(self._largest, 2 * min(map(len, known), default=0))
        return [tree for tree in made if len(tree) <= SETTINGS.most_repeats * most]

    def _pumped(self, tree: Nodes) -> Nodes:
        loops = [cut for cut in self.alphabet.cuts(tree)[1:] if cut[1][0] == tree[0]]
        if not loops:
            return tree
        loop, below = pick(loops, self.rng)
        times = int(self.rng.integers(2, SETTINGS.most_repeats + 1))
        return tuple(loop.repeated(times).filled(below))

    def far(self, automaton: WTA) -> list[Nodes]:
        found: list[Nodes] = []
        for depth in SETTINGS.far_depths:
            chains = [self._chain(depth) for _ in range(SETTINGS.n_far)]
            # A function that grows fast is not asked for values that it may be unable to hold.
            if np.abs(self.weigh(automaton, chains)).max() > LARGEST_FAR_VALUE:
                break
            found += chains
        return found

    def sweep(self, most: int) -> list[Nodes]:
        found: list[Nodes] = []
        for size in range(1, LARGEST_SWEPT + 1):
            if len(found) + self.count_of_size(size) > min(most, MOST_SWEPT):
                break
            found += self.all_of_size(size)
        return found

    def count_of_size(self, size: int) -> int:
        return self._count_forests(1, size)

    def _count_forests(self, n_trees: int, size: int) -> int:
        """Count the rows of `n_trees` trees with `size` nodes in all, by the first symbol."""
        if not 0 < n_trees <= size:
            return int(n_trees == size)
        if (n_trees, size) not in self._counts:
            n_open = [n_trees - 1 + arity for arity in self.alphabet.arities]
            self._counts[n_trees, size] = sum(self._count_forests(n, size - 1) for n in n_open)
        return self._counts[n_trees, size]

    def all_of_size(self, size: int) -> list[Nodes]:
        partial: list[tuple[Nodes, int]] = [((), 1)] if size else []
        for n_left in reversed(range(size)):
            partial = [
                ((*nodes, code), n_open - 1 + arity)
                for nodes, n_open in partial
                for code, arity in enumerate(self.alphabet.arities)
                if self._count_forests(n_open - 1 + arity, n_left)
            ]
        return [nodes for nodes, _ in partial]

    def conclusive_size(self, n_states: int, is_varied: bool) -> float:
        """Chains are strings. Where trees branch, the first to differ may be far larger."""
        return 2 * n_states + 3 if max(self.alphabet.arities) <= 1 else np.inf

    def smaller(self, witness: Nodes) -> list[Nodes]:
        """Put one of its descendants, or a leaf, in the place of a node."""
        spans = self.alphabet.spans(witness)
        inner = [(start, stop) for start, stop in spans if stop > start + 1]
        found = []
        for number in range(SETTINGS.n_tree_cuts if inner else 0):
            start, stop = pick(inner, self.rng)
            first, last = spans[start + 1 + int((stop - start - 1) * self.rng.random() ** 2)]
            other = witness[first:last] if number % 4 else pick(self.alphabet.leaves, self.rng)
            found.append(witness[:start] + other + witness[stop:])
        return found

    def weighted(self, guide: WTA, n: int) -> WeightedInputs | None:
        """Where squared weights sum, small trees carry them: so all those, then larger ones."""
        small = self.sweep(n // 2)
        return WeightedInputs.once_each(small + self.guided(guide, n - len(small)))
