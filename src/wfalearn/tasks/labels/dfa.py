"""A deterministic automaton that agrees with the labels, by evidence-driven state merging."""

import numpy as np

from wfalearn.automata.algebra import joined
from wfalearn.automata.operators import Arcs, SparseOperators
from wfalearn.data.prefixes import PrefixTree
from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.runtime.compiled import kernel
from wfalearn.tasks.labels.sample import Labelled
from wfalearn.tasks.labels.scorers import OutputAutomaton, ScorerSum
from wfalearn.tasks.sequences.merging.red_blue import Rules, merge_states

WINDOW = 100
MOST_STATES = 1000
MOST_WORK = 3e8
PRIOR_WEIGHT = 0.2


def fit_dfa(data: Labelled, rules: Rules) -> ScorerSum | None:
    """Return scores that are the log-frequencies of the classes in each state."""
    tree = PrefixTree.of(data.batch)
    labels, lightest_first = np.full(tree.size, -1), np.argsort(data.weights, kind="stable")
    labels[tree.ends[lightest_first]] = data.labels[lightest_first]
    visits = np.bincount(tree.nodes, minlength=tree.size).astype(float)
    merged = merge_states(tree, visits, labels, np.empty(0), rules)
    if merged is None:
        return None
    table = np.full((merged.n_states, data.n_symbols), -1, np.int32)
    table[merged.arcs.sources, merged.arcs.symbols] = np.arange(len(merged.arcs.values))
    states, is_stray = np.zeros((2, data.size), np.int64)
    _run(*data.batch, table, merged.arcs.targets, merged.arcs.values, states, is_stray)
    # A string that finds no arc is judged like those that use an arc which no other does.
    strays = _class_counts(data, is_stray, 2)[1]
    counts = np.vstack([_class_counts(data, states, merged.n_states), strays])
    logs = np.log(counts + PRIOR_WEIGHT * (counts.sum(axis=0) + 1e-9) / counts.sum())
    scores = logs - logs.mean(axis=1, keepdims=True) if data.n_classes > 2 else np.diff(logs)
    arcs = merged.arcs
    shares = arcs.values / sum_by(arcs.sources, arcs.values, 0)[arcs.sources]
    typical = Arcs(np.full(len(shares), data.n_symbols), arcs.sources, arcs.targets, shares)
    arcs = joined(arcs._replace(values=np.ones(len(shares))), typical)
    operators = SparseOperators.from_arcs(arcs, data.n_symbols + 1, merged.n_states)
    machine = OutputAutomaton(np.eye(1, merged.n_states)[0], operators, scores[:-1] - scores[-1])
    return ScorerSum((machine,), np.ones(1), scores[-1].copy())


def _class_counts(data: Labelled, groups: Array, n_groups: int) -> Array:
    cells = groups.astype(np.int64) * data.n_classes + data.labels
    return sum_by(cells, data.weights, n_groups * data.n_classes).reshape(n_groups, -1)


@kernel
def _run(
    tokens: Array,
    offsets: Array,
    table: Array,
    targets: Array,
    uses: Array,
    states: Array,
    is_stray: Array,
) -> None:
    for row in range(len(states)):
        for place in range(offsets[row], offsets[row + 1]):
            arc = table[states[row], tokens[place]]
            states[row] = targets[arc]
            is_stray[row] |= uses[arc] == 1


def is_dfa(scorer: ScorerSum) -> bool:
    operators = [getattr(part, "operators", None) for part in scorer.parts]
    return len(operators) == 1 and isinstance(operators[0], SparseOperators)


def decided(dfa: ScorerSum, chosen: int, n_symbols: int) -> tuple[Array, Arcs, Array]:
    """Return the parts of the DFA that accepts the strings of one class."""
    machine = dfa.parts[0]
    assert isinstance(machine, OutputAutomaton)
    assert isinstance(machine.operators, SparseOperators)
    scores = np.vstack([machine.finals * dfa.weights + dfa.bias, dfa.bias])
    accepts = (scores.argmax(axis=1) if scores.shape[1] > 1 else scores[:, 0] > 0) == chosen
    arcs, sink = machine.operators.arcs(), machine.n_states
    arcs = arcs.take(arcs.symbols < machine.operators.n_symbols - 1)
    if accepts[sink]:
        is_missing = np.ones((n_symbols, sink + 1), bool)
        is_missing[arcs.symbols, arcs.sources] = False
        symbols, sources = np.nonzero(is_missing)
        arcs = joined(arcs, Arcs(symbols, sources, 0 * sources + sink, np.ones(len(sources))))
    return np.append(machine.initial, 0), arcs, accepts * 1.0
