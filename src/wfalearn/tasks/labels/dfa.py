"""A deterministic automaton that agrees with the labels, by evidence-driven state merging."""

from typing import NamedTuple

import numpy as np

from wfalearn.automata.operators import Arcs, SparseOperators, joined
from wfalearn.data.batch import Batch
from wfalearn.data.prefixes import PrefixTree
from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.threads import parallel_map
from wfalearn.tasks.labels.sample import Fold, Labelled, Learned
from wfalearn.tasks.labels.scorers import OutputAutomaton, ScorerSum
from wfalearn.tasks.sequences.merging.red_blue import Rules, merge_states


class Settings(NamedTuple):
    """The tuned numbers of state merging. They were set by hand.

    Attributes:
        window: How many of the heaviest blue states compete to be merged first.
        most_states: The most states, unless the caller says.
        work: The arcs that the search may visit.
        prior_weight: How many strings of the overall class frequencies each state is given.
        sure_accuracy: The training accuracy below which a DFA does not explain the labels.
        compression: A DFA that takes under this share of the labels' bits has not memorised them.
        spare_bits: What is added to the DFA's bits in that test, to protect tiny samples.
    """

    window: int = 100
    most_states: int = 1000
    work: float = 3e8
    prior_weight: float = 0.2
    sure_accuracy: float = 0.995
    compression: float = 0.5
    spare_bits: float = 20


SETTINGS = Settings()


def learn(data: Labelled, fold: Fold, most_states: int | None) -> Learned:
    """Merge all the data for the model, and the training part for a held-out score."""
    parts = [data, fold.train] if fold.has_validation else [data]
    merged = parallel_map(lambda part: fit(part, most_states or SETTINGS.most_states), parts)
    models = [model for model in merged if model]
    return Learned.of(models[0], fold, models[-1].scores(fold.held.batch))


def fit(
    data: Labelled, most_states: int, work: float = SETTINGS.work, give_up: bool = False
) -> ScorerSum | None:
    """Return scores that are the log-frequencies of the classes in each state.

    A string that finds no arc is scored like the training strings that alone used an arc. At either
    limit the merges are forced or, with `give_up`, the result is None.
    """
    tree = PrefixTree.of(data.batch)
    labels, lightest_first = np.full(tree.size, -1), np.argsort(data.weights, kind="stable")
    labels[tree.ends[lightest_first]] = data.labels[lightest_first]
    visits = np.bincount(tree.nodes, minlength=tree.size).astype(float)
    rules = Rules(0, SETTINGS.window, most_states, work, give_up)
    merged = merge_states(tree, visits, labels, np.empty(0), rules)
    if merged is None:
        return None
    arcs, n_states = merged.arcs, merged.n_states
    table = np.full((n_states, data.n_symbols), -1, np.int32)
    table[arcs.sources, arcs.symbols] = np.arange(len(arcs.values))
    states, is_alone = np.zeros((2, data.size), np.int64)
    _run(data.batch, table, arcs, states, is_alone)
    counts = np.vstack([_class_counts(data, states, n_states), _class_counts(data, is_alone, 2)[1]])
    prior = SETTINGS.prior_weight * (counts.sum(axis=0) + 1e-9) / counts.sum()
    scores = data.as_scores(np.log(counts + prior))
    shares = arcs.values / sum_by(arcs.sources, arcs.values, 0)[arcs.sources]
    typical = Arcs(np.full(len(shares), data.n_symbols), arcs.sources, arcs.targets, shares)
    arcs = joined(arcs._replace(values=np.ones(len(shares))), typical)
    operators = SparseOperators.from_arcs(arcs, data.n_symbols + 1, n_states)
    machine = OutputAutomaton(np.eye(1, n_states)[0], operators, scores[:-1] - scores[-1])
    return ScorerSum((machine,), np.ones(1), scores[-1].copy())


def explains(dfa: ScorerSum, data: Labelled, is_validated: bool) -> bool:
    """Tell whether a DFA fits the labels, and is validated or too small to have memorised them."""
    arcs, n_states = dfa.dfa_arcs(), dfa.machine.n_states
    dfa_bits = len(arcs.values) * np.log2(n_states + 1) + n_states * np.log2(data.n_classes)
    counts = np.unique(data.labels, return_counts=True)[1]
    label_bits = -counts @ np.log2(counts / data.size)
    is_small = dfa_bits + SETTINGS.spare_bits < SETTINGS.compression * label_bits
    fits = data.accuracy(dfa.scores(data.batch)) >= SETTINGS.sure_accuracy
    return fits and (is_small or is_validated)


def _class_counts(data: Labelled, groups: Array, n_groups: int) -> Array:
    cells = groups * data.n_classes + data.labels
    return sum_by(cells, data.weights, n_groups * data.n_classes).reshape(n_groups, -1)


@kernel
def _run(batch: Batch, table: Array, arcs: Arcs, states: Array, is_alone: Array) -> None:
    """Find each string's last state, and whether it takes an arc that is used only once."""
    for row in range(len(states)):
        for place in range(batch.offsets[row], batch.offsets[row + 1]):
            arc = table[states[row], batch.tokens[place]]
            states[row] = arcs.targets[arc]
            is_alone[row] |= arcs.values[arc] == 1
