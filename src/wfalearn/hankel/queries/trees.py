"""Learning a weighted tree automaton from the values of trees."""

from collections.abc import Callable, Iterable
from typing import Any

from wfalearn.automata.trees.wta import WTA
from wfalearn.data.forest import as_trees
from wfalearn.hankel.queries.learner import Learner
from wfalearn.hankel.queries.oracle import Function, Oracle, check_evidence
from wfalearn.hankel.queries.report import Learned, Report
from wfalearn.hankel.queries.settings import SETTINGS
from wfalearn.hankel.queries.tree_codes import Nodes, RankedAlphabet
from wfalearn.hankel.queries.tree_table import TreeTable
from wfalearn.hankel.queries.tree_tester import TreeTester
from wfalearn.runtime.errors import check_count, count_or_auto
from wfalearn.runtime.seeds import as_generator
from wfalearn.runtime.tags import store_as

MOST_STATES = 200


class LearnedWTA(WTA, Learned):
    """An automaton from `learn_tree_function`, with the report that a `LearnedWFA` has.

    Attributes:
        is_exact: Whether it passed every check, and the checks were evidence for this function.
        evidence: A sentence on what it passed, or on why it is not known to be exact.
        error: The relative l2 error over the smallest trees, the examples and the trees checked.
        l1_error: None, since it is estimated only for strings.
        noise: The rounding found in the answers, or 0.
        n_queries: The number of distinct trees asked about.

    Examples:
        >>> def n_nodes(trees):
        ...     return [len(tree.labels) for tree in trees]
        >>> size = wl.learn_tree_function(n_nodes, [("g", 1), ("a", 0)], max_queries=3000)
        >>> size.n_states, size.is_exact
        (2, True)
    """

    @classmethod
    def of(cls, wta: WTA, *report: Any) -> LearnedWTA:
        """Attach a report to a tree automaton.

        Args:
            wta: The automaton.
            *report: `error`, `is_exact` and `n_queries`, then optionally `l1_error`, `noise` and
                `evidence`.

        Returns:
            The same function, with the report as attributes.

        Examples:
            >>> leaf = wl.WTA([1.0], {"a": [0.5]})
            >>> wl.LearnedWTA.of(leaf, 0.0, True, 100).is_exact
            True
        """
        labels = (label for label, _ in wta.alphabet)
        learned = cls(wta.root, zip(labels, wta.tensors, strict=True))
        learned._set_report(Report(*report))
        return learned

    def without_report(self) -> WTA:
        """Drop the report.

        Returns:
            The same automaton as a plain `WTA`.

        Examples:
            >>> leaf = wl.WTA([1.0], {"a": [0.5]})
            >>> type(wl.LearnedWTA.of(leaf, 0.0, True, 100).without_report()).__name__
            'WTA'
        """
        return WTA(self.root, zip((label for label, _ in self.alphabet), self.tensors, strict=True))


def learn_tree_function(
    f: Function,
    alphabet: Iterable[tuple[Any, int]],
    n_states: int | str = "auto",
    examples: Iterable[Any] = (),
    *,
    counterexample: Callable[[WTA], Any] | None = None,
    max_queries: int = 2_000_000,
    random_state: Any = 0,
) -> LearnedWTA:
    """Learn a tree automaton from a function's values, as `learn_function` does for strings.

    A symbol costs states^(children + 1) queries each time that the automaton is rebuilt.

    Args:
        f: Takes a list of `Tree`s, and returns a value for each. Values may be rounded.
        alphabet: The symbols, each `(label, number of children)`.
        n_states: The most states that the result may have.
        examples: Trees that matter. A grammar is zero on most trees, and needs examples that use
            every rule, or an equivalence oracle.
        counterexample: An equivalence oracle. It takes an automaton, and returns a tree on which
            that is wrong, or None.
        max_queries: The most distinct trees to ask about.
        random_state: The seed of the search and the checks.

    Returns:
        The automaton. Its `is_exact`, `evidence` and `error` say how far to trust it.

    Raises:
        InputError: If `f` is zero on everything that was tried.

    Examples:
        >>> def depth_mod_3(trees):
        ...     return [tree.labels.count("g") % 3 for tree in trees]
        >>> counter = learn_tree_function(depth_mod_3, [("g", 1), ("a", 0)])
        >>> counter.n_states, counter.is_exact
        (3, True)
    """
    check_evidence(examples, counterexample)
    symbols, wanted = RankedAlphabet(alphabet), count_or_auto("n_states", n_states)
    check_count("max_queries", max_queries, 8 * (len(symbols.arities) + 1))

    def ask_teacher(hypothesis: WTA) -> Nodes | None:
        witness = counterexample(hypothesis) if counterexample else None
        if witness is None:
            return None
        return symbols.encode(as_trees([witness])[0], "A counterexample")

    trees = [symbols.encode(tree, "An example") for tree in as_trees(examples)]
    oracle = Oracle[Nodes](f, max_queries, len, symbols.decode)
    rng = as_generator(random_state)
    most_states = MOST_STATES if wanted is None else wanted + SETTINGS.spare_states
    table = TreeTable(oracle, symbols, trees, most_states, rng)
    teacher = ask_teacher if counterexample else None
    wta, report = Learner(table, TreeTester(table, rng), trees, teacher).learn(wanted)
    return LearnedWTA.of(wta, *report)


store_as(
    "LearnedWTA",
    LearnedWTA,
    lambda wta: [wta.without_report(), *wta.report],
    lambda parts: LearnedWTA.of(*parts),
)
