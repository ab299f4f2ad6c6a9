"""Equivalence and minimisation where some weights are far below the others."""

import numpy as np
import pytest
from oracles import signed_machine, stochastic_machine

import wfalearn as wl


def only(string, n_symbols=2):
    moves = {(i, symbol): i + 1 for i, symbol in enumerate(string)}
    return wl.WFA.from_dfa(moves, 0, [len(string)], range(n_symbols))


def geometric(weight, rate):
    return wl.WFA([weight], np.full((2, 1, 1), rate), [1])


@pytest.mark.parametrize("weight", [1e-17, -1e-17, 1e-120])
def test_one_light_string_is_a_counterexample(weight):
    zeros = wl.WFA([1], [[[0.5]], [[0]]], [0.5])
    first, second = (zeros + factor * weight * only([0, 1, 1]) for factor in (1, 8))
    assert first.counterexample(second) == first.counterexample(zeros) == [0, 1, 1]
    assert first.equivalent(weight * only([0, 1, 1]) + zeros)


def test_one_long_string_of_a_distribution_is_a_counterexample():
    machine, string = stochastic_machine(4, 2, 0), [0, 1, 1] * 20
    wfa, weight = wl.WFA(*machine), machine.weight(string)
    assert weight < 1e-17
    assert wfa.counterexample(wfa + 7 * weight * only(string)) == string


@pytest.mark.parametrize("seed", range(3))
def test_a_light_arc_beside_heavy_ones_is_found(seed):
    wfa = wl.random_pfa(12, 4, random_state=seed)
    symbol, source, _ = np.argwhere(wfa.transitions)[0]
    cell = symbol, source, wfa.transitions[symbol, source].argmin()
    pair = []
    for weight in (1e-17, 8e-17):
        transitions = wfa.transitions.copy()
        transitions[cell] = weight
        pair.append(wl.WFA(wfa.initial, transitions, wfa.final))
    string = pair[0].counterexample(pair[1])
    assert pair[1](string) / pair[0](string) > 1 + 1e-9


@pytest.mark.parametrize("draw", [signed_machine, stochastic_machine])
@pytest.mark.parametrize("weight", [1e-25, 1e-100])
def test_a_small_part_that_grows_is_kept(draw, weight):
    machine, small = draw(5, 2, 0), geometric(weight, 2)
    wfa = wl.WFA(*machine)
    strings = [[0, 1] * n for n in (0, 2, 40, 200)]
    expected = [2 * machine.weight(x) + weight * 2.0 ** len(x) for x in strings]
    turned = wfa.change_basis(np.random.default_rng(0).normal(size=(5, 5)))
    for whole in (wfa + small + wfa, turned + small + wfa):
        for tolerance in (1e-10, 1e-6):
            smallest = whole.minimize(tolerance)
            assert smallest.n_states == 6
            np.testing.assert_allclose(smallest.weights(strings), expected, rtol=1e-8)
        assert not whole.equivalent(2 * wfa)
        with pytest.raises(wl.DivergenceError):
            whole.total()


def test_a_part_behind_a_light_arc_is_kept():
    wfa = wl.WFA([1, 0], [[[0.5, 1e-40], [0, 2]]], [1, 1])
    expected = 0.5**200 + 1e-40 * (2.0**200 - 0.5**200) / 1.5
    assert (wfa + wfa).minimize()([0] * 200) == pytest.approx(2 * expected)


def test_a_loose_tolerance_drops_a_part_that_stays_small():
    whole = geometric(1, 0.4) + geometric(1e-8, 0.1)
    assert (whole.minimize().n_states, whole.minimize(1e-6).n_states) == (2, 1)


@pytest.mark.parametrize("seed", range(3))
def test_rounding_is_neither_a_difference_nor_a_part(seed):
    wfa = wl.random_dpfa(15, 3, random_state=seed)
    turned = wfa.change_basis(np.random.default_rng(seed).normal(size=(15, 15)))
    for same in (turned, wl.WFA(turned.initial, turned.transitions, turned.final), wfa / 3 * 3):
        assert same.equivalent(wfa)
        assert (same - wfa).minimize().n_states == 0


def test_weights_below_the_range_of_a_float_are_kept():
    def chain(weights):
        ends = np.eye(len(weights) + 1)
        return wl.WFA(ends[0], [np.diag(weights, 1)], ends[-1])

    even, uneven = chain([1e-10] * 40), chain([1e-20] * 20 + [1] * 20)
    smallest = (even + uneven).minimize()
    assert smallest.n_states == 41
    assert smallest.log_weights([[0] * 40]).logs[0] == pytest.approx(np.log(2) - 400 * np.log(10))
    assert even.equivalent(uneven)
    assert not even.equivalent(8 * uneven)


@pytest.mark.parametrize("kind", ["prefix", "suffix", "substring"])
@pytest.mark.parametrize("draw", [wl.random_dpfa, wl.random_pfa])
def test_a_conversion_and_its_inverse_leave_no_residues(draw, kind):
    for seed in range(4):
        wfa = draw(5, 3, random_state=seed)
        again = wl.convert(wl.convert(wfa, "string", kind), kind, "string")
        assert wfa.equivalent(again)
        assert again.has_paths
        np.testing.assert_array_equal(again.final > 0, wfa.final > 0)


def test_a_subtraction_that_loses_digits_is_known_to_be_rounded():
    wfa = wl.WFA([1, 0], [[[0.3, 0.7], [0, 0.1]]], [1e-11, 0.9])
    again = wl.convert(wl.convert(wfa, "string", "prefix"), "prefix", "string")
    assert again.is_rounded
    assert again.equivalent(wfa)


def test_weights_that_cancel_in_an_operation_leave_no_residues():
    one, other = only([0]), only([1])
    nothing = 0.1 * only([]) + 0.2 * only([]) - 0.3 * only([])
    assert (nothing + one).concatenate(other).equivalent(only([0, 1]))
    arcs = {("a", "x"): [[0.1]], ("a", "y"): [[0.2]], ("a", "z"): [[-0.3]], ("b", "x"): [[0.5]]}
    projected = wl.IOWFA([1], arcs, [1]).project("input")
    assert projected.equivalent(wl.WFA([1], [[[0]], [[0.5]]], [1], "ab"))


@pytest.mark.parametrize("weight", [1e-17, -1e-17, 1e-120])
def test_a_light_string_still_counts_after_minimising(weight, tmp_path):
    heads, rare = wl.WFA([1], [[[0.5]], [[0]]], [0.5]), weight * only([0, 1])
    first, second = ((heads + heads + factor * rare).minimize() for factor in (1, 8))
    assert not first.has_paths
    wl.save(first, tmp_path / "first.wfa")
    for same in (first, wl.load(tmp_path / "first.wfa"), (heads + heads).minimize() + rare):
        assert same.counterexample(second) == [0, 1]
        assert same.equivalent(2 * heads + rare)
