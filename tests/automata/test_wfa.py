import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM
from hypothesis import given
from hypothesis import strategies as st
from oracles import signed_machine, stochastic_machine, strings_up_to, weight_over_paths

import wfalearn as wl


@given(st.integers(1, 3), st.integers(0, 999), st.lists(st.integers(0, 1), max_size=4))
def test_a_weight_is_the_sum_over_paths(n_states, seed, string):
    machine = signed_machine(n_states, 2, seed)
    assert wl.WFA(*machine)(string) == pytest.approx(weight_over_paths(machine, string), rel=1e-9)


@pytest.mark.parametrize("n_states", [3, 45, 70])
def test_batches_of_any_width_match_plain_products(n_states):
    machine, rng = signed_machine(n_states, 3, 0, size=1), np.random.default_rng(0)
    strings = [rng.integers(0, 3, n).tolist() for n in rng.integers(0, 30, 700)]
    expected = [machine.weight(string) for string in strings]
    np.testing.assert_allclose(wl.WFA(*machine).weights(strings), expected, rtol=1e-8)


@pytest.mark.parametrize("weight", [-0.01, 300.0, 1e-200])
def test_long_strings_neither_overflow_nor_vanish(weight):
    signs, logs = wl.WFA([1], [[[weight]]], [2]).log_weights([[0] * 100_001])
    assert signs[0] == np.sign(weight)
    assert logs[0] == pytest.approx(100_001 * np.log(abs(weight)) + np.log(2))


def test_a_dead_state_gives_weight_zero():
    wfa = wl.WFA([1, 0], [[[0, 1], [0, 0]]], [0, 5], alphabet="a")
    assert wfa.weights(["", "a", "aa", "aaa"]).tolist() == pytest.approx([0, 5, 0, 0], abs=1e-14)


def test_an_hmm_gives_the_likelihoods_of_hmmlearn():
    rng, peer = np.random.default_rng(0), CategoricalHMM(4, n_features=3)
    peer.startprob_ = rng.dirichlet(np.ones(4))
    peer.transmat_, peer.emissionprob_ = rng.dirichlet(np.ones(4), 4), rng.dirichlet(np.ones(3), 4)
    wfa = wl.WFA.from_hmm(peer.startprob_, peer.transmat_, peer.emissionprob_)
    strings = [rng.integers(0, 3, n) for n in range(1, 20)]
    expected = [peer.score(string[:, None]) for string in strings]
    np.testing.assert_allclose(wfa.log_weights(strings).logs, expected)
    dense = wl.WFA(wfa.initial, wfa.transitions, wfa.final)
    np.testing.assert_allclose(dense.log_weights(strings).logs, expected)


def test_conversions_sum_over_contexts():
    machine = signed_machine(3, 2, 0, size=0.07)
    wfa, around, x = wl.WFA(*machine), strings_up_to(2, 6), (1, 0)
    expected = {
        "string": machine.weight(x),
        "prefix": sum(machine.weight(x + z) for z in around),
        "suffix": sum(machine.weight(y + x) for y in around),
        "substring": sum(machine.weight(y + x + z) for y in around for z in around),
    }
    for source in expected:
        converted = wl.convert(wfa, "string", source)
        for target, value in expected.items():
            assert wl.convert(converted, source, target)(x) == pytest.approx(value, rel=1e-5)


def test_the_total_of_a_distribution_is_one_and_divergence_is_refused():
    assert wl.WFA(*stochastic_machine(5, 3, 0)).total() == pytest.approx(1)
    with pytest.raises(wl.InputError, match="diverges"):
        wl.WFA([1], [[[0.6]], [[0.6]]], [1]).total()


def test_an_automaton_is_immutable():
    initial = np.ones(1)
    wfa = wl.WFA(initial, [[[0.5]]], [1])
    initial[0] = 7
    assert wfa([0]) == pytest.approx(0.5)
    with pytest.raises(ValueError, match="read-only"):
        wfa.transitions[0] = 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([1, 0], [[[1]]], [1, 0]), "transitions must have shape"),
        (([1], [[[1]]], [1, 0]), "final must have shape"),
        (([1], [[[np.nan]]], [1]), "finite"),
        (([1], [[[1]]], [1], "ab"), "alphabet has 2 symbols"),
        (([1], [[[1]], [[1, 2]]], [1]), "rectangular"),
    ],
)
def test_bad_weights_are_refused(arguments, cause):
    with pytest.raises(wl.InputError, match=cause):
        wl.WFA(*arguments)


def test_a_symbol_outside_the_alphabet_is_refused():
    with pytest.raises(wl.InputError, match="'a', which is not in the alphabet"):
        wl.WFA([1], [[[1]]], [1])("a")
