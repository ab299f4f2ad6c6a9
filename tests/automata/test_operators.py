"""Every storage of operators keeps the protocol, judged against its dense matrices."""

import subprocess
import sys

import numpy as np
import pytest

import wfalearn as wl
from wfalearn.automata.operators import (
    DenseOperators,
    FactoredOperators,
    HMMOperators,
    Operators,
    SparseOperators,
)

RNG = np.random.default_rng(0)
DENSE = DenseOperators(RNG.random((2, 3, 3)) * (RNG.random((2, 3, 3)) < 0.6) / 6)
STORAGES = {
    "dense": DENSE,
    "sparse": SparseOperators.from_arcs(DENSE.arcs(), 2, 3),
    "hmm": HMMOperators(RNG.random((2, 3)) / 2, RNG.random((3, 3)) / 3),
    "factored": FactoredOperators(
        *RNG.random((2, 2, 3)),
        np.array([0, 0, 2]),
        *np.array([[0, 1], [1, 1]], np.int32),
        np.array([0.1, 0.2]),
        np.array([0, 1], np.int32),
        RNG.random((1, 3, 3)) / 6,
    ),
}
each_storage = pytest.mark.parametrize("operators", STORAGES.values(), ids=STORAGES)


@each_storage
def test_the_protocol(operators):
    assert isinstance(operators, Operators)
    matrices, vector = operators.dense(), np.array([1.0, -2, 3])
    *cells, values = operators.arcs()
    np.testing.assert_array_equal(cells, np.nonzero(matrices))
    np.testing.assert_allclose(values, matrices[matrices != 0])
    np.testing.assert_allclose(operators.times(vector), matrices @ vector)
    np.testing.assert_allclose(operators.take(np.array([1])).total() @ np.eye(3), matrices[1])
    states, scales = np.array([2, 0]), np.array([2.0, 5.0])
    expected = matrices[:, states][:, :, states] * scales / scales[:, None]
    np.testing.assert_allclose(operators.with_states(states, scales).dense(), expected)


@each_storage
def test_symbols_are_added_and_dropped(operators):
    wfa = wl.WFA([1, 2, 3], operators, [3, 1, 2], "ab")
    found = wfa.with_alphabet("xb").weights(["bb", "bx"])
    np.testing.assert_allclose(found, [wfa("bb"), 0])


@each_storage
def test_strings_are_drawn_in_proportion_to_their_weights(operators):
    wfa = wl.WFA([1, 2, 3], operators, [3, 1, 2], "ab")
    drawn, strings = ["".join(x) for x in wfa.sample(20_000)], ["", "a", "b", "ab", "ba"]
    shares = [drawn.count(string) / len(drawn) for string in strings]
    np.testing.assert_allclose(shares, wfa.weights(strings) / wfa.total(), atol=0.012)
    assert wfa.sample(0) == []


def test_the_automata_load_without_scipys_sparse_arrays():
    modules = ", ".join(f"wfalearn.automata.{name}" for name in ("wfa", "iowfa", "trees.wta"))
    script = f"import sys, {modules}; sys.exit('scipy.sparse' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
